//! What an operation has changed in services for good.

use std::collections::BTreeSet;

use swarmctl_core::plan::record::{FormerVersion, Operation};
use swarmctl_core::problem::{listed, quoted};
use swarmctl_core::text::one_line;

fn overwritten(service: &str, version: &FormerVersion) -> String {
    let way_back = match (&version.command, &version.task) {
        (Some(command), _) => command.clone(),
        (None, None) => "deploy that version again".into(),
        (None, Some(task)) => format!(
            "deploy that version again; its container's settings are in: docker inspect {}",
            quoted(task)
        ),
    };
    format!(
        "`docker service rollback {}` no longer returns to the version before, which ran {} and \
         differed in: {}\n  to return to it: {}",
        quoted(service),
        one_line(&version.image),
        listed(&version.differences),
        one_line(&way_back)
    )
}

pub fn ties(operation: &Operation) -> impl Iterator<Item = String> {
    operation.ties.iter().map(|(service, tie)| {
        format!(
            "Service {service} is tied to its data on {} until its next deploy\n  {}",
            listed(&tie.hosts),
            tie.for_stack_file()
        )
    })
}

pub fn lasting_changes(operation: &Operation) -> impl Iterator<Item = String> {
    let versions = operation.updated_services.iter();
    ties(operation)
        .chain(versions.filter_map(|(name, version)| Some(overwritten(name, version.as_ref()?))))
}

pub fn down(services: &BTreeSet<String>) -> impl Iterator<Item = String> {
    services.iter().map(|name| {
        format!(
            "Service {name} is down; see why with: docker service ps --no-trunc {}",
            quoted(name)
        )
    })
}
