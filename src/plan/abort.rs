//! The goal of undoing a replacement, which is possible while the old server exists.

use super::context::View;
use super::guard::Owed;
use super::step::Phase;
use super::{Action, Context, Fact, Replacement, WaitKind, admit, evacuate, stand_in};
use crate::cluster::{Node, Role};
use crate::problem::Cause;

/// Refuses an abort that could not be finished.
pub fn check(context: Context) -> Phase {
    if context.operation.recovery.is_some() {
        return Err(Cause::TooLate
            .problem("a disaster recovery cannot be undone", "the only way is forward: swarmctl dr")
            .into());
    }
    let Some(work) = &context.operation.current else {
        return Ok(());
    };
    let name = work.node();
    if work.apply_started_at.is_some() {
        // Planning waits for an apply that outlived its swarmctl, and asks the provider too.
        let now = &context.plan(name, Owed::ALL, None)??.before;
        if (&now.server_id, &now.key_id) != (&work.old.server_id, &work.old.key_id) {
            let message = format!(
                "it is too late to abort: Terraform has destroyed the old server or key of {name}"
            );
            return Err(Cause::TooLate
                .problem(message, "the only way is forward: swarmctl resume")
                .into());
        }
    }
    let view = context.view().ok();
    let is_manager = view.is_some_and(|view| {
        view.raft.node(&work.old.node_id).is_some_and(|node| node.role == Role::Manager)
    });
    match context.snapshot.engine(name) {
        Err(why) if !is_manager => Err(Cause::TooLate
            .problem(
                format!("{name} has been demoted, and cannot be restored while it does not answer ({why})"),
                format!("bring it back and abort again, or go forward: swarmctl resume --dead {name}"),
            )
            .into()),
        _ => Ok(()),
    }
}

pub fn run(view: &View, work: &Replacement) -> Phase {
    let old = view.raft.node(&work.old.node_id);
    // Its ID outlives its record, in constraints and on its own disk.
    let named =
        Node { id: work.old.node_id.clone(), hostname: work.node().clone(), ..Node::default() };
    evacuate::restore_specs(view, work, &named)?;
    match old {
        Some(node) if node.role == Role::Manager && node.seat.is_some() => {
            admit::restore(&work.labels, work.availability, node)?
        }
        _ if work.is_admitted => {}
        _ => readmit(view, work, old, &named)?,
    }
    stand_in::release(view, work)?;
    Err(Fact::Aborted.into())
}

/// A node that has left or been removed comes back on its old server, under a new ID.
fn readmit(view: &View, work: &Replacement, old: Option<&Node>, named: &Node) -> Phase {
    let name = work.node();
    if old.is_some_and(|node| node.seat.is_some()) {
        view.await_one_change_at_a_time()?;
    }
    let engine = view.snapshot.engine(name).map_err(|why| {
        WaitKind::Raft.wait(
            format!("{name} to answer ({why})"),
            format!("bring it back, or replace it after all: swarmctl resume --dead {name}"),
        )
    })?;
    match (old, engine.node_id.as_ref() == Some(&work.old.node_id)) {
        (Some(node), false) => return Err(Action::Remove(node.into()).into()),
        (None, true) => return Err(Action::Leave(named.into()).into()),
        _ => {}
    }
    admit::run(view, work, true)
}
