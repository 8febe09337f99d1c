//! What each host said of itself at one moment.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;

use super::{Node, NodeId};

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub now: Timestamp,
    /// The keys are the names that the config gives.
    pub hosts: BTreeMap<String, HostStatus>,
}

#[derive(Clone, Debug)]
pub enum HostStatus {
    Up(Engine),
    /// The pinned key and the login worked, but Docker did not answer. It also hangs in the first
    /// leaderless seconds, which `PeerReport` tells apart.
    EngineDown(String),
    /// Something answered with a key that is not pinned. That is never "dead".
    WrongKey {
        why: String,
        presented: String,
    },
    /// No known_hosts file has a key for it, so it was not logged in to.
    Unpinned(String),
    /// Nothing answered at the host's address.
    Unreachable(String),
    /// We could not ask: a refused login, for example, or a jump host in trouble.
    Unknown(String),
}

impl HostStatus {
    pub fn engine(&self) -> Result<&Engine, &str> {
        match self {
            Self::Up(engine) => Ok(engine),
            Self::EngineDown(why)
            | Self::WrongKey { why, .. }
            | Self::Unpinned(why)
            | Self::Unreachable(why)
            | Self::Unknown(why) => Err(why),
        }
    }

    pub fn presents_pinned_key(&self) -> bool {
        matches!(self, Self::Up(_) | Self::EngineDown(_))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SwarmState {
    Inactive,
    Pending,
    Active,
    Locked,
    #[default]
    #[serde(other)]
    Error,
}

#[derive(Clone, Debug)]
pub struct Engine {
    pub hostname: String,
    pub state: SwarmState,
    pub node_id: Option<NodeId>,
    /// It acts as a manager, with or without a leader.
    pub is_manager: bool,
    /// The address that it advertises, without a port.
    pub address: Option<String>,
    /// The managers that it last heard of, with their Raft addresses. Workers know them too.
    pub known_managers: Vec<(NodeId, String)>,
    /// Only managers know it.
    pub cluster_id: Option<String>,
    /// The node list as read through this host, or why it has none.
    pub nodes: Result<Vec<Node>, String>,
}

impl Engine {
    pub fn is_node(&self, id: &NodeId) -> bool {
        self.node_id.as_ref() == Some(id)
    }

    pub fn leader(&self) -> Option<&Node> {
        self.nodes.iter().flatten().find(|node| node.is_leader())
    }

    /// Docker's own reason, if it runs but cannot load its swarm state.
    pub fn load_error(&self) -> Option<&str> {
        self.nodes.as_ref().err().filter(|_| self.state == SwarmState::Error).map(String::as_str)
    }
}

impl Snapshot {
    pub fn engine(&self, name: &str) -> Result<&Engine, &str> {
        self.hosts.get(name).ok_or("it was not asked")?.engine()
    }

    pub fn load_error(&self, name: &str) -> Option<&str> {
        self.engine(name).ok()?.load_error()
    }

    pub fn is_locked(&self, name: &str) -> bool {
        self.engine(name).is_ok_and(|engine| engine.state == SwarmState::Locked)
    }

    pub fn is_unreachable(&self, name: &str) -> bool {
        matches!(self.hosts.get(name), Some(HostStatus::Unreachable(_)))
    }

    /// Whether the host answers over SSH, with its pinned key.
    pub fn answers(&self, name: &str) -> bool {
        self.hosts.get(name).is_some_and(HostStatus::presents_pinned_key)
    }

    /// The hosts whose Docker runs as a manager, with or without a leader.
    pub fn acting_managers(&self) -> impl Iterator<Item = (&String, &Engine)> {
        self.engines().filter(|(_, engine)| engine.is_manager)
    }

    pub fn engines(&self) -> impl Iterator<Item = (&String, &Engine)> {
        self.hosts.iter().filter_map(|(name, status)| Some((name, status.engine().ok()?)))
    }
}
