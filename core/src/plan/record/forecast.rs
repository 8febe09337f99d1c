//! What the preflight expects a job to do and to cost.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{BalancerSteps, Change, Dependents, Ports, Relocation, Tie, Tied, Updates};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Forecast {
    /// These services are spread onto the node. It is absent when no rebalance was asked for.
    pub rebalance: Option<Vec<String>>,
    pub is_dead: bool,
    pub changes: Vec<Change>,
    pub dependents: Dependents,
    /// Who vouches for the keys of a new server that makes its own.
    pub key_source: Option<KeySource>,
    /// The connections to the other managers lead through its server.
    pub is_way_in: bool,
    pub stand_in: Option<String>,
    /// Why each allowed worker cannot stand in.
    pub unfit_stand_ins: BTreeMap<String, String>,
    /// How many managers may fail while the node is out of Raft.
    pub tolerance_meanwhile: usize,
    /// These services are moved by an update before the drain.
    pub moves: BTreeSet<String>,
    /// Why each of these services will have no replica, or fewer.
    pub outages: BTreeMap<String, String>,
    /// Why it cannot be known whether the task of each of these services will start.
    pub unknowns: BTreeMap<String, BTreeSet<String>>,
    /// These side effects block nothing.
    pub warnings: BTreeSet<String>,
    /// The pulls and copies that are made before any task stops, in words.
    pub images: Vec<String>,
    /// The address flags of the node's join, which its new server gets too.
    pub joined_with: Option<String>,
    /// What is destroyed with the server, in words.
    pub discards: Vec<String>,
    /// The keys of what is destroyed, such as `volume:db`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub given_up: BTreeSet<String>,
    pub relocation: Option<Relocation>,
    /// What comes back from a backup, as steps of the plan.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub restores: Vec<String>,
    pub pauses_for_dns: bool,
    /// The manager is a worker while it is maintained.
    pub steps_down: bool,
    /// No worker stands in for it, so the swarm has no manager while it is down.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_sole_manager: bool,
    pub tied: Tied,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub updates: Option<Updates>,
    /// The constraints that keep each service with its data once the job widens its choice.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub ties: BTreeMap<String, Tie>,
    /// The replica of each of these services waits for the node, while the others serve.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub waiting: BTreeSet<String>,
    #[serde(skip_serializing_if = "Ports::is_empty")]
    pub ports: Ports,
    #[serde(skip_serializing_if = "BalancerSteps::is_empty")]
    pub balancer: BalancerSteps,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum KeySource {
    /// `new_server.host_keys` prints them.
    Command,
    /// A host CA that known_hosts trusts signs them.
    Authority,
    /// The operator reads a fingerprint off the console.
    Operator,
}
