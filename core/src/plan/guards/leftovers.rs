//! What temporary constraints have left in services, as those of release 0.1 did.

use crate::cluster::engine_bugs::MISSING_PLACEMENT;
use crate::cluster::{Constraint, Mode, Node, Service, Task, Workloads};
use crate::problem::{Cause, Problem, hint, quoted, shell};

pub fn find(nodes: &[Node], workloads: &Workloads) -> Vec<Problem> {
    let mut managers = nodes.iter().filter(|node| node.seat.is_some());
    let may_crash = managers.any(|node| MISSING_PLACEMENT.affects(&node.engine_version));
    let problem = |(service, tasks): (&Service, Vec<&Task>)| {
        let update = |flags: &str| {
            let pin = pin(nodes, service, &tasks).unwrap_or_default();
            shell!("docker service update {flags}{pin}{}", quoted(&service.name))
        };
        let name = &service.name;
        if let Some(constraint) = in_task(service, &tasks).filter(|_| may_crash) {
            return Some(Cause::EngineBug.problem(
                format!(
                    "a task of service {name} has the constraint `{constraint}`, which its \
                     service lacks, so a spec without `Placement` would crash every manager \
                     ({MISSING_PLACEMENT})"
                ),
                hint!("replace its tasks: {}", update("--force ")),
            ));
        }
        let effect = in_previous_spec(service)?;
        Some(Cause::ServiceUpdate.problem(
            format!("a rollback of service {name} would only {effect}"),
            hint!("make its current spec the previous one too: {}", update("")),
        ))
    };
    workloads.by_service().filter(|(it, _)| it.mode != Mode::Job).filter_map(problem).collect()
}

/// A task that an update is about to replace is no leftover.
fn in_task<'t>(service: &Service, tasks: &[&'t Task]) -> Option<&'t String> {
    let is_current = |task: &&&Task| task.is_serving() && service.unfinished_update.is_none();
    let mut constraints = tasks.iter().filter(is_current).flat_map(|task| &task.constraints);
    constraints.find(|it| !service.constraints.contains(it))
}

fn in_previous_spec(service: &Service) -> Option<String> {
    let previous = service.previous.as_ref().filter(|it| {
        (&it.image, it.force_updates) == (&service.needs.image, service.force_updates)
    })?;
    let is_pin = |text: &&String| text.starts_with(&Constraint::keeping_on(""));
    let is_of_our_kind = |text: &&String| {
        is_pin(text) || text.starts_with(&Constraint::keeping_off(&Default::default()))
    };
    if previous.mode == Mode::Replicated(0) && !service.is_scaled_to_zero() {
        // A move of its data stopped it, and then started it with a new pin.
        let mut pins = service.constraints.iter().filter(is_pin);
        return pins.any(|it| !previous.constraints.contains(it)).then(|| "stop it".into());
    }
    let mut gone = previous.constraints.iter().filter(|it| !service.constraints.contains(it));
    let has_no_other = service.constraints.iter().all(|it| previous.constraints.contains(it));
    let constraint = gone.find(is_of_our_kind).filter(|_| has_no_other)?;
    Some(format!("bring back the constraint `{constraint}`"))
}

/// A restart must not take a service away from its volume.
fn pin(nodes: &[Node], service: &Service, tasks: &[&Task]) -> Option<String> {
    let task = tasks.iter().find(|task| task.is_serving())?;
    let host = &nodes.iter().find(|node| task.occupies(&node.id))?.hostname;
    let pin = Constraint::keeping_on(host);
    let is_free = !service.constraints.contains(&pin);
    (service.mode == Mode::Replicated(1) && !service.mounts.is_empty() && is_free)
        .then(|| format!("--constraint-add {} ", quoted(&pin)))
}
