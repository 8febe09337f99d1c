//! The goal of replacing managers: its phases, in order.

use super::context::{View, refuse_if_any, wait_out};

use super::step::Phase;
use super::{
    Context, Fact, Proposal, Replacement, Step, WaitKind, abort, admit, audit, evacuate, leave,
    preflight, provision, publish, stand_in, verify,
};
use crate::problem::Cause;

/// Works through the nodes of the operation, one at a time.
pub fn each_node(context: Context) -> Phase {
    if context.operation.remaining().next().is_none() {
        return Ok(());
    }
    let view = context.await_leader()?;
    match &context.operation.current {
        Some(work) if context.operation.is_aborted => abort::run(&view, work),
        Some(work) => replace(&view, work),
        None => begin(&view),
    }
}

pub fn make_and_admit(view: &View, work: &Replacement) -> Phase {
    provision::run(view, work)?;
    provision::confirm_key(view, work)?;
    publish::try_once(view, work)?;
    admit::run(view, work, view.config.terraform.join_token_var.is_none())
}

fn replace(view: &View, work: &Replacement) -> Phase {
    leave::run(view, work)?;
    if work.fence.is_some() {
        stand_in::seat_afterwards(view, work)?;
    }
    make_and_admit(view, work)?;
    stand_in::release(view, work)?;
    publish::run(view, work)?;
    verify::cluster(view, work)?;
    verify::workflow(view, work)?;
    verify::extra_checks(view, work)?;
    audit::run(view, work)?;
    Err(Fact::Finished.into())
}

/// The preflight again, now under the lock, for the next node in the queue. The leader goes last.
fn begin(view: &View) -> Phase {
    let leads = |proposal: &&Proposal| view.raft.is_led_by(&proposal.node);
    let Some(approved) = view.operation.queue.iter().min_by_key(leads) else {
        return Ok(());
    };
    let name = &approved.node;
    let assessment = preflight::assess(**view, std::slice::from_ref(name))?;
    let problems = assessment.problems();
    let may_pass =
        |cause| matches!(cause, Cause::Deploy | Cause::ServiceUpdate | Cause::Membership);
    if view.operation.has_begun() && problems.iter().all(|problem| may_pass(problem.cause)) {
        wait_out(WaitKind::Preflight, &problems)?;
    }
    refuse_if_any(problems)?;
    let node = preflight::resolve(view, name)?;
    let proposal = assessment.proposals.into_iter().next().unwrap_or_default();
    if !approved.covers(&proposal) {
        return Err(Step::Confirm(Box::new(proposal)));
    }
    let old = provision::identity(view, name, node.id.clone())?;
    let work = Replacement {
        approved: proposal,
        started_at: view.snapshot.now,
        old,
        labels: node.labels.clone(),
        availability: node.availability,
        service_counts: evacuate::service_counts(view.workloads()??, &node.id),
        ..Replacement::default()
    };
    Err(Fact::Begun(Box::new(work)).into())
}
