//! What the loss of one node or one zone costs.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use serde::Serialize;

use super::casualty::Casualty;
use super::disk::Disk;
use super::fate::{self, Fate};
use super::file_servers::Clients;
use crate::cluster::hazards::Hazards;
use crate::cluster::hazards::addresses::{Addresses, Demand, Shortage};
use crate::cluster::placement::loss::{self, Displaced, Successors};
use crate::cluster::{Node, NodeId, NodeState, Service, Workloads};
use crate::plan::guards::startup::everywhere::Welcomes;
use crate::plan::protocol::{Counterpart, LocalItem, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum LossKind {
    Node,
    Zone,
}

/// Its fields are the JSON.
#[derive(Serialize)]
pub struct Loss {
    pub kind: LossKind,
    pub name: String,
    pub nodes: BTreeSet<String>,
    /// The managers that are left have a quorum.
    pub deploys_go_on: bool,
    /// The worst comes first.
    pub services: Vec<Casualty>,
    /// The plain containers that run there, which nothing starts elsewhere.
    pub containers: Vec<String>,
    /// The published ports that stop answering at those nodes' addresses.
    pub ports: BTreeSet<String>,
    pub only_copies: Vec<OnlyCopy>,
    /// By service, wherever it runs: the volumes and folders that those nodes serve to it.
    pub served_storage: BTreeMap<String, BTreeSet<String>>,
    /// What would keep those nodes out of the swarm once their power is back.
    pub against_return: Vec<String>,
    /// Why each of these nodes' disks could not be inspected.
    pub not_inspected: BTreeMap<String, String>,
}

/// Data of which the other nodes are not known to hold a copy.
#[derive(Serialize)]
pub struct OnlyCopy {
    pub node: String,
    #[serde(flatten)]
    pub item: LocalItem,
    /// When the last backup of the nodes' data was taken, if that holds it.
    pub backed_up_at: Option<jiff::Timestamp>,
    /// Something that goes down altogether writes to it.
    #[serde(skip)]
    pub(super) is_vital: bool,
}

impl Loss {
    pub fn title(&self) -> String {
        match self.kind {
            LossKind::Node => self.name.clone(),
            LossKind::Zone => format!("zone {}", self.name),
        }
    }
}

/// All that was looked up. Every loss is worked out from it.
pub struct Swarm<'v, 'a> {
    pub view: &'v View<'a>,
    pub workloads: &'a Workloads,
    pub disks: BTreeMap<&'a NodeId, Disk<'a>>,
    pub welcomes: Welcomes,
    pub addresses: Addresses<'a>,
    pub clients: BTreeMap<&'a NodeId, Clients<'a>>,
    pub hazards: &'v Hazards,
}

/// The host and the port of the registry that an image names.
fn registry_of(image: &str) -> Option<(&str, &str)> {
    let (registry, _) = image.split_once('/')?;
    let is_host = registry.contains(['.', ':']) || registry == "localhost";
    is_host.then(|| registry.rsplit_once(':').unwrap_or((registry, "443")))
}

impl<'a> Swarm<'_, 'a> {
    pub fn loss(&self, kind: LossKind, name: &str, lost: &[&'a Node]) -> Loss {
        let can_start =
            |service: &Service, node: &Node| fate::can_start(self.welcomes.of(service, node));
        let displaced = loss::predict(&self.view.raft, self.workloads, lost, can_start);
        let silenced = displaced.iter().filter(|it| it.left == 0).flat_map(|it| &it.service.ports);
        let silenced = silenced.map(|port| port.number.to_string()).collect();
        let shortages = self.shortages(&displaced);
        let short: BTreeMap<_, _> = shortages
            .iter()
            .flat_map(|it| it.services.iter().map(move |name| (*name, it)))
            .collect();
        let casualty = |displaced: &Displaced<'a>| {
            let shortage = short.get(&displaced.service.name).copied();
            self.casualty(displaced, self.fate(displaced, lost, &silenced, shortage))
        };
        let mut services: Vec<_> = displaced.iter().map(casualty).collect();
        services.sort_by(|a, b| (a.outcome, &a.name).cmp(&(b.outcome, &b.name)));
        let disks = || lost.iter().map(|node| (&node.hostname, &self.disks[&node.id]));
        let containers = disks().flat_map(|(_, disk)| &disk.running_containers);
        Loss {
            kind,
            name: name.into(),
            nodes: lost.iter().map(|node| node.hostname.clone()).collect(),
            deploys_go_on: self.view.raft.survives_loss_of(lost),
            only_copies: self.only_copies(lost, &services),
            services,
            containers: containers.map(|item| item.name.clone()).collect(),
            served_storage: self.served_storage(lost),
            against_return: (lost.iter())
                .flat_map(|node| self.hazards.against_return(&node.hostname))
                .map(|hazard| hazard.message.clone())
                .collect(),
            ports: self.ports(lost, &displaced),
            not_inspected: (disks())
                .filter_map(|(host, disk)| Some((host.clone(), disk.gap.clone()?)))
                .collect(),
        }
    }

    /// The networks that have too few addresses for the new tasks. A lost task keeps its own.
    fn shortages(&self, displaced: &[Displaced<'a>]) -> Vec<Shortage<'a>> {
        let demand = |it: &Displaced<'a>| match &it.successors {
            Successors::Scheduled { nodes, .. } if !nodes.is_empty() => {
                Some(Demand { service: it.service, tasks: it.lost, nodes: nodes.clone() })
            }
            _ => None,
        };
        self.addresses.shortages(&displaced.iter().filter_map(demand).collect::<Vec<_>>(), None)
    }

    /// `silenced` are the ports of the services that have no replica left.
    fn fate(
        &self,
        displaced: &Displaced<'a>,
        lost: &[&Node],
        silenced: &BTreeSet<String>,
        shortage: Option<&Shortage>,
    ) -> Fate<'a> {
        let service = displaced.service;
        let welcome = |node: &Node| self.welcomes.of(service, node);
        let loses_registry = registry_of(&service.needs.image).is_some_and(|(host, port)| {
            let is_it = |node: &Node| node.hostname == host || node.address == host;
            let is_in_swarm = host == "localhost"
                || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
                || self.view.raft.nodes.iter().any(is_it);
            lost.iter().any(|node| is_it(node)) || (is_in_swarm && silenced.contains(port))
        });
        let serves_it = |node: &&&Node| {
            self.clients.get(&node.id).is_some_and(|it| it.contains_key(&service.name))
        };
        let file_server = lost.iter().find(serves_it);
        let doubt = |node: &Node| {
            if let Some(server) = file_server {
                return Some(format!("its file server is {}", server.hostname));
            }
            let welcome = welcome(node)?;
            let without_registry = (loses_registry && welcome.needs_pull).then(|| {
                format!(
                    "{} has to pull its image from a registry that goes down too",
                    node.hostname
                )
            });
            without_registry.or(welcome.unknowns.first().cloned())
        };
        let fate = Fate::of(displaced, welcome, doubt);
        match shortage {
            Some(shortage) => fate.short_of(shortage),
            None => fate,
        }
    }

    fn casualty(&self, displaced: &Displaced, fate: Fate) -> Casualty {
        let service = displaced.service;
        let mut casualty = Casualty::new(&service.name, (displaced.lost, displaced.left), &fate);

        let origins = displaced.origins.iter().map(|node| &self.disks[&node.id]);
        let mut data: Vec<_> = origins.flat_map(|disk| disk.data_of(self.view, service)).collect();
        let written = data.iter().filter(|item| !item.is_read_only);
        casualty.local_data = written.map(LocalItem::key).collect();
        // A file server that is lost fails the mount, and leaves no empty volume.
        data.retain(|item| !service.needs.is_on_file_server(&item.name));
        for node in fate.destinations {
            let disk = &self.disks[&node.id];
            for item in &data {
                casualty.finds(node, item, disk.counterpart(&node.hostname, item));
            }
            let lacks = self.welcomes.of(service, node).into_iter().flat_map(|it| &it.lacks);
            lacks.for_each(|lack| casualty.misses(node, lack));
        }
        casualty
    }

    /// The mesh answers at every node, and the other ports where their containers run.
    fn ports(&self, lost: &[&Node], displaced: &[Displaced]) -> BTreeSet<String> {
        let is_up = lost.iter().any(|node| node.state != NodeState::Down);
        let serving =
            self.workloads.by_service().filter(|it| it.1.iter().any(|task| task.is_serving()));
        let published = serving.flat_map(|(service, _)| &service.ports);
        let on_mesh = published.filter(|port| is_up && port.is_ingress).map(ToString::to_string);
        let of_tasks = displaced.iter().flat_map(|it| &it.service.host_ports);
        let containers = lost.iter().flat_map(|node| &self.disks[&node.id].running_containers);
        on_mesh.chain(of_tasks.chain(containers.flat_map(|it| &it.ports)).cloned()).collect()
    }

    fn served_storage(&self, lost: &[&Node]) -> BTreeMap<String, BTreeSet<String>> {
        let mut served = BTreeMap::<_, BTreeSet<_>>::new();
        for (service, sources) in lost.iter().filter_map(|it| self.clients.get(&it.id)).flatten() {
            served.entry((*service).clone()).or_default().extend(sources.iter().copied().cloned());
        }
        served
    }

    fn only_copies(&self, lost: &[&Node], services: &[Casualty]) -> Vec<OnlyCopy> {
        let survives = |host: &String| lost.iter().all(|node| node.hostname != *host);
        let is_only_copy = |item: &&&LocalItem| {
            !item.is_running && !item.nodes_with(Counterpart::Same).any(survives)
        };
        let down = services.iter().filter(|it| it.replicas_left == 0);
        let of_services: BTreeSet<_> = down.flat_map(|it| &it.local_data).collect();
        let mut copies = Vec::new();
        for node in lost {
            for item in self.disks[&node.id].items.iter().filter(is_only_copy) {
                let is_of_container = !item.is_read_only && !item.mounted_by.is_empty();
                let is_vital = is_of_container || of_services.contains(&item.key());
                copies.push(OnlyCopy {
                    node: node.hostname.clone(),
                    item: (*item).clone(),
                    backed_up_at: None,
                    is_vital,
                });
            }
        }
        copies.sort_by_key(|copy| (!copy.is_vital, copy.item.users.is_empty()));
        copies
    }
}
