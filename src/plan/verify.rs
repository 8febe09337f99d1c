//! Proof that the cluster and CI both work again.

use super::context::{View, wait_out};
use super::step::Phase;
use super::{Action, Fact, Inquiry, Replacement, WaitKind, evacuate};
use crate::problem::{Cause, quoted};

pub fn cluster(view: &View, work: &Replacement) -> Phase {
    view.await_steady(None)?;
    wait_out(WaitKind::Raft, &view.roster_problems())?;
    remove_leftover(view, work)?;
    evacuate::await_counts(work, view.workloads()??, |_| true)
}

/// A server that joined by itself and was then made again leaves a record, and its name ambiguous.
fn remove_leftover(view: &View, work: &Replacement) -> Phase {
    let name = work.node();
    match view.raft.nodes.iter().find(|node| {
        node.hostname == *name
            && node.is_plain_worker()
            && Some(&node.id) != work.new_node_id.as_ref()
    }) {
        Some(node) if node.is_lost_to_peers() => Err(Action::Remove(node.into()).into()),
        Some(node) => Err(WaitKind::Raft.wait(
            format!("a second node named {name} ({}) to go Down", node.id),
            format!("if its server is gone, remove it: docker node rm --force {}", node.id),
        )),
        None => Ok(()),
    }
}

/// Any run newer than our dispatch was queued after the push, so it reads the new secret. That
/// lets a lost reply or a run started by hand count, and a dispatch is never sent twice.
pub fn workflow(view: &View, work: &Replacement) -> Phase {
    let github = &view.config.github;
    let Some(workflow) = github.verify_workflow.as_ref().filter(|_| {
        work.verified_by.is_none()
            && work.published_at.is_some()
            && !view.overrides().skip_verify_run
    }) else {
        return Ok(());
    };
    let runs = view.runs(Inquiry::VerificationRuns)??;
    let Some(after_run) = work.dispatched_after_run else {
        return Err(Action::Dispatch {
            after_run: runs.iter().map(|run| run.id).max().unwrap_or(0),
        }
        .into());
    };
    let fresh = || runs.iter().filter(|run| run.id > after_run);
    if let Some(run) = fresh().find(|run| run.has_succeeded()) {
        return Err(Fact::VerifiedBy(run.clone()).into());
    }
    let by_hand = format!("gh workflow run {} --repo {}", quoted(workflow), github.repository);
    Err(match (fresh().find(|run| !run.is_finished()), fresh().next()) {
        (Some(run), _) => WaitKind::Workflow.wait(
            format!("verification run {} ({})", run.id, run.status),
            format!("look at {}", run.url),
        ),
        (None, Some(run)) => Cause::Verification
            .problem(
                format!(
                    "verification run {} ended as {}: {}",
                    run.id,
                    run.conclusion.as_deref().unwrap_or("unknown"),
                    run.url
                ),
                format!("read its log and mend the cause, then start a new run: {by_hand}"),
            )
            .into(),
        (None, None) => WaitKind::Dispatch.wait(
            "the verification run to appear",
            format!("a dispatch is never sent twice; start the run yourself: {by_hand}"),
        ),
    })
}

/// A monitoring query may lag, so a failing check is given time.
pub fn extra_checks(view: &View, work: &Replacement) -> Phase {
    if work.has_passed_checks || view.config.checks.after.is_empty() {
        return Ok(());
    }
    wait_out(WaitKind::Checks, &view.check(Inquiry::ChecksAfter(work.node().clone()))?)?;
    Err(Fact::ChecksPassed.into())
}
