//! Planning which local data moves off a node, and where to. `handover.rs` carries it out.

use std::path::Path;

use super::{blockers, startup};
use crate::cluster::placement::{self, Effect};
use crate::cluster::{
    Availability, Constraint, Mode, Node, NodeState, Service, Task, TaskState, Workloads,
};
use crate::plan::protocol::{LocalItem, Phase, View};
use crate::plan::record::{LocalKind, Proposal, Relocation, Scheduling};
use crate::problem::{Cause, Problem, listed, quoted};

/// Those that mount it here, and those that run nowhere and would want it when they start.
fn users<'w>(
    workloads: &'w Workloads,
    item: &LocalItem,
    nodes: &[Node],
    node: &Node,
) -> Vec<&'w Service> {
    let belongs_elsewhere = |service: &Service| {
        let may_run_on = |node: &Node| {
            let mut constraints =
                service.constraints.iter().filter_map(|text| Constraint::parse(text));
            constraints.all(|constraint| constraint.is_met(node, node.seat.is_some()))
        };
        !may_run_on(node) && nodes.iter().any(may_run_on)
    };
    let uses = |(service, tasks): &(&Service, Vec<&Task>)| {
        let mut live = tasks
            .iter()
            .filter(|task| task.state != TaskState::Ended && task.node_id.is_some())
            .peekable();
        service.has_mount(&item.name)
            && match live.peek() {
                Some(_) => live.any(|task| task.occupies(&node.id)),
                None => !belongs_elsewhere(service),
            }
    };
    workloads.by_service().filter(uses).map(|(service, _)| service).collect()
}

fn immovable(workloads: &Workloads, item: &LocalItem, users: &[&Service]) -> Option<String> {
    let is_service = |name: &String| workloads.services.iter().any(|service| service.name == *name);
    if item.kind == LocalKind::Container {
        return Some("a plain container cannot be moved".into());
    }
    if item.has_driver {
        return Some("it has a plugin or driver options, which a copy would not have".into());
    }
    if let Some(user) = item.users.iter().find(|user| !is_service(user)) {
        return Some(format!("the container {user} may be writing to it"));
    }
    if users.is_empty()
        && item.users.iter().any(|user| {
            workloads
                .services
                .iter()
                .any(|service| service.name == *user && !service.has_mount(&item.name))
        })
    {
        return Some("its service does not mount it by name".into());
    }
    let shared = users.iter().find(|service| !matches!(service.mode, Mode::Replicated(0 | 1)))?;
    Some(format!("service {} has more than one replica, or is global or a job", shared.name))
}

/// A service that runs here with the folder, or a part of it, mounted read-only.
fn reader<'w>(
    workloads: &'w Workloads,
    item: &LocalItem,
    users: &[&Service],
    node: &Node,
) -> Option<&'w Service> {
    let reads = |(service, tasks): &(&Service, Vec<&Task>)| {
        service.needs.paths.iter().any(|path| Path::new(path).starts_with(&item.name))
            && service.mounts.iter().all(|path| !Path::new(path).starts_with(&item.name))
            && users.iter().all(|user| user.id != service.id)
            && tasks.iter().any(|task| task.occupies(&node.id))
    };
    workloads.by_service().find(reads).map(|(service, _)| service)
}

/// Adds what can be moved and is not in the relocation yet, and says why the rest cannot be.
fn gather(view: &View, node: &Node, relocation: &mut Relocation) -> Phase<Vec<Problem>> {
    let (workloads, name) = (view.workloads()??, &node.hostname);
    let mut problems = Vec::new();
    let items = blockers::valued(view.config, view.local_data(name)??);
    for item in items.filter(|item| !view.overrides().discard_data.contains(&item.name)) {
        let users = users(workloads, item, view.raft.nodes, node);
        let why = immovable(workloads, item, &users).or_else(|| {
            let reader = reader(workloads, item, &users, node)?;
            Some(format!(
                "service {} mounts it too, and would not be stopped for the move",
                reader.name
            ))
        });
        if let Some(why) = why {
            problems.push(Cause::LocalData.problem(
                format!("{item} would be lost with {name}: {why}"),
                format!("move it yourself, or pass --discard-data {}", quoted(&item.name)),
            ));
            continue;
        }
        relocation.items.insert(item.name.clone(), item.kind);
        for (service, scheduling) in users.iter().filter_map(|it| Some((it, Scheduling::of(it)?))) {
            relocation.services.entry(service.name.clone()).or_insert(scheduling);
        }
    }
    Ok(problems)
}

