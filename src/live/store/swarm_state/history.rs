//! All that can still be read of a Raft log, whatever damage lies between its records.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use crypto_secretbox::XSalsa20Poly1305;
use swarmctl_core::cluster::{self, NodeId, Role};

use super::SwarmFolder;
use super::nodes::Node;
use super::wire::{
    ENTRY, Entry, MEMBERSHIP_CHANGE, Member, MembershipChange, Record, Sealed, SnapshotFile,
    SnapshotMetadata, SwarmSnapshot, decode, messages, next_frame,
};
use crate::live::store::certificate::CaKey;

const REMOVE: i32 = 3;

// These are only read, so they have only the fields that matter.
messages! {
    Request {
        actions: Vec<StoreAction> = [message, repeated, tag = "2"],
    }
    StoreAction {
        kind: i32 = [int32, tag = "1"],
        node: Option<Node> = [message, optional, tag = "2"],
        service: Option<Object> = [message, optional, tag = "3"],
        network: Option<Object> = [message, optional, tag = "5"],
        cluster: Option<Cluster> = [message, optional, tag = "6"],
        secret: Option<Object> = [message, optional, tag = "7"],
        config: Option<Object> = [message, optional, tag = "10"],
        volume: Option<Object> = [message, optional, tag = "11"],
    }
    Store {
        nodes: Vec<Node> = [message, repeated, tag = "1"],
        clusters: Vec<Cluster> = [message, repeated, tag = "5"],
    }
    Object {
        spec: Spec = [message, required, tag = "3"],
    }
    Spec {
        annotations: Named = [message, required, tag = "1"],
    }
    Named {
        name: String = [string, tag = "1"],
    }
    Cluster {
        root_ca: RootCa = [message, required, tag = "4"],
    }
    RootCa {
        key: Vec<u8> = [bytes = "vec", tag = "1"],
        rotation: Rotation = [message, required, tag = "5"],
    }
    Rotation {
        key: Vec<u8> = [bytes = "vec", tag = "2"],
    }
}

/// Whom a swarm's CA would give a certificate, and its keys. There are two during a rotation.
#[derive(Clone, Default)]
pub struct Authority {
    pub keys: Vec<CaKey>,
    pub nodes: BTreeMap<NodeId, Role>,
    /// A higher term, and then a higher index, is newer.
    pub position: (u64, u64),
}

/// An entry of the log, with its payload in the clear.
pub struct Change {
    pub entry: Entry,
    pub plain: Vec<u8>,
}

#[derive(Default)]
pub struct History {
    /// The newest that is whole.
    pub snapshot: Option<(SnapshotMetadata, SwarmSnapshot)>,
    /// These follow the snapshot without a gap.
    pub kept: Vec<Change>,
    /// These come after a gap.
    pub cut_off: Vec<Change>,
}

/// Records start at multiples of eight, and the encryption proves that one is whole.
fn changes(file: &[u8], keys: &[XSalsa20Poly1305]) -> Vec<Change> {
    let (mut rest, mut found) = (file, Vec::new());
    while let Some(next) = rest.get(8..) {
        let mut after = rest;
        let change = next_frame(&mut after).and_then(|frame| {
            let record = decode::<Record>(frame).ok().filter(|it| it.kind == ENTRY)?;
            let entry: Entry = decode(&record.data).ok()?;
            let (_, plain) = decode::<Sealed>(&entry.data).ok()?.open(keys)?;
            Some(Change { entry, plain })
        });
        rest = if change.is_some() { after } else { next };
        found.extend(change);
    }
    found
}

impl Change {
    pub fn actions(&self) -> Vec<StoreAction> {
        let request =
            (self.entry.kind != MEMBERSHIP_CHANGE).then(|| decode::<Request>(&self.plain));
        request.and_then(Result::ok).unwrap_or_default().actions
    }
}

impl StoreAction {
    /// It reads like `service web`. A task is left out, since Swarm makes it again.
    pub fn subject(&self) -> Option<String> {
        let objects = [
            ("service", &self.service),
            ("network", &self.network),
            ("secret", &self.secret),
            ("config", &self.config),
            ("volume", &self.volume),
        ];
        let name = |(kind, object): &(&str, &Option<Object>)| {
            Some(format!("{kind} {}", object.as_ref()?.spec.annotations.name))
        };
        let node = self.node.as_ref().map(|it| &it.description.name).filter(|it| !it.is_empty());
        (objects.iter().find_map(name))
            .or(node.map(|name| format!("node {name}")))
            .or(self.cluster.as_ref().map(|_| "the swarm's settings".into()))
    }
}

