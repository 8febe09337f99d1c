//! Letting a node take work again, and spreading services onto it.

use super::wording::{LOSES_ROLLBACK, Plan};
use crate::cluster::{Availability, Labels, Node};
use crate::plan::guards::assessment::Assessment;
use crate::plan::phases::{admit, rebalance};
use crate::plan::protocol::{Phase, View};
use crate::plan::record::{JobRecord, Proposal};
use crate::problem::listed;

pub fn run(view: &View, work: &JobRecord) -> Phase {
    let node = super::listed_node(view, work)?;
    admit::restore(&Labels::new(), Availability::Active, node)?;
    if !work.approved.rebalances {
        return Ok(());
    }
    rebalance::run(view, work, |name| {
        work.approved.forecast.rebalance.iter().flatten().any(|it| it == name)
    })
}

pub fn assess(
    view: &View,
    node: &Node,
    proposal: &mut Proposal,
    assessment: &mut Assessment,
) -> Phase {
    assessment.judge("plugins", view.plugin_problems(&node.hostname)?);
    if let (Ok(workloads), Some(services)) = (view.workloads()?, &mut proposal.forecast.rebalance) {
        *services = rebalance::crowded(workloads, view.raft.nodes, node);
    }
    Ok(())
}

pub fn steps(Plan { proposal, .. }: &Plan) -> Vec<String> {
    let rebalance =
        proposal.forecast.rebalance.as_ref().map(|services| match services.is_empty() {
            true => "restart no service, since none would spread onto it".into(),
            false => format!("roll {}, one at a time; {LOSES_ROLLBACK}", listed(services)),
        });
    [format!("make {} Active", proposal.node)].into_iter().chain(rebalance).collect()
}