/// The approved relocation, with the data and services that have appeared since. What cannot be
/// moved is left to `data::inspect`, which refuses to destroy it.
pub fn revise(view: &View, approved: &Proposal, node: &Node) -> Phase<Option<Relocation>> {
    match approved.relocation.clone() {
        Some(mut relocation) => gather(view, node, &mut relocation).map(|_| Some(relocation)),
        None if view.raft.node(&node.id).is_none() => Ok(None),
        None => Ok(plan(view, view.raft.nodes, node, approved.move_to.as_ref())?.0),
    }
}

/// What is to move and where to, and why the rest cannot. `nodes` may hold one that is yet to be
/// added.
pub fn plan(
    view: &View,
    nodes: &[Node],
    node: &Node,
    wanted: Option<&String>,
) -> Phase<(Option<Relocation>, Vec<Problem>)> {
    let (mut relocation, name) = (Relocation::default(), &node.hostname);
    let mut problems = gather(view, node, &mut relocation)?;
    if relocation.items.is_empty() {
        return Ok((None, problems));
    }
    let mut reasons = String::new();
    let candidates = nodes
        .iter()
        .filter(|other| other.id != node.id && wanted.is_none_or(|name| *name == other.hostname));
    let mut candidates: Vec<_> = candidates.collect();
    candidates.sort_by_key(|other| (other.seat.is_some(), &other.hostname));
    for other in candidates {
        relocation.to = other.hostname.clone();
        match unfit(view, nodes, node, other, &relocation)? {
            None => return Ok((Some(relocation), problems)),
            Some(why) => reasons += &format!("\n{} {why}", other.hostname),
        }
    }
    problems.push(Cause::LocalData.problem(
        format!("no node can take {} from {name}{reasons}", listed(relocation.items.keys())),
        "correct that on one of those nodes; or name only what you can do without in \
         --discard-data NAME, and the rest is still moved",
    ));
    Ok((None, problems))
}

fn unfit(
    view: &View,
    nodes: &[Node],
    from: &Node,
    to: &Node,
    relocation: &Relocation,
) -> Phase<Option<String>> {
    if !view.config.nodes.contains_key(&to.hostname) {
        return Ok(Some("is not in swarmctl.toml".into()));
    }
    if to.state != NodeState::Ready || to.availability != Availability::Active {
        return Ok(Some("is not Ready and Active".into()));
    }
    let planned = relocation.applied_to(view.workloads()??, from);
    for (service, effect) in placement::predict_drain(nodes, &planned, &from.id) {
        if let (Effect::Stranded(reasons), true) =
            (effect, relocation.services.contains_key(&service.name))
        {
            let misfits = reasons
                .into_iter()
                .filter(|(host, _)| *host == to.hostname)
                .flat_map(|(_, misfits)| misfits);
            return Ok(Some(format!("{}, for service {}", listed(misfits), service.name)));
        }
    }
    if view.raft.node(&to.id).is_none() {
        return Ok(None);
    }
    let must_start = |service: &&Service| {
        relocation.services.get(&service.name).is_some_and(|scheduling| scheduling.replicas > 0)
            && !view.overrides().accept_outage.contains(&service.name)
    };
    let services: Vec<_> = planned.services.iter().filter(must_start).collect();
    for (name, prospect) in startup::on_node(view, nodes, &planned, &services, to)?.services {
        if let Some(lacks) = prospect.lacks.get(&to.hostname) {
            return Ok(Some(format!("{}, for service {name}", listed(lacks))));
        }
    }
    Ok(match view.taken(&to.hostname, &relocation.items)? {
        Ok([]) => None,
        Ok(taken) => Some(format!("already has {}", listed(taken))),
        Err(problem) => Some(format!("cannot be asked ({})", problem.message)),
    })
}
