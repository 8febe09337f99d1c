//! Taking the work off a node that stays in the swarm.

use crate::cluster::{Availability, Labels, Node};
use crate::plan::context::View;
use crate::plan::preflight::Assessment;
use crate::plan::step::Phase;
use crate::plan::{Action, Proposal, Replacement, evacuate};

pub const SINCE_LABEL: &str = "swarmctl.drain.since";
pub const BY_LABEL: &str = "swarmctl.drain.by";
pub const REASON_LABEL: &str = "swarmctl.drain.reason";

pub fn is_signature(key: &str) -> bool {
    [SINCE_LABEL, BY_LABEL, REASON_LABEL].contains(&key)
}

pub fn run(view: &View, work: &Replacement) -> Phase {
    let node = super::listed_node(view, work)?;
    sign(view, work, node)?;
    evacuate::run(view, work, node)
}

/// Leaves who and why on the node, where `explain` and plain docker show it.
pub fn sign(view: &View, work: &Replacement, node: &Node) -> Phase {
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
    let labels: Labels = labels.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
    Err(Action::Sign { node: node.into(), labels }.into())
}

pub fn assess(
    view: &View,
    node: &Node,
    proposal: &mut Proposal,
    assessment: &mut Assessment,
) -> Phase {
    // The tasks of a lost node have been rescheduled already.
    if let (Ok(workloads), false) = (view.workloads()?, node.is_lost_to_peers()) {
        assessment.judge(
            "placement",
            evacuate::forecast(view, view.raft.nodes, workloads, node, proposal),
        );
        assessment.judge("local-data", evacuate::data_problems(view, proposal, node)?);
    }
    Ok(())
}
