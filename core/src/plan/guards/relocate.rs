//! Planning which local data moves off a node, and where to. `handover.rs` carries it out.

mod container;

use std::collections::BTreeSet;
use std::path::Path;

use super::consent::{Names, not_ignored, valued};
use super::startup;
use crate::cluster::placement::{self, Effect};
use crate::cluster::{
    Availability, Constraint, Mode, Node, NodeState, Service, Task, TaskState, Workloads,
};
use crate::plan::protocol::{LocalItem, Phase, View};
use crate::plan::record::{LocalKind, Proposal, Relocation, Scheduling};
use crate::problem::{Cause, Hint, Override, Problem, hint, listed, quoted};

/// Returns the services that mount the item here, and those that run nowhere and would want it when
/// they start.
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
        let is_live = |task: &&&Task| task.state != TaskState::Ended && task.node_id.is_some();
        let mut live = tasks.iter().filter(is_live).peekable();
        service.has_mount(&item.name)
            && match live.peek() {
                Some(_) => live.any(|task| task.occupies(&node.id)),
                None => !belongs_elsewhere(service),
            }
    };
    workloads.by_service().filter(uses).map(|(service, _)| service).collect()
}

fn immovable(workloads: &Workloads, item: &LocalItem, users: &[&Service]) -> Option<String> {
    if item.kind == LocalKind::Plugin {
        return Some("they cannot be listed".into());
    }
    if item.has_driver {
        return Some("it has a plugin or driver options, which a copy would not have".into());
    }
    let mounts_it_otherwise =
        |it: &Service| item.users.contains(&it.name) && !it.has_mount(&item.name);
    if users.is_empty() && workloads.services.iter().any(mounts_it_otherwise) {
        return Some("its service does not mount it by name".into());
    }
    let shared = users.iter().find(|service| !matches!(service.mode, Mode::Replicated(0 | 1)))?;
    Some(format!("service {} has more than one replica, or is global or a job", shared.name))
}

/// Each item is copied to its own name, so two names for the same files would come apart.
fn aliased(item: &LocalItem, items: &[LocalItem]) -> Option<String> {
    let is_own_place = item.path.as_ref() == Some(&item.name);
    let shares_files = |other: &&LocalItem| {
        item.lies_in(other) && !item.is_part_of(other) && !(is_own_place && other.lies_in(item))
    };
    let other = items.iter().filter(|_| item.kind == LocalKind::Bind).find(shares_files)?;
    Some(format!("its files are also those of {}, and a move would make two copies", other.name))
}

/// A service that runs here with the item, or a part of it, mounted, and that the move does not
/// stop.
fn bystander<'w>(
    workloads: &'w Workloads,
    item: &LocalItem,
    stopped: &BTreeSet<&String>,
    node: &Node,
) -> Option<&'w Service> {
    let is_inside = |path: &String| {
        item.path.iter().chain([&item.name]).any(|folder| Path::new(path).starts_with(folder))
    };
    let mounts_it = |(service, tasks): &(&Service, Vec<&Task>)| {
        service.needs.paths.iter().any(is_inside)
            && !stopped.contains(&service.name)
            && tasks.iter().any(|task| task.occupies(&node.id))
    };
    workloads.by_service().find(mounts_it).map(|(service, _)| service)
}

