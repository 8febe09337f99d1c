//! The hazards of the whole swarm, and those of a node that is about to get work.

use std::collections::BTreeMap;

use super::assessment::Assessment;
use super::comeback::{is_accepted, refusal, ways_on};
use super::{diagnosis, startup};
use crate::cluster::hazards::addresses::{Addresses, Demand};
use crate::cluster::hazards::{self, Hazard, Hazards, Kind, shares, unfinished};
use crate::cluster::{Availability, Mode, Node, Role, Service, Workloads, placement};
use crate::plan::protocol::{Action, Context, Phase, View, WaitKind};
use crate::plan::record::{Membership, Proposal};

/// It needs every node's host in the snapshot.
pub fn everywhere(context: &Context, nodes: &[Node], workloads: &Workloads) -> Phase<Hazards> {
    let (snapshot, mut unchecked) = (context.snapshot, BTreeMap::new());
    let answering = snapshot.hosts.keys().filter(|name| snapshot.answers(name));
    let facts = context.host_facts(answering.cloned().collect())??;
    let mut found = unfinished::of_nodes(snapshot, nodes);
    for name in nodes.iter().map(|node| &node.hostname) {
        let why = match (facts.get(name), snapshot.engine(name)) {
            (Some(Ok(_)), _) => continue,
            (Some(Err(why)), _) => why,
            (None, _) if !context.config.nodes.contains_key(name) => "it is not in swarmctl.toml",
            (None, engine) => engine.err().unwrap_or_default(),
        };
        unchecked.insert(name.clone(), why.to_owned());
    }
    for name in facts.keys().filter(|name| nodes.iter().any(|node| node.hostname == **name)) {
        let mut own = hazards::of_host(name, facts, snapshot.now);
        let is_down = |it: &Hazard| it.kind == Kind::NodeState && it.is_at(name);
        // The cause takes the place of its effect, whose hint may not be the cure.
        if let Some(effect) = found.iter_mut().find(|it| is_down(it))
            && let Some(cause) = diagnosis::of(context, name)?
        {
            let hazard =
                own.iter().position(|it| it.message == cause.message).map(|it| own.remove(it));
            let (kind, severity) =
                hazard.map_or((effect.kind, effect.severity), |it| (it.kind, it.severity));
            let message = format!("{name} is out of the swarm: {}", cause.message);
            *effect =
                Hazard { kind, severity, node: Some(name.clone()), message, hint: cause.hint };
        }
        found.extend(own);
    }
    let identities =
        facts.iter().filter_map(|(name, it)| Some((name, &it.as_ref().ok()?.identity)));
    found.extend(hazards::duplicates(&identities.collect()));
    match context.swarm()? {
        Ok(swarm) => found.extend(swarm.is_rotating_ca.then(|| unfinished::ca_rotation(nodes))),
        Err(problem) => {
            let leader = nodes.iter().find(|node| node.is_leader());
            unchecked.extend(leader.map(|node| (node.hostname.clone(), problem.message.clone())));
        }
    }
    let hosts = startup::supplied(context, nodes, workloads.services.iter())?;
    let services: Vec<_> = workloads.by_service().collect();
    for (node, supplies) in &hosts {
        found.extend(shares::hazards(&hosts, &services, node, supplies));
    }
    found.extend(Addresses::of(&hosts, nodes, workloads).hazards(nodes, workloads));
    Ok(Hazards::new(found, unchecked))
}

/// `node` has the labels and the role with which it is to take work.
fn of_shares(view: &View, workloads: &Workloads, node: &Node) -> Phase<Vec<Hazard>> {
    let may_miss_one = |service: &Service| {
        shares::sources(service).next().is_some()
            && placement::is_allowed(service, node, node.role == Role::Manager)
    };
    let services: Vec<_> = workloads.by_service().filter(|(it, _)| may_miss_one(it)).collect();
    if services.is_empty() {
        return Ok(Vec::new());
    }
    let hosts = startup::supplied(view, view.raft.nodes, services.iter().map(|(it, _)| *it))?;
    let own = hosts.iter().find(|(other, _)| other.id == node.id);
    Ok(own.map(|(_, own)| shares::hazards(&hosts, &services, node, own)).unwrap_or_default())
}

