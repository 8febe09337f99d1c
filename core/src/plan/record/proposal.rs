//! What is to be done to one node, as the operator approves it. It is stored with the operation.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{
    Change, Dependents, Job, Maintenance, Membership, Needs, NewKeys, Relocation, Server, Tie, Tied,
};
use crate::cluster::{Labels, NodeId};
use crate::config::{Config, Destination};
use crate::problem::listed;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proposal {
    pub node: String,
    pub job: Job,
    /// Its role once the job is done.
    pub is_worker: bool,
    /// For a node that is added.
    pub labels: Labels,
    /// The node whose labels it takes over.
    pub succeeds: Option<String>,
    /// Where the operator wants its local data.
    pub move_to: Option<String>,
    /// The services that are spread onto it. Absent when no rebalance was asked for.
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
    /// Services moved by an update before the drain.
    pub moves: BTreeSet<String>,
    /// Services that will have no replica, or fewer, with the reason.
    pub outages: BTreeMap<String, String>,
    /// By service: why it cannot be known whether its task will start.
    pub unknowns: BTreeMap<String, BTreeSet<String>>,
    /// Side effects that block nothing.
    pub warnings: BTreeSet<String>,
    /// The pulls and copies that are made before any task stops, in words.
    pub images: Vec<String>,
    /// The address flags of the node's join, which its new server gets too.
    pub joined_with: Option<String>,
    /// What is destroyed with the server, in words.
    pub discards: Vec<String>,
    /// The same by key, such as `volume:db`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub given_up: BTreeSet<String>,
    pub relocation: Option<Relocation>,
    pub pauses_for_dns: bool,
    /// Where a new node is reached, if the operator gave more than its name.
    pub destination: Option<Destination>,
    /// The record that is removed. `node` holds its ID too, if another node has its host name.
    pub stale: Option<StaleNode>,
    pub maintenance: Option<Maintenance>,
    /// It is a worker while it is maintained.
    pub steps_down: bool,
    pub tied: Tied,
    /// By service: the constraints that keep it with its data once the job widens its choice.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub ties: BTreeMap<String, Tie>,
    /// The nodes that get new host keys in this one job. `node` is the first of them.
    pub rekeyed: BTreeMap<String, NewKeys>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum KeySource {
    /// `new_server.host_keys`.
    Command,
    /// A host CA that known_hosts trusts.
    Authority,
    /// The operator, who reads a fingerprint off the console.
    Operator,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StaleNode {
    pub id: NodeId,
    pub hostname: String,
}

impl Proposal {
    pub fn new(job: Job, node: &str, is_worker: bool) -> Self {
        Self { node: node.into(), job, is_worker, ..Self::default() }
    }

    /// Whether the node is maintained in the role that it has, so that a manager stays in Raft.
    pub fn keeps_seat(&self) -> bool {
        self.maintenance.is_some() && !self.steps_down
    }

    pub fn needs(&self) -> Needs {
        self.job.needs()
    }

    /// Completes "starting to".
    pub fn title(&self) -> String {
        let nodes = listed(self.nodes());
        match self.rekeyed.is_empty() {
            true => format!("{} {nodes}", self.job),
            false => format!("rotate the host keys of {nodes}"),
        }
    }

    /// Whether the node's server is given up, with whatever is on its disk.
    pub fn ends_server(&self) -> bool {
        match self.needs().server {
            Server::Replaced | Server::GivenUp => true,
            Server::Kept | Server::New => false,
        }
    }

    /// Whether the node leaves the swarm, so that whatever takes its place must join anew.
    pub fn ends_node_id(&self) -> bool {
        self.ends_server() || self.job == Job::Rejoin
    }

    /// Whether swarmctl.toml and the published keys follow it.
    pub fn changes_membership(&self) -> bool {
        self.needs().membership != Membership::Same
    }

    /// Whether the server goes on running, and is only worked on.
    pub fn is_in_place(&self) -> bool {
        self.maintenance.is_some() || !self.rekeyed.is_empty()
    }

    pub fn nodes(&self) -> impl Iterator<Item = &String> {
        [&self.node].into_iter().chain(self.rekeyed.keys().filter(|name| **name != self.node))
    }

    /// Whether a node that was drained or paused before the operation is to take work.
    pub fn activates(&self) -> bool {
        self.job == Job::Activate
    }

    pub fn leaves_swarm(&self) -> bool {
        self.needs().membership == Membership::Leaves
    }

    pub fn uses_provisioner(&self, config: &Config) -> bool {
        let name = &self.node;
        match self.needs().server {
            Server::Kept => false,
            Server::Replaced => config.provisions(name),
            // One that is only named on the command line was made by someone else.
            Server::New => config.provisions(name) && config.lists(name),
            // Deleting it from Terraform is how the operator asks for its server to be destroyed.
            Server::GivenUp => config.has_terraform_server(name),
        }
    }

    /// What the operator asked for, without what a preflight made of it.
    pub fn as_asked(&self) -> Self {
        Self {
            labels: self.labels.clone(),
            succeeds: self.succeeds.clone(),
            move_to: self.move_to.clone(),
            destination: self.destination.clone(),
            stale: self.stale.clone(),
            maintenance: self.maintenance.clone(),
            rekeyed: self.rekeyed.clone(),
            rebalance: self.rebalance.as_ref().map(|_| Vec::new()),
            ..Self::new(self.job, &self.node, self.is_worker)
        }
    }

    /// Whether approving `self` also approved `fresh`.
    pub fn covers(&self, fresh: &Self) -> bool {
        (self.is_dead, &self.changes, &self.stand_in, &self.relocation)
            == (fresh.is_dead, &fresh.changes, &fresh.stand_in, &fresh.relocation)
            && (&self.dependents, self.key_source) == (&fresh.dependents, fresh.key_source)
            && (self.steps_down, &self.tied.services) == (fresh.steps_down, &fresh.tied.services)
            && fresh.tied.held.is_subset(&self.tied.held)
            && fresh.ties.keys().all(|service| self.ties.contains_key(service))
            && fresh.outages.keys().all(|service| self.outages.contains_key(service))
            && fresh.unknowns.keys().all(|service| self.unknowns.contains_key(service))
            && fresh.moves.is_subset(&self.moves)
            && fresh.given_up.is_subset(&self.given_up)
            && fresh
                .rebalance
                .iter()
                .flatten()
                .all(|name| self.rebalance.iter().flatten().any(|ours| ours == name))
    }
}
