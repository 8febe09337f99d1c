//! Getting a worker of an older engine into Raft once the manager that it joined through is gone.
//!
//! Until its Docker is restarted, such a worker calls that one manager when it is promoted. If
//! nothing answers there, it drops out of the swarm, and tries the same address for ever.

use std::collections::BTreeSet;

use super::comeback;
use crate::cluster::engine_bugs::STALE_JOIN_ADDRESS;
use crate::cluster::hazards::Restart;
use crate::cluster::needs::is_system_path;
use crate::cluster::{Mode, Node, SwarmState, placement};
use crate::plan::protocol::{Action, JoinedThrough, Phase, View};
use crate::plan::record::Proposal;
use crate::problem::{Cause, Override, Problem, hint, listed, shell};

/// What must come before a promotion.
enum Remedy<'a> {
    Nothing,
    Restart,
    /// Its host cannot tell which manager it would call.
    Unknown(&'a Problem),
}

fn has_bug(view: &View, node: &Node) -> bool {
    STALE_JOIN_ADDRESS.affects(&node.engine_version)
        && !view.overrides().has(Override::IgnoreEngineBugs)
        && view.snapshot.confirms(node)
}

fn restart(view: &View, node: &Node) -> Action {
    let manager = view.join_via(&node.hostname).and_then(|name| view.raft.member_named(&name));
    let via = manager.and_then(|it| it.node.seat.as_ref()).map(|seat| seat.address.clone());
    Action::RestartForPromotion { node: node.hostname.clone(), via: via.unwrap_or_default() }
}

fn remedy<'a>(view: &View<'a>, node: &Node) -> Phase<Remedy<'a>> {
    if !has_bug(view, node) || view.evidence.has_succeeded(&restart(view, node)) {
        return Ok(Remedy::Nothing);
    }
    let is_live = |address: &String| {
        view.raft.live().any(|it| it.seat.as_ref().is_some_and(|seat| seat.address == *address))
    };
    Ok(match view.joined_through(&node.hostname)? {
        Ok(Some(JoinedThrough { address, answers: false })) if !is_live(address) => Remedy::Restart,
        Ok(_) => Remedy::Nothing,
        Err(problem) => Remedy::Unknown(problem),
    })
}

/// What would not be as it was after a restart of the node's Docker, in words.
fn lasting_harm(view: &View, node: &Node) -> Phase<Vec<String>> {
    let (workloads, running) = match (view.workloads()?, view.containers(&node.hostname)?) {
        (Ok(workloads), Ok(running)) => (workloads, running),
        (Err(problem), _) | (_, Err(problem)) => {
            return Ok(vec![format!("stop what cannot be listed ({})", problem.message)]);
        }
    };
    let services: BTreeSet<_> = workloads.services.iter().map(|service| &service.name).collect();
    let plain = running.iter().filter(|name| !services.contains(name));
    let mut harm: Vec<_> = plain.map(|name| format!("stop the plain container {name}")).collect();
    // Another node is out meanwhile, and its replica may have to wait for it.
    let is_stand_in = view
        .operation
        .remaining()
        .next()
        .is_some_and(|it| it.node != node.hostname && (it.ends_server() || it.is_in_place()));
    for (service, tasks) in workloads.wanted_on(&node.id) {
        let has_data = service.mounts.iter().any(|source| !is_system_path(source));
        let is_one_of_a_set = placement::serves_elsewhere(&tasks, &node.id)
            && (has_data || service.max_replicas_per_node.is_some());
        let is_rival = |it: &Node| it.id != node.id && placement::is_allowed_now(service, it);
        let may_move = service.mode != Mode::Global && view.raft.nodes.iter().any(is_rival);
        let name = &service.name;
        if service.mode == Mode::Job || service.may_finish || service.restart_limit.is_some() {
            harm.push(format!("stop a task of {name}, which Swarm may not restart"));
        } else if may_move && has_data {
            harm.push(format!("let {name} start elsewhere, without its data"));
        } else if is_stand_in && is_one_of_a_set && !view.accepts_outage(name) {
            harm.push(format!("take a second replica of {name} away"));
        }
    }
    let obstacles = comeback::obstacles(view, &node.hostname, Restart::Docker)?;
    harm.extend(obstacles.iter().map(|it| format!("fail ({}; {})", it.message, it.hint.text())));
    Ok(harm)
}

