//! Keeping a service with its data while its node is drained for a while.
//!
//! Swarm would start it elsewhere, on an empty volume. A constraint that its task meets restarts
//! nothing, and makes the next task wait for the node.

use std::collections::BTreeSet;

use crate::cluster::{Constraint, Node, Service, Task, Workloads, placement};
use crate::plan::guards::blockers::valued;
use crate::plan::protocol::{Action, Phase, View, refuse_if_any};
use crate::plan::record::JobRecord;
use crate::problem::{Cause, quoted};

fn is_held(service: &Service, host: &str) -> bool {
    service.constraints.contains(&Constraint::keeping_on(host))
}

fn is_away(task: &Task, node: &Node) -> bool {
    task.is_wanted && task.node_id.as_ref().is_some_and(|id| *id != node.id)
}

/// The services that use data on the node, run nowhere else, and could be moved, if only to the
/// stand-in once it is a manager.
pub fn needed(
    view: &View,
    workloads: &Workloads,
    node: &Node,
    stand_in: Option<&Node>,
) -> Phase<BTreeSet<String>> {
    let Ok(items) = view.local_data(&node.hostname)? else { return Ok(BTreeSet::new()) };
    let users: BTreeSet<_> = valued(view.config, items).flat_map(|item| &item.users).collect();
    let runs_elsewhere = |service: &Service| {
        workloads.tasks.iter().any(|task| task.service_id == service.id && is_away(task, node))
    };
    let movable = placement::predict_drain(view.raft.nodes, workloads, &node.id)
        .into_iter()
        .filter(|(service, effect)| {
            users.contains(&service.name)
                && service.is_rescheduled()
                && (!effect.is_tied_to_node()
                    || stand_in.is_some_and(|it| placement::is_allowed(service, it, true)))
                && !runs_elsewhere(service)
        });
    Ok(movable.map(|(service, _)| service.name.clone()).collect())
}

/// The workloads as they are once `held` have their constraint.
pub fn applied(workloads: &Workloads, held: &BTreeSet<String>, host: &str) -> Workloads {
    let mut workloads = workloads.clone();
    for service in workloads.services.iter_mut().filter(|it| held.contains(&it.name)) {
        service.constraints.push(Constraint::keeping_on(host));
    }
    workloads
}

pub fn begin(view: &View, work: &JobRecord) -> Phase {
    set(view, work, true, |_| true)
}

/// A deploy takes the constraint away, and the service then starts elsewhere.
pub fn require_at_home(view: &View, work: &JobRecord, node: &Node) -> Phase {
    let (host, held) = (work.node(), &work.approved.tied.held);
    if held.is_empty() {
        return Ok(());
    }
    let strays = view.workloads()??.by_service().filter(|(it, tasks)| {
        held.contains(&it.name)
            && !is_held(it, host)
            && tasks.iter().any(|task| is_away(task, node))
    });
    refuse_if_any(
        strays
            .map(|(it, _)| {
                Cause::LocalData.problem(
                    format!(
                        "service {} has started on another node, without its data on {host}",
                        it.name
                    ),
                    format!(
                        "save what it has written there; bring it back with `docker service \
                         update --constraint-add {} {}`; then: swarmctl resume",
                        quoted(&format!("node.hostname=={host}")),
                        quoted(&it.name)
                    ),
                )
            })
            .collect(),
    )
}

/// A service that has no task on the node yet stays held, or it could start without its data.
pub fn end(view: &View, work: &JobRecord, node: &Node) -> Phase {
    set(view, work, false, |tasks| {
        tasks.iter().all(|task| !task.is_wanted || task.occupies(&node.id))
            && tasks.iter().any(|task| task.is_serving())
    })
}

fn set(
    view: &View,
    work: &JobRecord,
    is_wanted: bool,
    is_ready: impl Fn(&[&Task]) -> bool,
) -> Phase {
    let (host, held) = (work.node(), &work.approved.tied.held);
    if held.is_empty() {
        return Ok(());
    }
    let mut services = view.workloads()??.by_service();
    match services.find(|(it, tasks)| {
        held.contains(&it.name) && is_held(it, host) != is_wanted && is_ready(tasks)
    }) {
        Some((service, _)) => {
            Err(Action::Hold { service: service.into(), node: host.clone(), is_held: is_wanted }
                .into())
        }
        None => Ok(()),
    }
}
