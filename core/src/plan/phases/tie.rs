//! Tying a service to its data before a node becomes able to take it.
//!
//! Swarm knows nothing of volumes. The next restart of a task may put it on any node that its
//! constraints allow, where Docker makes an empty volume of the same name. A tie is a constraint
//! that stays, so the plan and the report name it.

use std::collections::{BTreeMap, BTreeSet};

use super::homes;
use crate::cluster::{Availability, Constraint, Mode, Node, Role, Service, Task, placement};
use crate::plan::protocol::{Action, Phase, Purpose, SpecEdit, Step, View, refuse_if_any};
use crate::plan::record::{JobRecord, Tie};
use crate::problem::{Cause, Problem, hint, quoted, shell};

/// Pins the service to the host that has its data. The operation's report names it.
pub fn pin(service: &Service, host: &str) -> Step {
    apply(service, to_host(service, host), SpecEdit::default())
}

pub fn to_host(service: &Service, host: &str) -> Tie {
    Tie {
        hosts: [host.to_owned()].into(),
        constraints: [Constraint::keeping_on(host)].into(),
        restarts: service.lacks_placement,
        one_per_node: false,
    }
}

/// One update makes the tie, and whatever else `edit` holds.
pub fn apply(service: &Service, tie: Tie, edit: SpecEdit) -> Step {
    let edit = SpecEdit {
        added_constraints: tie.constraints.clone(),
        max_replicas_per_node: tie.one_per_node.then_some(1),
        ..edit
    };
    Purpose::Tie(tie).update(service, edit)
}

/// A change to what a node may run.
pub struct Change {
    pub before: Node,
    pub after: Node,
    /// How the node was before the job took it away, if it is on its way back to that.
    pub usual: Option<Node>,
}

impl Change {
    pub fn of_role(node: &Node, role: Role) -> Self {
        Self { before: node.clone(), after: Node { role, ..node.clone() }, usual: None }
    }

    /// The promotion that `manager` has behind it.
    pub fn since_promotion(manager: &Node) -> Self {
        Self::of_role(&Node { role: Role::Worker, ..manager.clone() }, Role::Manager)
    }
}

fn takes(node: &Node, service: &Service) -> bool {
    node.availability == Availability::Active
        && placement::is_allowed(service, node, node.role == Role::Manager)
}

#[derive(Default)]
pub struct Outlook {
    pub ties: BTreeMap<String, Tie>,
    /// The services that the change would drive away from their data.
    pub evictions: Vec<Problem>,
}

/// What the change needs first. The services in `stopped` stay so until it has been undone.
pub fn outlook(view: &View, change: &Change, stopped: &BTreeSet<String>) -> Phase<Outlook> {
    let mut outlook = Outlook::default();
    let services = view.workloads()??.by_service();
    for (service, tasks) in services.filter(|(it, _)| homes::may_have_data(it)) {
        let is_evicted = is_evicted(change, service, &tasks);
        if stopped.contains(&service.name) || !(is_evicted || widens(view, change, service, &tasks))
        {
            continue;
        }
        // A tie would fix it on its empty volume. The end of the job reports it.
        if let Some(stray) = homes::strays(view)?.remove(&service.name) {
            outlook.evictions.extend(is_evicted.then_some(stray));
            continue;
        }
        let host = &change.after.hostname;
        if !is_evicted && homes::is_awaited_at(view, service, &tasks, host) {
            continue;
        }
        let hosts = hosts_with_data(view, change, service, &tasks)?;
        if hosts.is_empty() || hosts.contains(host) != is_evicted {
            continue;
        }
        // An outage that was accepted for a node's absence is not meant to outlast that.
        let may_stay_down = change.usual.is_none() && view.accepts_outage(&service.name);
        if is_evicted && !may_stay_down {
            outlook.evictions.push(eviction(service, &change.after));
            continue;
        }
        let others = view.raft.nodes.iter().filter(|node| is_evicted && takes(node, service));
        let without_data =
            others.map(|node| &node.hostname).chain([host]).filter(|it| !hosts.contains(*it));
        let constraints = Constraint::keeping_among(&hosts, service.mode, without_data);
        if constraints.iter().any(|it| !service.constraints.contains(it)) {
            let tie =
                Tie { hosts, constraints, restarts: service.lacks_placement, one_per_node: false };
            outlook.ties.insert(service.name.clone(), tie);
        }
    }
    Ok(outlook)
}

/// Words the ties that the promotion of `node` needs, for the plan of a goal without jobs.
pub fn steps_before_promotion(view: &View, node: &Node) -> Phase<Vec<String>> {
    let ties = outlook(view, &Change::of_role(node, Role::Manager), &BTreeSet::new())?.ties;
    Ok(ties.iter().map(|(service, tie)| tie.describe(service)).collect())
}

fn widens(view: &View, change: &Change, service: &Service, tasks: &[&Task]) -> bool {
    let Change { before, after, usual } = change;
    let is_waiting = tasks.iter().any(|task| task.awaits_node());
    let has_one_place = view.raft.nodes.iter().filter(|node| takes(node, service)).count() <= 1;
    takes(after, service)
        && !takes(before, service)
        && match usual {
            // It could run there before the job too, but a waiting task would go there at once.
            Some(usual) if takes(usual, service) => is_waiting,
            // A manager is a worker for a moment, which adds no risk for a service that roams.
            Some(usual) if usual.role != after.role && usual.availability == after.availability => {
                is_waiting || has_one_place
            }
            _ => true,
        }
}

/// Swarm stops a task whose node no longer meets its constraints, and starts it elsewhere.
fn is_evicted(change: &Change, service: &Service, tasks: &[&Task]) -> bool {
    let Change { before, after, .. } = change;
    !before.is_lost_to_peers()
        && before.role != after.role
        && service.is_rescheduled()
        && tasks.iter().any(|task| task.is_wanted_on(&before.id))
        && !placement::is_allowed(service, after, after.role == Role::Manager)
}

