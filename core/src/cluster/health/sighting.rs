//! What one host's Docker says that it has.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use serde::Serialize;

use crate::cluster::PublishedPort;
use crate::problem::{Command, quoted, shell};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ContainerState {
    #[default]
    Running,
    /// It runs, and its health check has yet to pass.
    Starting,
    Unhealthy,
    Restarting,
    Paused,
    Stopped,
}

/// A container that is no task of a service.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct PlainContainer {
    pub id: String,
    pub name: String,
    pub state: ContainerState,
    /// Its restart policy is `always` or `unless-stopped`.
    pub restarts: bool,
    pub is_removed_on_exit: bool,
    pub exit_code: i64,
    /// Why Docker could not start it.
    pub error: Option<String>,
    /// Its aliases on each network.
    #[serde(skip)]
    pub networks: BTreeMap<String, BTreeSet<String>>,
    /// It reads like `on-failure:3`. The policy `no` is none.
    #[serde(skip)]
    pub restart_policy: Option<String>,
    /// Those of its networks that are overlays. They are known only while it runs.
    #[serde(skip)]
    pub overlays: BTreeSet<String>,
    /// The overlays on which its address is not from Swarm, and so may be another's too.
    ///
    /// Docker remembers an attachment that has timed out, as each does on a drained node. The next
    /// start takes that for the managers' answer, and picks the first address that this host does
    /// not use. Only a stop makes Docker forget it.
    #[serde(skip)]
    pub strays_on: BTreeSet<String>,
    /// Where Docker keeps its record. It is known once the container has been started.
    #[serde(skip)]
    pub folder: Option<String>,
}

impl PlainContainer {
    /// After an attachment has timed out, only a second start gets an address from Swarm.
    pub fn command_to_start(&self) -> Command {
        let word = quoted(&self.name);
        match self.error.as_ref().is_some_and(|it| it.contains("attaching to network failed")) {
            true => shell!("docker start {word}; docker restart {word}"),
            false => shell!("docker start {word}"),
        }
    }

    pub fn has_failed_to_restart(&self) -> bool {
        self.restarts && self.state == ContainerState::Stopped && self.error.is_some()
    }

    pub fn is_running(&self) -> bool {
        use ContainerState::{Running, Starting, Unhealthy};
        matches!(self.state, Running | Starting | Unhealthy)
    }
}

/// A port that a container publishes on its own node.
#[derive(Clone, Debug)]
pub struct HostPort {
    pub port: PublishedPort,
    /// The address that it is bound to, unless that is all of them.
    pub bound_to: Option<IpAddr>,
    /// The container's service, or else its own name.
    pub owner: String,
    pub is_service: bool,
    /// The container's address on a bridge of the host.
    pub behind: Option<IpAddr>,
}

/// A node's place on one overlay network.
#[derive(Clone, Debug, Default)]
pub struct Overlay {
    pub id: String,
    pub name: String,
    pub is_ingress: bool,
    pub is_encrypted: bool,
    /// Replies bypass its balancer, so a container holds its own service's virtual IP.
    pub returns_directly: bool,
    /// The size of packet that it counts on the hosts' network to carry.
    pub link_mtu: u32,
    /// The address of the node's balancer. Docker makes one with the node's first container there.
    pub address: Option<IpAddr>,
    /// The nodes that gossip has told of, itself included: their addresses, by their names in gossip.
    pub peers: BTreeMap<String, IpAddr>,
    /// The process of a container that is on it, in whose place to ask.
    pub client: Option<u32>,
}

impl Overlay {
    /// The largest packet that a container may send, as Docker works it out for this `link_mtu`.
    pub fn mtu(&self, link_mtu: u32) -> u32 {
        const VXLAN: u32 = 50;
        const ESP: u32 = 26;
        let mtu = link_mtu.saturating_sub(VXLAN);
        if self.is_encrypted { mtu.saturating_sub(ESP) / 4 * 4 } else { mtu }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Sighting {
    /// The address that it advertises.
    pub address: Option<IpAddr>,
    /// Where the others send their overlay traffic for it.
    pub data_path: Option<IpAddr>,
    /// An IPv4 address that is the host's own. The advertised one may be a router's.
    pub bridge: Option<IpAddr>,
    pub containers: Vec<PlainContainer>,
    pub host_ports: Vec<HostPort>,
    pub overlays: Vec<Overlay>,
}

impl Sighting {
    pub fn overlay(&self, id: &str) -> Option<&Overlay> {
        self.overlays.iter().find(|overlay| overlay.id == id)
    }

    pub fn ingress(&self) -> Option<&Overlay> {
        self.overlays.iter().find(|overlay| overlay.is_ingress)
    }
}