/// The addresses that a new node needs, or the tasks that are spread onto one.
fn of_networks(
    view: &View,
    workloads: &Workloads,
    node: &Node,
    proposal: &Proposal,
) -> Phase<Vec<Hazard>> {
    let spread = proposal.forecast.rebalance.as_deref().unwrap_or_default();
    let joins =
        proposal.needs().membership == Membership::Joins && !view.raft.lists(&node.hostname);
    if !joins && spread.is_empty() {
        return Ok(Vec::new());
    }
    let demand = |service| Demand { service, tasks: 1, nodes: vec![node] };
    let is_drawn = |service: &&Service| {
        service.mode == Mode::Global
            && placement::is_allowed(service, node, node.role == Role::Manager)
    };
    let globals = || workloads.services.iter().filter(is_drawn).map(demand);
    let hosts = startup::supplied(view, view.raft.nodes, std::iter::empty())?;
    let addresses = Addresses::of(&hosts, view.raft.nodes, workloads);
    let name = &node.hostname;
    if joins {
        let shortages = addresses.shortages(&globals().collect::<Vec<_>>(), Some(node));
        return Ok(shortages.iter().map(|it| it.hazard(&format!("adding {name}"))).collect());
    }
    let mut hazards = Vec::new();
    // The services are rolled one after another.
    for service in workloads.services.iter().filter(|service| spread.contains(&service.name)) {
        let batch = Demand { tasks: service.update_parallelism.unwrap_or(1), ..demand(service) };
        let shortages = addresses.shortages(&globals().chain([batch]).collect::<Vec<_>>(), None);
        let change = format!("spreading {} onto {name}", service.name);
        hazards.extend(shortages.iter().map(|shortage| shortage.hazard(&change)));
    }
    Ok(hazards)
}

/// Judges a job that brings a node into service, or back into it.
pub fn assess(
    view: &View,
    node: &Node,
    proposal: &mut Proposal,
    assessment: &mut Assessment,
) -> Phase {
    let Ok(workloads) = view.workloads()? else { return Ok(()) };
    let mut node = node.clone();
    if !view.raft.lists(&node.hostname) {
        (node.role, node.labels) = (proposal.role(), proposal.labels.clone());
    }
    let mut found = of_networks(view, workloads, &node, proposal)?;
    let returns = proposal.maintenance.is_some() && node.availability == Availability::Active;
    if returns || proposal.activates() {
        found.extend(of_shares(view, workloads, &node)?);
    }
    for hazard in found {
        let blocks = hazard.is_critical() && !view.operation.rules().is_urgent;
        match blocks && !is_accepted(view, &hazard) {
            true => assessment.judge("hazards", [refusal(&hazard)]),
            false => drop(proposal.forecast.warnings.insert(hazard.message)),
        }
    }
    Ok(())
}

/// A node becomes Active only once its shares are mounted, which may come late in a boot. An abort
/// and a recovery are not held up.
pub fn await_shares(view: &View, action: &Action) -> Phase {
    let Action::Restore { node, labels, availability: Availability::Active } = action else {
        return Ok(());
    };
    let listed = view.raft.node(&node.id).filter(|it| it.availability != Availability::Active);
    let is_held_up = !view.operation.is_aborted && !view.operation.rules().is_urgent;
    let (Some(listed), Some(work), true) = (listed, &view.operation.current, is_held_up) else {
        return Ok(());
    };
    let role = if *work.node() == listed.hostname { work.approved.role() } else { listed.role };
    let mut node = Node { role, ..listed.clone() };
    node.labels.extend(labels.clone());
    let found = of_shares(view, view.workloads()??, &node)?;
    let Some(hazard) = found.iter().find(|it| it.is_critical() && !is_accepted(view, it)) else {
        return Ok(());
    };
    let what = format!("{} to mount its shared folders", node.hostname);
    Err(WaitKind::Plugins.wait_because(what, Some(&hazard.message), ways_on(view, hazard)))
}
