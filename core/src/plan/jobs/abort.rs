//! The goal of undoing the job in hand, which is possible while the node is as it was.

use super::undo::has_its_place;
use crate::plan::phases::publish;
use crate::plan::protocol::{Context, Phase, ToReplace, View};
use crate::plan::record::{JobRecord, Operation};
use crate::problem::{Cause, Hint, Override, hint, swarmctl};

fn too_late(why: String, hint: impl Into<Hint>) -> Phase {
    Err(Cause::TooLate.refuse(
        format!("it is too late to abort: {why}"),
        hint!("the only way is forward: {}", hint),
    ))
}

/// Refuses an abort that could not be finished.
pub fn check(context: Context) -> Phase {
    if context.operation.is_restoring_swarm() {
        return too_late("a disaster recovery cannot be undone".into(), swarmctl!("dr"));
    }
    let Some(work) = &context.operation.current else {
        return Ok(());
    };
    match past_undoing(work) {
        Some(why) => too_late(format!("{} {why}", work.node()), swarmctl!("resume")),
        None if work.approved.ends_server() => check_old_server(context, work),
        None => Ok(()),
    }
}

/// Whether the record alone shows that [`check`] would let an abort begin.
pub fn is_sure_to_work(operation: &Operation) -> bool {
    let is_undoable = |work: &JobRecord| {
        work.provisioning.apply_started_at.is_none() && past_undoing(work).is_none()
    };
    !operation.is_aborted
        && !operation.is_restoring_swarm()
        && operation.current.iter().all(is_undoable)
}

fn past_undoing(work: &JobRecord) -> Option<&'static str> {
    (super::definition(work.approved.job).past_undoing)(work)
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
                swarmctl!("resume"),
            );
        }
    }
    let is_in_place = context.view().is_ok_and(|view| {
        view.raft.node(&work.old.node_id).is_some_and(|node| has_its_place(work, node))
    });
    match context.snapshot.engine(name) {
        Err(why) if !is_in_place => Err(Cause::TooLate.refuse(
            format!(
                "{name} has been demoted or removed, and cannot be restored while it does not \
                     answer ({why})"
            ),
            hint!(
                "bring it back and abort again, or go forward: {}",
                swarmctl!("resume", Override::Dead.of(name))
            ),
        )),
        _ => Ok(()),
    }
}

pub fn run(view: &View, work: &JobRecord) -> Phase {
    (super::definition(work.approved.job).undo)(view, work)?;
    publish::for_earlier_jobs(view, work)
}
