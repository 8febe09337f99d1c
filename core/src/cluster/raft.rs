//! Who is in Raft, who is really alive, and which changes that allows.
//!
//! A leader lists dead managers as Reachable for seconds, so a member counts as live only when its
//! own host confirms it.

use std::collections::BTreeSet;

use derive_more::Display;

use super::{Mislisting, Node, NodeId, NodeState, Snapshot, SwarmState};

#[derive(Debug)]
pub struct Raft<'a> {
    pub nodes: &'a [Node],
    pub members: Vec<Member<'a>>,
}

#[derive(Debug)]
pub struct Member<'a> {
    pub node: &'a Node,
    pub why_not_live: Option<String>,
    /// Neither we nor its peers can reach it.
    pub is_dead: bool,
    /// It could vote now, as far as anyone can tell. Looser than live, and never used by a guard.
    is_up: bool,
}

impl Member<'_> {
    pub fn is_live(&self) -> bool {
        self.why_not_live.is_none()
    }
}

/// Why there is no node list to act on.
#[derive(Debug, PartialEq, Eq, Display)]
pub enum NoLeader {
    #[display("no manager of this cluster reports a leader")]
    NoAnswer,
    #[display("the managers disagree on the leader or the members")]
    ViewsDiffer,
    /// Hosts are reached by name, so an action could go to the wrong one.
    Mislisted(Box<Mislisting>),
}

pub fn majority(members: usize) -> usize {
    members / 2 + 1
}

/// A tolerance in words.
pub fn survivable(tolerance: Option<usize>) -> String {
    match tolerance {
        None | Some(0) => "no further failure".into(),
        Some(1) => "1 more failure".into(),
        Some(count) => format!("{count} more failures"),
    }
}

/// What the node list alone holds against a member.
pub(super) fn listed_as_not_live(node: &Node, nodes: &[Node]) -> Option<&'static str> {
    if node.shares_raft_address(nodes) {
        Some("another manager is listed at its address")
    } else if node.is_lost_to_peers() {
        Some("the leader lists it as Unreachable")
    } else {
        (node.state == NodeState::Down).then_some("it is listed as Down")
    }
}

pub(super) fn seats(nodes: &[Node]) -> BTreeSet<(&NodeId, bool)> {
    let members = nodes.iter().filter(|node| node.seat.is_some());
    members.map(|node| (&node.id, node.is_leader())).collect()
}

impl<'a> Raft<'a> {
    /// An empty `cluster_id` is not known yet, as when `--host` first meets a swarm without a
    /// leader.
    pub fn of(snapshot: &'a Snapshot, cluster_id: &str) -> Result<Self, NoLeader> {
        let reported = || snapshot.engines().find_map(|(_, engine)| engine.cluster_id.as_deref());
        let cluster_id =
            if cluster_id.is_empty() { reported().unwrap_or_default() } else { cluster_id };
        let views: Vec<&[Node]> = snapshot
            .engines()
            .filter(|(_, engine)| engine.cluster_id.as_deref() == Some(cluster_id))
            .filter_map(|(_, engine)| engine.nodes.as_deref().ok())
            .collect();
        let nodes = *views.first().ok_or(NoLeader::NoAnswer)?;
        if views.iter().any(|view| seats(view) != seats(nodes)) {
            return Err(NoLeader::ViewsDiffer);
        }
        if nodes.iter().filter(|node| node.is_leader()).count() != 1 {
            return Err(NoLeader::NoAnswer);
        }
        if let Some(wrong) =
            snapshot.mislistings().into_iter().find(Mislisting::discredits_the_list)
        {
            return Err(NoLeader::Mislisted(Box::new(wrong)));
        }
        let members = nodes
            .iter()
            .filter(|node| node.seat.is_some())
            .map(|node| {
                let is_silent = snapshot.is_unreachable(&node.hostname);
                Member {
                    node,
                    why_not_live: confirm(node, nodes, snapshot, cluster_id).err(),
                    is_dead: is_silent && node.is_lost_to_peers(),
                    is_up: !is_silent && !node.is_lost_to_peers(),
                }
            })
            .collect();
        Ok(Self { nodes, members })
    }

