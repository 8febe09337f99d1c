//! The invariants for services and their data. Like `checker.rs`, it uses none of swarmctl's code.

use std::collections::BTreeSet;

use super::truth::{Deed, Service, Spec, Task, Truth};
use crate::harness::violation::{Verdict, require};

/// The deed destroys what is on the host's disk, or only its copy of the volume.
pub fn keeps_data(truth: &Truth, name: &str, deed: &Deed) -> Verdict {
    let is_elsewhere = truth.hosts.keys().any(|other| other != name && truth.holds_data(other));
    require(!truth.holds_data(name) || is_elsewhere || truth.is_volume_given_up(), || {
        format!("unmoved data lost: {deed:?}")
    })?;
    let loses_container = !matches!(deed, Deed::Overwrite(_))
        && truth.hosts.get(name).is_some_and(|host| host.has_container && !host.was_fenced);
    require(!loses_container || truth.is_container_given_up(), || {
        format!("a container lost: {deed:?}")
    })
}

pub fn watch(truth: &Truth) -> Verdict {
    let Some(database) = &truth.database else { return Ok(()) };
    require(!database.is_corrupt, || "a service started without its data".into())?;
    let spec = &database.service.spec;
    let is_at_risk = spec.replicas > 0 && !database.is_set_loose && !truth.is_volume_given_up();
    let newly_open = truth.records.iter().find(|node| {
        is_at_risk
            && !node.is_removed
            && !node.is_drained
            && spec.allows(node)
            && !truth.holds_data(&node.name)
            && !database.first_choices.contains(&node.name)
    });
    newly_open.map_or(Ok(()), |node| Err(format!("a service may now stray to {}", node.name)))
}

/// Call when a command that has ended an operation reports success.
pub fn success(truth: &Truth) -> Verdict {
    let task = truth.database.as_ref().and_then(|it| it.task.as_ref());
    let host = task
        .filter(|task| task.stops_at.is_none())
        .and_then(|task| truth.records.iter().find(|node| node.id == task.node));
    require(host.is_none_or(|it| truth.holds_data(&it.name)) || truth.is_volume_given_up(), || {
        "success while a service runs without its data".into()
    })
}

fn has_no_trace<'t>(service: &Service, mut tasks: impl Iterator<Item = &'t Task>) -> Verdict {
    let spec = &service.spec;
    let has_more = |other: &Spec| other.constraints.iter().any(|it| !spec.constraints.contains(it));
    require(!tasks.any(|task| task.stops_at.is_none() && has_more(&task.spec)), || {
        "a task keeps a constraint that its service lacks".into()
    })?;
    let is_ours = |previous: &Spec| {
        previous.replicas == 0 || previous.force_updates > spec.force_updates || has_more(previous)
    };
    require(!service.previous.as_ref().is_some_and(is_ours), || {
        "a rollback brings back a change of ours".into()
    })
}

/// `announced` are the constraints that a report has named. The owner's pin to `retired` may go.
pub fn end(truth: &Truth, announced: &BTreeSet<String>, retired: Option<&String>) -> Verdict {
    require(truth.records.iter().all(|node| !node.is_paused), || "a node is left paused".into())?;
    require(truth.web.spec.constraints.is_empty(), || "a service keeps our constraint".into())?;
    has_no_trace(&truth.web, truth.tasks.iter())?;
    let Some(database) = &truth.database else { return Ok(()) };
    let (spec, owners) = (&database.service.spec, &database.owners_constraints);
    require(spec.replicas == 1, || "a service is left stopped".into())?;
    has_no_trace(&database.service, database.task.iter())?;
    let is_outdated = |it: &String| retired.is_some_and(|name| it.ends_with(&format!("=={name}")));
    require(owners.iter().all(|it| spec.constraints.contains(it) || is_outdated(it)), || {
        "the owner's constraint was removed".into()
    })?;
    let mut ours = spec.constraints.iter().filter(|it| !owners.contains(it));
    let previous = database.service.previous.as_ref();
    ours.try_for_each(|it| {
        require(announced.contains(it), || "a service is left held".into())?;
        require(previous.is_some_and(|previous| previous.constraints.contains(it)), || {
            "a rollback unties a service".into()
        })
    })
}
