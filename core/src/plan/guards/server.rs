//! Whether the server that the provisioner would destroy is the node's own.
//!
//! A host key from Terraform proves that. Without one, the addresses have to agree.

use std::collections::BTreeSet;

use crate::cluster::{Machine, Node, Probes};
use crate::plan::protocol::{Phase, View};
use crate::problem::{Cause, Problem, hint, listed, swarmctl};

fn addresses_in_swarm(node: &Node) -> impl Iterator<Item = &str> {
    let in_raft = node.seat.as_ref().and_then(|seat| Probes::split(&seat.address));
    in_raft.map(|(host, _)| host).into_iter().chain([node.address.as_str()])
}

fn wrong_server(view: &View, name: &str, why: String) -> Problem {
    let hint = match view.config.has_terraform_server(name) {
        true => hint!(
            "check Terraform's workspace, and `server` and `address_attribute` under \
             `nodes.{name}`; compare with: {}",
            swarmctl!("init --dry-run")
        ),
        false => hint!(
            "have `provisioner.describe` print the server of {name}, with the address that `{}` \
             shows or that you log in to",
            swarmctl!("nodes")
        ),
    };
    Cause::Provisioner.problem(
        format!("the server that is configured for {name} may be another machine: {why}"),
        hint,
    )
}

/// Needs no answer from the node, so it holds for a dead one too.
pub fn belongs_to_another(view: &View, name: &str, machine: &Machine) -> Option<Problem> {
    if !view.config.makes_own_keys(name) {
        return None;
    }
    // A server's attributes may also name its gateway, so they count only if they lack its own
    // address.
    let named = view.raft.nodes.iter().filter(|node| node.hostname == name);
    let own: Vec<_> = named.flat_map(addresses_in_swarm).collect();
    let lacks_own = !own.is_empty() && !own.iter().any(|it| machine.addresses.contains(*it));
    let is_claimed = |address: &&str| {
        machine.host.as_deref() == Some(*address)
            || (lacks_own && machine.addresses.contains(*address))
    };
    let mut others =
        view.raft.nodes.iter().filter(|node| node.hostname != name && !node.is_lost_to_peers());
    let (other, address) =
        others.find_map(|node| Some((node, addresses_in_swarm(node).find(is_claimed)?)))?;
    Some(wrong_server(view, name, format!("its address {address} is that of node {}", other.id)))
}

/// The node must be one that answers.
fn is_elsewhere(view: &View, name: &str, machine: &Machine) -> Phase<Option<Problem>> {
    if machine.server_id.is_none() {
        let why = format!("there is no such server, although {name} answers");
        return Ok(Some(wrong_server(view, name, why)));
    }
    // A configured `host` says nothing about the provisioner's server.
    let claimed: BTreeSet<_> = match view.config.node(name)?.host {
        Some(_) => machine.addresses.iter().collect(),
        None => machine.host.iter().collect(),
    };
    let node = view.own_node(name);
    let mut known: BTreeSet<_> =
        node.into_iter().flat_map(addresses_in_swarm).map(str::to_owned).collect();
    known.extend(view.access(name)??.address.clone());
    if let Ok(networks) = view.networks(name)? {
        known.extend(networks.interfaces.iter().map(|it| it.address.to_string()));
    }
    let why = match claimed.is_empty() {
        true => "no address is given for it".into(),
        false => format!("it is at {}, and {name} is at {}", listed(&claimed), listed(&known)),
    };
    Ok((!claimed.iter().any(|it| known.contains(*it))).then(|| wrong_server(view, name, why)))
}

pub fn inspect(view: &View, name: &str) -> Phase<Vec<Problem>> {
    let Ok(machines) = view.machines()? else { return Ok(Vec::new()) };
    let machine = |name: &str| machines.get(name).cloned().unwrap_or_default();
    if let Some(problem) = belongs_to_another(view, name, &machine(name)) {
        return Ok(vec![problem]);
    }
    // For a dead node, the others at least show that these are this swarm's servers, and not
    // theirs.
    let asked = match view.snapshot.engine(name) {
        Ok(_) => vec![name],
        Err(_) => {
            let others = view.snapshot.engines().map(|(other, _)| other.as_str());
            others.filter(|it| machine(it).server_id.is_some()).collect()
        }
    };
    let mut problems = Vec::new();
    for name in asked.into_iter().filter(|name| view.config.makes_own_keys(name)) {
        problems.extend(is_elsewhere(view, name, &machine(name))?);
    }
    Ok(problems)
}