impl History {
    pub fn read(folder: &SwarmFolder, keys: &[XSalsa20Poly1305]) -> Self {
        let snapshot = folder.files(".snap").rev().find_map(|file| {
            let snapshot = SnapshotFile::read(file).ok()?;
            let (_, plain) = decode::<Sealed>(&snapshot.data).ok()?.open(keys)?;
            Some((decode(&snapshot.metadata).ok()?, decode(&plain).ok()?))
        });
        let mut history = Self { snapshot, ..Self::default() };
        for change in folder.files(".wal").flat_map(|file| changes(file, keys)) {
            history.append(change);
        }
        let (_, last) = history.position();
        history.cut_off.retain(|it| it.entry.index > last);
        history
    }

    /// A new leader's entry takes the place of those of older terms, from its index on.
    fn append(&mut self, change: Change) {
        let (&Entry { term, index, .. }, (_, first)) = (&change.entry, self.start());
        let (last_term, last) = self.position();
        let fits = (index == last + 1 && term >= last_term) || (index <= last && term > last_term);
        if index > first && fits {
            let from = self.kept.partition_point(|it| it.entry.index < index);
            self.cut_off.extend(self.kept.drain(from..));
            self.kept.push(change);
        } else {
            self.cut_off.push(change);
        }
    }

    /// The term and the index of the snapshot.
    pub fn start(&self) -> (u64, u64) {
        self.snapshot.as_ref().map_or((0, 0), |(at, _)| (at.term, at.index))
    }

    /// The same of the last change that is kept.
    pub fn position(&self) -> (u64, u64) {
        self.kept.last().map_or(self.start(), |it| (it.entry.term, it.entry.index))
    }

    /// The last record of a manager's seat.
    pub fn member(&self, id: &NodeId) -> Option<Member> {
        let changes = self.kept.iter().filter(|it| it.entry.kind == MEMBERSHIP_CHANGE);
        let added = changes.filter_map(|it| decode::<MembershipChange>(&it.plain).ok()?.member);
        let seated = self.snapshot.iter().flat_map(|(_, it)| it.membership.members.clone());
        seated.chain(added).rfind(|member| member.node_id == id.0)
    }

    /// The nodes and the cluster's settings as they last stood.
    fn replay(&self) -> (BTreeMap<NodeId, cluster::Node>, Option<Cluster>) {
        let store = self.snapshot.as_ref().and_then(|(_, it)| decode::<Store>(&it.store).ok());
        let Store { nodes, mut clusters } = store.unwrap_or_default();
        let record = |node: Node| (NodeId(node.id.clone()), cluster::Node::from(node));
        let mut nodes: BTreeMap<_, _> = nodes.into_iter().map(record).collect();
        for action in self.kept.iter().flat_map(Change::actions) {
            clusters.extend(action.cluster);
            match action.node.map(record) {
                Some((id, _)) if action.kind == REMOVE => drop(nodes.remove(&id)),
                node => nodes.extend(node),
            }
        }
        (nodes, clusters.pop())
    }

    /// A manager has the address of its seat, since it may list itself as 0.0.0.0.
    pub fn nodes(&self) -> impl Iterator<Item = cluster::Node> {
        self.replay().0.into_values().map(|mut node| {
            let seat = self.member(&node.id).filter(|_| node.role == Role::Manager);
            if let Some(address) = seat.and_then(|it| it.address.parse::<SocketAddr>().ok()) {
                node.address = address.ip().to_string();
            }
            node
        })
    }

    pub fn authority(&self) -> Authority {
        let (nodes, cluster) = self.replay();
        let nodes = nodes.into_iter().map(|(id, node)| (id, node.role)).collect();
        let RootCa { key, rotation } = cluster.unwrap_or_default().root_ca;
        let keys = [key, rotation.key].iter().filter_map(|pem| CaKey::parse(pem)).collect();
        Authority { keys, nodes, position: self.position() }
    }
}
