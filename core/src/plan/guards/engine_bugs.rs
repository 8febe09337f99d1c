//! Whether a job would set off a known bug of the engines in this swarm.

use std::collections::HashMap;

use crate::cluster::engine_bugs::{
    EngineBug, FINISHED_JOBS, LARGE_SNAPSHOT, LARGEST_SAFE_SNAPSHOT,
};
use crate::cluster::{Availability, Node, Workloads};
use crate::plan::protocol::{Phase, View};
use crate::problem::{Cause, Problem, listed, quoted};

/// Any live manager may be the leader by the time that it matters.
fn affected<'a>(view: &View<'a>, bug: &'static EngineBug) -> impl Iterator<Item = &'a Node> {
    view.raft.live().filter(|node| bug.affects(&node.engine_version))
}

pub fn against_promotion(view: &View) -> Phase<Vec<Problem>> {
    let mut problems = Vec::new();
    for node in affected(view, &LARGE_SNAPSHOT) {
        let (name, version) = (&node.hostname, &node.engine_version);
        let size = match view.raft_snapshot_size(name)? {
            Ok(bytes) if *bytes <= LARGEST_SAFE_SNAPSHOT => continue,
            Ok(bytes) => format!("has {} KiB", bytes >> 10),
            Err(problem) => format!("cannot be measured ({})", problem.message),
        };
        problems.push(Cause::EngineBug.problem(
            format!(
                "promoting a manager could crash {name}: as the leader, its Docker {version} \
                 cannot send a Raft snapshot of more than {} KiB ({LARGE_SNAPSHOT}), and its \
                 snapshot {size}",
                LARGEST_SAFE_SNAPSHOT >> 10
            ),
            format!(
                "upgrade Docker on {name} to {} or later; if its build has the fix, pass \
                 --ignore-engine-bugs",
                LARGE_SNAPSHOT.fixed_in()
            ),
        ));
    }
    Ok(problems)
}

/// The nodes whose tasks may be evicted when the leader changes or the node is updated.
pub fn eviction_warnings(view: &View, workloads: &Workloads) -> Vec<String> {
    if affected(view, &FINISHED_JOBS).next().is_none() {
        return Vec::new();
    }
    #[derive(Default)]
    struct Counted<'a> {
        nano_cpus: i64,
        memory_bytes: i64,
        jobs: Vec<&'a String>,
    }
    let mut counted = HashMap::<_, Counted>::new();
    for (service, tasks) in workloads.by_service() {
        for task in tasks.iter().filter(|task| task.is_wanted) {
            let Some(node) = &task.node_id else { continue };
            let sum = counted.entry(&node.0).or_default();
            sum.nano_cpus += task.reservations.nano_cpus;
            sum.memory_bytes += task.reservations.memory_bytes;
            let reserves = task.reservations != Default::default();
            if reserves && task.host().is_none() && sum.jobs.last() != Some(&&service.name) {
                sum.jobs.push(&service.name);
            }
        }
    }
    let warning = |node: &Node| {
        let sum = counted.get(&node.id.0).filter(|sum| !sum.jobs.is_empty())?;
        let is_overbooked = sum.nano_cpus > node.resources.nano_cpus
            || sum.memory_bytes > node.resources.memory_bytes;
        let names: Vec<_> = sum.jobs.iter().map(|name| quoted(name)).collect();
        is_overbooked.then(|| {
            format!(
                "Docker may evict running tasks from {} when the leader changes or that node is \
                 updated, because it still counts the reservations of the finished jobs {} \
                 ({FINISHED_JOBS}). To prevent that: docker service rm {}",
                node.hostname,
                listed(&sum.jobs),
                names.join(" ")
            )
        })
    };
    let active = view.raft.nodes.iter().filter(|node| node.availability == Availability::Active);
    active.filter_map(warning).collect()
}
