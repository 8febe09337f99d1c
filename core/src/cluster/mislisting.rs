//! A node that Docker lists under another name than that of the host that has its ID.
//!
//! After a manager restarts, Docker may give one node another's description (moby#46167). IDs stay
//! right, so each host's own word shows the mistake.

use std::borrow::Cow;
use std::fmt;

use super::{Engine, HostStatus, Node, NodeId, NodeState, Snapshot};
use crate::problem::{Cause, Hint, Problem, hint, swarmctl};
use crate::text::one_line;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mislisting {
    pub id: NodeId,
    /// The configured name of the host that has this ID.
    pub host: String,
    pub listed_as: String,
    calls_itself: String,
    pub is_in_raft: bool,
    is_down: bool,
}

impl Mislisting {
    /// Whether the host agrees with swarmctl.toml. If not, looking again will not help.
    pub fn is_dockers_mistake(&self) -> bool {
        self.calls_itself == self.host
    }

    /// A renamed worker, or one whose record is out of date, concerns only operations on itself.
    pub fn discredits_the_list(&self) -> bool {
        self.is_in_raft || (self.is_dockers_mistake() && !self.is_down)
    }

    pub fn hint(&self) -> Hint {
        let host = &self.host;
        if self.is_dockers_mistake() {
            hint!(
                "Docker can mix up names after a manager restarts, so leave every node's role as \
                 it is, and check again in a minute: {}; if it lasts and all the other managers \
                 run, restart Docker on {host}",
                swarmctl!("quorum")
            )
        } else {
            hint!(
                "if that is the right server, set its host name to {host} and restart Docker on \
                 it; if it is not, correct `nodes.{host}` in swarmctl.toml"
            )
        }
    }

    pub fn problem(&self) -> Problem {
        Cause::Membership.problem(self, self.hint())
    }
}

impl fmt::Display for Mislisting {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { id, host, .. } = self;
        let (listed_as, calls_itself) = (one_line(&self.listed_as), one_line(&self.calls_itself));
        if self.is_dockers_mistake() {
            write!(
                f,
                "Docker lists node {id} as {listed_as}, but {host} says that this ID is its own"
            )
        } else {
            write!(
                f,
                "Docker lists node {id} as {listed_as}, but it is the host that swarmctl.toml \
                 names {host}, which calls itself {calls_itself}"
            )
        }
    }
}

impl Snapshot {
    /// The node ID that the configured host gives as its own.
    pub fn own_id(&self, host: &str) -> Option<&NodeId> {
        self.engine(host).ok()?.node_id.as_ref()
    }

    /// Whether the host that `node` is named after has its ID.
    pub fn confirms(&self, node: &Node) -> bool {
        self.own_id(&node.hostname) == Some(&node.id)
    }

    /// A node that has yet to describe itself has no name, which is not a wrong one. Two hosts with
    /// one ID are a different fault, which `Raft` reports.
    pub fn mislisting_of(&self, node: &Node) -> Option<Mislisting> {
        if node.hostname.is_empty() || self.confirms(node) {
            return None;
        }
        let (host, engine) = self.engines().find(|(_, it)| it.is_node(&node.id))?;
        Some(Mislisting {
            id: node.id.clone(),
            host: host.clone(),
            listed_as: node.hostname.clone(),
            calls_itself: engine.hostname.clone(),
            is_in_raft: node.seat.is_some(),
            is_down: node.state == NodeState::Down,
        })
    }

    /// One for each node that any manager mislists. Names can change between two managers' answers.
    pub fn mislistings(&self) -> Vec<Mislisting> {
        let listed = self.engines().flat_map(|(_, engine)| engine.nodes.iter().flatten());
        let mut all: Vec<_> = listed.filter_map(|node| self.mislisting_of(node)).collect();
        all.sort_by(|one, other| one.host.cmp(&other.host));
        all.dedup_by(|one, other| one.id == other.id);
        all
    }

    /// The next step when several nodes have one name. Only a worker's record that is Down, and
    /// that the host of that name has left behind, is called stale.
    pub fn shared_name_hint(&self, name: &str, nodes: &[Node]) -> Hint {
        let is_stale = |node: &&Node| {
            node.hostname == name
                && node.is_plain_worker()
                && node.state == NodeState::Down
                && self.engines().all(|(_, engine)| !engine.is_node(&node.id))
        };
        let name = one_line(name);
        match (self.own_id(&name), nodes.iter().find(is_stale)) {
            (Some(own), Some(Node { id, .. })) => hint!(
                "{name} says that it is node {own}, and {id} is Down; remove that stale record: {}",
                swarmctl!("retire", &id.0)
            ),
            _ => hint!(
                "no record of {name} is known to be stale, so check again in a minute: {}; if it \
                 lasts, `docker info` on each host shows which node it is",
                swarmctl!("nodes")
            ),
        }
    }

    /// Names each mislisted node after its host. This is for counting and reaching the managers,
    /// and never for deciding on a change: the rest of such a node's description may be another's
    /// too.
    pub fn with_own_names(&self) -> Cow<'_, Self> {
        let mut snapshot = Cow::Borrowed(self);
        for Mislisting { id, host, .. } in self.mislistings() {
            for status in snapshot.to_mut().hosts.values_mut() {
                if let HostStatus::Up(Engine { nodes: Ok(nodes), .. }) = status
                    && let Some(node) = nodes.iter_mut().find(|node| node.id == id)
                {
                    node.hostname.clone_from(&host);
                }
            }
        }
        // Docker takes a while to list a new host name.
        let is_listed = |name: &String| {
            let mut nodes = snapshot.listed_nodes().unwrap_or_default().iter();
            nodes.any(|node| node.hostname == *name && snapshot.confirms(node))
        };
        let renamed = self.engines().filter(|(name, it)| it.hostname != **name && is_listed(name));
        for name in renamed.map(|(name, _)| name).collect::<Vec<_>>() {
            if let Some(HostStatus::Up(engine)) = snapshot.to_mut().hosts.get_mut(name) {
                engine.hostname.clone_from(name);
            }
        }
        snapshot
    }
}
