//! Starting again the plain containers that ran before we stopped a node's Docker.
//!
//! Docker does that only for those with a restart policy, and tries just once. One on an overlay
//! network cannot start while its node is drained, or while the swarm has no leader.

use jiff::SignedDuration;

use crate::cluster::health::{ContainerState, PlainContainer};
use crate::cluster::{Availability, NodeState};
use crate::plan::protocol::{Action, Context, Fact, Phase, Step, View, WaitKind, wait_out};
use crate::plan::record::{JobRecord, RanBefore};

/// A container may need a service that is not back yet, so some tries are kept for the end.
const EARLY_TRIES: usize = 2;
const ALL_TRIES: usize = 4;
/// A container that has been started must last this long. It is also the pause between tries.
const PROBATION: SignedDuration = SignedDuration::from_secs(3);

/// Notes the containers before a step that may stop them. Starts them when there is time to spare,
/// or the run is about to stop.
pub fn around(context: Context, step: &Step) -> Phase {
    match (step, context.view()) {
        (Step::Act(action), view) => {
            note(&context, action)?;
            view.map_or(Ok(()), |view| suspend_restarts(&view, action))
        }
        (Step::Wait(_) | Step::Refuse(_), Ok(view)) => start_early(&view),
        _ => Ok(()),
    }
}

fn note(context: &Context, action: &Action) -> Phase {
    let Some(node) = action.stops_containers_on() else { return Ok(()) };
    // The emergency itself may have kept one from starting.
    let is_emergency = context.operation.rules().is_emergency;
    let is_to_run =
        |it: &&PlainContainer| it.is_running() || (is_emergency && it.has_failed_to_restart());
    let running = match context.snapshot.engine(node) {
        Err(_) => None,
        Ok(_) => match context.plain_containers(node)? {
            Ok(all) => Some(all.iter().filter(is_to_run).map(RanBefore::from)),
            Err(_) if is_emergency => None,
            Err(_) if context.snapshot.load_error(node).is_some() => None,
            Err(problem) => {
                let what = format!("{node} to list its containers");
                return wait_out(WaitKind::Plugins, what, std::slice::from_ref(problem));
            }
        },
    };
    let noted = context.operation.checkup.stopped.get(node);
    // An earlier step may have stopped some of them.
    let mut all = noted.cloned().flatten();
    if let Some(running) = running {
        let all = all.get_or_insert_default();
        let new: Vec<_> = running.filter(|it| all.iter().all(|old| old.name != it.name)).collect();
        all.extend(new);
    }
    if noted == Some(&all) { Ok(()) } else { Err(Fact::AboutToStop(node.clone(), all).into()) }
}

/// On a node that takes no work, Docker's own try holds its start up for 20 s, and then spoils ours:
/// see [`PlainContainer::strays_on`].
fn suspend_restarts(view: &View, action: &Action) -> Phase {
    let takes_no_work = |name: &&String| {
        view.own_node(name).is_some_and(|node| node.availability != Availability::Active)
    };
    let Some(node) = action.restarts_member().filter(takes_no_work) else { return Ok(()) };
    let all = view.plain_containers(node)?.unwrap_or_default().iter();
    let containers: Vec<_> = (all
        .filter(|it| !it.overlays.is_empty() && it.restart_policy.is_some()))
    .map(|it| RanBefore { restart_policy: it.restart_policy.clone(), ..it.into() })
    .collect();
    if containers.is_empty() {
        return Ok(());
    }
    Err(Action::SuspendRestarts { node: node.clone(), containers }.into())
}

/// A container that is not as it was.
pub struct Missing<'a> {
    pub name: &'a String,
    /// It is absent if the container has been removed.
    pub now: Option<&'a PlainContainer>,
    /// How to bring it back, with the networks and the restart policy that it has lost.
    pub cure: Option<RanBefore>,
}

