//! What can be done to one node. Each job is a list of the shared phases, and has its own checks.

pub mod abort;
mod activate;
mod add;
mod drain;
mod milestones;
pub mod rejoin;
pub mod rekey;
pub mod remove;
pub mod replace;
pub mod resize;
mod retire;
pub mod roll;
mod standing;
mod widening;
mod wording;

pub use milestones::{Milestone, milestones};
pub use standing::standing;
pub use wording::changes;

use super::guards::assessment::Assessment;
use super::guards::engine_bugs;
use super::protocol::{Phase, View};
use super::record::{Job, JobRecord, Operation, Proposal};
use crate::cluster::Node;
use crate::config::Config;
use crate::problem::Cause;
use wording::Plan;

/// Completes the proposal, and notes what stands against it.
pub fn assess(
    view: &View,
    node: &Node,
    proposal: &mut Proposal,
    assessment: &mut Assessment,
) -> Phase {
    match proposal.job {
        Job::Replace | Job::Rebuild => replace::assess(view, node, proposal, assessment),
        Job::Drain => drain::assess(view, node, proposal, assessment),
        Job::Activate => activate::assess(view, node, proposal, assessment),
        Job::Add => add::assess(view, node, proposal, assessment),
        Job::Retire => retire::assess(view, node, proposal, assessment),
        Job::Remove => remove::assess(view, node, proposal, assessment),
        Job::Promote | Job::Demote => resize::assess(view, node, proposal, assessment),
        Job::Roll => roll::assess(view, node, proposal, assessment),
        Job::Rejoin => rejoin::assess(view, node, proposal, assessment),
        Job::Rekey => return rekey::assess(view, proposal, assessment),
    }?;
    widening::assess(view, node, proposal, assessment)?;
    engine_bugs::assess(view, node, proposal, assessment)
}

/// The node that a job began with.
fn listed_node<'a>(view: &View<'a>, work: &JobRecord) -> Phase<&'a Node> {
    view.raft.node(&work.old.node_id).ok_or_else(|| {
        Cause::Membership
            .problem(
                format!("{} has been removed from the swarm", work.node()),
                "undo the operation: swarmctl abort",
            )
            .into()
    })
}

/// The same node as the job's record has it, for when the swarm may no longer list it.
fn recorded_node(work: &JobRecord) -> Node {
    Node {
        id: work.old.node_id.clone(),
        hostname: work.node().clone(),
        labels: work.labels.clone(),
        ..Node::default()
    }
}

pub fn run(view: &View, work: &JobRecord) -> Phase {
    match work.approved.job {
        Job::Replace | Job::Rebuild => replace::run(view, work),
        Job::Drain => drain::run(view, work),
        Job::Activate => activate::run(view, work),
        Job::Add => add::run(view, work),
        Job::Retire => retire::run(view, work),
        Job::Remove => remove::run(view, work),
        Job::Promote | Job::Demote => resize::run(view, work),
        Job::Roll => roll::run(view, work),
        Job::Rejoin => rejoin::run(view, work),
        Job::Rekey => rekey::run(view, work),
    }
}

/// The job's plan, as the operator reads it.
pub fn steps(config: &Config, operation: &Operation, proposal: &Proposal) -> Vec<String> {
    let plan = &Plan { config, operation, proposal };
    let steps = match proposal.job {
        Job::Replace | Job::Rebuild => replace::steps(plan),
        Job::Drain => wording::drain(proposal),
        Job::Activate => activate::steps(plan),
        Job::Add => add::steps(plan),
        Job::Retire => retire::steps(plan),
        Job::Remove => remove::steps(plan),
        Job::Promote | Job::Demote => resize::steps(plan),
        Job::Roll => roll::steps(plan),
        Job::Rejoin => rejoin::steps(plan),
        Job::Rekey => rekey::steps(plan),
    };
    proposal.forecast.ties.iter().map(|(service, tie)| tie.describe(service)).chain(steps).collect()
}
