//! What an operation plans and remembers of the balancer, and of the ports behind it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The published ports that stop answering at a node, such as `80/tcp` or `5000-5010/udp`. Each
/// map is keyed by the name of what publishes them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ports {
    pub ingress: BTreeMap<String, Vec<String>>,
    pub host_mode: BTreeMap<String, Vec<String>>,
    pub containers: BTreeMap<String, Vec<String>>,
}

impl Ports {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Puts each publisher's ports into words.
    pub fn described(&self) -> impl Iterator<Item = String> {
        let kinds = [
            ("ingress of", &self.ingress),
            ("host mode of", &self.host_mode),
            ("plain container", &self.containers),
        ];
        kinds.into_iter().flat_map(|(kind, all)| {
            all.iter().map(move |(name, ports)| format!("{} ({kind} {name})", ports.join(" ")))
        })
    }
}

/// Which of the balancer's commands a job runs for its node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct BalancerSteps {
    pub leaves: bool,
    pub joins: bool,
}

impl BalancerSteps {
    pub fn is_empty(&self) -> bool {
        !self.leaves && !self.joins
    }
}

/// A node, as the balancer's commands are told of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Backend {
    pub node: String,
    /// Where swarmctl reaches it over SSH.
    pub address: String,
    /// Where the other nodes reach it.
    pub swarm_address: String,
}

/// How a node stands with the balancer, from the first command that was run for it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Listing {
    pub backend: Backend,
    pub state: ListingState,
    /// The swarm had lost the node before it left, so there were no connections to wait for.
    pub was_lost: bool,
    /// Why the operation does not put it back.
    pub stays_out: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ListingState {
    /// A command has been started, and was not seen to succeed.
    #[default]
    Unsure,
    OutSince(Timestamp),
    In,
}

impl Listing {
    /// Whether the operation has yet to put the node back, or to say why it does not.
    pub fn is_open(&self) -> bool {
        self.state != ListingState::In && self.stays_out.is_none()
    }
}
