//! Taking the outgoing node out of the swarm: fence or drain it, step down, leave and remove.

use super::host::await_old_host;
use super::{evacuate, fence, moves, step_down};
use crate::cluster::{Availability, Engine, Node, NodeId, Role};
use crate::plan::protocol::{Action, Fact, Phase, View, WaitKind};
use crate::plan::record::{Departure, JobRecord};
use crate::problem::Override;

/// What a job asks of the way out.
#[derive(Clone, Copy)]
pub struct Exit {
    /// Runs just before the step after which the only way is forward.
    pub last_check: fn(&View, &JobRecord) -> Phase,
    /// The node leaves before its removal even while the cluster is exposed. That can take seconds,
    /// so it is only for a server that lives on.
    pub must_leave: bool,
}

pub fn run(view: &View, work: &JobRecord, exit: Exit) -> Phase {
    let node = view.raft.node(&work.outgoing().node_id);
    fence_if_dead(view, work, node)?;
    let Some(node) = node else {
        return Ok(());
    };
    if work.evacuation.is_drained && node.availability != Availability::Drain {
        return Err(Fact::Reactivated.into());
    }
    // A new server that joined as a manager by itself may never let us in either.
    if work.departure.failed.is_some()
        && node.role == Role::Manager
        && node.seat.is_some()
        && !view.snapshot.answers(work.node())
        && !is_dead(view, work.node(), Some(node))
    {
        // Its own vote cannot be confirmed, and is not needed once it is out.
        view.await_steady(Some(&node.id))?;
        return Err(Action::Demote(node.into()).into());
    }
    // A failed new server may never have let us in.
    let must_answer = work.departure.fence.is_none()
        && (work.departure.failed.is_none() || !node.is_plain_worker());
    if work.departure.fence.is_some() || (!must_answer && node.is_lost_to_peers()) {
        moves::finish(view, work, node)?;
    } else if !work.evacuation.is_drained || node.role == Role::Manager {
        if must_answer {
            await_old_host(view, work)?;
        }
        evacuate::run(view, work, node)?;
    }
    let last_check = || (exit.last_check)(view, work);
    step_down::run(view, work, node, last_check)?;
    let Departure { failed, has_left, .. } = &work.departure;
    if work.approved.is_worker && failed.is_none() && !has_left {
        step_down::may_go(view, work, node)?;
        last_check()?;
    }
    let has_time = exit.must_leave || work.approved.is_worker || !view.raft.is_exposed();
    if must_answer && has_time {
        as_worker(view, await_old_host(view, work)?, node)?;
    }
    Err(Action::Remove(node.into()).into())
}

/// A demoted engine takes a moment to stop managing, and Docker refuses its leave until then. One
/// that never notices is removed first, and then forced out.
pub fn as_worker(view: &View, engine: &Engine, node: &Node) -> Phase {
    if !engine.is_node(&node.id) {
        return Ok(());
    }
    if !engine.is_manager {
        return Err(Action::Leave(node.into()).into());
    }
    if view.steady_for() < view.config.timeouts.raft / 4 {
        return Err(WaitKind::Raft.wait(
            format!("{} to notice that it is no longer a manager", node.hostname),
            format!("look at `journalctl -u docker` on {}", node.hostname),
        ));
    }
    Ok(())
}

/// Handles a server that outlives its removal, and still holds the membership `id`.
pub fn if_removed(view: &View, work: &JobRecord, id: &NodeId) -> Phase {
    if view.snapshot.own_id(work.node()) != Some(id) || view.raft.node(id).is_some() {
        return Ok(());
    }
    let node = Node { id: id.clone(), hostname: work.node().clone(), ..Node::default() };
    Err(Action::ForceLeave((&node).into()).into())
}

/// Whether neither we nor the managers can reach it.
pub fn is_dead(view: &View, name: &str, node: Option<&Node>) -> bool {
    view.snapshot.is_unreachable(name) && node.is_none_or(Node::is_lost_to_peers)
}

/// A partitioned server still runs its tasks, and could come back as a member.
fn fence_if_dead(view: &View, work: &JobRecord, node: Option<&Node>) -> Phase {
    let name = work.node();
    let answers = view.snapshot.answers(name);
    if work.departure.fence.is_some() && answers && node.is_some() {
        return Err(Fact::BackOn.into());
    }
    // Once an apply has started, a silent address may be the new server booting.
    let is_still_there = node.is_some() || work.provisioning.apply_started_at.is_none();
    if work.departure.fence.is_some()
        || !is_still_there
        || !view.overrides().names(Override::Dead, name)
        || !is_dead(view, name, node)
    {
        return Ok(());
    }
    Err(Fact::Fenced(fence::power_off(view, name)?).into())
}
