//! A service loses a replica only while its replicas on the other nodes are healthy.
//!
//! Swarm lists a task as Running once its health check has passed, and stops it when that fails.

use std::collections::BTreeMap;

use jiff::SignedDuration;

use super::disruption::{Disruption, Extent};
use super::{homes, replicas};
use crate::cluster::{
    Availability, Mode, Node, NodeId, NodeState, Service, Task, TaskState, Workloads, placement,
    restarts,
};
use crate::plan::protocol::{Phase, View, WaitKind};
use crate::problem::{Cause, Hint, Override, Problem, hint, listed, quoted, shell, swarmctl};

/// A task that follows a failed one counts only after this, since a crash loop shows as Running
/// for moments.
const PROBATION: SignedDuration = SignedDuration::from_secs(10);

/// A service that cannot spare its replica.
struct Weakness<'a> {
    service: &'a Service,
    why: String,
    remedy: Hint,
    /// Its missing replicas only need time.
    is_passing: bool,
}

/// For the preflight: what stands against the job, less what the job can wait for.
pub fn problems(view: &View, disruption: &Disruption) -> Phase<Vec<Problem>> {
    if view.workloads()?.is_err() || must_go_on(view, disruption) {
        return Ok(Vec::new());
    }
    let problem = |it: Weakness| {
        let (name, host) = (&it.service.name, disruption.name);
        Cause::Replicas.problem(
            format!("service {name} cannot spare its replica on {host}: {}", it.why),
            hint!("{}; or pass {}", &it.remedy, Override::AcceptOutage.of(name)),
        )
    };
    let lasting = weaknesses(view, disruption)?.into_iter().filter(|it| !it.is_passing);
    Ok(lasting.map(problem).collect())
}

/// Comes right before every action that takes work away from a node.
pub fn await_healthy(view: &View, disruption: &Disruption) -> Phase {
    let operation = view.operation;
    let is_routine_job = operation.current.is_some() && !operation.is_restoring_swarm();
    if operation.rules().is_emergency && !is_routine_job {
        return Ok(());
    }
    // A service that this job has stopped may be what the others are failing for.
    let has_stopped_some = operation
        .current
        .as_ref()
        .is_some_and(|work| !work.detours.held.is_empty() || !work.handover.moved_data.is_empty());
    let matters = |it: &Weakness| {
        (it.is_passing || !must_go_on(view, disruption))
            && (!has_stopped_some || keeps_data(view, it.service))
    };
    let Some(it) = weaknesses(view, disruption)?.into_iter().find(matters) else { return Ok(()) };
    let (name, host) = (&it.service.name, disruption.name);
    let go_on = operation.command_to_go_on().with(Override::AcceptOutage.of(name));
    Err(WaitKind::Tasks.wait_because(
        format!("service {name} to be healthy elsewhere, before it loses its replica on {host}"),
        Some(&it.why),
        hint!("{}; to go on regardless: {}", &it.remedy, go_on),
    ))
}

/// An even number of managers is no place to stop, so such a change waits only for what will pass.
fn must_go_on(view: &View, disruption: &Disruption) -> bool {
    let operation = view.operation;
    let is_asked_for = operation.remaining().any(|job| job.node == disruption.name);
    let is_midway = operation.rules().is_indivisible && !operation.done.is_empty();
    matches!(disruption.extent, Extent::Role(_)) && (is_midway || !is_asked_for)
}

fn keeps_data(view: &View, service: &Service) -> bool {
    !homes::mounted(view, service).is_empty()
}

fn weaknesses<'a>(view: &View<'a>, disruption: &Disruption) -> Phase<Vec<Weakness<'a>>> {
    let Some(node) = disruption.live_node() else { return Ok(Vec::new()) };
    let workloads = view.workloads()??;
    let at_stake = workloads.wanted_on(&node.id).filter(|(service, tasks)| {
        tasks.iter().any(|task| task.serves_on(&node.id))
            && disruption.stops(service)
            && !view.accepts_outage(&service.name)
    });
    let others = view.raft.nodes.iter().filter(|other| other.id != node.id);
    let others = Others { view, workloads, nodes: others.map(|it| (&it.id, it)).collect() };
    let judge = |(service, tasks): (&'a Service, Vec<&Task>)| match service.mode {
        Mode::Replicated(count) => {
            let here = tasks.iter().filter(|task| task.is_wanted_on(&node.id)).count();
            others.of_replicated(service, &tasks, count.saturating_sub(here))
        }
        Mode::Global => others.of_global(service, &tasks),
        Mode::Job => None,
    };
    Ok(at_stake.filter_map(judge).collect())
}

/// The nodes that stay in service.
struct Others<'v, 'a> {
    view: &'v View<'a>,
    workloads: &'a Workloads,
    nodes: BTreeMap<&'a NodeId, &'a Node>,
}

