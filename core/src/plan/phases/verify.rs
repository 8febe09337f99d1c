//! Proof that the managers and CI both work again. `compare` sees to the services.

use super::supply;
use crate::cluster::engine_bugs::ENCRYPTED_OVERLAY;
use crate::plan::protocol::{Action, Fact, Inquiry, Phase, View, WaitKind, wait_out};
use crate::plan::record::JobRecord;
use crate::problem::{Cause, Override, hint, quoted, shell, swarmctl};

/// Notes once that a new server's Docker differs from its old server's, or from the managers'.
pub fn engine_version(view: &View, work: &JobRecord) -> Phase {
    let new = work.admission.new_node_id.as_ref().and_then(|id| view.raft.node(id));
    let Some(new) = new.filter(|_| work.admission.other_engine.is_none()) else {
        return Ok(());
    };
    let (name, version) = (work.node(), &new.engine_version);
    let earlier = (work.engine_version.iter().map(|it| (format!("the old {name} ran"), it)))
        .chain(view.raft.live().map(|it| (format!("{} runs", it.hostname), &it.engine_version)))
        .find(|(_, other)| *other != version && !other.is_empty());
    let Some((whose, other)) = earlier else {
        return Ok(());
    };
    let mut text = format!("the new {name} runs Docker {version}, and {whose} {other}");
    let bug = &ENCRYPTED_OVERLAY;
    if let Some(peer) =
        view.raft.nodes.iter().find(|it| bug.affects(&it.engine_version) != bug.affects(version))
    {
        text += &format!(
            "; an encrypted overlay passes no traffic between it and Docker {} on {} ({bug})",
            peer.engine_version, peer.hostname
        );
    }
    Err(Fact::OtherEngine(text).into())
}

pub fn managers(view: &View) -> Phase {
    view.await_steady(None)?;
    wait_out(WaitKind::Raft, "the swarm to list each configured manager", &view.roster_problems())
}

pub fn cluster(view: &View, work: &JobRecord) -> Phase {
    managers(view)?;
    remove_leftover(view, work)?;
    let Some(node) = work.admission.new_node_id.as_ref().and_then(|id| view.raft.node(id)) else {
        let name = work.node();
        let hint = match super::host::can_rebuild(view, name) {
            true => hint!("make its server again: {}", swarmctl!("resume --rebuild")),
            false => hint!("end this operation, and then start it again: {}", swarmctl!("abort")),
        };
        let message = format!("the new {name} has been removed from the swarm");
        return Err(Cause::Membership.refuse(message, hint));
    };
    supply::copy_images(view, work, node)
}

/// A server that joined by itself and was then made again leaves a record, and its name ambiguous.
fn remove_leftover(view: &View, work: &JobRecord) -> Phase {
    let name = work.node();
    match view.raft.nodes.iter().find(|node| {
        node.hostname == *name
            && node.is_plain_worker()
            && Some(&node.id) != work.admission.new_node_id.as_ref()
    }) {
        Some(node) if node.is_lost_to_peers() => Err(Action::Remove(node.into()).into()),
        Some(node) => Err(WaitKind::Raft.wait(
            format!("a second node named {name} ({}) to go Down", node.id),
            hint!(
                "if its server is gone, remove it: {}",
                shell!("docker node rm --force {}", node.id)
            ),
        )),
        None => Ok(()),
    }
}

/// Any run newer than our dispatch was queued after the push, so it reads the new secret. That
/// lets a lost reply or a run started by hand count, and a dispatch is never sent twice.
pub fn workflow(view: &View, work: &JobRecord) -> Phase {
    let Some((github, workflow)) = view.config.verify_workflow().filter(|_| {
        work.verification.verified_by.is_none()
            && work.publication.published_at.is_some()
            && !view.overrides().has(Override::SkipVerifyRun)
    }) else {
        return Ok(());
    };
    let runs = view.runs(Inquiry::VerificationRuns)??;
    let Some(after_run) = work.verification.dispatched_after_run else {
        let after_run = runs.iter().map(|run| run.id).max().unwrap_or(0);
        return Err(Action::Dispatch { after_run }.into());
    };
    let fresh = || runs.iter().filter(|run| run.id > after_run);
    if let Some(run) = fresh().find(|run| run.has_succeeded()) {
        return Err(Fact::VerifiedBy(run.clone()).into());
    }
    let by_hand = shell!("gh workflow run {} --repo {}", quoted(workflow), github.repository);
    Err(match (fresh().find(|run| !run.is_finished()), fresh().next()) {
        (Some(run), _) => WaitKind::Workflow.wait(
            format!("verification run {} ({})", run.id, run.status),
            format!("look at {}", run.url),
        ),
        (None, Some(run)) => Cause::Verification.refuse(
            format!(
                "verification run {} ended as {}: {}",
                run.id,
                run.conclusion.as_deref().unwrap_or("unknown"),
                run.url
            ),
            hint!("read its log and fix the cause, then start a new run: {}", &by_hand),
        ),
        (None, None) => WaitKind::Dispatch.wait(
            "the verification run to appear",
            hint!("a dispatch is never sent twice; start the run yourself: {}", &by_hand),
        ),
    })
}
