//! Whether the plain containers that we have stopped run again.

use std::collections::BTreeSet;

use super::flaw::{Flaw, Tally};
use crate::cluster::health::ContainerState;
use crate::plan::phases::containers::{self, Missing};
use crate::plan::protocol::{Phase, View, WaitKind};
use crate::problem::{Cause, Override, Problem, hint, listed, quoted, shell, swarmctl};

/// Returns the names of those that do not.
pub fn compare(view: &View, tally: &mut Tally) -> Phase<BTreeSet<String>> {
    let (mut flaws, mut names) = (Vec::new(), BTreeSet::new());
    for node in containers::disturbed(view) {
        containers::start_on(view, node)?;
        match view.plain_containers(node)? {
            Ok(all) => {
                for missing in containers::missing(view, node, all) {
                    names.insert(missing.name.clone());
                    flaws.push(flaw(view, node, &missing));
                }
            }
            Err(problem) => flaws.extend(unseen(view, node, problem)),
        }
    }
    if containers::are_on_probation(view) {
        let hint = hint!("see how they stand: {}", swarmctl!("health"));
        let wait = WaitKind::Overlay.wait("the plain containers to stay up", hint);
        if !view.evidence.has_waited_out(WaitKind::Overlay) {
            return Err(wait.giving_way());
        }
    }
    tally.settle(flaws).map(|()| names)
}

fn flaw(view: &View, node: &String, Missing { name, now, cure }: &Missing) -> Flaw {
    let mut flaw = Flaw {
        problem: Cause::Outage.problem(
            format!("the plain container {name} ran on {node}, and has been removed"),
            format!("make it again on {node}"),
        ),
        awaited: format!("the plain container {name} to run on {node}"),
        patience: None,
        lifted_by: Some(Override::AcceptOutage.of(name)),
    };
    let Some(now) = now else { return flaw };
    let lost = listed(cure.iter().flat_map(|it| it.networks.keys()));
    let word = quoted(name);
    let policy = cure.as_ref().and_then(|it| it.restart_policy.as_deref()).map(quoted);
    let (how, command) = match (now.state, &now.error) {
        _ if let Some(policy) = policy => (
            "has lost its restart policy".into(),
            shell!("docker update --restart {policy} {word}"),
        ),
        _ if !now.strays_on.is_empty() => {
            ("has an address that Swarm has not given it".into(), shell!("docker restart {word}"))
        }
        _ if !lost.is_empty() => {
            (format!("is no longer on {lost}"), shell!("docker network connect NETWORK {word}"))
        }
        (ContainerState::Stopped, Some(why)) => {
            (format!("does not start: {why}"), now.command_to_start())
        }
        // Docker keeps no error for a start that it has refused outright.
        (ContainerState::Stopped, None) if containers::has_failed_to_start(view, node, name) => {
            ("does not start".into(), now.command_to_start())
        }
        (ContainerState::Stopped, None) => {
            (format!("has exited with status {}", now.exit_code), now.command_to_start())
        }
        (ContainerState::Starting, _) => {
            ("has not passed its health check".into(), shell!("docker restart {word}"))
        }
        _ => ("does not stay up".into(), shell!("docker restart {word}")),
    };
    flaw.problem = Cause::Outage.problem(
        format!("the plain container {name} on {node} {how}"),
        hint!(
            "on {node}, read `{}`, mend the cause, then: {}",
            shell!("docker logs {word}"),
            command
        ),
    );
    let may_clear = cure.is_none() || containers::has_tries_left(view, node);
    flaw.given(may_clear.then_some(WaitKind::Overlay))
}

/// Unknown counts as down.
fn unseen(view: &View, node: &String, why: &Problem) -> Vec<Flaw> {
    let flaw = |name: &String| Flaw {
        problem: Cause::Outage.problem(
            format!("the plain container {name} on {node} may be down: {}", why.message),
            &why.hint,
        ),
        awaited: format!("{node} to list its containers"),
        patience: Some(WaitKind::Overlay),
        lifted_by: Some(Override::AcceptOutage.of(name)),
    };
    let ran = view.operation.checkup.stopped.get(node).into_iter().flatten().flatten();
    ran.map(|it| flaw(&it.name)).collect()
}
