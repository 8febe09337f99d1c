//! Deleting the copies of Swarm state and of keys that have served. They hold secrets, unencrypted.

use crate::cluster::NodeState;
use crate::plan::protocol::{Action, Fact, Phase, Sweep, View};
use crate::problem::Problem;

/// `Ok(Err(_))` if the host could not be asked. A deletion that fails is shown as a warning, and
/// the next backup tries again.
pub fn delete_on<'a>(view: &View<'a>, name: &str) -> Phase<Result<&'a [String], &'a Problem>> {
    // A parked operation may still need its copy, or its new keys.
    let sweep = if view.parked.is_empty() { Sweep::All } else { Sweep::SetAside };
    delete(view, name, sweep)
}

/// The same for an operation without the lock, beside which another may be taking a copy.
pub fn delete_set_aside<'a>(
    view: &View<'a>,
    name: &str,
) -> Phase<Result<&'a [String], &'a Problem>> {
    delete(view, name, Sweep::SetAside)
}

fn delete<'a>(
    view: &View<'a>,
    name: &str,
    sweep: Sweep,
) -> Phase<Result<&'a [String], &'a Problem>> {
    let found = view.leftovers(name, sweep)?;
    if let Ok(paths @ [_, ..]) = found {
        let action = Action::DeleteLeftovers { node: name.into(), sweep, paths: paths.to_vec() };
        if !view.evidence.has_tried(&action) {
            return Err(action.into());
        }
    }
    Ok(found)
}

/// Deletes it on each node that works in this swarm and lets us in. Any other may yet need its old
/// state.
pub fn delete_everywhere(view: &View) -> Phase {
    let ready = view.raft.nodes.iter().filter(|node| node.state == NodeState::Ready);
    for node in ready.filter(|node| view.config.nodes.contains_key(&node.hostname)) {
        let _ = delete_on(view, &node.hostname)?;
    }
    Ok(())
}

/// The node has joined again, so the state that was set aside is of no more use.
pub fn after_rejoin(view: &View, name: &str) -> Phase {
    if view.operation.has_swept {
        return Ok(());
    }
    view.await_steady(None)?;
    delete_on(view, name)??;
    Err(Fact::Swept.into())
}
