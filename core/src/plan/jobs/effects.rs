//! What Swarm will see of a job, and the checks that follow from that for every kind of job.

use crate::cluster::{Availability, Node, Role};
use crate::plan::guards::assessment::Assessment;
use crate::plan::guards::engine_bugs::{self, Promotion};
use crate::plan::phases::tie::{self, Change};
use crate::plan::protocol::{Phase, View};
use crate::plan::record::Proposal;

#[derive(Default)]
pub struct Effects {
    /// These changes of the node may draw a service away from its data.
    pub changes: Vec<Change>,
    pub promotion: Option<Promotion>,
    pub stops_tasks: bool,
}

impl Effects {
    /// The node comes into service. It joins as a worker, and gets its role last.
    pub fn of_arrival(node: &Node, proposal: &Proposal, usual: Option<&Node>) -> Self {
        let role = proposal.role();
        let usual = usual.map(|node| Node { role, ..node.clone() });
        let roles = if proposal.keeps_seat() { &[role][..] } else { &[Role::Worker, role] };
        let as_role = |role: &Role| Change {
            before: Node { availability: Availability::Drain, ..node.clone() },
            after: Node { role: *role, ..node.clone() },
            usual: usual.clone(),
        };
        Self {
            changes: roles.iter().map(as_role).collect(),
            promotion: (!proposal.is_worker).then_some(Promotion::OfNewMember),
            stops_tasks: false,
        }
    }

    pub fn of_drain(_: &View, _: &Node, proposal: &Proposal) -> Self {
        Self { stops_tasks: !proposal.forecast.is_dead, ..Self::default() }
    }

    pub fn assess(
        mut self,
        view: &View,
        node: &Node,
        proposal: &mut Proposal,
        assessment: &mut Assessment,
    ) -> Phase {
        let stand_in =
            proposal.forecast.stand_in.as_ref().and_then(|it| view.raft.worker_named(it));
        self.changes.extend(stand_in.map(|node| Change::of_role(node, Role::Manager)));
        plan_ties(view, &self.changes, proposal, assessment)?;
        engine_bugs::assess(view, node, self.promotion, self.stops_tasks, proposal, assessment)
    }
}

fn plan_ties(
    view: &View,
    changes: &[Change],
    proposal: &mut Proposal,
    assessment: &mut Assessment,
) -> Phase {
    if view.workloads()?.is_err() {
        return Ok(());
    }
    for change in changes {
        let outlook = tie::outlook(view, change, &proposal.forecast.tied.held)?;
        if !outlook.evictions.is_empty() {
            assessment.judge("local-data", outlook.evictions);
        }
        for (service, tie) in outlook.ties {
            if !assessment.proposals.iter().any(|it| it.forecast.ties.get(&service) == Some(&tie)) {
                let known = proposal.forecast.ties.entry(service).or_insert(tie.clone());
                known.constraints.extend(tie.constraints);
            }
        }
    }
    Ok(())
}
