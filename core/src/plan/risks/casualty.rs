//! A service that loses replicas: whether they come back, and on which data.

use std::collections::BTreeSet;

use serde::Serialize;

use super::fate::{Fate, Obstacle, Outcome};
use crate::cluster::Node;
use crate::cluster::needs::Lack;
use crate::plan::protocol::{Counterpart, LocalItem};

/// Its fields are the JSON.
#[derive(Serialize)]
pub struct Casualty {
    pub name: String,
    pub outcome: Outcome,
    pub replicas_lost: usize,
    pub replicas_left: usize,
    pub replaced_at_least: usize,
    pub replaced_at_most: usize,
    /// Why not every lost replica is sure to be replaced.
    pub why: Option<String>,
    /// The nodes on which its new tasks may run.
    pub destinations: BTreeSet<String>,
    /// The volumes and folders that a new task may start without.
    pub starts_without: BTreeSet<String>,
    /// The destinations on which it would find one of those empty.
    pub empty_on: BTreeSet<String>,
    /// Those on which it would find an old copy, or another replica's.
    pub other_data_on: BTreeSet<String>,
    #[serde(skip)]
    pub(super) obstacle: Option<Obstacle>,
    /// The keys of the items that it writes to on the lost nodes.
    #[serde(skip)]
    pub(super) local_data: BTreeSet<String>,
    /// A destination that lacks shared storage, and what it lacks.
    #[serde(skip)]
    pub(super) missing_storage: Option<(String, Lack)>,
}

impl Casualty {
    pub(super) fn new(name: &str, (lost, left): (usize, usize), fate: &Fate) -> Self {
        Self {
            name: name.into(),
            outcome: fate.outcome(left),
            replicas_lost: lost,
            replicas_left: left,
            replaced_at_least: fate.at_least,
            replaced_at_most: fate.at_most,
            why: fate.obstacle.as_ref().map(|it| it.why().into()),
            destinations: fate.destinations.iter().map(|node| node.hostname.clone()).collect(),
            starts_without: BTreeSet::new(),
            empty_on: BTreeSet::new(),
            other_data_on: BTreeSet::new(),
            obstacle: fate.obstacle.clone(),
            local_data: BTreeSet::new(),
            missing_storage: None,
        }
    }

    /// Notes what a new task on `node` finds in the place of an item that it has left behind.
    pub(super) fn finds(&mut self, node: &Node, item: &LocalItem, counterpart: Counterpart) {
        let hosts = match counterpart {
            Counterpart::Same => return,
            Counterpart::Empty => &mut self.empty_on,
            Counterpart::Different => &mut self.other_data_on,
        };
        hosts.insert(node.hostname.clone());
        self.starts_without.insert(item.name.clone());
    }

    /// Notes that `node` would start it on an empty stand-in for its shared storage.
    pub(super) fn misses(&mut self, node: &Node, lack: &Lack) {
        if let Some(name) = lack.missing_data() {
            self.empty_on.insert(node.hostname.clone());
            self.starts_without.insert(name.into());
            self.missing_storage.get_or_insert_with(|| (node.hostname.clone(), lack.clone()));
        }
    }
}
