//! The node, the server or the service that an action changes.

use derive_more::Display;

use crate::cluster::{Node, NodeId, Service};

/// A node as the decision saw it. An update is refused if it has changed since.
#[derive(Clone, Debug, PartialEq, Eq, Display)]
#[display("{name} ({id})")]
pub struct NodeRef {
    pub id: NodeId,
    pub name: String,
    pub version: u64,
}

impl From<&Node> for NodeRef {
    fn from(node: &Node) -> Self {
        Self { id: node.id.clone(), name: node.hostname.clone(), version: node.version }
    }
}

/// A service as the decision saw it. An update is refused if it has changed since.
#[derive(Clone, Debug, PartialEq, Eq, Display)]
#[display("{name}")]
pub struct ServiceRef {
    pub id: String,
    pub name: String,
    pub version: u64,
}

impl From<&Service> for ServiceRef {
    fn from(service: &Service) -> Self {
        Self { id: service.id.clone(), name: service.name.clone(), version: service.version }
    }
}

/// A new server, as the operator's commands are told of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct NewHost {
    pub node: String,
    pub id: String,
    pub address: String,
}
