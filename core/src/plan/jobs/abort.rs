//! The goal of undoing the job in hand, which is possible while the node is as it was.

use super::{rekey, resize, roll};
use crate::cluster::{Node, Role};
use crate::plan::phases::{admit, handover, leave, moves, revive, stand_in, steer};
use crate::plan::protocol::{Action, Context, Phase, ToReplace, View, WaitKind};
use crate::plan::record::{Item, Job, JobRecord, Operation};
use crate::problem::Cause;

fn too_late(why: String, hint: &str) -> Phase {
    Err(Cause::TooLate
        .problem(
            format!("it is too late to abort: {why}"),
            format!("the only way is forward: {hint}"),
        )
        .into())
}

/// Refuses an abort that could not be finished.
pub fn check(context: Context) -> Phase {
    if is_recovering(context.operation) {
        return too_late("a disaster recovery cannot be undone".into(), "swarmctl dr");
    }
    let Some(work) = &context.operation.current else {
        return Ok(());
    };
    match past_undoing(work) {
        Some(why) => too_late(format!("{} {why}", work.node()), "swarmctl resume"),
        None if work.approved.ends_server() => check_old_server(context, work),
        None => Ok(()),
    }
}

/// Whether the record alone shows that [`check`] would let an abort begin.
pub fn is_sure_to_work(operation: &Operation) -> bool {
    let is_undoable = |work: &JobRecord| {
        work.provisioning.apply_started_at.is_none() && past_undoing(work).is_none()
    };
    !operation.is_aborted && !is_recovering(operation) && operation.current.iter().all(is_undoable)
}

fn is_recovering(operation: &Operation) -> bool {
    operation.recovery.as_ref().is_some_and(|it| !it.has(Item::Pins))
}

/// As far as the record alone can tell.
fn past_undoing(work: &JobRecord) -> Option<&'static str> {
    match work.approved.job {
        Job::Retire => work.departure.has_left.then_some("has left the swarm"),
        Job::Add => work.admission.is_admitted.then_some("has been admitted"),
        Job::Promote | Job::Demote => {
            work.publication.may_have_published.then_some("has its new role")
        }
        Job::Rekey => rekey::is_past_undoing(work).then_some("has its new keys in Terraform"),
        Job::Replace
        | Job::Rebuild
        | Job::Drain
        | Job::Activate
        | Job::Remove
        | Job::Roll
        | Job::Rejoin => None,
    }
}

fn has_its_place(work: &JobRecord, node: &Node) -> bool {
    match work.approved.is_worker {
        true => !work.departure.has_left,
        false => node.role == Role::Manager && node.seat.is_some(),
    }
}

fn check_old_server(context: Context, work: &JobRecord) -> Phase {
    let name = work.node();
    if work.provisioning.apply_started_at.is_some() {
        // Either look waits for a command that outlived its swarmctl, and asks the provider too.
        let (now, who) = match context.config.has_terraform_server(name) {
            true => (
                &context.plan(name, ToReplace::ALL, None, Default::default())??.before,
                "Terraform has",
            ),
            false => (context.server(name)??, "`provisioner.destroy` may have"),
        };
        let new = &work.provisioning.new_server;
        // A provider may delete a server some time after the call.
        let is_doomed =
            new.destroys_sent > 0 || new.is_old_one_gone || work.provisioning.is_applied;
        if is_doomed || (&now.server_id, &now.key_id) != (&work.old.server_id, &work.old.key_id) {
            return too_late(
                format!("{who} destroyed the old server or key of {name}"),
                "swarmctl resume",
            );
        }
    }
    let is_in_place = context.view().is_ok_and(|view| {
        view.raft.node(&work.old.node_id).is_some_and(|node| has_its_place(work, node))
    });
    match context.snapshot.engine(name) {
        Err(why) if !is_in_place => Err(Cause::TooLate
            .problem(
                format!(
                    "{name} has been demoted or removed, and cannot be restored while it does not \
                     answer ({why})"
                ),
                format!(
                    "bring it back and abort again, or go forward: swarmctl resume --dead {name}"
                ),
            )
            .into()),
        _ => Ok(()),
    }
}

pub fn run(view: &View, work: &JobRecord) -> Phase {
    match (work.approved.job, view.raft.node(&work.old.node_id)) {
        (Job::Add, _) => remove_newcomer(view, work),
        (Job::Roll, _) => roll::abort(view, work),
        (Job::Rekey, _) => rekey::abort(view, work),
        (Job::Promote | Job::Demote, Some(node)) => {
            resize::set_role(view, node, work.approved.is_worker)
        }
        (Job::Activate, Some(node)) => admit::restore(&work.labels, work.availability, node),
        (Job::Promote | Job::Demote | Job::Activate, None) => Ok(()),
        // A dead manager that was demoted is not promoted again.
        (Job::Remove | Job::Rejoin, _) => Ok(()),
        (Job::Replace | Job::Rebuild | Job::Retire | Job::Drain, old) => {
            bring_back(view, work, old)
        }
    }
}

/// The node gets its place, its services and its data back, and the stand-in is let go.
fn bring_back(view: &View, work: &JobRecord, old: Option<&Node>) -> Phase {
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

/// Its server stays, outside the swarm.
fn remove_newcomer(view: &View, work: &JobRecord) -> Phase {
    let engine = view.snapshot.engine(work.node()).ok();
    let own_id = engine.and_then(|engine| engine.node_id.as_ref());
    let Some(node) = own_id
        .or(work.admission.new_node_id.as_ref())
        .and_then(|id| view.raft.node(id))
        .or(view.raft.worker_named(work.node()))
    else {
        return work
            .admission
            .new_node_id
            .as_ref()
            .map_or(Ok(()), |id| leave::if_removed(view, work, id));
    };
    if !node.is_plain_worker() {
        return view.demote(node);
    }
    let named = Node { hostname: work.node().clone(), ..node.clone() };
    if let Some(engine) = engine.filter(|_| own_id.is_some()) {
        leave::as_worker(view, engine, &named)?;
    }
    Err(Action::Remove(node.into()).into())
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
            format!("bring it back, or replace it after all: swarmctl resume --dead {name}"),
        )
    })?;
    match (old, engine.node_id.as_ref() == Some(&work.old.node_id)) {
        (Some(node), false) => return Err(Action::Remove(node.into()).into()),
        (None, true) => return Err(Action::ForceLeave(named.into()).into()),
        _ => {}
    }
    admit::run(view, work, admit::Entry::OverSsh)
}
