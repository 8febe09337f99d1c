//! The nodes that are also file servers, whose loss reaches services on other nodes.

use std::collections::{BTreeMap, BTreeSet};

use crate::cluster::hazards::shares::{self, Supplied};
use crate::cluster::mounts::is_own_server;
use crate::cluster::{Node, NodeId, Workloads};

/// By the name of each service that runs: its volumes and folders that one node serves.
pub type Clients<'a> = BTreeMap<&'a String, BTreeSet<&'a String>>;

pub fn clients<'a>(
    nodes: &'a [Node],
    hosts: &Supplied<'a>,
    workloads: &'a Workloads,
) -> BTreeMap<&'a NodeId, Clients<'a>> {
    let names_of = |node: &'a Node| {
        let own = hosts.iter().filter(|(host, _)| host.id == node.id);
        let names = own.flat_map(|(_, supplies)| &supplies.folders.own_names);
        (&node.id, names.chain([&node.hostname, &node.address]).cloned().collect::<Vec<_>>())
    };
    let servers: Vec<_> = nodes.iter().map(names_of).collect();
    let mut clients = BTreeMap::<_, Clients>::new();
    for (service, tasks) in workloads.by_service() {
        let runs_on = |id: &NodeId| tasks.iter().any(|task| task.serves_on(id));
        let mut mounts = Vec::new();
        for (_, supplies) in hosts.iter().filter(|(node, _)| runs_on(&node.id)) {
            let share = |source: &'a String| Some((source, supplies.folders.share(source)?.mount));
            mounts.extend(shares::sources(service).filter_map(share));
        }
        // Such a name as `localhost` means whichever node runs the task.
        let volumes = service.needs.file_servers.iter().filter(|(_, server)| {
            !is_own_server(&[], server) && tasks.iter().any(|task| task.is_serving())
        });
        for (id, names) in &servers {
            let folders = mounts.iter().filter(|(_, it)| it.is_served_by(names)).map(|it| it.0);
            let volumes = volumes.clone().filter(|(_, server)| is_own_server(names, server));
            for source in folders.chain(volumes.map(|(name, _)| name)) {
                clients.entry(*id).or_default().entry(&service.name).or_default().insert(source);
            }
        }
    }
    clients
}
