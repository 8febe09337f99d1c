//! The replicas that stay with their data while their node is drained.
//!
//! A store has one replica on each of several nodes, and a volume for each. Its replica must wait
//! for the node, where Swarm would start it on an empty volume, or beside another on that one's.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::consent::{Names, valued};
use crate::cluster::restarts::has_no_attempt_left;
use crate::cluster::{
    Availability, Constraint, Mode, Node, NodeState, Service, Task, Workloads, placement,
};
use crate::config::Config;
use crate::plan::protocol::{LocalItem, Phase, View};
use crate::plan::record::{LocalKind, Tie};

fn is_one_per_node(service: &Service) -> bool {
    service.max_replicas_per_node == Some(1) || !service.host_ports.is_empty()
}

/// Whether the service has one replica on each of several nodes, and can be kept so.
fn is_spread(service: &Service, tasks: &[&Task], node: &Node) -> bool {
    let hosts: Vec<_> = tasks.iter().filter(|it| it.is_wanted).filter_map(|it| it.host()).collect();
    let mut here = tasks.iter().filter(|task| task.is_wanted_on(&node.id));
    // With one replica a node, a start-first update finds no room for the next task.
    let can_be_limited = is_one_per_node(service) || !service.starts_first;
    // A spec's first `Placement` restarts its tasks.
    let is_tied_gently = !service.lacks_placement || service.update_parallelism == Some(1);
    !service.mounts.is_empty()
        && service.is_rescheduled()
        && hosts.len() > 1
        && hosts.iter().collect::<BTreeSet<_>>().len() == hosts.len()
        && !here.any(|task| has_no_attempt_left(service, task, tasks))
        && can_be_limited
        && is_tied_gently
}

fn spread<'w>(workloads: &'w Workloads, node: &Node) -> Vec<&'w Service> {
    let services = workloads.wanted_on(&node.id);
    services.filter(|(service, tasks)| is_spread(service, tasks, node)).map(|it| it.0).collect()
}

/// An anonymous volume is new in each task, so there is nothing to stay with.
fn is_written_by(item: &LocalItem, service: &Service) -> bool {
    let has_template = service.mounts.iter().any(|source| source.contains("{{"));
    item.kind != LocalKind::Container
        && !item.is_read_only
        && item.users.contains(&service.name)
        && (has_template || service.has_mount(&item.name))
}

/// The services whose replica stays with these items of the node.
pub fn with_data(
    config: &Config,
    workloads: &Workloads,
    items: &[LocalItem],
    node: &Node,
) -> BTreeSet<String> {
    let has_data = |service: &&Service| valued(config, items).any(|it| is_written_by(it, service));
    spread(workloads, node).into_iter().filter(has_data).map(|it| it.name.clone()).collect()
}

/// The same in an operation, which may have given the data up. A disk that cannot be inspected
/// holds data.
pub fn in_operation<'w>(
    view: &View,
    workloads: &'w Workloads,
    node: &Node,
) -> Phase<Vec<&'w Service>> {
    let (mut services, host) = (spread(workloads, node), &node.hostname);
    if !services.is_empty()
        && view.snapshot.engine(host).is_ok()
        && let Ok(items) = view.local_data(host)?
    {
        let names = Names::in_operation(view, items);
        let kept =
            || valued(view.config, items).filter(|it| !names.is_given_up(view, it.kind, &it.name));
        services.retain(|service| kept().any(|item| is_written_by(item, service)));
    }
    Ok(services)
}

/// Returns the workloads for a forecast. A replica that stays is like a global service's task: it
/// stops, and nothing starts elsewhere.
pub fn applied<'w>(workloads: &'w Workloads, names: &BTreeSet<String>) -> Cow<'w, Workloads> {
    let mut planned = Cow::Borrowed(workloads);
    if !names.is_empty() {
        let services = planned.to_mut().services.iter_mut();
        services.filter(|it| names.contains(&it.name)).for_each(|it| it.mode = Mode::Global);
    }
    planned
}

/// What keeps the replica from the other nodes, unless the service's own spec does.
pub fn tie(nodes: &[Node], workloads: &Workloads, service: &Service) -> Option<Tie> {
    let wanted = || workloads.tasks.iter().filter(|it| it.service_id == service.id && it.is_wanted);
    let homes: BTreeSet<_> = wanted().filter_map(Task::host).collect();
    let is_short = wanted().any(Task::awaits_node);
    let is_spare = |node: &&Node| {
        // A node that is away may have the data of a replica that waits.
        let is_away = node.availability != Availability::Active || node.state != NodeState::Ready;
        !homes.contains(&node.id)
            && placement::is_allowed_now(service, node)
            && !(is_short && is_away)
    };
    let at_home = nodes.iter().filter(|node| homes.contains(&node.id));
    let hosts: BTreeSet<_> = at_home.map(|node| node.hostname.clone()).collect();
    // A stale record may have the name of a node that has a replica.
    let spares =
        nodes.iter().filter(is_spare).map(|it| &it.hostname).filter(|it| !hosts.contains(*it));
    let constraints = Constraint::keeping_among(&hosts, service.mode, spares);
    let one_per_node = !is_one_per_node(service);
    (one_per_node || !constraints.is_empty()).then_some(Tie {
        hosts,
        constraints,
        restarts: service.lacks_placement,
        one_per_node,
    })
}
