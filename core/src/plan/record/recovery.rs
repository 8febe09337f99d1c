//! A disaster recovery's record.

use std::collections::{BTreeMap, BTreeSet};

use derive_more::Display;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Proof;
use crate::cluster::addresses::JoinAddresses;
use crate::cluster::{Availability, Labels, Node, NodeId};
use crate::config::Config;
use crate::problem::listed;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
pub enum Item {
    #[display("choose the survivor")]
    Survivor,
    #[display("name each lost manager")]
    Named,
    #[display("make sure that each lost manager is off")]
    Fenced,
    #[display("keep a copy of the swarm's state")]
    State,
    #[display("force a new cluster")]
    Leader,
    #[display("remove the lost managers from the node list")]
    Cleaned,
    #[display("add managers again, one at a time")]
    Regrown,
    #[display("publish the host keys for CI")]
    Pins,
    #[display("rotate the join tokens")]
    JoinTokens,
    #[display("rotate the unlock key")]
    UnlockKey,
    #[display("rotate the swarm CA")]
    Ca,
    #[display("rotate the remaining host keys")]
    HostKeys,
    #[display("take a fresh backup")]
    Backup,
}

impl Item {
    pub const ALL: [Self; 13] = [
        Self::Survivor,
        Self::Named,
        Self::Fenced,
        Self::State,
        Self::Leader,
        Self::Cleaned,
        Self::Regrown,
        Self::Pins,
        Self::JoinTokens,
        Self::UnlockKey,
        Self::Ca,
        Self::HostKeys,
        Self::Backup,
    ];

    /// Starts the note of an item that the recovery has gone past, and leaves to the operator.
    pub(crate) const LEFT_OPEN: &str = "NOT ";

