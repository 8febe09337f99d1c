//! Keeping services with their data through a recovery.
//!
//! A new leader gives a node's tasks to others unless it hears from that node within half a minute.
//! A worker may take longer to find it, or never find it, and a lost manager's record is removed.

use std::collections::{BTreeMap, BTreeSet};

use crate::cluster::{Constraint, Mode, Node, Service, Task, placement};
use crate::plan::guards::consent::valued;
use crate::plan::phases::{homes, replicas, supply, tie};
use crate::plan::protocol::{Context, Fact, Phase, SpecEdit, View};
use crate::plan::record::{Item, LocalKind, Recovery, Tie};

type Hosts = BTreeSet<String>;

/// Maps each service to the hosts where it runs with local data. The hosts are asked before the
/// force, since the state that is restored may be older than the service's last move.
pub fn sightings(context: &Context, recovery: &Recovery) -> Phase<BTreeMap<String, Hosts>> {
    let mut sightings = BTreeMap::<_, Hosts>::new();
    for (host, _) in context.snapshot.engines().filter(|(it, _)| recovery.keeps_disk(it)) {
        let (Ok(running), Ok(items)) = (context.containers(host)?, context.local_data(host)?)
        else {
            continue;
        };
        let is_service = |user: &&String| !items.iter().any(|it| it.is(LocalKind::Container, user));
        let users = valued(context.config, items).flat_map(|item| &item.users);
        for service in users.filter(|user| running.contains(user)).filter(is_service) {
            sightings.entry(service.clone()).or_default().insert(host.clone());
        }
    }
    Ok(sightings)
}

/// Runs as soon as there is a leader, and until every node is back in the swarm.
pub fn tie_to_data(context: &Context, recovery: &Recovery) -> Phase {
    let Some(homes) = &context.operation.homes else {
        return if recovery.has(Item::Cleaned) { Ok(()) } else { note_homes(context, recovery) };
    };
    // Whatever follows waits for the leader, and says why.
    let (Ok(view), false) = (context.view(), recovery.has(Item::Regrown)) else { return Ok(()) };
    for service in &view.workloads()??.services {
        let Some(hosts) = homes.get(&service.name) else { continue };
        let constraints = constraints(&view, recovery, service, hosts);
        if constraints.iter().any(|it| !service.constraints.contains(it)) {
            let tie = Tie {
                hosts: hosts.iter().filter(|host| recovery.keeps_disk(host)).cloned().collect(),
                constraints,
                restarts: service.lacks_placement,
                one_per_node: service.max_replicas_per_node.is_none()
                    && hosts.len() > 1
                    && service.mode == Mode::Replicated(hosts.len()),
            };
            return Err(tie::apply(service, tie, SpecEdit::default()));
        }
    }
    Ok(())
}

/// A new server has no image, and the node that has one may be away for a while yet. This comes
/// before the rotations, which take long and may stop.
pub fn supply_images(context: &Context) -> Phase {
    let (Ok(view), false) = (context.view(), context.operation.has_swept) else { return Ok(()) };
    let short = replicas::short_of_wanted(view.raft.nodes, view.workloads()??);
    let services: Vec<_> = short.iter().map(|it| it.service).collect();
    supply::wherever_allowed(&view, &services).map(drop)
}

/// This must come before the lost managers' records are removed, which their tasks refer to.
fn note_homes(context: &Context, recovery: &Recovery) -> Phase {
    let view = context.await_leader()?;
    let mut homes = BTreeMap::new();
    for (service, tasks) in view.workloads()??.by_service() {
        let is_restored = context.operation.restore.iter().any(|it| it.awaits(&service.name));
        if homes::may_have_data(service) && !is_restored {
            let mut hosts = hosts_with_data(&view, recovery, service, &tasks)?;
            // A replica whose disk is given up starts afresh on the server that takes its name.
            if !hosts.is_empty() && !matches!(service.mode, Mode::Replicated(0 | 1)) {
                let listed = homes::of_tasks(&view, &tasks).into_iter();
                hosts.extend(listed.filter(|host| !recovery.keeps_disk(host)));
            }
            homes.extend((!hosts.is_empty()).then(|| (service.name.clone(), hosts)));
        }
    }
    if homes.is_empty() { Ok(()) } else { Err(Fact::Homes(homes).into()) }
}

fn hosts_with_data(
    view: &View,
    recovery: &Recovery,
    service: &Service,
    tasks: &[&Task],
) -> Phase<Hosts> {
    let seen = recovery.sightings.get(&service.name).cloned().unwrap_or_default();
    let listed = homes::of_tasks(view, tasks);
    let answering = view.snapshot.engines().map(|(host, _)| host.clone()).collect();
    // The best evidence comes first. A service with replicas may have run on all of them.
    let candidates = match service.mode {
        Mode::Replicated(0 | 1) => vec![seen, listed, answering],
        _ => vec![&seen | &listed],
    };
    for candidates in candidates {
        let mut hosts = Hosts::new();
        for host in candidates.into_iter().filter(|host| recovery.keeps_disk(host)) {
            if !homes::needed_on(view, service, &host)?.is_empty() {
                hosts.insert(host);
            }
        }
        if !hosts.is_empty() {
            return Ok(hosts);
        }
    }
    Ok(Hosts::new())
}

/// No tie is made if the service's own constraints allow no other node, or none of `hosts`.
fn constraints(view: &View, recovery: &Recovery, service: &Service, hosts: &Hosts) -> Hosts {
    // Roles change in a recovery.
    let is_allowed = |node: &&Node| {
        [true, false].into_iter().any(|as_manager| placement::is_allowed(service, node, as_manager))
    };
    let (at_home, others): (Vec<_>, Vec<_>) =
        view.raft.nodes.iter().filter(is_allowed).partition(|it| hosts.contains(&it.hostname));
    let is_listed = view.raft.nodes.iter().any(|node| hosts.contains(&node.hostname));
    if others.is_empty() || (is_listed && at_home.is_empty()) {
        return Hosts::new();
    }
    // The leader's own replicas stay where they are.
    let is_safe = hosts.iter().all(|it| recovery.kept.contains(it) || !recovery.keeps_disk(it));
    let others = others.iter().filter(|_| !is_safe).map(|node| &node.hostname);
    Constraint::keeping_among(hosts, service.mode, others)
}
