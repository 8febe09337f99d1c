//! Waiting for services: for their updates to finish, and for their replicas to run.

use std::collections::{BTreeMap, BTreeSet};

use super::homes;
use crate::cluster::restarts::{self, Trouble, has_no_attempt_left};
use crate::cluster::{
    Availability, Mode, Node, NodeId, NodeState, Service, Task, Workloads, placement,
};
use crate::plan::guards::services::unfinished_updates;
use crate::plan::protocol::{Fact, Phase, Step, View, WaitKind, wait_out};
use crate::plan::record::JobRecord;
use crate::problem::{Cause, Override, hint, quoted, shell, swarmctl};

/// A service that has fewer replicas than it should.
pub struct Shortfall<'a> {
    pub service: &'a Service,
    pub tasks: Vec<&'a Task>,
    expected: usize,
}

fn serving(tasks: &[&Task]) -> usize {
    tasks.iter().filter(|task| task.is_serving()).count()
}

/// Serving replicas by service ID, less the services that lose one for good with a dead node.
pub fn counts(workloads: &Workloads, dead: Option<&NodeId>) -> BTreeMap<String, usize> {
    let lasting = workloads.by_service().filter(|(service, tasks)| {
        service.mode != Mode::Job && !dead.is_some_and(|node| loses_task_on(service, tasks, node))
    });
    lasting.map(|(service, tasks)| (service.id.clone(), serving(&tasks))).collect()
}

pub fn shortfalls<'a>(work: &JobRecord, workloads: &'a Workloads) -> Vec<Shortfall<'a>> {
    short_of(workloads, |service| {
        let earlier = work.service_counts.get(&service.id).copied().unwrap_or(0);
        match service.mode {
            Mode::Replicated(replicas) => earlier.min(replicas),
            Mode::Global | Mode::Job => earlier,
        }
    })
}

/// The replicated services that run fewer replicas than their specs ask for.
pub fn short_of_spec(workloads: &Workloads) -> Vec<Shortfall<'_>> {
    short_of(workloads, |service| match service.mode {
        Mode::Replicated(replicas) => replicas,
        Mode::Global | Mode::Job => 0,
    })
}

/// A replica that has finished its work is not missing.
fn short_of<'a>(workloads: &'a Workloads, count: impl Fn(&Service) -> usize) -> Vec<Shortfall<'a>> {
    let shortfall = |(service, tasks): (&'a Service, Vec<&'a Task>)| {
        let expected = count(service).saturating_sub(restarts::finished(service, &tasks));
        (serving(&tasks) < expected).then_some(Shortfall { service, tasks, expected })
    };
    workloads.by_service().filter_map(shortfall).collect()
}

/// The services that had a replica at the start, and have none now.
fn down(work: &JobRecord, workloads: &Workloads) -> BTreeSet<String> {
    let all = shortfalls(work, workloads).into_iter().filter(Shortfall::is_down);
    all.map(|shortfall| shortfall.service.name.clone()).collect()
}

/// A service that has come up without its data is not back.
pub fn note_down(view: &View, work: &JobRecord) -> Phase {
    let workloads = view.workloads()??;
    let mut down = down(work, workloads);
    let stopped = workloads.services.iter().filter(|it| it.is_scaled_to_zero()).map(|it| &it.name);
    down.extend(stopped.filter(|name| work.detours.held.contains_key(*name)).cloned());
    if !work.services_down.is_subset(&down) {
        down.extend(homes::strays(view)?.into_keys().filter(|it| work.services_down.contains(it)));
    }
    if down == work.services_down { Ok(()) } else { Err(Fact::ServicesDown(down).into()) }
}

pub fn await_updates(workloads: &Workloads) -> Phase {
    wait_out(WaitKind::Tasks, "the service updates to finish", &unfinished_updates(workloads))
}

/// Waits for a service that may never come back. It gives way at half the deadline, which would
/// stop the operation.
pub fn wait_a_while(view: &View, work: &JobRecord, shortfall: &Shortfall) -> Phase {
    match work.services_awaited_since {
        None => Err(Fact::AwaitingServices.into()),
        Some(since) if view.since(since) < view.config.timeouts.tasks / 2 => Err(shortfall.wait()),
        Some(_) => Ok(()),
    }
}

/// Waits for the services that matter, less those whose outage the operator has accepted.
pub fn await_counts(view: &View, work: &JobRecord, matters: impl Fn(&Service) -> bool) -> Phase {
    await_first(view, shortfalls(work, view.workloads()??), matters)
}

/// Waits for as many replicas as each spec asks for, however many there were at the start.
pub fn await_in_full(view: &View, matters: impl Fn(&Service) -> bool) -> Phase {
    await_first(view, short_of_spec(view.workloads()??), matters)
}

fn await_first(view: &View, all: Vec<Shortfall>, matters: impl Fn(&Service) -> bool) -> Phase {
    let first = all.iter().find(|it| {
        matters(it.service)
            && !view.accepts_outage(&it.service.name)
            && !it.runs_wherever_it_can(view.raft.nodes)
    });
    first.map_or(Ok(()), |shortfall| Err(shortfall.wait_or_refuse()))
}

