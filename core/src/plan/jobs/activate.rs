//! Letting a node take work again, and spreading services onto it.

use super::definition::Definition;
use super::effects::Effects;
use super::milestones;
use super::wording::{LOSES_ROLLBACK, Plan};
use crate::cluster::{Availability, Labels, Node};
use crate::plan::guards::assessment::Assessment;
use crate::plan::phases::tie::Change;
use crate::plan::phases::{admit, rebalance};
use crate::plan::protocol::{Phase, View};
use crate::plan::record::{JobRecord, Proposal};
use crate::problem::listed;

pub const DEFINITION: Definition = Definition {
    assess,
    effects: Some(effects),
    steps,
    run,
    undo,
    past_undoing: |_| None,
    milestones: milestones::only_step,
    position: |work| {
        let is_spreading = !work.rebalance.restarted.is_empty();
        is_spreading
            .then(|| format!("{} is active, and services are being spread onto it", work.node()))
    },
};

fn run(view: &View, work: &JobRecord) -> Phase {
    let node = super::listed_node(view, work)?;
    admit::restore(&Labels::new(), Availability::Active, node)?;
    if !work.approved.rebalances {
        return Ok(());
    }
    rebalance::run(view, work, |name| {
        work.approved.forecast.rebalance.iter().flatten().any(|it| it == name)
    })
}

fn assess(view: &View, node: &Node, proposal: &mut Proposal, assessment: &mut Assessment) -> Phase {
    assessment.judge("plugins", view.plugin_problems(&node.hostname)?);
    if let (Ok(workloads), Some(services)) = (view.workloads()?, &mut proposal.forecast.rebalance) {
        *services = rebalance::crowded(workloads, view.raft.nodes, node);
    }
    Ok(())
}

fn steps(Plan { proposal, .. }: &Plan) -> Vec<String> {
    let rebalance =
        proposal.forecast.rebalance.as_ref().map(|services| match services.is_empty() {
            true => "restart no service, since none would spread onto it".into(),
            false => format!("roll {}, one at a time; {LOSES_ROLLBACK}", listed(services)),
        });
    [format!("make {} Active", proposal.node)].into_iter().chain(rebalance).collect()
}

fn undo(view: &View, work: &JobRecord) -> Phase {
    let node = view.raft.node(&work.old.node_id);
    node.map_or(Ok(()), |node| admit::restore(&work.labels, work.availability, node))
}

fn effects(_: &View, node: &Node, _: &Proposal) -> Effects {
    let after = Node { availability: Availability::Active, ..node.clone() };
    Effects {
        changes: vec![Change { before: node.clone(), after, usual: None }],
        ..Effects::default()
    }
}
