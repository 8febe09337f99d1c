//! Giving a node back its place, for the abort of a job that takes it out.

use crate::cluster::{Node, Role};
use crate::plan::phases::{admit, handover, moves, revive, stand_in, steer};
use crate::plan::protocol::{Action, Phase, View, WaitKind};
use crate::plan::record::JobRecord;
use crate::problem::{Override, hint, swarmctl};

pub fn has_its_place(work: &JobRecord, node: &Node) -> bool {
    match work.approved.is_worker {
        true => !work.departure.has_left,
        false => node.role == Role::Manager && node.seat.is_some(),
    }
}

/// The node gets its place, its services and its data back, and the stand-in is let go.
pub fn bring_back(view: &View, work: &JobRecord) -> Phase {
    let old = view.raft.node(&work.old.node_id);
    // Its ID outlives its record, in constraints and on its own disk.
    let named = super::recorded_node(work);
    moves::undo(view, work, &named)?;

    match old {
        Some(node) if has_its_place(work, node) || !work.approved.ends_server() => {
            admit::restore(&work.labels, work.availability, node)?
        }
        _ if work.admission.is_admitted || !work.approved.ends_server() => {}
        _ => readmit(view, work, old, &named)?,
    }
    handover::settle(view, work, &named)?;
    let restored = view.raft.node(work.admission.new_node_id.as_ref().unwrap_or(&work.old.node_id));
    if let Some(node) = restored {
        revive::run(view, work, node)?;
    }
    // The node may have been removed while others were paused for it.
    steer::end(view, work)?;
    stand_in::release(view, work)
}

/// A node that has left or been removed comes back on its old server, under a new ID.
fn readmit(view: &View, work: &JobRecord, old: Option<&Node>, named: &Node) -> Phase {
    let name = work.node();
    if old.is_some_and(|node| node.seat.is_some()) {
        view.await_one_change_at_a_time()?;
    }
    let engine = view.snapshot.engine(name).map_err(|why| {
        WaitKind::Raft.wait_because(
            format!("{name} to answer"),
            Some(why),
            hint!(
                "bring it back, or replace it after all: {}",
                swarmctl!("resume", Override::Dead.of(name))
            ),
        )
    })?;
    match (old, engine.node_id.as_ref() == Some(&work.old.node_id)) {
        (Some(node), false) => return Err(Action::Remove(node.into()).into()),
        (None, true) => return Err(Action::ForceLeave(named.into()).into()),
        _ => {}
    }
    admit::run(view, work, admit::JoinMethod::OverSsh)
}
