//! Starting a service's next task elsewhere before its node is drained.
//!
//! A drain ignores `start-first`, and an update honours it. So the node is paused and the service
//! is rolled, which changes nothing in its spec but the `ForceUpdate` count.

use std::collections::BTreeSet;

use super::{replicas, traces};
use crate::cluster::{Availability, Node, Service, Task, Workloads};
use crate::plan::protocol::{Action, Phase, Purpose, SpecEdit, View};
use crate::plan::record::JobRecord;
use crate::problem::{Cause, Override, Problem, hint, swarmctl};

fn is_moved(work: &JobRecord, service: &Service) -> bool {
    work.detours.moved.contains_key(&service.name) || traces::old_move(work, service).is_some()
}

/// A task on the node that our update has yet to replace.
fn leaving<'t>(
    work: &JobRecord,
    service: &Service,
    tasks: &[&'t Task],
    node: &Node,
) -> Option<&'t Task> {
    let is_outdated = |task: &Task| {
        task.force_updates != service.force_updates || traces::old_move(work, service).is_some()
    };
    let mut here = tasks.iter().copied().filter(|task| task.is_wanted_on(&node.id));
    here.find(|task| is_moved(work, service) && is_outdated(task))
}

fn is_paused(service: &Service) -> bool {
    service.unfinished_update.as_deref().is_some_and(|state| state.ends_with("paused"))
}

/// Its `failure_action` has undone the update that this process made. A later one tries again.
fn is_rolled_back(view: &View, service: &Service) -> bool {
    view.evidence.successes().any(|action| {
        matches!(action, Action::UpdateService(update)
            if matches!(update.purpose, Purpose::MoveOff { .. })
                && update.service.id == service.id
                && update.service.version < service.version
                && update.edit.force_updates > Some(service.force_updates))
    })
}

/// Waits for the moves that have begun, and for any other update.
pub fn await_started(view: &View, work: &JobRecord, workloads: &Workloads, node: &Node) -> Phase {
    let mut others = workloads.clone();
    for (service, tasks) in workloads.by_service().filter(|(it, _)| is_moved(work, it)) {
        let has_failed = is_paused(service) || is_rolled_back(view, service);
        match (view.accepts_outage(&service.name), has_failed) {
            // `finish` ends the pause, after the drain.
            (true, true) => others.services.retain(|other| other.id != service.id),
            (false, true) => return Err(failed(service, &tasks).into()),
            (false, false) if leaving(work, service, &tasks, node).is_some() => {
                return Err(replicas::await_service(service, &tasks, "to start elsewhere"));
            }
            (_, false) => {}
        }
    }
    replicas::await_updates(&others)
}

pub fn start_next(
    view: &View,
    work: &JobRecord,
    workloads: &Workloads,
    node: &Node,
    due: &BTreeSet<String>,
) -> Phase {
    let next = workloads.by_service().find(|(service, tasks)| {
        due.contains(&service.name)
            && leaving(work, service, tasks, node).is_none()
            && !is_rolled_back(view, service)
    });
    let Some((service, _)) = next else { return Ok(()) };
    if node.availability == Availability::Active {
        return Err(Action::Pause(node.into()).into());
    }
    let edit = SpecEdit::forcing(service.force_updates + 1);
    Err(Purpose::MoveOff { node: node.hostname.clone() }.update(service, edit))
}

/// Swarm pauses an update whose new task fails, and nothing ends that pause by itself.
fn failed(service: &Service, tasks: &[&Task]) -> Problem {
    Cause::Outage.problem(
        format!("service {} did not start elsewhere{}", service.name, replicas::last_error(tasks)),
        hint!(
            "undo the move with `{}`, and fix the cause; or go on without the service: {}",
            swarmctl!("abort"),
            swarmctl!("resume", Override::AcceptOutage.of(&service.name))
        ),
    )
}

/// Once the node runs no task, no move may be left paused.
pub fn finish(view: &View, work: &JobRecord, node: &Node) -> Phase {
    if work.approved.forecast.moves.is_empty() {
        return Ok(());
    }
    for (service, tasks) in view.workloads()??.by_service().filter(|it| is_moved(work, it.0)) {
        if let Some(constraint) = traces::old_move(work, service) {
            return Err(traces::unconstrain(service, &tasks, [constraint].into(), node));
        }
        if is_paused(service) && work.detours.moved[&service.name] == service.force_updates {
            return Err(Purpose::Resave.update(service, SpecEdit::default()));
        }
    }
    Ok(())
}

/// Takes the moves back after an abort. With its earlier count, a task that has not left yet is up
/// to date again, and Swarm drops its successor. A task that has moved stays where it is.
pub fn undo(view: &View, work: &JobRecord, node: &Node) -> Phase {
    if !work.detours.moved.is_empty() {
        for (service, tasks) in view.workloads()??.by_service() {
            if work.detours.moved.get(&service.name) == Some(&service.force_updates)
                && let Some(task) = leaving(work, service, &tasks, node)
            {
                return Err(Purpose::Revert.update(service, SpecEdit::forcing(task.force_updates)));
            }
        }
    }
    finish(view, work, node)
}
