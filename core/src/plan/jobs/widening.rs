//! The ties that a job will need, for its plan.

use crate::cluster::{Availability, Node, Role};
use crate::plan::guards::assessment::Assessment;
use crate::plan::phases::tie::{self, Change};
use crate::plan::protocol::{Phase, View};
use crate::plan::record::{Job, Proposal};

pub fn assess(
    view: &View,
    node: &Node,
    proposal: &mut Proposal,
    assessment: &mut Assessment,
) -> Phase {
    if view.workloads()?.is_err() {
        return Ok(());
    }
    for change in changes(view, node, proposal) {
        let outlook = tie::outlook(view, &change, &proposal.forecast.tied.held)?;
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

fn changes(view: &View, node: &Node, proposal: &Proposal) -> Vec<Change> {
    let role = if proposal.is_worker { Role::Worker } else { Role::Manager };
    // A node joins as a worker, and gets its role last.
    let arrival = |node: &Node, roles: &[Role], usual: Option<&Node>| -> Vec<_> {
        let as_role = |role: &Role| Change {
            before: Node { availability: Availability::Drain, ..node.clone() },
            after: Node { role: *role, ..node.clone() },
            usual: usual.cloned(),
        };
        roles.iter().map(as_role).collect()
    };
    let mut changes = match proposal.job {
        Job::Add => {
            let platform = view.raft.live().next().map(|it| it.platform.clone());
            let (labels, platform) = (proposal.labels.clone(), platform.unwrap_or_default());
            arrival(&Node { labels, platform, ..node.clone() }, &[Role::Worker, role], None)
        }
        Job::Activate => {
            let after = Node { availability: Availability::Active, ..node.clone() };
            vec![Change { before: node.clone(), after, usual: None }]
        }
        Job::Promote | Job::Demote => vec![Change::of_role(node, role)],
        Job::Roll if !proposal.forecast.steps_down => arrival(node, &[role], Some(node)),
        // A new server that joins by itself is Active until it is drained again.
        Job::Replace | Job::Rebuild => {
            let joined = Node { availability: Availability::Active, ..node.clone() };
            arrival(&joined, &[Role::Worker, role], Some(&Node { role, ..node.clone() }))
        }
        Job::Rejoin | Job::Roll => {
            arrival(node, &[Role::Worker, role], Some(&Node { role, ..node.clone() }))
        }
        Job::Drain | Job::Retire | Job::Remove | Job::Rekey => Vec::new(),
    };
    let stand_in =
        proposal.forecast.stand_in.as_ref().and_then(|name| view.raft.worker_named(name));
    changes.extend(stand_in.map(|node| Change::of_role(node, Role::Manager)));
    changes
}
