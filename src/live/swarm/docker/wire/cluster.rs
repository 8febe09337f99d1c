//! What an engine says of its membership, and a manager of its swarm.

use serde::Deserialize;
use serde::de::IgnoredAny;
use swarmctl_core::cluster::{Engine, Node, NodeId, SwarmState};
use swarmctl_core::plan::protocol::SwarmSettings;
use swarmctl_core::secrecy;

use super::{Version, nullable, unless_empty};

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Info {
    name: String,
    pub swarm: Membership,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Membership {
    pub local_node_state: SwarmState,
    #[serde(rename = "NodeID", deserialize_with = "unless_empty")]
    pub node_id: Option<String>,
    #[serde(deserialize_with = "unless_empty")]
    pub node_addr: Option<String>,
    control_available: bool,
    #[serde(deserialize_with = "unless_empty")]
    error: Option<String>,
    #[serde(deserialize_with = "nullable")]
    remote_managers: Vec<Peer>,
    cluster: Option<Cluster>,
}

#[derive(Debug, Deserialize)]
struct Peer {
    #[serde(rename = "NodeID")]
    node_id: NodeId,
    #[serde(rename = "Addr", deserialize_with = "unless_empty")]
    address: Option<String>,
}

#[derive(Debug, Deserialize)]
struct Cluster {
    /// A manager without a leader does not know it.
    #[serde(rename = "ID", deserialize_with = "unless_empty")]
    id: Option<String>,
}

impl Info {
    /// What an engine that its swarm state has crashed would say, if it ran.
    pub fn of_crashed(name: String, why: String) -> Self {
        let local_node_state = SwarmState::Error;
        let swarm = Membership { local_node_state, error: Some(why), ..Default::default() };
        Self { name, swarm }
    }

    pub fn into_engine(self, nodes: Result<Vec<Node>, String>) -> Engine {
        let swarm = self.swarm;
        let state = swarm.local_node_state;
        let nodes = match swarm.error.filter(|_| state == SwarmState::Error) {
            Some(why) => {
                Err(format!("Docker cannot load its swarm state: {}", secrecy::redact(&why)))
            }
            None => nodes,
        };
        let peers = swarm.remote_managers.into_iter();
        Engine {
            hostname: self.name,
            state,
            node_id: swarm.node_id.map(NodeId),
            is_manager: swarm.control_available,
            address: swarm.node_addr,
            known_managers: peers.filter_map(|peer| Some((peer.node_id, peer.address?))).collect(),
            cluster_id: swarm.cluster.and_then(|cluster| cluster.id),
            nodes,
        }
    }
}

/// It holds a join token, so it derives no `Debug`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Swarm {
    pub version: Version,
    spec: Spec,
    root_rotation_in_progress: bool,
    pub join_tokens: JoinTokens,
    #[serde(rename = "TLSInfo")]
    pub tls: Tls,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Spec {
    encryption_config: Encryption,
    #[serde(rename = "CAConfig")]
    ca: Ca,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Encryption {
    auto_lock_managers: bool,
}

#[derive(Deserialize)]
struct Ca {
    #[serde(rename = "ForceRotate", default)]
    rotations: u64,
    #[serde(rename = "ExternalCAs", default)]
    external: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct JoinTokens {
    #[serde(deserialize_with = "unless_empty")]
    pub worker: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Tls {
    pub trust_root: String,
}

impl Swarm {
    pub fn settings(&self) -> SwarmSettings {
        SwarmSettings {
            is_autolocked: self.spec.encryption_config.auto_lock_managers,
            ca_rotations: self.spec.ca.rotations,
            is_rotating_ca: self.root_rotation_in_progress,
            has_external_ca: !self.spec.ca.external.is_empty(),
        }
    }
}

/// It must never be printed, so it derives no `Debug`.
#[derive(Deserialize)]
pub struct UnlockKey {
    #[serde(rename = "UnlockKey", deserialize_with = "unless_empty")]
    pub text: Option<String>,
}
