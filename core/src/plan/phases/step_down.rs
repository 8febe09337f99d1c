//! Taking a manager out of Raft. It stays in the swarm, as a worker.

use super::{replicas, stand_in};
use crate::cluster::{Node, Role};
use crate::plan::guards::membership::sole_manager;
use crate::plan::guards::{data, deploys};
use crate::plan::protocol::{Phase, View, WaitKind, refuse_if_any, wait_out};
use crate::plan::record::JobRecord;
use crate::problem::{Cause, hint, swarmctl};

/// `last_check` is the job's own last look before the demotion.
pub fn run(
    view: &View,
    work: &JobRecord,
    node: &Node,
    last_check: impl FnOnce() -> Phase,
) -> Phase {
    if node.role == Role::Manager && node.seat.is_some() {
        may_go(view, work, node)?;
        last_check()?;
        return view.demote(node);
    }
    // Swarm would accept a removal already, and the member would go on counting.
    if node.seat.is_some() {
        view.await_one_change_at_a_time()?;
    }
    Ok(())
}

/// The last look before the point from which the only way is forward.
pub fn may_go(view: &View, work: &JobRecord, node: &Node) -> Phase {
    let is_dead = work.departure.fence.is_some();
    if !is_dead {
        wait_out(WaitKind::Deploys, "the running deploys to finish", &deploys::unfinished(view)??)?;
        replicas::await_updates(view.workloads()??)?;
        if work.approved.ends_server() {
            refuse_if_any(data::inspect(view, work.node())?.problems)?;
        }
        require_window(view)?;
        stand_in::seat_beforehand(view, work)?;
        if view.raft.members.len() == 1
            && node.seat.is_some()
            && !work.approved.forecast.is_sole_manager
        {
            return Err(sole_manager(work.node()).into());
        }
    }
    view.await_steady((is_dead || work.departure.failed.is_some()).then_some(&node.id))?;
    if is_dead {
        require_window(view)?;
    }
    Ok(())
}

fn require_window(view: &View) -> Phase {
    let reserve = view.config.window.reserve;
    if view.operation.window_ends_at.duration_since(view.snapshot.now) < reserve {
        return Err(Cause::Window.refuse(
            format!(
                "less than {reserve:#} of the maintenance window is left, which is too little to \
                 take a node out"
            ),
            hint!("go on, with the full time again: {}", swarmctl!("resume")),
        ));
    }
    Ok(())
}
