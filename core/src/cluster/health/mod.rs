//! What the swarm does for its users: its services, plain containers, ports and network paths.

mod baseline;
mod blame;
mod containers;
mod defect;
mod deploy;
mod discovery;
mod examine;
mod paths;
mod ports;
mod probe;
mod routes;
mod services;
mod sighting;
mod survey;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

pub use baseline::Baseline;
pub use defect::{Defect, Gap, Kind, Subject};
pub use deploy::{Deploy, Progress};
pub use examine::Sightings;
pub use probe::{Answer, Namespace, Probe, Trial};
use serde::Serialize;
pub use services::Replicas;
pub use sighting::{ContainerState, HostPort, Overlay, PlainContainer, Sighting};

use super::diagnosis::{Ailment, Diagnosis};
use super::quorum::Level;
use super::{Node, Workloads};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    All,
    /// Leaves out the paths between two other nodes, whose number grows with the nodes' square.
    Touching(BTreeSet<String>),
}

impl Scope {
    pub fn node(name: &str) -> Self {
        Self::Touching([name.to_owned()].into())
    }

    fn has_pair(&self, one: &str, other: &str) -> bool {
        match self {
            Self::All => true,
            Self::Touching(nodes) => nodes.contains(one) || nodes.contains(other),
        }
    }
}

/// One node has had an answer from another, inside an overlay network.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Crossing {
    pub network: String,
    pub from: String,
    pub to: String,
}

/// Nodes are given by their names. A node that could not be asked is in none of the maps.
#[derive(Clone, Debug, Default)]
pub struct Health {
    /// The worst comes first. What follows from a broken path is left out.
    pub defects: Vec<Defect>,
    pub gaps: Vec<Gap>,
    /// Jobs are left out.
    pub services: BTreeMap<String, Replicas>,
    pub containers: BTreeMap<String, Vec<PlainContainer>>,
    /// Each node's ports that have answered. A port reads like `80/tcp`.
    pub ports: BTreeMap<String, BTreeSet<String>>,
    pub crossings: BTreeSet<Crossing>,
}

impl Health {
    /// What the managers' lists alone show.
    pub fn of_services(nodes: &[Node], workloads: &Workloads) -> Self {
        let mut health = Self::default();
        services::judge(&mut health, nodes, workloads);
        health.sort();
        health
    }

    pub fn add(&mut self, defect: Defect) {
        self.defects.push(defect);
        self.sort();
    }

    /// Says why a node is Down or cannot be asked, and gives the cure for that.
    pub fn blame(&mut self, found: Diagnosis) {
        let subject = Subject::new(Kind::Node, None, &[&found.node]);
        let is_known = self.defects.iter().any(|it| it.subject == subject);
        let has_gap = self.gaps_at(&found.node).next().is_some();
        let looks_well = matches!(found.cause, Ailment::Clone | Ailment::ChangedAddress);
        if is_known || (has_gap && found.cause.is_of_host()) || looks_well {
            self.defects.retain(|it| it.subject != subject);
            self.add(Defect::new(subject, Level::Warning, found.message, found.hint));
        }
    }

    fn sort(&mut self) {
        self.defects.sort_by_cached_key(|it| (Reverse(it.level), it.subject.clone()));
    }

    /// What would cut a task on this node off from others.
    pub fn path_defects(&self, node: &str) -> impl Iterator<Item = &Defect> {
        self.defects.iter().filter(move |it| it.subject.kind.is_path() && it.touches(node))
    }

    /// The gaps that could be closed.
    pub fn open_gaps(&self) -> impl Iterator<Item = &Gap> {
        self.gaps.iter().filter(|gap| !gap.is_inherent)
    }

    pub fn gaps_at(&self, node: &str) -> impl Iterator<Item = &Gap> {
        self.open_gaps().filter(move |gap| gap.node.as_deref() == Some(node))
    }

    pub fn reached_from(&self, node: &str) -> impl Iterator<Item = &Crossing> {
        self.crossings.iter().filter(move |crossing| crossing.from == node)
    }
}
