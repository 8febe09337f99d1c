//! What `rejoin` does to hosts so that they keep their place in the swarm.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::cluster::NodeId;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cure {
    Restart,
    /// Deletes what Docker can make again, while it runs.
    Prune,
    /// The same, with a restart.
    FreeSpace,
    DropTaskCache,
    /// A clone gives up the swarm state that it has copied.
    ShedIdentity,
    Mend(Mend),
}

/// Changes to a node's swarm folder, made while its Docker is stopped. Files that cannot be read are
/// written anew along the way.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Mend {
    /// The managers whose Raft logs are searched for the CA's key, to renew an expired certificate.
    pub signers: Vec<String>,
    /// The node's own addresses, old and new.
    pub moves: BTreeMap<IpAddr, IpAddr>,
    /// Where the managers are now.
    pub managers: BTreeMap<NodeId, IpAddr>,
    /// A damaged Raft log is cut where it can no longer be followed.
    pub may_cut_log: bool,
}

/// One round of cures. What they uncover is planned as the next.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Mending {
    /// The operator has named this one.
    pub node: String,
    pub cures: Vec<(String, Cure)>,
    pub has_acted: bool,
    /// The node needs more than these cures.
    pub leads_on: bool,
}
