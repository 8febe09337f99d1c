//! Whether a job would set off a known bug of the engines in this swarm.

use std::collections::HashMap;

use super::assessment::Assessment;
use super::promotion;
use crate::cluster::engine_bugs::{
    CUT_CONNECTIONS, EngineBug, FINISHED_JOBS, LARGE_SNAPSHOT, LARGEST_SAFE_SNAPSHOT,
    SPINNING_SCHEDULER,
};
use crate::cluster::{Availability, Mode, Node, Task, Workloads};
use crate::plan::protocol::{Phase, View, some_of};
use crate::plan::record::Proposal;
use crate::problem::{Cause, Override, Problem, hint, listed, quoted, shell};

#[derive(Clone, Copy)]
pub enum Promotion {
    /// The node has only just joined.
    OfNewMember,
    OfWorker,
    /// The node was a manager when the job began.
    AfterStepDown,
}

/// Adds to the proposal what the bugs will cost, and notes those that stand against the job.
pub fn assess(
    view: &View,
    node: &Node,
    promoted: Option<Promotion>,
    drains: bool,
    proposal: &mut Proposal,
    assessment: &mut Assessment,
) -> Phase {
    let promotes = promoted.is_some();
    let mut problems = Vec::new();
    if let Ok(workloads) = view.workloads()? {
        proposal.forecast.warnings.extend(eviction_warnings(view, workloads));
        if drains {
            proposal.forecast.warnings.extend(cut_connections(view.raft.nodes, workloads, node));
            problems.extend(against_drain(view.raft.live(), workloads, node));
        }
    }
    let stand_in = proposal.forecast.stand_in.as_ref().and_then(|it| view.raft.worker_named(it));
    if let Some(stand_in) = stand_in {
        promotion::forecast(view, stand_in, proposal)?;
    }
    match promoted {
        Some(Promotion::OfWorker) => {
            promotion::forecast(view, node, proposal)?;
            problems.extend(promotion::obstacle(view, node)?);
        }
        Some(Promotion::AfterStepDown) => {
            proposal.forecast.warnings.extend(promotion::announcement(view, node)?);
        }
        Some(Promotion::OfNewMember) | None => {}
    }
    if !promotes && problems.is_empty() {
        return Ok(());
    }
    let flag = (view.overrides(), Override::IgnoreEngineBugs);
    assessment.judge_unless("engine-bugs", true, flag, || {
        if promotes {
            problems.extend(against_promotion(view)?);
        }
        Ok(problems)
    })
}

/// The scheduler spins when one level of a service's preferences hands out more tasks than the
/// level above gave it. That takes two levels, and two tasks to place at once.
fn against_drain<'n>(
    mut managers: impl Iterator<Item = &'n Node>,
    workloads: &Workloads,
    node: &Node,
) -> Vec<Problem> {
    let Some(manager) = managers.find(|it| SPINNING_SCHEDULER.affects(&it.engine_version)) else {
        return Vec::new();
    };
    let at_risk = workloads.by_service().filter(|(service, tasks)| {
        let moving = tasks.iter().filter(|task| task.is_wanted_on(&node.id)).count();
        let waiting = tasks.iter().filter(|task| task.awaits_node()).count();
        service.mode != Mode::Global
            && service.preferences > 1
            && moving > 0
            && moving + waiting > 1
    });
    let problems = at_risk.map(|(service, _)| {
        Cause::EngineBug.problem(
            format!(
                "draining {} could keep every new task in the swarm Pending: as the leader, Docker \
                 {} on {} can loop for ever when it places several tasks of service {}, which has \
                 more than one placement preference ({SPINNING_SCHEDULER})",
                node.hostname, manager.engine_version, manager.hostname, service.name
            ),
            hint!(
                "upgrade Docker on the managers to {} or later, or leave one preference: {}; if \
                 its build has the fix, pass {}",
                SPINNING_SCHEDULER.fixed_in(),
                shell!(
                    "docker service update --placement-pref-rm spread=LABEL {}",
                    quoted(&service.name)
                ),
                Override::IgnoreEngineBugs
            ),
        )
    });
    problems.collect()
}