    pub fn node(&self, id: &NodeId) -> Option<&'a Node> {
        self.nodes.iter().find(|node| node.id == *id)
    }

    /// The worker with this host name, if there is just one.
    pub fn worker_named(&self, name: &str) -> Option<&'a Node> {
        let mut named =
            self.nodes.iter().filter(|node| node.hostname == name && node.is_plain_worker());
        named.next().filter(|_| named.next().is_none())
    }

    pub fn member(&self, id: &NodeId) -> Option<&Member<'a>> {
        self.members.iter().find(|member| member.node.id == *id)
    }

    pub fn member_named(&self, name: &str) -> Option<&Member<'a>> {
        self.members.iter().find(|member| member.node.hostname == name)
    }

    /// Each stand-in that holds a seat until a manager is back, with that manager's name.
    pub fn loans(&self) -> impl Iterator<Item = (&'a Node, &'a String)> + use<'a> {
        self.nodes.iter().filter_map(|node| Some((node, node.stands_in_for()?)))
    }

    pub fn is_lent(&self, manager: &str) -> bool {
        self.loans().any(|(_, owner)| owner == manager)
    }

    pub fn lists(&self, name: &str) -> bool {
        self.nodes.iter().any(|node| node.hostname == name)
    }

    pub fn is_live(&self, name: &str) -> bool {
        self.live().any(|node| node.hostname == name)
    }

    pub fn is_led_by(&self, name: &str) -> bool {
        self.nodes.iter().any(|node| node.is_leader() && node.hostname == name)
    }

    pub fn live(&self) -> impl Iterator<Item = &'a Node> {
        self.members.iter().filter(|member| member.is_live()).map(|member| member.node)
    }

    /// How many more managers may fail. `None` when no live majority is confirmed.
    pub fn tolerance(&self) -> Option<usize> {
        self.live().count().checked_sub(majority(self.members.len()))
    }

    pub fn tolerance_without(&self, id: &NodeId) -> Option<usize> {
        let members = self.members.iter().filter(|member| member.node.id != *id).count();
        self.live().filter(|node| node.id != *id).count().checked_sub(majority(members))
    }

    /// Whether one more failure would cost the quorum.
    pub fn is_exposed(&self) -> bool {
        self.members.iter().filter(|member| member.is_up).count() <= majority(self.members.len())
    }

    /// Whether a majority could still vote without these nodes.
    pub fn survives_loss_of(&self, lost: &[&Node]) -> bool {
        let is_left = |member: &&Member| lost.iter().all(|node| node.id != member.node.id);
        let voters = self.members.iter().filter(is_left).filter(|member| member.is_up);
        voters.count() >= majority(self.members.len())
    }

    /// The members that could not vote now.
    pub fn absent(&self) -> impl Iterator<Item = &'a Node> {
        self.members.iter().filter(|member| !member.is_up).map(|member| member.node)
    }

    /// A promotion is judged as if the newcomer fails, so the live managers alone must be a
    /// majority of the larger Raft. Growing from three to four needs three live managers, and so
    /// does growing from four to five. Growing from one to two would need two, so it never passes.
    pub fn survives_failed_promotion(&self) -> bool {
        self.live().count() >= majority(self.members.len() + 1)
    }

    pub fn changing_role(&self) -> Option<&'a Node> {
        self.nodes.iter().find(|node| node.is_changing_role())
    }
}

fn confirm(
    node: &Node,
    nodes: &[Node],
    snapshot: &Snapshot,
    cluster_id: &str,
) -> Result<(), String> {
    let status = snapshot
        .hosts
        .get(&node.hostname)
        .ok_or("it is not configured as a manager or a stand-in")?;
    let engine = status.engine()?;
    if engine.state == SwarmState::Locked {
        return Err("it is autolocked and needs `docker swarm unlock`".into());
    }
    if let Some(why) = engine.load_error() {
        return Err(why.into());
    }
    if !engine.is_node(&node.id) || engine.hostname != node.hostname {
        let id = engine.node_id.as_ref().map_or("no node ID", |id| &id.0);
        return Err(format!(
            "it is listed as {}, but its host says it is {} with {id}",
            node.id, engine.hostname
        ));
    }
    engine.nodes.as_ref()?;
    if engine.cluster_id.as_deref() != Some(cluster_id) {
        return Err("it does not report this cluster's ID".into());
    }
    if snapshot.engines().filter(|(_, other)| other.node_id == engine.node_id).count() > 1 {
        return Err(format!("two hosts claim node ID {}", node.id));
    }
    listed_as_not_live(node, nodes).map_or(Ok(()), |doubt| Err(doubt.into()))
}
