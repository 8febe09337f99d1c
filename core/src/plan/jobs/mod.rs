//! What can be done to one node. Each job is a list of the shared phases, and has its own checks.

pub mod abort;
mod activate;
mod add;
mod definition;
mod drain;
mod effects;
mod milestones;
pub mod rejoin;
pub mod rekey;
pub mod remove;
pub mod replace;
pub mod reseat;
pub mod resize;
mod restore;
mod retire;
pub mod roll;
mod standing;
mod undo;
mod wording;

pub use milestones::Milestone;
pub use standing::standing;
pub use wording::changes;

use super::guards::assessment::Assessment;
use super::guards::hazards;
use super::phases::restore::job as with_data;
use super::protocol::{Phase, View};
use super::record::{Job, JobRecord, Operation, Proposal};
use crate::cluster::Node;
use crate::config::Config;
use crate::problem::{Cause, hint, swarmctl};
use definition::Definition;
use wording::Plan;

fn definition(job: Job) -> &'static Definition {
    match job {
        Job::Replace => &replace::DEFINITION,
        Job::Rebuild => &replace::REBUILD,
        Job::Drain => &drain::DEFINITION,
        Job::Activate => &activate::DEFINITION,
        Job::Add => &add::DEFINITION,
        Job::Retire => &retire::DEFINITION,
        Job::Remove => &remove::DEFINITION,
        Job::Promote | Job::Demote => &resize::DEFINITION,
        Job::Roll => &roll::DEFINITION,
        Job::Rejoin => &rejoin::DEFINITION,
        Job::Reseat => &reseat::DEFINITION,
        Job::Restore => &restore::DEFINITION,
        Job::Rekey => &rekey::DEFINITION,
    }
}

/// Completes the proposal, and notes what stands against it.
pub fn assess(
    view: &View,
    node: &Node,
    proposal: &mut Proposal,
    assessment: &mut Assessment,
) -> Phase {
    let Definition { assess, effects, .. } = definition(proposal.job);
    assess(view, node, proposal, assessment)?;
    with_data::assess(view, proposal, assessment)?;
    hazards::assess(view, node, proposal, assessment)?;
    effects.map_or(Ok(()), |of| of(view, node, proposal).assess(view, node, proposal, assessment))
}

pub fn stops_tasks(view: &View, node: &Node, proposal: &Proposal) -> bool {
    definition(proposal.job).effects.is_some_and(|of| of(view, node, proposal).stops_tasks)
}

/// The node that a job began with.
fn listed_node<'a>(view: &View<'a>, work: &JobRecord) -> Phase<&'a Node> {
    view.raft.node(&work.old.node_id).ok_or_else(|| {
        Cause::Membership.refuse(
            format!("{} has been removed from the swarm", work.node()),
            hint!("undo the operation: {}", swarmctl!("abort")),
        )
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
    with_data::before(view, work)?;
    (definition(work.approved.job).run)(view, work)?;
    with_data::after(view)
}

/// The last one is done when the job is, so it is never marked.
pub fn milestones(work: &JobRecord) -> Vec<Milestone> {
    let steps = (definition(work.approved.job).milestones)(work);
    let mut steps: Vec<_> = steps.into_iter().flatten().collect();
    // A step that was not needed leaves no trace in the record.
    let reached = steps.iter().rposition(|step| step.is_done).unwrap_or(0);
    steps[..reached].iter_mut().for_each(|step| step.is_done = true);
    steps
}

/// The job's plan, as the operator reads it.
pub fn steps(config: &Config, operation: &Operation, proposal: &Proposal) -> Vec<String> {
    let plan = Plan { config, operation, proposal };
    let own = (definition(proposal.job).steps)(&plan);
    let steps = plan
        .leave_balancer()
        .into_iter()
        .chain(own)
        .chain(proposal.forecast.restores.clone())
        .chain(plan.join_balancer());
    proposal.forecast.ties.iter().map(|(service, tie)| tie.describe(service)).chain(steps).collect()
}