/// It is the node that a connection came in by which cuts it, and not the one that runs the task.
fn cut_connections(nodes: &[Node], workloads: &Workloads, node: &Node) -> Option<String> {
    let cuts = |it: &&Node| it.id != node.id && CUT_CONNECTIONS.affects(&it.engine_version);
    let cutting: Vec<_> = nodes.iter().filter(cuts).map(|it| &it.hostname).collect();
    let serves_here = |task: &&Task| task.serves_on(&node.id);
    let published: Vec<_> = (workloads.by_service())
        .filter(|(service, tasks)| service.uses_mesh && tasks.iter().any(serves_here))
        .map(|(service, _)| &service.name)
        .collect();
    (!cutting.is_empty() && !published.is_empty()).then(|| {
        format!(
            "when the tasks of {} on {} stop, connections that reach them through the mesh on {} \
             are cut at once, whatever their grace period ({CUT_CONNECTIONS})",
            listed(published),
            node.hostname,
            some_of(&cutting)
        )
    })
}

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
            hint!(
                "upgrade Docker on {name} to {} or later; if its build has the fix, pass {}",
                LARGE_SNAPSHOT.fixed_in(),
                Override::IgnoreEngineBugs
            ),
        ));
    }
    Ok(problems)
}

/// The nodes whose tasks may be evicted when the leader changes or the node is updated.
fn eviction_warnings(view: &View, workloads: &Workloads) -> Vec<String> {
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
                 ({FINISHED_JOBS}). To prevent that: `docker service rm {}`",
                node.hostname,
                listed(&sum.jobs),
                names.join(" ")
            )
        })
    };
    let active = view.raft.nodes.iter().filter(|node| node.availability == Availability::Active);
    active.filter_map(warning).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::{NodeId, Service, TaskState};

    fn node(name: &str, version: &str) -> Node {
        let (id, hostname) = (NodeId(name.into()), name.into());
        Node { id, hostname, engine_version: version.into(), ..Node::default() }
    }

    /// The service `web`, with a running task on each of these nodes.
    fn running(service: Service, hosts: &[&str]) -> Workloads {
        let task = |host: &&str| Task {
            node_id: Some(NodeId((*host).into())),
            service_id: "web".into(),
            state: TaskState::Running,
            is_wanted: true,
            ..Task::default()
        };
        let (id, name, mode) = ("web".into(), "web".into(), Mode::Replicated(hosts.len()));
        let services = vec![Service { id, name, mode, ..service }];
        Workloads { services, tasks: hosts.iter().map(task).collect() }
    }

    #[test]
    fn a_drain_is_refused_only_where_the_scheduler_can_spin() {
        for (version, preferences, hosts, is_refused) in [
            ("26.1.5", 2, &["a", "a", "b"][..], true),
            ("20.10.24+dfsg1", 3, &["a", "a"], true),
            ("28.3.0", 2, &["a", "a"], false),
            ("25.0.12", 2, &["a", "a"], false),
            ("26.1.5", 1, &["a", "a"], false),
            ("26.1.5", 2, &["a", "b", "b"], false),
        ] {
            let workloads = running(Service { preferences, ..Service::default() }, hosts);
            let problems = against_drain([node("m", version)].iter(), &workloads, &node("a", ""));
            assert_eq!(!problems.is_empty(), is_refused, "{version} {preferences} {hosts:?}");
        }
    }

    #[test]
    fn cut_connections_are_named_where_another_node_routes_to_a_published_task() {
        for (own, other, uses_mesh, host, is_named) in [
            ("28.5.2", "29.1.4", true, "a", true),
            ("28.5.2", "25.0.13", true, "a", true),
            ("29.1.4", "29.1.5", true, "a", false),
            ("29.1.4", "29.1.4", false, "a", false),
            ("29.1.4", "29.1.4", true, "b", false),
        ] {
            let nodes = [node("a", own), node("b", other)];
            let workloads = running(Service { uses_mesh, ..Service::default() }, &[host]);
            let warning = cut_connections(&nodes, &workloads, &nodes[0]);
            assert_eq!(warning.is_some(), is_named, "{own} {other} {uses_mesh} {host}");
        }
    }
}
