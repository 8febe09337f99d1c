//! Sending new tasks to one node, by pausing the others for a moment.
//!
//! A constraint would stay in the specs of the tasks that were started under it. A paused node
//! keeps its tasks and gets no new one, and no spec shows that afterwards.

use crate::cluster::{Availability, Node, Service, placement};
use crate::plan::protocol::{Action, Phase, View};
use crate::plan::record::JobRecord;

/// The nodes other than `home` that may get a task of the service, once they are all Active.
pub fn rivals<'a>(view: &View<'a>, service: &Service, home: &Node) -> Vec<&'a Node> {
    let is_allowed = |node: &Node| {
        placement::is_allowed_now(service, node)
            || (node.is_changing_role()
                && placement::is_allowed(service, node, node.seat.is_none()))
    };
    view.raft.nodes.iter().filter(|node| node.id != home.id && is_allowed(node)).collect()
}

pub fn pause<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> Phase {
    let mut active: Vec<_> =
        nodes.into_iter().filter(|node| node.availability == Availability::Active).collect();
    active.sort_by_key(|node| &node.id);
    active.dedup();
    if active.is_empty() {
        return Ok(());
    }
    Err(Action::Steer { nodes: active.into_iter().map(Into::into).collect(), is_paused: true }
        .into())
}

/// Activates only the nodes that this job has paused, and that nobody has drained since.
pub fn end(view: &View, work: &JobRecord) -> Phase {
    if work.detours.paused.is_empty() {
        return Ok(());
    }
    // One that a lagging manager still lists as Active is updated too.
    let ours = work.detours.paused.iter().filter_map(|id| view.raft.node(id));
    let nodes = ours.filter(|node| node.availability != Availability::Drain).map(Into::into);
    Err(Action::Steer { nodes: nodes.collect(), is_paused: false }.into())
}

/// A repair must not hand a parked operation's pause on to the node's next server.
pub fn own_availability(view: &View, node: &Node) -> Availability {
    let mut parked = view.parked.iter().flat_map(|operation| &operation.current);
    match node.availability == Availability::Pause
        && parked.any(|work| work.detours.paused.contains(&node.id))
    {
        true => Availability::Active,
        false => node.availability,
    }
}

/// The rest of the swarm gets no new task meanwhile, so this gives way well before any deadline.
pub fn is_overdue(view: &View, work: &JobRecord) -> bool {
    let patience = view.config.timeouts.tasks / 2;
    work.detours.paused_since.is_some_and(|it| view.since(it) >= patience)
}