/// Why the node cannot be promoted: it needs a restart of its Docker, which is not ours to make.
pub fn obstacle(view: &View, node: &Node) -> Phase<Option<Problem>> {
    let Remedy::Restart = remedy(view, node)? else { return Ok(None) };
    let why = match lasting_harm(view, node)? {
        _ if view.evidence.has_tried(&restart(view, node)) => "has failed".to_owned(),
        harm if harm.is_empty() => return Ok(None),
        harm => format!("would {}", listed(harm)),
    };
    let (name, version) = (&node.hostname, &node.engine_version);
    Ok(Some(Cause::EngineBug.problem(
        format!(
            "once promoted, {name} would stay Down, since its Docker {version} calls only the \
             manager that it joined through, which is gone ({STALE_JOIN_ADDRESS}); a restart of \
             Docker cures that, but {why}"
        ),
        hint!(
            "when that can be borne, run on {name}: {}; if its build has the fix, pass {}",
            shell!("systemctl restart docker"),
            Override::IgnoreEngineBugs
        ),
    )))
}

pub fn needs_restart(view: &View, node: &Node) -> Phase<bool> {
    Ok(matches!(remedy(view, node)?, Remedy::Restart))
}

/// The sentence that announces the restart, if the node's promotion needs one.
pub fn announcement(view: &View, node: &Node) -> Phase<Option<String>> {
    let name = &node.hostname;
    Ok(match remedy(view, node)? {
        Remedy::Nothing => None,
        Remedy::Unknown(problem) => Some(format!(
            "once promoted, {name} stays Down if the manager that it joined through is gone \
             ({STALE_JOIN_ADDRESS}), which cannot be checked: {}",
            problem.message
        )),
        Remedy::Restart => {
            let running = view.containers(name)?.unwrap_or_default();
            let stops = match running {
                [] => String::new(),
                names => format!("; that stops what runs there: {}", listed(names)),
            };
            Some(format!(
                "Docker on {name} is restarted before its promotion, since it would call a manager \
                 that is gone ({STALE_JOIN_ADDRESS}){stops}"
            ))
        }
    })
}

/// Writes into the plan what the promotion of a node that is in service will cost.
pub fn forecast(view: &View, node: &Node, proposal: &mut Proposal) -> Phase {
    proposal.forecast.warnings.extend(announcement(view, node)?);
    let (Remedy::Restart, Ok(workloads)) = (remedy(view, node)?, view.workloads()?) else {
        return Ok(());
    };
    for (service, tasks) in workloads.wanted_on(&node.id) {
        if !placement::serves_elsewhere(&tasks, &node.id) {
            let why = format!("down while Docker on {} restarts", node.hostname);
            proposal.forecast.outages.entry(service.name.clone()).or_insert(why);
        }
    }
    Ok(())
}

/// Comes before each promotion.
pub fn prepare(view: &View, node: &Node) -> Phase {
    match (obstacle(view, node)?, remedy(view, node)?) {
        (Some(problem), _) => Err(problem.into()),
        (None, Remedy::Restart) => Err(restart(view, node).into()),
        (None, Remedy::Nothing | Remedy::Unknown(_)) => Ok(()),
    }
}

/// Handles a node that is promoted and not yet in Raft. Its manager may have gone in the meantime,
/// or someone else may have promoted it. It is out of the swarm then, so a restart costs no more.
pub fn rescue(view: &View, node: &Node) -> Phase {
    let engine = view.snapshot.engine(&node.hostname);
    let has_dropped_out =
        engine.is_ok_and(|it| matches!(it.state, SwarmState::Error | SwarmState::Locked));
    if node.seat.is_some()
        || !has_dropped_out
        || !STALE_JOIN_ADDRESS.affects(&node.engine_version)
        || view.evidence.has_tried(&restart(view, node))
    {
        return Ok(());
    }
    match view.joined_through(&node.hostname)? {
        Ok(Some(_)) => Err(restart(view, node).into()),
        Ok(None) | Err(_) => Ok(()),
    }
}
