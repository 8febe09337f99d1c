//! Predicts what Swarm does by itself when nodes die. Unlike in a drain, nothing moves first.

use super::contest::{self, Placed};
use super::{rooms, why_not_replaced};
use crate::cluster::restarts::has_no_attempt_left;
use crate::cluster::{Node, NodeId, Raft, Service, Task, Workloads};

pub use super::contest::Reasons;

/// A service that loses a replica.
pub struct Displaced<'a> {
    pub service: &'a Service,
    /// The lost nodes that it has tasks on.
    pub origins: Vec<&'a Node>,
    pub lost: usize,
    /// How many replicas go on serving.
    pub left: usize,
    pub successors: Successors<'a>,
}

pub enum Successors<'a> {
    /// Without a leader, nothing is scheduled.
    NoQuorum,
    /// Its mode or its restart policy rules them out, for this reason.
    NotMade(&'static str),
    OutOfRestarts,
    Scheduled {
        /// The nodes that pass the scheduler's filters.
        nodes: Vec<&'a Node>,
        /// How many of its tasks find room, in the worst order and in the best.
        fewest: usize,
        most: usize,
        /// Why each node turns a task away, if one may be left over.
        reasons: Option<Reasons>,
    },
}

/// The services whose tasks would be rescheduled, each with the nodes that could take one of them
/// if its own node died.
pub fn refuges<'a>(
    nodes: &'a [Node],
    workloads: &'a Workloads,
) -> Vec<(&'a Service, Vec<&'a Node>)> {
    let rooms = rooms(nodes, workloads, &NodeId::default());
    let refuges = |(service, tasks): (&'a Service, Vec<&Task>)| {
        let hosts: Vec<_> =
            tasks.iter().filter(|it| it.is_wanted).filter_map(|it| it.host()).collect();
        let fitting = rooms.iter().filter(|room| {
            hosts.iter().any(|host| **host != room.node.id) && room.misfits(service).is_empty()
        });
        (service, fitting.map(|room| room.node).collect())
    };
    workloads.by_service().filter(|(service, _)| service.is_rescheduled()).map(refuges).collect()
}

/// What becomes of each service that serves on the `lost` nodes.
///
/// A task that its host rejects is scheduled again until it runs, so it ends up taking room on a
/// node that `can_start` it, if there is one.
pub fn predict<'a>(
    raft: &Raft<'a>,
    workloads: &'a Workloads,
    lost: &[&'a Node],
    can_start: impl Fn(&Service, &Node) -> bool,
) -> Vec<Displaced<'a>> {
    let is_lost = |task: &Task| lost.iter().any(|node| task.occupies(&node.id));
    let mut rooms = rooms(raft.nodes, workloads, &NodeId::default());
    rooms.retain(|room| lost.iter().all(|node| node.id != room.node.id));
    let fitting = |service: &Service| -> Vec<&'a Node> {
        rooms.iter().filter(|room| room.misfits(service).is_empty()).map(|room| room.node).collect()
    };

    let (mut present, mut moving) = (Vec::new(), Vec::new());
    for (service, tasks) in workloads.by_service() {
        let here: Vec<_> = tasks.iter().filter(|it| it.is_wanted && is_lost(it)).collect();
        let may_restart = |task: &&&&Task| !has_no_attempt_left(service, task, &tasks);
        let successors = here.iter().filter(may_restart).count();
        if service.is_rescheduled() && successors > 0 {
            moving.push((service, successors));
        }
        if here.iter().any(|task| task.is_serving()) {
            let hosts = |node: &&Node| here.iter().any(|task| task.occupies(&node.id));
            let origins = lost.iter().copied().filter(hosts).collect();
            let left = tasks.iter().filter(|it| it.is_serving() && !is_lost(it)).count();
            present.push((service, origins, here.len(), left));
        }
    }

    let has_quorum = raft.survives_loss_of(lost);
    let may_use = |service: &Service, node: &Node| {
        can_start(service, node) || !fitting(service).iter().any(|it| can_start(service, it))
    };
    let mut placed = contest::play(&rooms, if has_quorum { moving } else { Vec::new() }, may_use);
    let displace = |(service, origins, lost, left): (&'a Service, _, _, _)| {
        let successors = match (why_not_replaced(service), placed.remove(service.id.as_str())) {
            (Some(why), _) => Successors::NotMade(why),
            (None, _) if !has_quorum => Successors::NoQuorum,
            (None, None) => Successors::OutOfRestarts,
            (None, Some(Placed { fewest, most, reasons })) => {
                Successors::Scheduled { nodes: fitting(service), fewest, most, reasons }
            }
        };
        Displaced { service, origins, lost, left, successors }
    };
    present.into_iter().map(displace).collect()
}
