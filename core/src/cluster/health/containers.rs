//! The plain containers that should run, and do not.

use std::collections::BTreeSet;

use super::probe::{Answer, Namespace, Probe};
use super::survey::{Outcomes, Survey, Trials};
use super::{ContainerState, Defect, Health, Kind, PlainContainer, Subject};
use crate::cluster::quorum::Level;
use crate::problem::{hint, listed, quoted, shell};

/// Each purpose is a container's ID.
pub(super) fn plan<'a>(survey: &Survey<'a>) -> Trials<&'a String> {
    let mut trials = Trials::new();
    for (node, sighting) in &survey.seen {
        let is_in_doubt = |it: &&PlainContainer| {
            it.restarts && it.state == ContainerState::Stopped && it.error.is_none()
        };
        for container in sighting.containers.iter().filter(is_in_doubt) {
            if let Some(folder) = &container.folder {
                trials.add(
                    node,
                    Namespace::Host,
                    Probe::StoppedByHand(folder.clone()),
                    &container.id,
                );
            }
        }
    }
    trials
}

pub(super) fn judge(health: &mut Health, survey: &Survey, outcomes: Outcomes<&String>) {
    let unmeant = outcomes.iter().filter(|(_, _, answer)| *answer == Answer::Flag(false));
    let unmeant: BTreeSet<_> = unmeant.map(|(_, id, _)| *id).collect();
    for (node, sighting) in &survey.seen {
        let containers = &sighting.containers;
        health.containers.insert((*node).to_owned(), containers.clone());
        health
            .defects
            .extend(containers.iter().filter_map(|it| defect(node, it, unmeant.contains(&it.id))));
    }
}

fn defect(node: &str, container: &PlainContainer, has_stopped_by_itself: bool) -> Option<Defect> {
    let PlainContainer { name, exit_code, .. } = container;
    let word = quoted(name);
    let new = |state: String, hint| {
        let message = format!("container {name} on {node} {state}");
        Defect::new(
            Subject::new(Kind::Container, Some(name), &[node]),
            Level::Critical,
            message,
            hint,
        )
    };
    match container.state {
        _ if !container.strays_on.is_empty() => Some(new(
            format!(
                "has an address on {} that Swarm has not given it, and may give to another",
                listed(&container.strays_on)
            ),
            hint!("on {node}: {}", shell!("docker restart {word}")),
        )),
        ContainerState::Unhealthy => {
            let checks = shell!("docker inspect --format '{{{{json .State.Health}}}}' {word}");
            Some(new("fails its health check".into(), hint!("see why; on {node}: {}", checks)))
        }
        ContainerState::Paused => Some(Defect {
            level: Level::Warning,
            ..new("is paused".into(), hint!("on {node}: {}", shell!("docker unpause {word}")))
        }),
        ContainerState::Restarting => Some(new(
            format!("keeps restarting, after exit code {exit_code}"),
            hint!("see why; on {node}: {}", shell!("docker logs --tail 50 {word}")),
        )),
        ContainerState::Stopped
            if container.restarts && (container.error.is_some() || has_stopped_by_itself) =>
        {
            let why = container.error.as_deref().unwrap_or("nobody has stopped it");
            let hint = hint!(
                "on {node}: {}; if it is meant to stay down: {}",
                container.command_to_start(),
                shell!("docker update --restart no {word}")
            );
            Some(Defect { extent: 2, ..new(format!("should run, and does not: {why}"), hint) })
        }
        _ => None,
    }
}
