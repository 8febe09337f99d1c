//! Keeping a service with its data while its node is drained for a while.
//!
//! Swarm would start it elsewhere, on an empty volume, even if the node were only paused. So the
//! service is scaled to 0, and later started while the other nodes are paused. A temporary
//! constraint would stay in the spec of the task that it steered.

use std::collections::BTreeSet;

use super::{homes, replicas, steer, tie};
use crate::cluster::{Availability, Constraint, Mode, Node, Service, Task, Workloads, placement};
use crate::plan::guards::consent::valued;
use crate::plan::guards::staying;
use crate::plan::protocol::{Fact, Phase, Purpose, SpecEdit, View};
use crate::plan::record::JobRecord;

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
    let effects = placement::predict_drain(view.raft.nodes, workloads, &node.id);
    let movable = effects.into_iter().filter(|(service, effect)| {
        users.contains(&service.name)
            && service.is_rescheduled()
            && (!effect.is_tied_to_node()
                || stand_in.is_some_and(|it| placement::is_allowed(service, it, true)))
            && !runs_elsewhere(service)
    });
    Ok(movable.map(|(service, _)| service.name.clone()).collect())
}

/// Returns the workloads for a forecast, in which the `held` services can go nowhere else.
pub fn applied(workloads: &Workloads, held: &BTreeSet<String>, host: &str) -> Workloads {
    let mut workloads = workloads.clone();
    for service in workloads.services.iter_mut().filter(|it| held.contains(&it.name)) {
        service.constraints.push(Constraint::keeping_on(host));
    }
    workloads
}

/// Stops each held service that would follow the drain. A deploy may have pinned it meanwhile, or
/// have moved it, which the end of the job reports.
pub fn begin(view: &View, work: &JobRecord, node: &Node) -> Phase {
    let held = &work.approved.forecast.tied.held;
    if held.is_empty() {
        return Ok(());
    }
    for (service, tasks) in view.workloads()??.by_service().filter(|it| held.contains(&it.0.name)) {
        if !homes::is_pinned_to(service, work.node()) && !tasks.iter().any(|it| is_away(it, node)) {
            stop(work, service, BTreeSet::new())?;
        }
        if service.is_scaled_to_zero() && tasks.iter().any(|task| task.is_wanted) {
            return Err(replicas::await_service(service, &tasks, "to stop"));
        }
    }
    Ok(())
}

/// Ties each replica that waits for the node. A node may have joined since the plan was approved.
pub fn tie_replicas(view: &View, work: &JobRecord, node: &Node) -> Phase {
    let (workloads, waiting) = (view.workloads()??, &work.approved.forecast.waiting);
    for service in staying::in_operation(view, workloads, node)? {
        if waiting.contains(&service.name)
            && let Some(tie) = staying::tie(view.raft.nodes, workloads, service)
        {
            return Err(tie::apply(service, tie, SpecEdit::default()));
        }
    }
    Ok(())
}

pub fn stop(work: &JobRecord, service: &Service, removed_constraints: BTreeSet<String>) -> Phase {
    let Mode::Replicated(replicas @ 1..) = service.mode else { return Ok(()) };
    let edit = SpecEdit { removed_constraints, ..SpecEdit::scaling(0) };
    Err(Purpose::Hold { node: work.node().clone(), replicas }.update(service, edit))
}

/// Starts the stopped services on `home`. One that cannot start there now is tied to it instead,
/// so that it waits for its data however long that takes.
pub fn end(view: &View, work: &JobRecord, home: Option<&Node>) -> Phase {
    if work.detours.held.is_empty() {
        return Ok(());
    }
    let (workloads, host) = (view.workloads()??, work.node());
    let mut starting = None;
    for (service, tasks) in workloads.by_service() {
        let Some(&count) = work.detours.held.get(&service.name) else { continue };
        let is_pinned = homes::is_pinned_to(service, host);
        let tie = |edit| tie::apply(service, tie::to_host(service, host), edit);
        if service.is_scaled_to_zero() {
            let fitting = home.filter(|node| {
                node.availability == Availability::Active
                    && placement::would_fit(view.raft.nodes, workloads, service, &node.id)
            });
            match fitting {
                _ if is_pinned => {}
                Some(node) => steer::pause(steer::rivals(view, service, node))?,
                None => return Err(tie(SpecEdit::scaling(count))),
            }
            let release = Purpose::Release { node: host.clone() };
            return Err(release.update(service, SpecEdit::scaling(count)));
        }
        // Until a task serves, its successor could be sent anywhere.
        let serving = tasks.iter().filter(|task| task.is_serving()).count();
        let is_starting = matches!(service.mode, Mode::Replicated(wanted) if serving < wanted);
        let has_strayed = home.is_some_and(|node| tasks.iter().any(|task| is_away(task, node)));
        if is_starting && !is_pinned && !has_strayed {
            if work.detours.paused.is_empty() || steer::is_overdue(view, work) {
                let may_take_it = |node: &&Node| {
                    node.availability == Availability::Active
                        || work.detours.paused.contains(&node.id)
                };
                let has_rivals =
                    home.is_none_or(|it| steer::rivals(view, service, it).iter().any(may_take_it));
                if has_rivals {
                    return Err(tie(SpecEdit::default()));
                }
            } else {
                starting = Some(replicas::await_service(service, &tasks, "to start with its data"));
            }
        }
    }
    starting.map_or(Ok(()), Err)?;
    steer::end(view, work)?;
    Err(Fact::Released.into())
}