/// Adds what can be moved and is not in the relocation yet, and says why the rest cannot be.
fn gather(view: &View, node: &Node, relocation: &mut Relocation) -> Phase<Vec<Problem>> {
    let (workloads, host) = (view.workloads()??, &node.hostname);
    let items = view.local_data(host)??;
    let names = Names::in_operation(view, items);
    let lost = |item: &LocalItem, why: &str, remedy: &str| {
        let label = names.label(item.kind, &item.name);
        Cause::LocalData.problem(
            format!("{item} would be lost with {host}: {why}"),
            hint!("{remedy}, or pass {}", Override::DiscardData.of(&label)),
        )
    };
    let (mut movable, mut stuck) = (Vec::new(), Vec::new());
    let is_needed = |item: &&LocalItem| !names.is_given_up(view, item.kind, &item.name);
    let (containers, data): (Vec<_>, Vec<_>) = valued(view.config, items)
        .filter(is_needed)
        .partition(|item| item.kind == LocalKind::Container);
    for item in data {
        let users = users(workloads, item, view.raft.nodes, node);
        match immovable(workloads, item, &users).or_else(|| aliased(item, items)) {
            Some(why) => stuck.push((item, why)),
            None => movable.push((item, users)),
        }
    }
    // What lies inside a folder that moves goes along with it.
    let folders: Vec<_> = movable.iter().map(|(item, _)| *item).collect();
    let goes_along =
        |item: &LocalItem| folders.iter().any(|it| it.name != item.name && item.is_part_of(it));
    movable.retain(|(item, _)| !goes_along(item));
    stuck.retain(|(item, _)| !goes_along(item));
    let stopped = movable.iter().flat_map(|(_, users)| users).map(|it| &it.name).collect();
    let mut problems = Vec::new();
    let stays = |item: &&LocalItem| !folders.iter().any(|it| item.is_part_of(it));
    let left: Vec<_> = not_ignored(view.config, items).filter(is_needed).filter(stays).collect();
    for item in containers {
        if let Some(why) = container::add(view, host, item, &folders, &left, relocation)? {
            stuck.push((item, why));
        }
    }
    for (item, users) in &movable {
        let in_the_way: Vec<_> =
            item.mounted_by.iter().filter(|it| !relocation.containers.contains_key(*it)).collect();
        if !in_the_way.is_empty() {
            let why = format!("it is in use by the plain container {}", listed(&in_the_way));
            let words: Vec<_> = in_the_way.iter().map(|name| quoted(name)).collect();
            let remedy = format!("run `docker stop {}` on {host}", words.join(" "));
            problems.push(lost(item, &why, &remedy));
        } else if let Some(Service { name, .. }) = bystander(workloads, item, &stopped, node) {
            let why =
                format!("service {name} mounts it too, and would not be stopped for the move");
            problems.push(lost(item, &why, "move it yourself"));
        } else {
            relocation.items.insert(item.name.clone(), item.kind);
            for (user, scheduling) in users.iter().filter_map(|it| Some((it, Scheduling::of(it)?)))
            {
                relocation.services.entry(user.name.clone()).or_insert(scheduling);
            }
        }
    }
    problems.extend(stuck.iter().map(|(item, why)| lost(item, why, "move it yourself")));
    Ok(problems)
}

/// The approved relocation, with the data and services that have appeared since. What cannot be
/// moved is left to `data::inspect`, which refuses to destroy it.
pub fn revise(view: &View, approved: &Proposal, node: &Node) -> Phase<Option<Relocation>> {
    match approved.forecast.relocation.clone() {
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
    if relocation.all().next().is_none() {
        return Ok((None, problems));
    }
    let mut reasons = String::new();
    let is_wanted = |it: &&Node| it.id != node.id && wanted.is_none_or(|name| *name == it.hostname);
    let mut candidates: Vec<_> = nodes.iter().filter(is_wanted).collect();
    candidates.sort_by_key(|other| (other.seat.is_some(), &other.hostname));
    for other in candidates {
        relocation.to = other.hostname.clone();
        match unfit(view, nodes, node, other, &relocation)? {
            None => return Ok((Some(relocation), problems)),
            Some(why) => reasons += &format!("\n{} {why}", other.hostname),
        }
    }
    let names = Names::in_operation(view, view.local_data(name)??);
    let give_up =
        |(kind, item): (LocalKind, &str)| Override::DiscardData.of(&names.label(kind, item));
    problems.push(Cause::LocalData.problem(
        format!(
            "no node can take {} from {name}{reasons}",
            listed(relocation.all().map(|it| it.1))
        ),
        hint!(
            "correct that on one of those nodes; or give up only what you can do without, and the \
             rest is still moved: {}",
            Hint::join(relocation.all().map(give_up), ", or ")
        ),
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
            let there = reasons.into_iter().filter(|(host, _)| *host == to.hostname);
            let misfits = there.flat_map(|(_, misfits)| misfits);
            return Ok(Some(format!("{}, for service {}", listed(misfits), service.name)));
        }
    }
    if view.raft.node(&to.id).is_none() {
        return Ok(None);
    }
    if let Some(why) = container::clash(view, &to.hostname, relocation)? {
        return Ok(Some(why));
    }
    let must_start = |service: &&Service| {
        relocation.services.get(&service.name).is_some_and(|scheduling| scheduling.replicas > 0)
            && !view.accepts_outage(&service.name)
    };
    let services: Vec<_> = planned.services.iter().filter(must_start).collect();
    for (name, prospect) in startup::on_node(view, nodes, &planned, &services, to)?.services {
        if let Some(lacks) = prospect.lacks.get(&to.hostname) {
            return Ok(Some(format!("{}, for service {name}", listed(lacks))));
        }
    }
    Ok(match view.landing_obstacles(&from.hostname, &to.hostname, &relocation.items)? {
        Ok([]) => None,
        Ok(obstacles) => Some(obstacles.join("; ")),
        Err(problem) => Some(format!("cannot be asked ({})", problem.message)),
    })
}
