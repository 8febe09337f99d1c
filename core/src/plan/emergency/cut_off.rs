//! Restarting Docker on a node that a recovery has left cut off from the overlay networks.
//!
//! A force is not the only cause. An unlock too starts Swarm again inside a running Docker, which
//! then may not announce its endpoints, or not gossip at all. Only a probe shows that.

use super::survivor::{can_be_unlocked, lasting_harm};
use crate::cluster::health::{Defect, Health};
use crate::cluster::{Node, hazards};
use crate::plan::guards::comeback;
use crate::plan::protocol::{Action, Context, Phase, View, WaitKind};
use crate::problem::{hint, swarmctl};

fn restart_of(node: &str) -> Action {
    Action::RestartDocker { node: node.into() }
}

/// Each node is restarted once in a run. What that does not cure is named by the comparison.
pub fn restart(view: &View, health: &Health) -> Phase {
    for defect in health.defects.iter().filter(|it| it.subject.kind.is_cut()) {
        let Some(node) = curable(view, defect)? else { continue };
        // The nodes learn of each other by gossip, which takes some seconds.
        if !view.evidence.has_waited_out(WaitKind::Grace) {
            let what = format!("this to work again: {}", defect.subject);
            return Err(WaitKind::Grace.wait(what, &defect.hint).giving_way());
        }
        view.await_calm()?;
        return Err(restart_of(&node.hostname).into());
    }
    Ok(())
}

/// The one node at fault, if its restart costs nothing that lasts.
fn curable<'a>(view: &View<'a>, defect: &Defect) -> Phase<Option<&'a Node>> {
    let [name] = Vec::from_iter(&defect.subject.nodes)[..] else { return Ok(None) };
    let Some(node) = view.own_node(name) else { return Ok(None) };
    // A sole manager leads again by itself.
    let can_spare_manager = view.raft.tolerance().unwrap_or(0) > 0 || view.raft.members.len() == 1;
    let is_curable = !view.operation.is_aborted
        && !view.evidence.tries().any(|it| *it == restart_of(name))
        && (node.seat.is_none() || (can_spare_manager && can_be_unlocked(view, name)?))
        && comeback::obstacles(view, name, hazards::Restart::Daemon)?.is_empty()
        && lasting_harm(view, node)?.is_none();
    Ok(is_curable.then_some(node))
}

/// Nothing else is done until a node that has been restarted is back.
pub fn await_return(context: &Context) -> Phase {
    let restarted = context.evidence.tries().filter_map(|action| match action {
        Action::RestartDocker { node } => Some(node),
        _ => None,
    });
    for name in restarted {
        if context.snapshot.is_locked(name) {
            return Err(Action::Unlock { node: name.clone() }.into());
        }
        if context.snapshot.listed_nodes().is_none() || context.snapshot.is_unwell(name) {
            let hint = hint!("see why: {}; then go on: {}", swarmctl!("nodes"), swarmctl!("dr"));
            return Err(WaitKind::Restart.wait(format!("{name} to be back"), hint));
        }
    }
    Ok(())
}