pub fn last_error(tasks: &[&Task]) -> String {
    let error = tasks.iter().rev().find_map(|task| task.error.as_ref());
    error.map(|error| format!(" (last task error: {error})")).unwrap_or_default()
}

pub fn await_service(service: &Service, tasks: &[&Task], what: &str) -> Step {
    let name = &service.name;
    WaitKind::Tasks.wait(
        format!("service {} {what}{}", service.name, last_error(tasks)),
        hint!(
            "see why with: {}; to go on without it: {}",
            shell!("docker service ps --no-trunc {}", quoted(name)),
            swarmctl!("resume", Override::AcceptOutage.of(name))
        ),
    )
}

/// Whether a task on the node would get no successor.
pub fn loses_task_on(service: &Service, tasks: &[&Task], node: &NodeId) -> bool {
    let mut here = tasks.iter().filter(|task| task.is_wanted_on(node));
    matches!(service.mode, Mode::Replicated(_))
        && here.any(|task| service.never_restarts || has_no_attempt_left(service, task, tasks))
}

impl Shortfall<'_> {
    pub fn trouble(&self) -> Option<Trouble> {
        let is_replicated = matches!(self.service.mode, Mode::Replicated(_));
        // During an update, the updater starts the successors, and may do so a moment later.
        let is_updating = self.service.unfinished_update.as_deref() == Some("updating");
        restarts::trouble(&self.tasks)
            .filter(|trouble| is_replicated && !(is_updating && *trouble == Trouble::GivenUp))
    }

    /// A global service that runs on each node that may have it is not short. It had more tasks if
    /// a node has gone Down since, or if a stand-in was still a manager.
    pub fn runs_wherever_it_can(&self, nodes: &[Node]) -> bool {
        let wants_task = |node: &&Node| {
            node.availability == Availability::Active
                && placement::is_allowed_now(self.service, node)
        };
        let lacks_task = |node: &&Node| !self.tasks.iter().any(|task| task.serves_on(&node.id));
        let idle: Vec<_> = nodes.iter().filter(wants_task).filter(lacks_task).collect();
        self.service.mode == Mode::Global && idle.iter().all(|node| node.state == NodeState::Down)
    }

    pub fn is_down(&self) -> bool {
        serving(&self.tasks) == 0
    }

    /// Whether its replicas only need time: none is failing, and the scheduler has refused none.
    pub fn is_starting(&self) -> bool {
        let fits_nowhere = |it: &&Task| it.awaits_node() && it.error.is_some();
        self.trouble().is_none() && !self.tasks.iter().any(fits_nowhere)
    }

    pub fn is_given_up(&self) -> bool {
        self.trouble() == Some(Trouble::GivenUp)
    }

    fn wait(&self) -> Step {
        let (serving, expected) = (serving(&self.tasks), self.expected);
        let what = format!("to run all its replicas ({serving} of {expected} so far)");
        await_service(self.service, &self.tasks, &what)
    }

    /// What cannot clear by itself is not waited for.
    fn wait_or_refuse(&self) -> Step {
        if self.has_limited_restarts() && self.is_given_up() { self.refuse() } else { self.wait() }
    }

    /// Decides that for a service that is expected on `node`, which may be a global one.
    pub fn wait_or_refuse_on(&self, node: &NodeId) -> Step {
        let here = self.tasks.iter().filter(|task| task.node_id.as_ref() == Some(node));
        let here: Vec<_> = here.copied().collect();
        let is_given_up = self.service.mode == Mode::Global
            && here.last().is_some_and(|task| task.has_failed)
            && restarts::trouble(&here) == Some(Trouble::GivenUp);
        if self.has_limited_restarts() && is_given_up {
            self.refuse()
        } else {
            self.wait_or_refuse()
        }
    }

    fn has_limited_restarts(&self) -> bool {
        self.service.never_restarts || self.service.restart_limit.is_some()
    }

    fn refuse(&self) -> Step {
        let Self { service, tasks, expected } = self;
        let serving = serving(tasks);
        let name = &service.name;
        Cause::Outage.refuse(
            format!(
                "service {} runs {serving} of its {expected} replicas, and its restart policy \
                 allows no further try{}",
                service.name,
                last_error(tasks)
            ),
            hint!(
                "fix the cause, then start it again: {}; or go on without it: {}",
                shell!("docker service update --force --detach {}", quoted(name)),
                swarmctl!("resume", Override::AcceptOutage.of(name))
            ),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::TaskState;

    #[test]
    fn a_service_that_fails_or_fits_nowhere_is_not_starting() {
        let is_starting = |tasks: &[&Task]| {
            let service = Service { mode: Mode::Replicated(1), ..Service::default() };
            Shortfall { service: &service, tasks: tasks.to_vec(), expected: 1 }.is_starting()
        };
        let new = Task { is_wanted: true, state: TaskState::Starting, ..Task::default() };
        let refused = Task { error: Some("no suitable node".into()), ..new.clone() };
        let stopped = Task { state: TaskState::Ended, ..Task::default() };
        let failed = Task { has_failed: true, ..stopped.clone() };
        assert!(is_starting(&[&new]) && is_starting(&[&stopped, &new]));
        assert!(!is_starting(&[&refused]));
        assert!(!is_starting(&[&failed, &new]));
        assert!(!is_starting(&[&stopped]));
    }
}
