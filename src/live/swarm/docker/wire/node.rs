//! A node as the managers list it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use swarmctl_core::cluster::{self, Availability, Labels, NodeId, NodeState, Platform, Role, Seat};

use super::{Version, nullable};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Node {
    #[serde(rename = "ID")]
    id: NodeId,
    version: Version,
    created_at: Timestamp,
    updated_at: Timestamp,
    spec: Spec,
    description: Description,
    status: Status,
    manager_status: Option<ManagerStatus>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Spec {
    role: Role,
    availability: Availability,
    #[serde(deserialize_with = "nullable")]
    labels: Labels,
}

/// Its parts are empty until the node has first reported to a manager.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Description {
    #[serde(default)]
    hostname: String,
    platform: Platform,
    resources: Resources,
    engine: Engine,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Engine {
    engine_version: String,
    labels: Labels,
    plugins: Vec<Plugin>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Plugin {
    r#type: String,
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Status {
    state: NodeState,
    #[serde(default)]
    addr: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ManagerStatus {
    #[serde(default)]
    leader: bool,
    reachability: String,
    addr: String,
}

/// What a node has, or a task reserves.
#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub(super) struct Resources {
    #[serde(rename = "NanoCPUs")]
    pub nano_cpus: i64,
    memory_bytes: i64,
    generic_resources: Vec<GenericResource>,
}

#[derive(Deserialize)]
#[serde(rename_all_fields = "PascalCase")]
enum GenericResource {
    #[serde(rename = "NamedResourceSpec")]
    Named {
        #[serde(default)]
        kind: String,
    },
    #[serde(rename = "DiscreteResourceSpec")]
    Discrete {
        #[serde(default)]
        kind: String,
        #[serde(default)]
        value: i64,
    },
}

impl From<&Resources> for cluster::Resources {
    fn from(resources: &Resources) -> Self {
        let mut generic = BTreeMap::new();
        for resource in &resources.generic_resources {
            let (kind, count) = match resource {
                GenericResource::Named { kind } => (kind, 1),
                GenericResource::Discrete { kind, value } => (kind, *value),
            };
            *generic.entry(kind.clone()).or_default() += count;
        }
        Self { nano_cpus: resources.nano_cpus, memory_bytes: resources.memory_bytes, generic }
    }
}

impl From<Node> for cluster::Node {
    fn from(node: Node) -> Self {
        let Description { hostname, platform, resources, engine } = node.description;
        Self {
            id: node.id,
            version: node.version.index,
            hostname,
            address: node.status.addr,
            created_at: node.created_at,
            updated_at: node.updated_at,
            engine_version: engine.engine_version,
            role: node.spec.role,
            seat: node.manager_status.map(|manager| Seat {
                is_leader: manager.leader,
                is_reachable: manager.reachability == "reachable",
                address: manager.addr,
            }),
            state: node.status.state,
            availability: node.spec.availability,
            labels: node.spec.labels,
            engine_labels: engine.labels,
            platform,
            resources: (&resources).into(),
            plugins: engine.plugins.into_iter().map(|it| (it.r#type, it.name)).collect(),
        }
    }
}
