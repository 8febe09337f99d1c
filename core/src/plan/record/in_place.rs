//! What the two jobs remember that work on a server in place: `roll` and `keys rotate`.

use std::collections::{BTreeMap, BTreeSet};

use derive_more::Display;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::cluster::NodeId;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reboot {
    Always,
    #[default]
    IfRequired,
    Never,
}

/// What the operator has asked of a roll.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Maintenance {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch: Option<Patch>,
    /// `sh` runs it as root, after the update of the packages.
    pub command: Option<String>,
    pub reboot: Reboot,
    pub ends_with_rebalance: bool,
    /// The allowed hours end at this time.
    pub begins_before: Option<Timestamp>,
    /// Shell commands that must succeed before a node is begun, beside those of `roll.only_if`.
    pub only_if: Vec<String>,
    /// How many nodes were asked for, with those that had nothing to do.
    pub node_count: usize,
}

impl Maintenance {
    /// The update and the operator's command are one run on the host.
    pub fn runs_something(&self) -> bool {
        self.patch.is_some() || self.command.is_some()
    }

    /// What messages call that run.
    pub fn name_of_run(&self) -> &'static str {
        match (self.patch, &self.command) {
            (Some(_), None) => "the update",
            (Some(_), Some(_)) => "the update with its command",
            (None, _) => "the command",
        }
    }
}

/// How a host's packages are to be updated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Patch {
    pub allows_docker_major: bool,
}

/// What an update of a host's packages would do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Updates {
    /// How many are updated or newly installed.
    pub packages: usize,
    pub docker: Option<DockerUpdate>,
    /// An earlier run of dpkg has yet to be finished.
    pub is_interrupted: bool,
}

impl Updates {
    pub fn are_due(&self) -> bool {
        self.packages > 0 || self.is_interrupted
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[display("{from} -> {to}")]
pub struct DockerUpdate {
    pub from: String,
    pub to: String,
}

/// The services that can run only on the node, and so are down while it is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tied {
    pub services: BTreeSet<String>,
    /// Only their data ties these to the node, so the job must stop them itself.
    pub held: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Servicing {
    /// The host had this boot ID before anything was done.
    pub boot_id: Option<String>,
    /// How often the operator has asked for the command to be run again.
    pub reruns: u32,
    /// From here on the command may be running.
    pub is_run_sent: bool,
    pub has_run_failed: bool,
    pub run: Option<RunResult>,
    pub is_reboot_due: Option<bool>,
    pub is_reboot_sent: bool,
    pub has_rebooted: bool,
    /// When the command or the reboot was last seen to have ended.
    pub ended_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RunResult {
    Succeeded,
    /// It has not succeeded, and the operator has said to go on.
    Skipped,
}

/// Where a node's next host keys come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NewKeys {
    MadeOnHost,
    MadeByTerraform,
    /// Terraform has them already, and the host has yet to get them.
    InTerraform,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rekeying {
    pub hosts: BTreeMap<String, HostRekeying>,
    /// The operator has committed the file that holds both the old keys and the new.
    pub is_committed: bool,
    /// Every CI run that has started since then has both.
    pub overlap_began_at: Option<Timestamp>,
    /// From here on each host has one set of keys pinned again.
    pub has_overlap_ended: bool,
}

/// `old` and `new` are public keys, as OpenSSH writes them. The one in use comes first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HostRekeying {
    pub node_id: NodeId,
    pub old: Vec<String>,
    pub new: Vec<String>,
    pub is_switch_sent: bool,
    pub is_switched: bool,
}

impl Rekeying {
    /// The keys that the host may present now.
    pub fn trusted(&self, name: &str) -> Vec<String> {
        match self.hosts.get(name) {
            None => Vec::new(),
            Some(host) if !self.has_overlap_ended => [&host.old[..], &host.new].concat(),
            Some(host) if host.is_switched => host.new.clone(),
            Some(host) => host.old.clone(),
        }
    }
}

/// A roll has left these nodes for another day.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deferral {
    pub nodes: Vec<String>,
    pub why: String,
}

/// What the operator says, on resuming, about the job in hand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    RunAgain,
    SkipRun,
    Committed,
}
