//! The nodes, replicas and updates, as the managers list them.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Defect, Health, Kind, Subject};
use crate::cluster::placement::is_allowed_now;
use crate::cluster::quorum::Level;
use crate::cluster::restarts::{self, Trouble};
use crate::cluster::{
    Availability, Mode, Node, NodeId, NodeState, Service, Task, UpdateState, Workloads,
};
use crate::problem::{Command, hint, listed, quoted, shell, swarmctl};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Replicas {
    pub serving: usize,
    pub wanted: usize,
}

/// The nodes that are not Down. Just after an election their state is unknown, and their tasks run.
pub(super) type UpNodes<'a> = BTreeMap<&'a NodeId, &'a Node>;

pub(super) fn up_nodes(nodes: &[Node]) -> UpNodes<'_> {
    nodes.iter().filter(|it| it.state != NodeState::Down).map(|it| (&it.id, it)).collect()
}

/// The node on which the task serves. One on a lost node is listed as running for a while.
pub(super) fn serving_at<'a>(task: &Task, up: &UpNodes<'a>) -> Option<&'a Node> {
    up.get(task.node_id.as_ref().filter(|_| task.is_serving())?).copied()
}

pub(super) fn judge(health: &mut Health, nodes: &[Node], workloads: &Workloads) {
    let up = up_nodes(nodes);
    health.defects.extend(nodes.iter().filter_map(|node| down(node, &up)));
    for (service, tasks) in workloads.by_service() {
        health.defects.extend(failed_update(service, &tasks));
        let (replicas, lacking) = match service.mode {
            Mode::Job => {
                health.defects.extend(failed_job(service, &tasks));
                continue;
            }
            Mode::Replicated(count) => (replicated(service, &tasks, &up, count), Vec::new()),
            Mode::Global => global(service, &tasks, &up),
        };
        health.services.insert(service.name.clone(), replicas);
        if replicas.serving < replicas.wanted {
            health.defects.push(short(service, &tasks, replicas, &lacking));
        }
    }
}

/// A drained node is not counted on, and a host that has joined again leaves its old record.
fn down(node: &Node, up: &UpNodes) -> Option<Defect> {
    let name = &node.hostname;
    let is_missed = node.state == NodeState::Down
        && node.availability != Availability::Drain
        && !up.values().any(|other| other.hostname == *name);
    is_missed.then(|| {
        Defect::new(
            Subject::new(Kind::Node, None, &[name]),
            Level::Warning,
            format!("{name} is Down, so nothing runs or answers there"),
            hint!("start it and its Docker, or see what it held: {}", swarmctl!("explain", name)),
        )
    })
}

fn replicated(service: &Service, tasks: &[&Task], up: &UpNodes, count: usize) -> Replicas {
    let serving = tasks.iter().filter_map(|task| serving_at(task, up)).count();
    let wanted = count.saturating_sub(restarts::finished(service, tasks));
    // With start-first, a replica has two tasks for a moment.
    Replicas { serving: serving.min(wanted), wanted }
}

/// Also gives the names of the nodes that lack their task.
fn global<'a>(service: &Service, tasks: &[&Task], up: &UpNodes<'a>) -> (Replicas, Vec<&'a String>) {
    let is_done = |task: &Task| service.may_finish && task.has_completed;
    let with = |is_so: &dyn Fn(&Task) -> bool| -> BTreeSet<_> {
        tasks.iter().filter(|task| is_so(task)).filter_map(|task| task.node_id.clone()).collect()
    };
    let (served, done) = (with(&|task| serving_at(task, up).is_some()), with(&is_done));
    let is_due =
        |node: &&&Node| node.availability == Availability::Active && is_allowed_now(service, node);
    let lacks = |node: &&&Node| !served.contains(&node.id) && !done.contains(&node.id);
    let mut lacking: Vec<_> =
        up.values().filter(is_due).filter(lacks).map(|it| &it.hostname).collect();
    lacking.sort();
    (Replicas { serving: served.len(), wanted: served.len() + lacking.len() }, lacking)
}

/// The newest error among these tasks, to end a message with.
fn reason<'t>(tasks: impl Iterator<Item = &'t &'t Task>) -> String {
    let newest = tasks.filter(|task| task.error.is_some()).max_by_key(|task| task.created_at);
    newest.and_then(|task| task.error.as_ref()).map(|why| format!(": {why}")).unwrap_or_default()
}

fn list_tasks(service: &Service) -> Command {
    shell!("docker service ps --no-trunc {}", quoted(&service.name))
}

fn short(service: &Service, tasks: &[&Task], replicas: Replicas, lacking: &[&String]) -> Defect {
    let (name, Replicas { serving, wanted }) = (&service.name, replicas);
    let mut message = format!("service {name} runs {serving} of {wanted} replicas");
    if !lacking.is_empty() {
        message += &format!(", and none on {}", listed(lacking));
    }
    if service.update_state() == Some(UpdateState::Updating) {
        message += ", while it is being updated";
    }
    // The error of a replica that has recovered since explains nothing.
    let replica = |task: &Task| (task.slot, task.node_id.clone().filter(|_| task.slot == 0));
    let well: BTreeSet<_> =
        tasks.iter().filter(|it| it.is_serving()).map(|it| replica(it)).collect();
    message += &reason(tasks.iter().filter(|task| !well.contains(&replica(task))));

    let is_given_up = restarts::trouble(tasks) == Some(Trouble::GivenUp);
    let hint = match is_given_up {
        true => hint!(
            "Swarm starts no further task by itself; on a manager: {}",
            shell!("docker service update --detach --force {}", quoted(name))
        ),
        false => hint!("see what holds its tasks up; on a manager: {}", list_tasks(service)),
    };
    let level = if serving == 0 { Level::Critical } else { Level::Warning };
    Defect {
        extent: wanted - serving,
        is_given_up,
        ..Defect::of_service(Kind::Replicas, name, level, message, hint)
    }
}

fn failed_job(service: &Service, tasks: &[&Task]) -> Option<Defect> {
    let newest = tasks.iter().max_by_key(|task| task.created_at).filter(|task| task.has_failed)?;
    let name = &service.name;
    let message = format!("job {name} has failed{}", reason([newest].into_iter()));
    let hint = hint!("see why; on a manager: {}", list_tasks(service));
    Some(Defect::of_service(Kind::Replicas, name, Level::Warning, message, hint))
}

fn failed_update(service: &Service, tasks: &[&Task]) -> Option<Defect> {
    let (name, update) = (&service.name, service.last_update.as_ref()?);
    let outcome = match update.state {
        UpdateState::Updating | UpdateState::Completed => return None,
        UpdateState::Paused => "has failed, and is paused",
        UpdateState::RollbackStarted => "is being rolled back",
        UpdateState::RollbackPaused => "has failed, and so has its rollback",
        UpdateState::RollbackCompleted => "was rolled back",
    };
    let is_its = |task: &&&Task| update.started_at.is_none_or(|start| task.created_at >= start);
    let why = reason(tasks.iter().filter(is_its));
    let message = format!("the last update of service {name} {outcome}{why}");
    let hint = hint!("mend the cause and deploy again; on a manager: {}", list_tasks(service));
    Some(Defect::of_service(Kind::Update, name, Level::Warning, message, hint))
}
