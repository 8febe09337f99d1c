//! What Swarm will see of a job, and the checks that follow from that for every kind of job.

use crate::cluster::{Availability, Node, Role};
use crate::plan::guards::assessment::Assessment;
use crate::plan::guards::engine_bugs::{self, Promotion};
use crate::plan::guards::promotion;
use crate::plan::phases::disruption::{Disruption, Extent};
use crate::plan::phases::tie::{self, Change};
use crate::plan::phases::{balancer, ports, siblings};
use crate::plan::protocol::{Phase, View};
use crate::plan::record::{Membership, Proposal};
use crate::problem::listed;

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
        assess_absence(view, node, self.stops_tasks, proposal, assessment)?;
        stand_in.map_or(Ok(()), |it| note_stand_ins_ports(view, it, proposal))?;
        engine_bugs::assess(view, node, self.promotion, self.stops_tasks, proposal, assessment)
    }
}

/// What the node's clients lose, and whether the other nodes can make up for it.
fn assess_absence(
    view: &View,
    node: &Node,
    stops_tasks: bool,
    proposal: &mut Proposal,
    assessment: &mut Assessment,
) -> Phase {
    let extent = match stops_tasks {
        true if proposal.is_in_place() || proposal.ends_node_id() => Some(Extent::Docker),
        true => Some(Extent::Tasks),
        false => (proposal.needs().membership == Membership::OtherRole)
            .then(|| Extent::Role(proposal.role())),
    };
    if let Some(extent) = extent {
        let disruption =
            Disruption { name: &node.hostname, node: view.raft.node(&node.id), extent };
        proposal.forecast.ports = ports::stopped_by(view, &disruption)?;
        let problems = siblings::problems(view, &disruption)?;
        if !problems.is_empty() {
            assessment.judge("replicas", problems);
        }
    }
    balancer::assess(view, node, extent, proposal, assessment)
}

fn note_stand_ins_ports(view: &View, node: &Node, proposal: &mut Proposal) -> Phase {
    let extent = match promotion::needs_restart(view, node)? {
        true => Extent::Docker,
        false => Extent::Role(Role::Manager),
    };
    let name = &node.hostname;
    let ports = ports::stopped_by(view, &Disruption { name, node: Some(node), extent })?;
    if !ports.is_empty() {
        let then = match balancer::takes_out(view, node) {
            true => "it is taken out of the balancer for that time",
            false => "nothing takes it out of a balancer or DNS",
        };
        proposal.forecast.warnings.insert(format!(
            "when {name} is promoted, these ports stop answering there, and {then}: {}",
            listed(ports.described())
        ));
    }
    Ok(())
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
        let mut stopped = proposal.forecast.tied.held.clone();
        // A replica that waits has stopped by the time that its own node changes.
        if change.after.hostname == proposal.node {
            stopped.extend(proposal.forecast.waiting.iter().cloned());
        }
        let outlook = tie::outlook(view, change, &stopped)?;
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
