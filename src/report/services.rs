//! What an operation has changed in services for good, and what it leaves broken.

use std::collections::BTreeSet;

use swarmctl_core::plan::record::{FormerVersion, Operation};
use swarmctl_core::problem::{Hint, hint, listed, quoted, shell, swarmctl};
use swarmctl_core::text::one_line;

fn overwritten(service: &str, version: &FormerVersion) -> Hint {
    let way_back = match (&version.command, &version.task) {
        (Some(command), _) => shell!("{command}").into(),
        (None, None) => "deploy that version again".into(),
        (None, Some(task)) => hint!(
            "deploy that version again; its container's settings are in: {}",
            shell!("docker inspect {}", quoted(task))
        ),
    };
    hint!(
        "`docker service rollback {}` no longer returns to the version before, which ran {} and \
         differed in: {}\n  to return to it: {}",
        quoted(service),
        one_line(&version.image),
        listed(&version.differences),
        way_back
    )
}

pub fn ties(operation: &Operation) -> impl Iterator<Item = String> {
    operation.ties.iter().map(|(service, tie)| {
        if tie.hosts.is_empty() {
            return format!(
                "Service {service} follows its node's successor until its next deploy\n  {}",
                tie.for_stack_file()
            );
        }
        format!(
            "Service {service} is tied to its data on {} until its next deploy\n  {}",
            listed(&tie.hosts),
            tie.for_stack_file()
        )
    })
}

pub fn lasting_changes(operation: &Operation) -> impl Iterator<Item = Hint> {
    let versions = operation.updated_services.iter();
    ties(operation)
        .map(Hint::from)
        .chain(versions.filter_map(|(name, version)| Some(overwritten(name, version.as_ref()?))))
}

pub fn down(services: &BTreeSet<String>) -> impl Iterator<Item = Hint> {
    services.iter().map(|name| {
        hint!(
            "Service {name} is down; see why with: {}",
            shell!("docker service ps --no-trunc {}", quoted(name))
        )
    })
}

/// What does not work, and is not held against the operation.
pub fn also_wrong(operation: &Operation) -> Option<Hint> {
    let all = &operation.checkup.also_wrong;
    let lines: String = all.iter().map(|text| format!("\n  {}", one_line(text))).collect();
    let see = swarmctl!("health");
    (!all.is_empty()).then(|| hint!("Not all is well; `{}` says what to do:{lines}", see))
}