fn eviction(service: &Service, node: &Node) -> Problem {
    let (name, host) = (quoted(&service.name), &node.hostname);
    let is_unmet = |text: &&String| {
        Constraint::parse(text).is_some_and(|it| !it.is_met(node, node.role == Role::Manager))
    };
    let unmet = service.constraints.iter().filter(is_unmet);
    let mut flags: String = unmet.map(|it| format!("--constraint-rm {} ", quoted(it))).collect();
    if service.mode == Mode::Replicated(1) {
        flags += &format!("--constraint-add {} ", quoted(&Constraint::keeping_on(host)));
    }
    Cause::LocalData.problem(
        format!(
            "service {} may not run on {host} in its new role, and would start elsewhere without \
             its data there",
            service.name
        ),
        hint!("let it stay first: {}", shell!("docker service update --detach {flags}{name}")),
    )
}

fn hosts_with_data(
    view: &View,
    change: &Change,
    service: &Service,
    tasks: &[&Task],
) -> Phase<BTreeSet<String>> {
    let mut candidates = match change.usual {
        Some(_) => homes::of_tasks(view, tasks),
        None => homes::before_drain(view, service, tasks, &change.before),
    };
    // Swarm may have restarted it away from a node that is lost. No tie must keep it from there.
    let lost = homes::last_left(view, service, tasks).filter(|node| node.is_lost_to_peers());
    candidates.extend(lost.map(|node| node.hostname.clone()));
    // Swarm may have forgotten the task that a drain has stopped there.
    let is_activated = change.usual.is_none() && change.before.availability == Availability::Drain;
    let has_replica_waiting = !candidates.is_empty() && tasks.iter().any(|it| it.awaits_node());
    if is_activated && has_replica_waiting && view.snapshot.confirms(&change.before) {
        candidates.insert(change.before.hostname.clone());
    }
    // A service that is scaled to 0 has no task to tell where it ran.
    if tasks.iter().all(|task| task.node_id.is_none()) {
        let allowed = |node: &&Node| placement::is_allowed_now(service, node);
        candidates.extend(view.raft.nodes.iter().filter(allowed).map(|it| it.hostname.clone()));
    }
    let mut hosts = BTreeSet::new();
    for host in candidates {
        if !homes::needed_on(view, service, &host)?.is_empty() {
            hosts.insert(host);
        }
    }
    Ok(hosts)
}

/// The ties of the plan come first in a job, since a new server may join by itself.
pub fn as_planned(view: &View, work: &JobRecord) -> Phase {
    if work.approved.forecast.ties.is_empty() {
        return Ok(());
    }
    for (service, tasks) in view.workloads()??.by_service() {
        if let Some(tie) = work.approved.forecast.ties.get(&service.name)
            && tie.constraints.iter().any(|it| !service.constraints.contains(it))
            && homes::of_tasks(view, &tasks).is_subset(&tie.hosts)
        {
            return Err(apply(service, tie.clone(), SpecEdit::default()));
        }
    }
    Ok(())
}

/// Every action passes through here, so no job can widen a service's choice of nodes unnoticed.
pub fn before(view: &View, action: &Action) -> Phase {
    change_by(view, action).map_or(Ok(()), |change| make(view, &change))
}

/// Makes the ties that the change needs.
pub fn make(view: &View, change: &Change) -> Phase {
    let services = &view.workloads()??.services;
    let held = view.operation.current.iter().flat_map(|work| work.detours.held.keys());
    let is_stopped =
        |name: &&String| services.iter().any(|it| it.name == **name && it.is_scaled_to_zero());
    let Outlook { ties, evictions } =
        outlook(view, change, &held.filter(is_stopped).cloned().collect())?;
    refuse_if_any(evictions)?;
    match services.iter().find_map(|service| Some((service, ties.get(&service.name)?))) {
        Some((service, tie)) => Err(apply(service, tie.clone(), SpecEdit::default())),
        None => Ok(()),
    }
}

fn change_by(view: &View, action: &Action) -> Option<Change> {
    let mut change = if let Action::Promote(node) | Action::PromoteStandIn(node) = action {
        Change::of_role(view.raft.node(&node.id)?, Role::Manager)
    } else if let Action::Demote(node) = action {
        Change::of_role(view.raft.node(&node.id)?, Role::Worker)
    } else if let Action::Restore { node, labels, availability } = action {
        let before = view.raft.node(&node.id)?.clone();
        let mut after = Node { availability: *availability, ..before.clone() };
        after.labels.extend(labels.clone());
        Change { before, after, usual: None }
    } else {
        return None;
    };
    change.usual = usual(view, &change.after);
    // Nothing must hold up the demotion of a manager that is lost.
    let can_run_tasks = change.after.availability != Availability::Drain
        && !(change.before.is_lost_to_peers() && change.after.role != change.before.role);
    can_run_tasks.then_some(change)
}

fn usual(view: &View, after: &Node) -> Option<Node> {
    let work = view.operation.current.as_ref();
    if after.stands_in_for().is_some() || view.operation.stand_in() == Some(&after.id) {
        return (after.role == Role::Worker).then(|| after.clone());
    }
    let work = work.filter(|work| *work.node() == after.hostname)?;
    let job = &work.approved;
    if job.activates() || (job.changes_membership() && !job.leaves_swarm()) {
        return view.operation.is_aborted.then(|| after.clone());
    }
    Some(Node {
        role: if job.is_worker { Role::Worker } else { Role::Manager },
        labels: work.labels.clone(),
        availability: work.availability,
        ..after.clone()
    })
}
