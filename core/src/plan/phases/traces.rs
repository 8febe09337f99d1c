//! Leaving nothing of ours in a service that a later update or rollback could trip over.
//!
//! Docker keeps one previous spec, and each task keeps the spec that it was made from. Before 29.7,
//! the managers crash when a spec without `Placement` differs from a task's only in that.

use std::collections::BTreeSet;

use super::{hold, replicas};
use crate::cluster::{AWAITS_DATA, Availability, Constraint, Mode, Node, Service, Task};
use crate::plan::protocol::{Action, Fact, Phase, Purpose, SpecEdit, Step, View};
use crate::plan::record::JobRecord;

/// Before `step` updates a service, records the version that this overwrites, for the report.
pub fn note_former_version(view: &View, step: &Step) -> Phase {
    let Step::Act(action) = step else { return Ok(()) };
    let Some(updated) = Action::updated_service(action) else { return Ok(()) };
    let has_previous =
        view.workloads()??.service(&updated.id).is_some_and(|it| it.previous.is_some());
    let found = if has_previous { view.former_version(&updated.id)??.as_ref() } else { None };
    let is_new = match view.operation.updated_services.get(&updated.name) {
        None => true,
        // After our first update it is one of our own, unless someone has deployed since.
        Some(known) => found.is_some_and(|it| it.is_another_deploy() && known.as_ref() != found),
    };
    if is_new {
        Err(Fact::Overwriting(updated.name.clone(), found.cloned()).into())
    } else {
        Ok(())
    }
}

/// At the end of a job, no rollback may stop a service, untie it or bring back a constraint.
pub fn tidy(view: &View) -> Phase {
    let operation = view.operation;
    if operation.updated_services.is_empty() {
        return Ok(());
    }
    let services = view.workloads()??.by_service();
    for (service, tasks) in
        services.filter(|it| operation.updated_services.contains_key(&it.0.name))
    {
        if let Some(work) = &operation.current {
            await_old_tasks(work, service, &tasks)?;
        }
        let Some(previous) = &service.previous else { continue };
        let mut tie =
            operation.ties.get(&service.name).into_iter().flat_map(|tie| &tie.constraints);
        let mut old = operation.current.iter().flat_map(|work| old_constraints(work, service));
        let differs =
            |it: &String| previous.constraints.contains(it) != service.constraints.contains(it);
        let is_limited = operation.ties.get(&service.name).is_some_and(|tie| tie.one_per_node)
            && service.max_replicas_per_node == Some(1)
            && previous.max_replicas_per_node != Some(1);
        let is_ours = (previous.mode == Mode::Replicated(0) && !service.is_scaled_to_zero())
            || previous.force_updates > service.force_updates
            || is_limited
            || (previous.constraints.iter().any(|it| it == AWAITS_DATA) && !service.awaits_data())
            || tie.any(|it| differs(it) && service.constraints.contains(it))
            || old.any(|it| differs(&it) && previous.constraints.contains(&it));
        // Once the spec has been saved again, the scheduler forgets a task that waits for a node.
        let is_waiting = tasks.iter().any(|task| task.awaits_node());
        if is_ours && !is_waiting {
            return Err(Purpose::Resave.update(service, SpecEdit::default()));
        }
    }
    Ok(())
}

/// Every constraint that release 0.1 may have given the service for the time of this job.
fn old_constraints(work: &JobRecord, service: &Service) -> BTreeSet<String> {
    let (forecast, name) = (&work.approved.forecast, &service.name);
    let revival = work.revivals.get(&service.id);
    let mut constraints = revival.map(|it| it.constraints.clone()).unwrap_or_default();
    if !work.detours.adds_no_constraints {
        let off = forecast.moves.contains(name).then(|| Constraint::keeping_off(&work.old.node_id));
        let on = forecast.tied.held.contains(name).then(|| Constraint::keeping_on(work.node()));
        constraints.extend(off.into_iter().chain(on));
    }
    constraints
}

/// The constraint with which release 0.1 has moved the service, if it still has that.
pub fn old_move(work: &JobRecord, service: &Service) -> Option<String> {
    let constraint = Constraint::keeping_off(&work.old.node_id);
    (service.constraints.contains(&constraint)
        && old_constraints(work, service).contains(&constraint))
    .then_some(constraint)
}

fn carries(task: &Task, constraints: &BTreeSet<String>) -> bool {
    task.is_wanted && task.constraints.iter().any(|it| constraints.contains(it))
}

/// The tasks that were started under the constraints are replaced, unless one from before them
/// still serves on `node` and takes their place.
pub fn unconstrain(
    service: &Service,
    tasks: &[&Task],
    constraints: BTreeSet<String>,
    node: &Node,
) -> Step {
    let has_stayed = tasks.iter().any(|it| it.serves_on(&node.id) && !carries(it, &constraints));
    let must_restart = !has_stayed && tasks.iter().any(|task| carries(task, &constraints));
    let force_updates = must_restart.then_some(service.force_updates + 1);
    let edit = SpecEdit { removed_constraints: constraints, force_updates, ..SpecEdit::default() };
    Purpose::Revert.update(service, edit)
}

fn await_old_tasks(work: &JobRecord, service: &Service, tasks: &[&Task]) -> Phase {
    let old = old_constraints(work, service);
    let is_outdated =
        |task: &&Task| carries(task, &old) && task.force_updates < service.force_updates;
    let is_under_way = service.unfinished_update.as_deref().is_none_or(|state| state == "updating");
    match is_under_way && tasks.iter().any(is_outdated) {
        true => Err(replicas::await_service(service, tasks, "to replace its tasks")),
        false => Ok(()),
    }
}

/// Takes over a job that release 0.1 has parked. Its holds become ours, and its abort's steering
/// goes. Its moves keep their constraint until the node is drained.
pub fn remove_old_constraints(view: &View, work: &JobRecord) -> Phase {
    let has_any = !work.approved.forecast.tied.held.is_empty() || !work.revivals.is_empty();
    if work.detours.adds_no_constraints || !has_any {
        return Ok(());
    }
    let node = view.raft.node(&work.old.node_id).cloned().unwrap_or_default();
    let pin = Constraint::keeping_on(work.node());
    for (service, tasks) in view.workloads()??.by_service() {
        let mut ours = old_constraints(work, service);
        ours.retain(|it| service.constraints.contains(it));
        ours.retain(|it| Some(it) != old_move(work, service).as_ref());
        // The pin is ours only if adding it was the last update. A tie of ours is meant to stay.
        let is_our_pin = !view.operation.ties.contains_key(&service.name)
            && service.previous.as_ref().is_some_and(|previous| {
                !previous.constraints.contains(&pin)
                    && (previous.mode, &previous.image) == (service.mode, &service.needs.image)
            })
            && !work.detours.held.get(&service.name).is_some_and(|_| service.is_scaled_to_zero());
        ours.retain(|it| *it != pin || is_our_pin);
        if ours.contains(&pin) {
            let runs_as_before = node.availability == Availability::Active
                && tasks.iter().all(|it| !it.is_wanted || (it.is_serving() && !carries(it, &ours)));
            if !runs_as_before {
                hold::stop(work, service, ours.clone())?;
            }
        }
        if !ours.is_empty() {
            return Err(unconstrain(service, &tasks, ours, &node));
        }
    }
    Ok(())
}