/// The nodes that may have containers to bring back. Those of a server that has gone are gone too.
pub fn disturbed<'a>(view: &View<'a>) -> Vec<&'a String> {
    let operation = view.operation;
    let has_lost_server = |work: &JobRecord| {
        let is_undone = work.is_undone || (operation.is_aborted && work.finished_at.is_none());
        let is_replaced_beside_us =
            work.approved.is_in_place() && view.raft.node(&work.old.node_id).is_none();
        (work.approved.ends_server() && !is_undone) || is_replaced_beside_us
    };
    let is_gone = |node: &String| {
        let mut jobs = operation.done.iter().chain(&operation.current);
        !view.raft.lists(node) || jobs.any(|work| work.node() == node && has_lost_server(work))
    };
    let has_any = |node: &String, ran: &Option<Vec<RanBefore>>| match ran {
        Some(ran) => !ran.is_empty(),
        None => view.snapshot.engine(node).is_ok(),
    };
    let stopped = operation.checkup.stopped.iter();
    stopped.filter(|(node, ran)| has_any(node, ran) && !is_gone(node)).map(|it| it.0).collect()
}

/// Compares the node's containers with those that ran there. They go by name, since a roll's
/// command may have made them anew.
pub fn missing<'a>(view: &View<'a>, node: &str, all: &'a [PlainContainer]) -> Vec<Missing<'a>> {
    let is_stopped = |it: &PlainContainer| it.state == ContainerState::Stopped;
    let to_start = |it: &PlainContainer| RanBefore { networks: Default::default(), ..it.into() };
    let Some(Some(ran)) = view.operation.checkup.stopped.get(node) else {
        // Nobody saw what ran, but Docker has tried to start these.
        let failed = all.iter().filter(|it| it.has_failed_to_restart());
        let missing = |it| Missing { cure: Some(to_start(it)), name: &it.name, now: Some(it) };
        return failed.map(missing).collect();
    };
    let compare = |before: &'a RanBefore| {
        let name = &before.name;
        let Some(now) = all.iter().find(|it| it.name == *name) else {
            return Some(Missing { name, now: None, cure: None });
        };
        let mut networks = before.networks.clone();
        networks.retain(|network, _| now.id == before.id && !now.networks.contains_key(network));
        let is_owed = now.id == before.id && now.restart_policy.is_none();
        let restart_policy = before.restart_policy.clone().filter(|_| is_owed);
        let needs_cure = is_stopped(now)
            || !now.strays_on.is_empty()
            || !networks.is_empty()
            || restart_policy.is_some();
        let cure = needs_cure.then(|| RanBefore { networks, restart_policy, ..to_start(now) });
        let is_up = now.is_running() && now.state != ContainerState::Starting;
        (needs_cure || !is_up).then_some(Missing { name, now: Some(now), cure })
    };
    ran.iter().filter_map(compare).collect()
}

/// How often this run has tried since it last stopped the node's containers.
fn tries(view: &View, name: &String) -> usize {
    let since = view.evidence.tries().rev().take_while(|it| it.stops_containers_on() != Some(name));
    since.filter(|it| matches!(it, Action::StartContainers { node, .. } if node == name)).count()
}

pub fn has_failed_to_start(view: &View, host: &String, name: &String) -> bool {
    let starts_it = |action: &&Action| {
        matches!(action, Action::StartContainers { node, containers }
            if node == host && containers.iter().any(|it| it.name == *name))
    };
    view.evidence.tries().filter(starts_it).any(|action| view.evidence.has_failed(action))
}

pub fn has_tries_left(view: &View, node: &String) -> bool {
    tries(view, node) < ALL_TRIES
}

/// Whether containers were started so lately that they may yet fail.
pub fn are_on_probation(view: &View) -> bool {
    view.operation.checkup.started_containers_at.is_some_and(|at| view.since(at) < PROBATION)
}

/// Starts what it can on the nodes that are back at work. It waits for nothing.
fn start_early(view: &View) -> Phase {
    let is_at_work = |name: &&String| {
        view.own_node(name).is_some_and(|node| {
            node.state == NodeState::Ready && node.availability == Availability::Active
        })
    };
    for node in disturbed(view).into_iter().filter(is_at_work) {
        if tries(view, node) < EARLY_TRIES {
            start_on(view, node)?;
        }
    }
    Ok(())
}

pub fn start_on(view: &View, node: &String) -> Phase {
    if !has_tries_left(view, node) || (tries(view, node) > 0 && are_on_probation(view)) {
        return Ok(());
    }
    let all = view.plain_containers(node)?.unwrap_or_default();
    let containers: Vec<_> =
        missing(view, node, all).into_iter().filter_map(|it| it.cure).collect();
    if containers.is_empty() {
        return Ok(());
    }
    Err(Action::StartContainers { node: node.clone(), containers }.into())
}
