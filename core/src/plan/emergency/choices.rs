//! What the operator has said on the command line of a disaster recovery.

use std::collections::{BTreeMap, BTreeSet};

use crate::plan::record::{BackupFile, Source};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Choices {
    pub survivor: Option<String>,
    pub lost: BTreeSet<String>,
    /// The name given to confirm the force.
    pub force: Option<String>,
    pub force_again: bool,
    pub source: Source,
    pub backup: Option<BackupFile>,
    /// The server that takes the place of each of the backup's nodes.
    pub successors: BTreeMap<String, String>,
    /// The node that `--host` or `ssh.host` leads to.
    pub destination: Option<String>,
    pub advertise_address: Option<String>,
    pub makes_no_servers: bool,
    pub stops_when_healthy: bool,
}
