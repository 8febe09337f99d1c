//! Taking the work off a node that stays in the swarm.

use super::definition::Definition;
use super::effects::Effects;
use super::{milestones, undo, wording};
use crate::cluster::{
    Availability, BY_LABEL, GIVEN_UP_LABEL, Labels, Node, REASON_LABEL, SINCE_LABEL,
};
use crate::plan::guards::assessment::Assessment;
use crate::plan::guards::forecast;
use crate::plan::phases::evacuate;
use crate::plan::protocol::{Action, Phase, View};
use crate::plan::record::{JobRecord, Proposal};
use crate::problem::Override;

pub const DEFINITION: Definition = Definition {
    assess,
    effects: Some(Effects::of_drain),
    steps: |plan| wording::drain(plan.proposal),
    run,
    undo: undo::bring_back,
    past_undoing: |_| None,
    milestones: milestones::only_step,
    position: |_| None,
};

fn run(view: &View, work: &JobRecord) -> Phase {
    let node = super::listed_node(view, work)?;
    label(view, work, node)?;
    evacuate::run(view, work, node)
}

/// Leaves who and why on the node, where `explain` and plain docker show it.
pub fn label(view: &View, work: &JobRecord, node: &Node) -> Phase {
    let since = format!("{:.0}", work.started_at);
    if node.availability == Availability::Drain || node.labels.get(SINCE_LABEL) == Some(&since) {
        return Ok(());
    }
    let operation = view.operation;
    let labels = [
        (SINCE_LABEL, since),
        (BY_LABEL, operation.operator.clone()),
        (REASON_LABEL, operation.reason.clone().unwrap_or_default()),
    ];
    // A later `activate` must know which services were meant to leave their data behind.
    let given_up: Vec<_> = operation.overrides.values(Override::DiscardData).collect();
    let given_up = Some(given_up)
        .filter(|names| !names.is_empty())
        .map(|names| (GIVEN_UP_LABEL, serde_json::json!(names).to_string()));
    let labels = labels.into_iter().chain(given_up);
    let labels: Labels = labels.map(|(key, value)| (key.to_owned(), value)).collect();
    Err(Action::LabelDrain { node: node.into(), labels }.into())
}

fn assess(view: &View, node: &Node, proposal: &mut Proposal, assessment: &mut Assessment) -> Phase {
    // The tasks of a lost node have been rescheduled already.
    if let (Ok(workloads), false) = (view.workloads()?, node.is_lost_to_peers()) {
        let forecast = forecast::drain(view, view.raft.nodes, workloads, node, proposal)?;
        assessment.judge("placement", forecast.problems);
        assessment.judge("local-data", evacuate::data_problems(view, proposal, node)?);
    }
    Ok(())
}
