//! Who follows which leader, and how each manager is.

use serde::Serialize;

use super::Expected;
use crate::cluster::raft::{listed_as_not_live, seats};
use crate::cluster::{
    HostStatus, Node, NodeId, NodeState, PeerReport, Raft, Snapshot, SwarmState, majority,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Condition {
    /// Confirmed in a Raft that has a leader.
    Live,
    /// Its manager process answers, but it is not confirmed as live.
    Running,
    Locked,
    Down,
    Unknown,
}

#[derive(Clone, Debug, Serialize)]
pub struct Manager {
    pub name: String,
    pub condition: Condition,
    /// A configured manager may be outside Raft.
    pub is_member: bool,
    pub is_leader: bool,
    /// Why it is not live.
    pub detail: Option<String>,
    #[serde(skip)]
    pub(super) was_asked: bool,
    #[serde(skip)]
    pub has_wrong_key: bool,
    #[serde(skip)]
    pub(super) is_lost_to_peers: bool,
}

impl Manager {
    pub(super) fn runs(&self) -> bool {
        matches!(self.condition, Condition::Live | Condition::Running)
    }

    pub(super) fn may_run(&self) -> bool {
        self.runs() || self.condition == Condition::Unknown
    }

    pub(super) fn is_unseen(&self) -> bool {
        !self.was_asked && matches!(self.condition, Condition::Running | Condition::Unknown)
    }
}

/// The managers that name the same leader and members.
pub struct Side<'a> {
    pub cluster_id: &'a str,
    pub nodes: &'a [Node],
    pub leader: &'a Node,
    pub live: Vec<NodeId>,
    doubts: Vec<(NodeId, String)>,
}

impl<'a> Side<'a> {
    pub fn all(snapshot: &'a Snapshot, peer_report: &PeerReport, expected: &Expected) -> Vec<Self> {
        let mut sides: Vec<Self> = Vec::new();
        for (_, engine) in snapshot.engines() {
            if let (Some(id), Ok(nodes)) = (&engine.cluster_id, &engine.nodes)
                && !sides.iter().any(|it| it.cluster_id == id && seats(it.nodes) == seats(nodes))
            {
                sides.extend(Self::of(snapshot, id, nodes, peer_report, expected));
            }
        }
        sides
    }

    fn of(
        snapshot: &Snapshot,
        cluster_id: &'a str,
        nodes: &'a [Node],
        peer_report: &PeerReport,
        expected: &Expected,
    ) -> Option<Self> {
        let mut alone = snapshot.clone();
        for status in alone.hosts.values_mut() {
            if let HostStatus::Up(engine) = status
                && engine.nodes.as_ref().is_ok_and(|view| seats(view) != seats(nodes))
            {
                engine.nodes = Err("it names another leader or other members".into());
            }
        }
        let leader = nodes.iter().find(|node| node.is_leader())?;
        let mut side = Self { cluster_id, nodes, leader, live: Vec::new(), doubts: Vec::new() };
        for member in Raft::of(&alone, cluster_id).ok()?.members {
            let node = member.node;
            let doubt = match expected.is_local && !snapshot.hosts.contains_key(&node.hostname) {
                true if peer_report.running.contains(&node.hostname) => {
                    listed_as_not_live(node, nodes).map(str::to_owned)
                }
                true => Some("its Raft port does not answer".into()),
                false => member.why_not_live,
            };
            match doubt {
                Some(doubt) => side.doubts.push((node.id.clone(), doubt)),
                None => side.live.push(node.id.clone()),
            }
        }
        Some(side)
    }

    pub fn tolerance(&self) -> Option<usize> {
        self.live.len().checked_sub(majority(self.live.len() + self.doubts.len()))
    }

    pub fn has_quorum(&self) -> bool {
        self.tolerance().is_some()
    }

    pub fn seats(&self, id: &NodeId) -> bool {
        self.nodes.iter().any(|node| node.id == *id && node.seat.is_some())
    }
}

