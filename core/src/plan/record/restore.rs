//! Bringing a backup's data back: where each node's goes, and how far that has got.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::cluster::NodeId;

/// A backup on the operator's disk.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct BackupFile {
    pub path: PathBuf,
    pub sha256: String,
    pub taken_at: Timestamp,
    /// The file with the private key, so that `resume` can open the backup again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity: Option<PathBuf>,
    /// The items that are not to be restored, as they were typed.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub excluded: BTreeSet<String>,
}

impl BackupFile {
    pub fn name(&self) -> String {
        Path::new(self.path.file_name().unwrap_or_default()).display().to_string()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Restore {
    pub backup: BackupFile,
    /// The keys are the names that the nodes have in the backup.
    pub heirs: BTreeMap<String, Heir>,
    /// The keys of the items to restore. If there are none, all are.
    pub only: BTreeSet<String>,
    /// The backup takes the place even of data that has survived, which is then kept beside it.
    pub replaces_newer: bool,
    /// The services that wait for the data. This is absent until they are known.
    pub services: Option<BTreeMap<String, Awaiting>>,
    /// The nodes that are paused in the restored state, so that no service starts too early.
    pub paused: BTreeSet<NodeId>,
    /// Each service's replicas at the end, such as `1 of 1`.
    pub health: BTreeMap<String, String>,
    pub ended_at: Option<Timestamp>,
}

/// Who gets the data of one node of the backup.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Heir {
    /// The ID that the node has in the backup.
    pub old_id: NodeId,
    /// The node itself or its successor, if there is either.
    pub to: Option<String>,
    /// The node has survived in the swarm, and its services are left running.
    pub has_survived: bool,
    pub progress: Progress,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Progress {
    #[default]
    Untouched,
    /// Some of the data may lie beside its place.
    Staging,
    Staged,
    Placed,
    /// The dumps are loaded too, so the services may start.
    Loaded,
    /// The plain containers are made too.
    Done,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Awaiting {
    /// The nodes of the backup whose data it needs.
    pub homes: BTreeSet<String>,
    /// The nodes on which other replicas go on with their own data.
    pub elsewhere: BTreeSet<String>,
    /// A global service has none.
    pub replicas: Option<usize>,
    /// It writes to that data, so it must stay with it.
    pub is_writer: bool,
    /// It was stopped for want of data before this operation.
    pub was_awaiting: bool,
    /// It has its final spec, which its owner may change from now on.
    pub is_settled: bool,
}

impl Restore {
    pub fn heir_of(&self, old: &str) -> Option<&String> {
        self.heirs.get(old)?.to.as_ref()
    }

    /// Whether a server of another name takes the node's place.
    pub fn is_succeeded(&self, old: &str) -> bool {
        self.heir_of(old).is_some_and(|to| to != old)
    }

    pub fn wants(&self, key: &str) -> bool {
        self.only.is_empty() || self.only.contains(key)
    }

    pub fn awaits(&self, service: &str) -> bool {
        self.services.iter().any(|all| all.contains_key(service))
    }
}

/// What a backup holds of the nodes' data.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Coverage {
    pub at: Timestamp,
    /// The keys of each node's items.
    pub items: BTreeMap<String, BTreeSet<String>>,
    /// The nodes whose data could not be copied, with the reason.
    pub gaps: BTreeMap<String, String>,
}

impl Coverage {
    pub fn has(&self, node: &str, key: &str) -> bool {
        self.items.get(node).is_some_and(|keys| keys.contains(key))
    }
}
