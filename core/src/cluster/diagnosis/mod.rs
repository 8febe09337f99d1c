//! Why a node is not well, and the next command. Every command that shows a cause takes it from here.

mod causes;
mod clone;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};

use serde::Serialize;

use super::hazards::{self, AllHostFacts, HostFacts};
use super::{HostStatus, Node, NodeId, NodeState, PeerReport, Snapshot, SwarmState};
use crate::problem::{Cause, Hint, Problem, hint};
use crate::text::one_line;

/// The order is that of causes before their effects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ailment {
    Clone,
    /// Docker cannot start with its daemon.json or its unit.
    Settings,
    Clock,
    FullDisk,
    ExpiredCertificate,
    TaskCache,
    ChangedAddress,
    ClosedPort,
    DamagedState,
    Left,
    Locked,
    Stopped,
    Unknown,
    /// Its host does not answer.
    Silent,
    StaleRecord,
}

impl Ailment {
    /// Whether a restart of Docker, or an unlock, may be all that it takes.
    pub fn is_for_failover(self) -> bool {
        matches!(self, Self::TaskCache | Self::Locked | Self::Stopped | Self::Unknown)
    }

    /// Whether `rejoin` has a cure for it that needs no new join, or may find one.
    pub fn is_mended_in_place(self) -> bool {
        use Ailment::{ChangedAddress, DamagedState, ExpiredCertificate, FullDisk, TaskCache};
        matches!(self, FullDisk | ExpiredCertificate | TaskCache | ChangedAddress | DamagedState)
    }

    /// Whether the node's host was examined.
    pub fn is_of_host(self) -> bool {
        !matches!(self, Self::Silent | Self::StaleRecord)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Diagnosis {
    pub node: String,
    pub cause: Ailment,
    /// One line, which names the node itself.
    pub message: String,
    pub hint: Hint,
    /// What only the operator can do. The hint begins with it.
    #[serde(skip)]
    pub by_hand: Option<Hint>,
}

impl Diagnosis {
    fn new(node: &str, cause: Ailment, message: impl AsRef<str>, hint: impl Into<Hint>) -> Self {
        let (message, hint) = (one_line(message.as_ref()), hint.into().one_line());
        Self { node: node.into(), cause, message, hint, by_hand: None }
    }

    fn after(self, by_hand: Hint) -> Self {
        Self { hint: hint!("{}; then: {}", &by_hand, self.hint), by_hand: Some(by_hand), ..self }
    }

    pub fn problem(&self) -> Problem {
        Cause::Membership.problem(&self.message, &self.hint)
    }
}

/// All that is known of the swarm and its hosts at one moment.
#[derive(Clone, Copy)]
pub struct Examination<'a> {
    pub snapshot: &'a Snapshot,
    pub facts: &'a AllHostFacts,
    pub peer_report: &'a PeerReport,
    /// These nodes can be given a new server.
    pub provisioned: &'a BTreeSet<String>,
}

impl Snapshot {
    /// The nodes, if any manager has a leader to list them.
    pub fn listed_nodes(&self) -> Option<&[Node]> {
        self.engines()
            .find_map(|(_, it)| it.nodes.as_deref().ok().filter(|_| it.leader().is_some()))
    }

    /// Raft follows a manager that calls from a new address, and then shows it as well. Gossip and
    /// the overlays still go to the address that it advertises.
    pub fn has_manager_at_two_addresses(&self) -> bool {
        let differs = |node: &Node| {
            let in_raft = node.seat.as_ref()?.address.parse::<SocketAddr>().ok()?.ip();
            let (_, engine) = self.engines().find(|(_, it)| it.is_node(&node.id))?;
            Some(engine.address.as_ref()?.parse::<IpAddr>().ok()? != in_raft)
        };
        self.listed_nodes().unwrap_or_default().iter().any(|it| differs(it) == Some(true))
    }

