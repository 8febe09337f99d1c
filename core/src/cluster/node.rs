//! A node as the managers list it.

use std::collections::BTreeMap;

use derive_more::Display;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::is_host;

pub type Labels = BTreeMap<String, String>;

/// This label is on a worker that holds a manager's seat between operations. Its value is that
/// manager's name.
pub const STANDS_IN_FOR: &str = "swarmctl.stands-in-for";

pub const DO_NOT_DISRUPT: &str = "swarmctl.do-not-disrupt";
/// `swarmctl drain` leaves this label on a node.
pub const SINCE_LABEL: &str = "swarmctl.drain.since";

pub fn is_set(labels: &Labels, key: &str) -> bool {
    labels.get(key).is_some_and(|value| !value.trim().eq_ignore_ascii_case("false"))
}

#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display,
)]
pub struct NodeId(pub String);

impl NodeId {
    const PLANNED: &str = "the future ";

    /// Makes up an ID, for a forecast that counts on a node which is yet to be added.
    pub fn planned(name: &str) -> Self {
        Self(format!("{}{name}", Self::PLANNED))
    }

    pub fn is_planned(&self) -> bool {
        self.0.starts_with(Self::PLANNED)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    #[serde(alias = "Manager", alias = "MANAGER")]
    Manager,
    #[default]
    #[serde(alias = "Worker", alias = "WORKER")]
    Worker,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Availability {
    #[default]
    Active,
    Drain,
    /// Also what an availability from a newer engine counts as: it takes no work.
    #[serde(other)]
    Pause,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NodeState {
    Ready,
    Down,
    #[default]
    #[serde(other)]
    Unknown,
}

/// A node's place in Raft.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seat {
    pub is_leader: bool,
    pub is_reachable: bool,
    pub address: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resources {
    pub nano_cpus: i64,
    pub memory_bytes: i64,
    /// Generic resources, such as GPUs, counted by kind.
    pub generic: BTreeMap<String, i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Platform {
    #[serde(rename = "OS")]
    pub os: String,
    #[serde(rename = "Architecture")]
    pub architecture: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    pub id: NodeId,
    /// The version of its record in the Swarm. An update that names an older one is refused.
    pub version: u64,
    pub hostname: String,
    pub address: String,
    pub created_at: Timestamp,
    /// The last change of any kind: Docker keeps no time for a drain, or for going Down.
    pub updated_at: Timestamp,
    pub engine_version: String,
    /// The role that was asked for. `seat` follows it later, or never.
    pub role: Role,
    pub seat: Option<Seat>,
    pub state: NodeState,
    pub availability: Availability,
    pub labels: Labels,
    pub engine_labels: Labels,
    pub platform: Platform,
    pub resources: Resources,
    /// Enabled plugins as (type, name).
    pub plugins: Vec<(String, String)>,
}

impl Node {
    /// Returns the node's own label, or else its engine's.
    pub fn label(&self, key: &str) -> Option<&String> {
        self.labels.get(key).or(self.engine_labels.get(key))
    }

    /// Where the other nodes reach it. Docker gives 0.0.0.0 as the `address` of a manager that
    /// talks to itself.
    pub fn swarm_address(&self) -> Option<&str> {
        let in_raft = self.seat.as_ref().and_then(|seat| seat.address.rsplit_once(':'));
        let address = in_raft.map_or(&*self.address, |(host, _)| host.trim_matches(['[', ']']));
        (is_host(address) && !["0.0.0.0", "::"].contains(&address)).then_some(address)
    }

    /// Whether the operator may have stopped it on purpose. Many drain their managers for good, so
    /// that counts only if swarmctl has done it.
    pub fn is_set_aside(&self) -> bool {
        let is_meant = self.role == Role::Worker || self.labels.contains_key(SINCE_LABEL);
        is_set(&self.labels, DO_NOT_DISRUPT)
            || (self.availability == Availability::Drain && is_meant)
    }

    pub fn is_changing_role(&self) -> bool {
        (self.role == Role::Manager) != self.seat.is_some()
    }

    pub fn stands_in_for(&self) -> Option<&String> {
        self.label(STANDS_IN_FOR)
    }

    pub fn is_plain_worker(&self) -> bool {
        self.role == Role::Worker && self.seat.is_none()
    }

    pub fn shares_raft_address(&self, nodes: &[Self]) -> bool {
        let address = self.seat.as_ref().map(|seat| &seat.address);
        let mut others = nodes.iter().filter(|other| other.id != self.id);
        others.any(|other| other.seat.as_ref().map(|seat| &seat.address) == address)
    }

    pub fn is_leader(&self) -> bool {
        self.seat.as_ref().is_some_and(|seat| seat.is_leader)
    }

    pub fn is_reachable_member(&self) -> bool {
        self.seat.as_ref().is_some_and(|seat| seat.is_reachable)
    }

    /// Whether the other managers have lost it.
    pub fn is_lost_to_peers(&self) -> bool {
        match &self.seat {
            Some(seat) => !seat.is_reachable,
            None => self.state == NodeState::Down,
        }
    }
}