    pub fn ticked(self, proof: Proof, note: &str) -> String {
        let colon = if note.is_empty() { "" } else { ": " };
        let mark = if note.starts_with(Self::LEFT_OPEN) { ' ' } else { 'x' };
        format!("[{mark}] {self}{}{colon}{note}", proof.caveat())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tick {
    pub proof: Proof,
    pub at: Timestamp,
    pub note: String,
}

impl Tick {
    /// The recovery has gone past the item without doing it.
    pub fn is_left_open(&self) -> bool {
        self.note.starts_with(Item::LEFT_OPEN)
    }

    /// How it was done, for an audit.
    pub fn how(&self) -> String {
        match self.note.starts_with("not needed") {
            _ if self.is_left_open() => "not done".into(),
            true => "not needed".into(),
            false => self.proof.to_string(),
        }
    }
}

/// Where the cluster's state comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Source {
    #[default]
    Survivor,
    /// One side of a split is kept. It has a leader, and needs no force.
    KeptSide,
    /// The survivor was restored from a provider's snapshot, by the operator's word.
    Snapshot,
    Backup {
        taken_at: Timestamp,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lost {
    /// The fence holds for the server with this key, and not for its successor.
    pub fingerprint: Option<String>,
    pub fence: Option<Proof>,
    /// The server stays on, and joins again without its old swarm state.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub keeps_server: bool,
    /// When it answered again, after it had been given up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub back_at: Option<Timestamp>,
    /// It is a worker that does not answer. Its record is removed, and its server is not touched.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_left_alone: bool,
}

/// What a node had before its record was removed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeRecord {
    pub node_id: NodeId,
    pub labels: Labels,
    pub availability: Availability,
    /// A worker is joined again with these addresses.
    pub joined_with: JoinAddresses,
}

impl From<&Node> for NodeRecord {
    fn from(node: &Node) -> Self {
        Self {
            node_id: node.id.clone(),
            labels: node.labels.clone(),
            availability: node.availability,
            joined_with: JoinAddresses::default(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Recovery {
    pub survivor: String,
    /// The managers at its start. With `--host`, a later run finds them listed as workers, or not
    /// at all.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub managers: BTreeSet<String>,
    pub survivor_fingerprint: Option<String>,
    pub source: Source,
    pub is_split: bool,
    /// The old cluster came back before the lock was taken.
    pub is_abandoned: bool,
    /// The survivor is kept, and in a split so is the rest of its side.
    pub kept: BTreeSet<String>,
    pub lost: BTreeMap<String, Lost>,
    /// The lost nodes whose place a server of another name takes.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub succeeded: BTreeSet<String>,
    pub advertise_address: Option<String>,
    /// Once set, the force may have happened.
    pub forced_at: Option<Timestamp>,
    /// Docker is to be restarted before the next force.
    pub must_restart: bool,
    /// An earlier force seemed to fail. It may still take effect when Docker restarts.
    pub is_forced_again: bool,
    /// The titles of the operations that the disaster cut short. Taking the lock sets this.
    pub superseded: Option<Vec<String>>,
    pub records: BTreeMap<String, NodeRecord>,
    /// The CA's rotation count that we asked for.
    pub ca_rotation: Option<u64>,
    pub checklist: BTreeMap<Item, Tick>,
    /// The workers that stand in until the lost managers are back.
    pub spares: Vec<String>,
    /// The kept managers whose servers the first plan said it would destroy.
    pub to_replace: BTreeSet<String>,
    /// The host keys that the kept nodes had. One that has changed since needs no rotation.
    pub kept_fingerprints: BTreeMap<String, String>,
    /// By service, the hosts on which it ran with local data before the force.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub sightings: BTreeMap<String, BTreeSet<String>>,
    /// The services that had no replica when it was verified.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub services_down: BTreeSet<String>,
    /// This is absent unless the plan has said that the survivor's Docker is restarted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restart: Option<SurvivorRestart>,
    pub makes_no_servers: bool,
    /// This run leaves the rotations for later.
    pub stops_when_healthy: bool,
}

/// How far the restart of the survivor's Docker has got, which follows a force.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SurvivorRestart {
    /// While this is set, we may have drained the survivor, and owe it this availability.
    pub drained_from: Option<Availability>,
    pub tries: u8,
    pub is_done: bool,
    /// A later run looks again.
    pub put_off_because: Option<String>,
}

impl Recovery {
    pub fn has_drained_survivor(&self) -> bool {
        self.restart.as_ref().is_some_and(|it| it.drained_from.is_some())
    }

    pub fn has(&self, item: Item) -> bool {
        // Release 0.1 published the keys while it rotated them.
        let is_implied = item == Item::Pins && self.checklist.contains_key(&Item::HostKeys);
        is_implied || self.checklist.contains_key(&item)
    }

    pub fn tick(&mut self, item: Item, proof: Proof, note: &str, at: Timestamp) {
        self.checklist.insert(item, Tick { proof, at, note: note.into() });
    }

    pub fn loss(&self) -> String {
        let changes = match &self.source {
            Source::Survivor => format!("any change that had not yet reached {}", self.survivor),
            Source::KeptSide => "changes made on the other side since the split".into(),
            Source::Snapshot => "every change since the snapshot was taken".into(),
            Source::Backup { taken_at } => format!("every change since {taken_at:.0}"),
        };
        match self.is_from_backup() {
            true => format!(
                "{changes}, and whatever the backup does not hold of the lost servers' data"
            ),
            false => format!("{changes}, and the local data of the managers that are given up"),
        }
    }

    /// Says in one line what is left to do, for `quorum` and the chat.
    pub fn owed(&self) -> String {
        format!(
            "the recovery has yet to: {}",
            listed(Item::ALL.iter().filter(|item| !self.has(**item)))
        )
    }

    pub fn remakes(&self, config: &Config, name: &str) -> bool {
        let is_given_up =
            self.lost.get(name).is_some_and(|lost| !lost.keeps_server && !lost.is_left_alone);
        is_given_up
            && !self.succeeded.contains(name)
            && (config.is_manager(name) || self.is_from_backup() || name == self.survivor)
            && config.provisions(name)
            && !self.makes_no_servers
    }

    pub fn lost_names(&self) -> BTreeSet<&str> {
        self.lost.keys().map(String::as_str).collect()
    }

    pub fn keeps_server(&self, name: &str) -> bool {
        self.lost.get(name).is_some_and(|lost| lost.keeps_server)
    }

    /// Whether the host, with what is on its disk, is in the swarm again in the end.
    pub fn keeps_disk(&self, name: &str) -> bool {
        self.lost.get(name).is_none_or(|lost| lost.keeps_server)
    }

    pub fn is_from_backup(&self) -> bool {
        matches!(self.source, Source::Backup { .. })
    }
}
