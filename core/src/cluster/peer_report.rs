//! What can be known of the managers without a leader, and without asking them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::addresses::DEFAULT_LISTEN;
use super::{Node, NodeId, Snapshot};

#[derive(Clone, Debug, Default)]
pub struct PeerReport {
    /// The members of Raft when a leader was last seen.
    pub roster: Vec<KnownManager>,
    /// Nodes whose Raft port answers their own host or another.
    pub running: BTreeSet<String>,
    /// Nodes whose Raft port was tried, and answered no host.
    pub silent: BTreeSet<String>,
    /// Nodes whose Raft port answers their own host, and none of the others that have tried.
    pub closed: BTreeSet<String>,
    /// Hosts whose Docker answers a ping, even if it hangs on questions about its swarm.
    pub awake: BTreeSet<String>,
    /// Raft addresses that answer, but belong to no node that we can name.
    pub hidden: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KnownManager {
    pub name: String,
    pub id: NodeId,
    /// The address includes the Raft port.
    pub address: String,
    pub created_at: Timestamp,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_set_aside: bool,
}

impl KnownManager {
    pub fn all_in(nodes: &[Node]) -> Vec<Self> {
        let known = |node: &Node| {
            Some(Self {
                name: node.hostname.clone(),
                id: node.id.clone(),
                address: node.seat.as_ref()?.address.clone(),
                created_at: node.created_at,
                is_set_aside: node.is_set_aside(),
            })
        };
        let mut managers: Vec<_> = nodes.iter().filter_map(known).collect();
        managers.sort_by(|a, b| a.name.cmp(&b.name));
        managers
    }
}

/// The Raft addresses worth trying, each with its node's name if that is known.
#[derive(Debug)]
pub struct Probes(BTreeMap<String, Option<String>>);

impl Probes {
    /// The host and the port of a Raft address.
    pub fn split(address: &str) -> Option<(&str, &str)> {
        let (host, port) = address.rsplit_once(':')?;
        Some((host.trim_matches(['[', ']']), port))
    }

    /// `ssh_hosts` holds, by name, where we log in to each configured manager.
    pub fn plan(
        snapshot: &Snapshot,
        roster: &[KnownManager],
        ssh_hosts: &BTreeMap<String, String>,
    ) -> Self {
        let engines = || snapshot.engines().map(|(_, engine)| engine);
        let listed: Vec<_> = engines()
            .flat_map(|engine| &engine.nodes)
            .flat_map(|it| KnownManager::all_in(it))
            .collect();
        let known = || listed.iter().chain(roster);
        let name_of = |id: &NodeId, address: &String| {
            let host = Self::split(address)?.0;
            let own =
                snapshot.engines().find(|(_, engine)| engine.address.as_deref() == Some(host));
            own.map(|(name, _)| name)
                .or(known().find(|it| it.id == *id || it.address == *address).map(|it| &it.name))
                .or(ssh_hosts.iter().find(|(_, ssh_host)| *ssh_host == host).map(|(name, _)| name))
                .cloned()
        };
        let heard_of = engines().flat_map(|engine| &engine.known_managers);
        let mut targets: BTreeMap<_, _> = heard_of
            .map(|(id, address)| (id, address))
            .chain(known().map(|it| (&it.id, &it.address)))
            .map(|(id, address)| (address.clone(), name_of(id, address)))
            .collect();
        // With no word from anyone, Swarm's default is the best guess.
        if targets.is_empty() {
            let guess = |(name, host): (&String, &String)| {
                (format!("{host}:{}", DEFAULT_LISTEN.port()), Some(name.clone()))
            };
            targets.extend(ssh_hosts.iter().map(guess));
        }
        Self(targets)
    }

    pub fn addresses(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    /// `replies` holds each try: the host that has made it, the address, and whether that answered.
    pub fn conclude(
        &self,
        roster: Vec<KnownManager>,
        replies: &[(&String, String, bool)],
    ) -> PeerReport {
        let mut peer_report = PeerReport { roster, ..PeerReport::default() };
        for (address, name) in &self.0 {
            let tries = replies.iter().filter(|(_, tried, _)| tried == address);
            let by_others = tries.clone().filter(|(witness, ..)| Some(*witness) != name.as_ref());
            let has_answered = tries.map(|(.., has_answered)| *has_answered).max();
            if has_answered == Some(true) && by_others.map(|it| it.2).max() == Some(false) {
                peer_report.closed.extend(name.clone());
            }
            match (name.clone(), has_answered) {
                (Some(name), Some(true)) => peer_report.running.extend([name]),
                (Some(name), Some(false)) => peer_report.silent.extend([name]),
                (None, Some(true)) => peer_report.hidden.push(address.clone()),
                _ => {}
            }
        }
        peer_report.silent = &peer_report.silent - &peer_report.running;
        peer_report
    }
}