    /// Whether Docker or the swarm shows that something is wrong with the node. A node that lacks
    /// only a leader is well.
    pub fn is_unwell(&self, name: &str) -> bool {
        let is_missed = |node: &Node| node.is_lost_to_peers() || node.state == NodeState::Down;
        let mut records = self.listed_nodes().unwrap_or_default().iter();
        match self.hosts.get(name) {
            Some(HostStatus::EngineDown(_)) => true,
            Some(HostStatus::Up(engine)) => match engine.state {
                SwarmState::Error | SwarmState::Locked => true,
                SwarmState::Inactive => records.any(|node| node.hostname == name),
                SwarmState::Active | SwarmState::Pending => {
                    let is_its = |node: &Node| match &engine.node_id {
                        Some(id) => node.id == *id,
                        None => node.hostname == name,
                    };
                    records.any(|node| is_its(node) && is_missed(node))
                }
            },
            _ => {
                let named: Vec<_> = records.filter(|node| node.hostname == name).collect();
                !named.is_empty() && named.into_iter().all(is_missed)
            }
        }
    }
}

impl<'a> Examination<'a> {
    fn facts_of(&self, name: &str) -> Option<&'a HostFacts> {
        self.facts.get(name)?.as_ref().ok()
    }

    /// A Docker that has not loaded its state gives no ID, but the certificate on its disk does.
    pub fn id_of(&self, name: &str) -> Option<&'a NodeId> {
        self.snapshot.own_id(name).or_else(|| self.facts_of(name)?.member.id.as_ref())
    }

    pub fn has_full_disk(&self, name: &str) -> bool {
        let found = hazards::of_host(name, self.facts, self.snapshot.now);
        found.iter().any(|it| it.kind == hazards::Kind::FullDisk && it.is_critical())
    }

    /// Where each manager that answers is now to be reached. One that has moved is taken to be on
    /// the network of `told`, if the operator has named an address.
    pub fn manager_addresses(&self, told: Option<(&str, IpAddr)>) -> BTreeMap<NodeId, IpAddr> {
        let address = |name: &String| {
            let member = &self.facts_of(name).filter(|it| it.member.is_manager)?.member;
            let announced = member.announced()?;
            let now = self.moves_of(name, told).get(&announced).copied().unwrap_or(Some(announced));
            Some((member.id.clone()?, now?))
        };
        self.facts.keys().filter_map(address).collect()
    }

    /// Each address that the node counts on and has lost, with its successor if that is clear.
    pub fn moves_of(
        &self,
        name: &str,
        told: Option<(&str, IpAddr)>,
    ) -> BTreeMap<IpAddr, Option<IpAddr>> {
        let Some(facts) = self.facts_of(name) else { return BTreeMap::new() };
        let model =
            told.and_then(|(other, address)| Some((&self.facts_of(other)?.member, address)));
        let in_use =
            self.snapshot.engine(name).ok().and_then(|it| it.address.as_ref()?.parse().ok());
        let mut moves = facts.member.moves(in_use, model);
        // An address that is translated outside the host is on none of its interfaces.
        if let Some(((_, address), old)) =
            told.filter(|it| it.0 == name).zip(facts.member.announced())
        {
            moves.extend((old != address).then_some((old, Some(address))));
        }
        moves
    }

    /// Every node that is not well, and every stale record. Causes come before their effects.
    pub fn all(&self) -> Vec<Diagnosis> {
        let listed = self.snapshot.listed_nodes().unwrap_or_default().iter();
        let names: BTreeSet<_> =
            self.snapshot.hosts.keys().chain(listed.map(|node| &node.hostname)).collect();
        let mut all: Vec<_> = names.into_iter().filter_map(|name| self.of(name)).collect();
        all.extend(self.stale_records());
        let is_worker = |name: &str| self.facts_of(name).is_some_and(|it| !it.member.is_manager);
        all.sort_by_key(|it| (!it.cause.is_of_host(), is_worker(&it.node), it.cause));
        all
    }
}
