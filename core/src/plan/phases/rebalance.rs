//! Rolling services, so that they spread onto a node that has come back.

use std::collections::HashMap;

use super::replicas;
use crate::cluster::{DO_NOT_DISRUPT, is_set};
use crate::cluster::{Mode, Node, Workloads, placement};
use crate::plan::protocol::{Action, Phase, View, WaitKind};
use crate::plan::record::JobRecord;
use crate::problem::{hint, shell};

/// Each chosen service is rolled once.
pub fn run(view: &View, work: &JobRecord, is_chosen: impl Fn(&String) -> bool) -> Phase {
    let workloads = view.workloads()??;
    for service in workloads.services.iter().filter(|service| is_chosen(&service.name)) {
        match work.rebalance.restarted.get(&service.name) {
            // The orchestrator takes a moment to report the update.
            Some(count) if service.force_updates >= *count && service.has_update_status => {}
            Some(count) if service.force_updates >= *count => {
                return Err(WaitKind::Tasks.wait(
                    format!("service {} to start its update", service.name),
                    hint!("look at the leader's log: {}", shell!("journalctl -u docker")),
                ));
            }
            earlier => {
                replicas::await_updates(workloads)?;
                let count = earlier.copied().unwrap_or(service.force_updates + 1);
                return Err(Action::ForceUpdate { service: service.into(), count }.into());
            }
        }
    }
    replicas::await_updates(workloads)?;
    replicas::await_counts(view, work, |service| {
        work.rebalance.restarted.contains_key(&service.name)
    })
}

/// Services that double up elsewhere, would fit here, and can roll with neither an outage nor data.
pub fn crowded(workloads: &Workloads, nodes: &[Node], node: &Node) -> Vec<String> {
    let crowded = workloads.by_service().filter(|(service, tasks)| {
        let mut counts = HashMap::<_, usize>::new();
        for task in tasks.iter().filter(|task| task.is_serving()) {
            *counts.entry(task.node_id.as_ref().map(|id| &id.0)).or_default() += 1;
        }
        let here = counts.get(&Some(&node.id.0)).copied().unwrap_or(0);
        let Mode::Replicated(replicas) = service.mode else { return false };
        service.update_parallelism.is_some_and(|batch| batch < replicas)
            && counts.values().any(|count| *count > here + 1)
            && service.mounts.is_empty()
            && !service.has_attached_volume
            && !is_set(&service.labels, DO_NOT_DISRUPT)
            && placement::would_fit(nodes, workloads, service, &node.id)
    });
    crowded.map(|(service, _)| service.name.clone()).collect()
}
