//! What one engine says of its containers' states and of its place on a network.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use ipnet::IpNet;
use serde::Deserialize;
use swarmctl_core::cluster::health::ContainerState;

use super::{nullable, prefix, unless_empty};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ContainerDetails {
    pub state: State,
    pub host_config: HostConfig,
    /// It is in the folder of the container whose network this one uses, once it has been started.
    #[serde(deserialize_with = "unless_empty")]
    pub hostname_path: Option<String>,
    network_settings: Attachments,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Attachments {
    #[serde(deserialize_with = "nullable")]
    networks: BTreeMap<String, Attachment>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Attachment {
    #[serde(deserialize_with = "nullable")]
    aliases: BTreeSet<String>,
    /// It holds the address that the managers have given, or that its owner has asked for.
    #[serde(rename = "IPAMConfig")]
    request: Option<Request>,
}

#[derive(Deserialize)]
struct Request {
    #[serde(rename = "IPv4Address", default)]
    v4: String,
    #[serde(rename = "IPv6Address", default)]
    v6: String,
}

impl ContainerDetails {
    /// The networks on which this host has chosen its address.
    pub fn self_addressed(&self) -> impl Iterator<Item = &String> {
        let is_given = |it: &Request| !it.v4.is_empty() || !it.v6.is_empty();
        let all = self.network_settings.networks.iter();
        all.filter(move |(_, it)| !it.request.iter().any(is_given)).map(|(name, _)| name)
    }

    /// Its aliases on each network.
    pub fn networks(&self) -> BTreeMap<String, BTreeSet<String>> {
        let all = self.network_settings.networks.iter();
        all.map(|(name, it)| (name.clone(), it.aliases.clone())).collect()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct State {
    status: String,
    pub pid: u32,
    pub exit_code: i64,
    #[serde(deserialize_with = "unless_empty")]
    pub error: Option<String>,
    health: Option<Check>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Check {
    status: String,
}

impl State {
    pub fn summary(&self) -> ContainerState {
        match (self.status.as_str(), self.health.as_ref().map(|check| check.status.as_str())) {
            ("created" | "exited" | "dead" | "removing", _) => ContainerState::Stopped,
            ("restarting", _) => ContainerState::Restarting,
            ("paused", _) => ContainerState::Paused,
            (_, Some("unhealthy")) => ContainerState::Unhealthy,
            (_, Some("starting")) => ContainerState::Starting,
            _ => ContainerState::Running,
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct HostConfig {
    pub restart_policy: RestartPolicy,
    pub auto_remove: bool,
    #[serde(default)]
    pub runtime: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct RestartPolicy {
    pub name: String,
    maximum_retry_count: u64,
}

impl RestartPolicy {
    /// As `--restart` takes it.
    pub fn flag(&self) -> Option<String> {
        match (self.name.as_str(), self.maximum_retry_count) {
            ("" | "no", _) => None,
            (name, 0) => Some(name.to_owned()),
            (name, tries) => Some(format!("{name}:{tries}")),
        }
    }
}

/// A network as this host sees it, asked for with `verbose`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct LocalNetwork {
    /// They are keyed by container or sandbox.
    #[serde(deserialize_with = "nullable")]
    containers: BTreeMap<String, Endpoint>,
    #[serde(deserialize_with = "nullable")]
    pub options: BTreeMap<String, String>,
    #[serde(rename = "IPAM")]
    ipam: Ipam,
    #[serde(default)]
    peers: Vec<Peer>,
    #[serde(default)]
    services: BTreeMap<String, Gossiped>,
}

#[derive(Deserialize)]
struct Endpoint {
    #[serde(rename = "IPv4Address", deserialize_with = "prefix")]
    address: Option<IpNet>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Ipam {
    #[serde(deserialize_with = "nullable")]
    config: Vec<Pool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Pool {
    #[serde(default)]
    gateway: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Peer {
    name: String,
    #[serde(rename = "IP")]
    address: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Gossiped {
    #[serde(deserialize_with = "nullable")]
    tasks: Vec<GossipedEndpoint>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct GossipedEndpoint {
    #[serde(rename = "EndpointIP")]
    address: String,
    #[serde(deserialize_with = "nullable")]
    info: BTreeMap<String, String>,
}

impl LocalNetwork {
    pub fn address_of(&self, sandbox: &str) -> Option<IpAddr> {
        Some(self.containers.get(sandbox)?.address?.addr())
    }

    pub fn gateway(&self) -> Option<IpAddr> {
        self.ipam.config.iter().filter_map(|pool| pool.gateway.parse().ok()).find(IpAddr::is_ipv4)
    }

    /// A peer that has just left has no address.
    pub fn peers(&self) -> BTreeMap<String, IpAddr> {
        self.peers
            .iter()
            .filter_map(|it| Some((it.name.clone(), it.address.parse().ok()?)))
            .collect()
    }

    /// This host's data path address. Gossip tells it only with a task that runs here.
    pub fn data_path(&self) -> Option<IpAddr> {
        let own = self.containers.values().filter_map(|it| Some(it.address?.addr()));
        let own: BTreeSet<_> = own.collect();
        let mut all = self.services.values().flat_map(|service| &service.tasks);
        let task = all.find(|it| it.address.parse().is_ok_and(|address| own.contains(&address)));
        task?.info.get("Host IP")?.parse().ok()
    }
}