/// Without a leader, the members are the last-known ones, corrected by what each host says.
fn presumed_members<'a>(
    snapshot: &'a Snapshot,
    peer_report: &'a PeerReport,
    expected: &Expected<'a>,
) -> Vec<&'a String> {
    let was_demoted = |name: &str, id: &NodeId| {
        snapshot.engine(name).is_ok_and(|engine| {
            engine.state == SwarmState::Active
                && !engine.is_manager
                && engine.node_id.as_ref() == Some(id)
                && !engine.known_managers.iter().any(|(known, _)| known == id)
        })
    };
    let mut names = match peer_report.roster.is_empty() {
        true => expected.managers.clone(),
        false => {
            let kept = peer_report.roster.iter().filter(|it| !was_demoted(&it.name, &it.id));
            kept.map(|known| &known.name).collect()
        }
    };
    let acting = snapshot.acting_managers().map(|(name, _)| name);
    for name in acting.chain(&peer_report.running) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

fn examine(name: &String, snapshot: &Snapshot, peer_report: &PeerReport) -> Manager {
    let status = snapshot.hosts.get(name);
    let (answers, is_silent) =
        (peer_report.running.contains(name), peer_report.silent.contains(name));
    let is_busy =
        matches!(status, Some(HostStatus::EngineDown(_))) && peer_report.awake.contains(name);
    let condition = match status {
        Some(HostStatus::Up(engine)) if engine.state == SwarmState::Locked => Condition::Locked,
        Some(HostStatus::Up(engine)) if engine.is_manager => Condition::Running,
        _ if answers => Condition::Running,
        Some(HostStatus::Up(_)) => Condition::Down,
        _ if is_busy => Condition::Unknown,
        _ if is_silent => Condition::Down,
        _ => Condition::Unknown,
    };
    let detail = match status.map(HostStatus::engine) {
        Some(Ok(_)) if condition == Condition::Locked => "it needs the unlock key".into(),
        Some(Ok(engine)) if engine.state == SwarmState::Inactive => "it is in no swarm".into(),
        Some(Ok(engine)) => engine.nodes.clone().err().unwrap_or("it names a leader".into()),
        Some(Err(_)) if is_busy => "Docker runs, but hangs on questions about the swarm".into(),
        Some(Err(why)) if answers => format!("its Raft port answers, but {why}"),
        Some(Err(why)) => why.into(),
        None if answers => "its Raft port answers".into(),
        None if is_silent => "its Raft port does not answer".into(),
        None => "it was not asked".into(),
    };
    Manager {
        name: name.clone(),
        condition,
        is_member: true,
        is_leader: false,
        detail: Some(detail),
        was_asked: is_busy || matches!(status, Some(HostStatus::Up(_))),
        has_wrong_key: matches!(status, Some(HostStatus::WrongKey { .. })),
        is_lost_to_peers: false,
    }
}

/// The members of Raft, and the configured managers outside it.
pub fn list(
    snapshot: &Snapshot,
    peer_report: &PeerReport,
    expected: &Expected,
    side: Option<&Side>,
) -> Vec<Manager> {
    let examine = |name| examine(name, snapshot, peer_report);
    let seated = |side: &Side, node: &Node, manager: Manager| {
        let doubt = side.doubts.iter().find(|(id, _)| *id == node.id).map(|(_, why)| why.clone());
        let is_locked = manager.condition == Condition::Locked;
        let (condition, detail) = match doubt {
            None => (Condition::Live, None),
            Some(_) if is_locked => (manager.condition, manager.detail.clone()),
            doubt => (manager.condition, doubt),
        };
        let is_lost_to_peers = node.is_lost_to_peers() || node.state == NodeState::Down;
        Manager { condition, detail, is_leader: node.is_leader(), is_lost_to_peers, ..manager }
    };
    let mut managers: Vec<_> = match side {
        Some(side) => {
            let members = side.nodes.iter().filter(|node| node.seat.is_some());
            members.map(|node| seated(side, node, examine(&node.hostname))).collect()
        }
        None => {
            presumed_members(snapshot, peer_report, expected).into_iter().map(examine).collect()
        }
    };
    for name in &expected.managers {
        if !managers.iter().any(|manager| manager.name == **name) {
            let why = snapshot.load_error(name).unwrap_or("it is not a member of Raft");
            let detail = Some(why.into());
            managers.push(Manager { is_member: false, detail, ..examine(name) });
        }
    }
    managers.sort_by(|a, b| a.name.cmp(&b.name));
    managers
}
