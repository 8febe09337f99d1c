//! What Swarm has begun and not finished, and nodes that are not as it lists them.

use std::collections::BTreeMap;

use super::hazard::{Hazard, Kind};
use crate::cluster::{HostStatus, Node, NodeState, Snapshot, SwarmState, unloadable_hint};
use crate::problem::{hint, listed, shell, swarmctl};

/// Swarm accepts a new role at once, and Raft follows later, or never.
pub fn role_change(node: &Node) -> Option<Hazard> {
    let (name, id) = (&node.hostname, &node.id);
    let (message, hint) = match node.seat {
        Some(_) => (
            format!("{name} is demoted but still in Raft"),
            hint!("look at the leader's log: {}", shell!("journalctl -u docker")),
        ),
        // Swarm refuses to demote a node that never got its seat.
        None => (
            format!("{name} is promoted but not yet in Raft"),
            hint!(
                "stop Docker on {name}, make sure that the managers can reach its port 2377, and \
                 start it again; or take it out of the swarm: {}",
                shell!("docker node rm --force {id}")
            ),
        ),
    };
    node.is_changing_role().then(|| Kind::RoleChange.warning(name, message, hint))
}

/// For a swarm whose CA is being rotated. That ends once every node has a new certificate.
pub fn ca_rotation(nodes: &[Node]) -> Hazard {
    let absent: Vec<_> = nodes.iter().filter(|node| node.state != NodeState::Ready).collect();
    let (why, hint) = match absent.first() {
        Some(first) => (
            format!(", and waits for {}", listed(absent.iter().map(|node| &node.hostname))),
            hint!(
                "bring back each node that is not Ready; if one is gone for good: {}",
                shell!("docker node rm --force {}", first.id)
            ),
        ),
        None => (
            String::new(),
            hint!(
                "it takes seconds; if it lasts, find the nodes that trust only the old CA: {}",
                shell!("docker node ls --format '{{{{.Hostname}}}} {{{{.TLSStatus}}}}'")
            ),
        ),
    };
    let message = format!("the rotation of the swarm's CA is unfinished{why}");
    Kind::CaRotation.warning("", message, hint).of_the_swarm()
}

/// What the host's own Docker says against its being a working node.
pub fn of_engine(snapshot: &Snapshot, name: &str) -> Option<Hazard> {
    let read_log = || hint!("find out why; on {name}: {}", shell!("journalctl -u docker"));
    let (message, hint) = match snapshot.hosts.get(name)? {
        HostStatus::EngineDown(why) => {
            (format!("Docker on {name} does not answer: {why}"), read_log())
        }
        HostStatus::Up(engine) => match engine.state {
            SwarmState::Active | SwarmState::Inactive => return None,
            SwarmState::Pending => (
                format!("Docker on {name} is stuck in the swarm state `pending`"),
                hint!("check that it reaches a manager's port 2377; else {}", read_log()),
            ),
            SwarmState::Locked => {
                (format!("{name} waits for the unlock key"), swarmctl!("failover").into())
            }
            SwarmState::Error => {
                let why = engine.load_error().unwrap_or("Docker's swarm state is `error`");
                (format!("{name}: {why}"), unloadable_hint(name))
            }
        },
        _ => return None,
    };
    Some(Kind::NodeState.critical(name, message, hint))
}

fn of_listing(snapshot: &Snapshot, node: &Node) -> Option<Hazard> {
    let name = &node.hostname;
    if snapshot.engine(name).is_ok_and(|engine| engine.state == SwarmState::Inactive) {
        let message = format!("{name} is still listed, but its Docker is in no swarm");
        let hint = hint!("join it again: {}", swarmctl!("rejoin", name));
        return Some(Kind::NodeState.warning(name, message, hint));
    }
    let state = match node.state {
        NodeState::Ready if node.is_lost_to_peers() => "Unreachable",
        NodeState::Ready => return None,
        NodeState::Down => "Down",
        NodeState::Unknown => "Unknown",
    };
    let hint = match snapshot.engine(name) {
        Ok(_) => hint!("its Docker runs, so check port 2377 between it and the managers"),
        Err(_) => {
            hint!("bring it back; to see what it leaves: {}", swarmctl!("explain", &node.id.0))
        }
    };
    Some(Kind::NodeState.warning(name, format!("the managers list {name} as {state}"), hint))
}

/// The one finding that says the most of each node, and the names that stand for several.
pub fn of_nodes(snapshot: &Snapshot, nodes: &[Node]) -> Vec<Hazard> {
    let mut namesakes = BTreeMap::<_, Vec<_>>::new();
    for node in nodes {
        namesakes.entry(&node.hostname).or_default().push(node);
    }
    let judge = |(name, named): (&String, Vec<&Node>)| {
        let [node] = named[..] else {
            let ids = listed(named.iter().map(|node| &node.id));
            let message = format!("the name {name} is listed several times, for {ids}");
            let hint = snapshot.shared_name_hint(name, nodes);
            return Some(Kind::DuplicateIdentity.warning(name, message, hint));
        };
        let mislisted = snapshot.mislisting_of(node);
        (mislisted.map(|it| Kind::MislistedNode.warning(&it.host, it.to_string(), it.hint())))
            .or_else(|| role_change(node))
            .or_else(|| of_engine(snapshot, name))
            .or_else(|| of_listing(snapshot, node))
    };
    namesakes.into_iter().filter_map(judge).collect()
}