fn is_up(node: &Node) -> bool {
    node.state == NodeState::Ready && !node.is_lost_to_peers()
}

fn takes_work(node: &Node) -> bool {
    is_up(node) && node.availability == Availability::Active
}

/// Whether the last of these tasks to have ended has failed.
fn follows_failure(history: &[&Task]) -> bool {
    let ended = history.iter().filter(|task| task.state == TaskState::Ended);
    ended.max_by_key(|task| task.created_at).is_some_and(|task| task.has_failed)
}

fn grouped<'t, K: Ord>(tasks: &[&'t Task], key: fn(&'t Task) -> K) -> BTreeMap<K, Vec<&'t Task>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    tasks.iter().for_each(|task| groups.entry(key(task)).or_default().push(*task));
    groups
}

fn see_why(service: &Service) -> Hint {
    hint!("see why with: {}", shell!("docker service ps --no-trunc {}", quoted(&service.name)))
}

fn bring_back(node: &Node) -> Hint {
    let name = &node.hostname;
    match is_up(node) {
        true => hint!("let {name} take tasks first: {}", swarmctl!("activate", name)),
        false => hint!("bring {name} back first"),
    }
}

impl Others<'_, '_> {
    /// `history` holds the tasks of one replica.
    fn healthy(&self, history: &[&Task]) -> usize {
        let is_healthy = |task: &&&Task| {
            let node = task.node_id.as_ref().and_then(|id| self.nodes.get(id));
            let is_new = self.view.since(task.status_at).abs() < PROBATION;
            task.is_serving()
                && node.is_some_and(|node| is_up(node))
                && !(is_new && follows_failure(history))
        };
        history.iter().filter(is_healthy).count()
    }

    fn of_replicated<'s>(
        &self,
        service: &'s Service,
        tasks: &[&Task],
        elsewhere: usize,
    ) -> Option<Weakness<'s>> {
        let expected = elsewhere.saturating_sub(restarts::finished(service, tasks));
        let slots = grouped(tasks, |task| task.slot);
        let healthy: usize = slots.values().map(|history| self.healthy(history)).sum();
        if healthy >= expected {
            return None;
        }
        // A task keeps the scheduler's refusal for a moment after a node has come back.
        let has_room = |node: &&Node| {
            takes_work(node)
                && placement::would_fit(self.view.raft.nodes, self.workloads, service, &node.id)
        };
        let fits_nowhere =
            tasks.iter().any(|task| task.awaits_node()) && !self.nodes.values().any(has_room);
        let why = format!(
            "the other nodes have {healthy} healthy, and should have {expected}{}",
            replicas::last_error(tasks)
        );
        let is_passing = !fits_nowhere && restarts::trouble(tasks).is_none();
        let mut former =
            tasks.iter().rev().filter_map(|task| self.nodes.get(task.node_id.as_ref()?));
        let remedy = former.find(|node| fits_nowhere && !takes_work(node));
        let remedy = remedy.map_or_else(|| see_why(service), |node| bring_back(node));
        Some(Weakness { service, why, remedy, is_passing })
    }

    /// A node that is out of service counts only if the service keeps data on it.
    fn of_global<'s>(&self, service: &'s Service, tasks: &[&Task]) -> Option<Weakness<'s>> {
        let by_node = grouped(tasks, |task| task.node_id.as_ref());
        let history = |node: &Node| {
            let id = self.nodes.get_key_value(&node.id).map(|(id, _)| *id);
            by_node.get(&id).map_or(&[][..], Vec::as_slice)
        };
        let keeps_data = keeps_data(self.view, service);
        let is_missing = |node: &&Node| {
            let has_run = node.availability == Availability::Active || !history(node).is_empty();
            placement::is_allowed_now(service, node)
                && (takes_work(node) || (keeps_data && has_run))
                && self.healthy(history(node)) + restarts::finished(service, history(node)) == 0
        };
        let missing: Vec<_> = self.nodes.values().copied().filter(is_missing).collect();
        let first = missing.first()?;
        let is_starting = |node: &&Node| {
            let wanted = || history(node).iter().filter(|task| task.is_wanted);
            let is_failing = follows_failure(history(node)) && !wanted().any(|it| it.is_serving());
            takes_work(node) && !is_failing && wanted().all(|task| task.error.is_none())
        };
        let why = format!(
            "it has no healthy replica on {}{}",
            listed(missing.iter().map(|node| &node.hostname)),
            replicas::last_error(history(first))
        );
        let remedy = if takes_work(first) { see_why(service) } else { bring_back(first) };
        Some(Weakness { service, why, remedy, is_passing: missing.iter().all(is_starting) })
    }
}
