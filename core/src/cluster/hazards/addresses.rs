//! How many addresses each overlay network has left, and how many a change would take.
//!
//! Swarm gives one to each virtual IP, task and plain container, and one to each node that has any
//! of those on the network. Every node has one on the ingress network. A task that gets none stays
//! in the state New, without an error.

use std::collections::{BTreeMap, BTreeSet};

use super::hazard::{Hazard, Kind};
use super::shares::Supplied;
use crate::cluster::needs::{Lack, Network};
use crate::cluster::{Node, NodeId, Service, TaskState, Workloads, placement};
use crate::problem::{Hint, hint, quoted, shell};

struct Pool<'a> {
    network: &'a Network,
    size: usize,
    /// The addresses of all but the nodes.
    taken: usize,
    nodes: BTreeSet<&'a NodeId>,
}

pub struct Addresses<'a> {
    /// The keys are the networks' IDs.
    pools: BTreeMap<&'a String, Pool<'a>>,
    ingress: Option<&'a String>,
}

/// Tasks of a service that are to start, on any of these nodes.
pub struct Demand<'a> {
    pub service: &'a Service,
    pub tasks: usize,
    pub nodes: Vec<&'a Node>,
}

pub struct Shortage<'a> {
    pub network: &'a Network,
    free: usize,
    size: usize,
    needed: usize,
    pub services: Vec<&'a String>,
}

/// Every network by its ID.
pub fn networks<'a>(hosts: &Supplied<'a>) -> BTreeMap<&'a String, &'a Network> {
    // Only a manager's list has all that the swarm knows of a network, so it comes last.
    let mut hosts = hosts.to_vec();
    hosts.sort_by_key(|(node, _)| node.seat.is_some());
    let all = hosts.into_iter().flat_map(|(_, supplies)| &supplies.networks);
    all.map(|network| (&network.id, network)).collect()
}

/// The tasks that a drain of the node starts elsewhere.
pub fn of_drain<'a>(nodes: &'a [Node], workloads: &'a Workloads, node: &Node) -> Vec<Demand<'a>> {
    let mut counts = BTreeMap::<_, usize>::new();
    for task in workloads.tasks.iter().filter(|task| task.is_wanted_on(&node.id)) {
        *counts.entry(&task.service_id).or_default() += 1;
    }
    let starts = placement::destinations(nodes, workloads, &node.id).into_iter();
    let placed = starts.filter(|(_, nodes)| !nodes.is_empty());
    placed.map(|(service, nodes)| Demand { service, tasks: counts[&service.id], nodes }).collect()
}

impl<'a> Addresses<'a> {
    pub fn of(hosts: &Supplied<'a>, nodes: &'a [Node], workloads: &'a Workloads) -> Self {
        let pool = |(id, network): (&'a String, &'a Network)| {
            let everyone = nodes.iter().filter(|it| network.is_ingress && !it.id.is_planned());
            let nodes = everyone.map(|node| &node.id).collect();
            Some((id, Pool { network, size: network.addresses?, taken: 0, nodes }))
        };
        let pools: BTreeMap<_, _> = networks(hosts).into_iter().filter_map(pool).collect();
        let ingress = pools.iter().find(|(_, pool)| pool.network.is_ingress).map(|(id, _)| *id);
        let mut addresses = Self { pools, ingress };
        addresses.count_services(workloads);
        for pool in addresses.pools.values_mut() {
            for (node, supplies) in hosts {
                let count = supplies.containers_by_network.get(&pool.network.name);
                pool.taken += count.copied().unwrap_or(0);
                pool.nodes.extend(count.map(|_| &node.id));
            }
        }
        addresses
    }

    fn count_services(&mut self, workloads: &'a Workloads) {
        for (service, mut tasks) in workloads.by_service() {
            // A task that waits has an address already, or takes the next that is freed.
            tasks.retain(|task| task.state != TaskState::Ended);
            for id in self.networks_of(service) {
                let Some(pool) = self.pools.get_mut(id) else { continue };
                pool.taken += tasks.len() + usize::from(service.virtual_ips.contains_key(id));
                pool.nodes.extend(tasks.iter().filter_map(|task| task.node_id.as_ref()));
            }
        }
    }

    fn networks_of(&self, service: &'a Service) -> BTreeSet<&'a String> {
        service.needs.networks.iter().chain(self.ingress.filter(|_| service.uses_mesh)).collect()
    }

    /// `newcomer` is a node that joins the swarm. The addresses of tasks that stop are not counted
    /// on: Swarm frees them only later, and may give them to another task that waits.
    pub fn shortages(&self, demands: &[Demand<'a>], newcomer: Option<&Node>) -> Vec<Shortage<'a>> {
        let mut by_network = BTreeMap::<_, Vec<_>>::new();
        by_network.extend(newcomer.and(self.ingress).map(|id| (id, Vec::new())));
        for demand in demands {
            for id in self.networks_of(demand.service) {
                by_network.entry(id).or_default().push(demand);
            }
        }
        let shortage = |(id, demands): (&String, Vec<&Demand<'a>>)| {
            let Pool { network, size, taken, nodes } = self.pools.get(id)?;
            let tasks: usize = demands.iter().map(|demand| demand.tasks).sum();
            let all = demands.iter().flat_map(|demand| &demand.nodes).map(|node| &node.id);
            let new_nodes: BTreeSet<_> = all.filter(|id| !nodes.contains(id)).collect();
            let needed = match network.is_ingress {
                true => tasks + usize::from(newcomer.is_some()),
                false => tasks + new_nodes.len().min(tasks),
            };
            let free = size.saturating_sub(taken + nodes.len());
            let services = demands.iter().map(|demand| &demand.service.name).collect();
            (needed > free).then_some(Shortage { network, free, size: *size, needed, services })
        };
        by_network.into_iter().filter_map(shortage).collect()
    }

    /// Each network that could not take the tasks of some node, with the node that needs the most.
    pub fn hazards(&self, nodes: &'a [Node], workloads: &'a Workloads) -> Vec<Hazard> {
        let mut all = Vec::new();
        for node in nodes {
            let shortages = self.shortages(&of_drain(nodes, workloads, node), None);
            all.extend(shortages.into_iter().map(|shortage| (shortage, node)));
        }
        all.sort_by_key(|(shortage, _)| shortage.needed);
        let worst: BTreeMap<_, _> = all.iter().map(|it| (&it.0.network.name, it)).collect();
        let hazard = |(shortage, node): &(Shortage, &Node)| {
            shortage.hazard(&format!("moving the tasks of {}", node.hostname))
        };
        worst.into_values().map(hazard).collect()
    }
}

impl Shortage<'_> {
    /// Completes "the network NAME".
    pub fn lack(&self) -> Lack {
        Lack::Addresses { free: self.free, size: self.size, needed: self.needed }
    }

    /// `change` names what needs the addresses, such as "adding worker-3".
    pub fn hazard(&self, change: &str) -> Hazard {
        let Self { network: Network { name, .. }, free, size, needed, .. } = self;
        let message = format!(
            "the network {name} has {free} of {size} addresses free, and {change} needs {needed}"
        );
        Kind::FullNetwork.critical("", message, self.cure()).of_the_swarm()
    }

    fn cure(&self) -> Hint {
        hint!(
            "scale a service on it down, or make it again with a larger --subnet; to see its \
             users: {}",
            shell!("docker network inspect --verbose {}", quoted(&self.network.name))
        )
    }
}
