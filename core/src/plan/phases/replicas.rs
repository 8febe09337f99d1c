//! Waiting for services: for their updates to finish, and for their replicas to run.

use std::collections::{BTreeMap, BTreeSet};

use super::homes;
use crate::cluster::restarts::{self, Trouble, has_no_attempt_left};
use crate::cluster::{
    Availability, Mode, Node, NodeId, NodeState, Service, Task, TaskState, Workloads, placement,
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
    short_of_counts(&work.service_counts, workloads)
}

/// `counts` are as [`counts`] gave them earlier.
pub fn short_of_counts<'a>(
    counts: &BTreeMap<String, usize>,
    workloads: &'a Workloads,
) -> Vec<Shortfall<'a>> {
    short_of(workloads, |service| {
        let earlier = counts.get(&service.id).copied().unwrap_or(0);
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

/// The same, and the global services that lack a task on a node that should have one.
pub fn short_of_wanted<'a>(nodes: &[Node], workloads: &'a Workloads) -> Vec<Shortfall<'a>> {
    let is_up = |it: &&Node| it.availability == Availability::Active && it.state != NodeState::Down;
    short_of(workloads, |service| match service.mode {
        Mode::Replicated(replicas) => replicas,
        Mode::Global => {
            nodes.iter().filter(is_up).filter(|it| placement::is_allowed_now(service, it)).count()
        }
        Mode::Job => 0,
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

    /// It serves, nothing has failed, and each missing replica is starting on a node.
    pub fn is_catching_up(&self) -> bool {
        let is_starting = |task: &&&Task| {
            task.is_wanted && task.state == TaskState::Starting && task.host().is_some()
        };
        !self.is_down()
            && self.trouble().is_none()
            && serving(&self.tasks) + self.tasks.iter().filter(is_starting).count() >= self.expected
    }

    /// Reads like "1 of 3".
    pub fn progress(&self) -> String {
        format!("{} of {}", serving(&self.tasks), self.expected)
    }

    /// Whether the scheduler has found no node for one of its tasks.
    pub fn fits_nowhere(&self) -> bool {
        self.tasks.iter().any(|it| it.awaits_node() && it.error.is_some())
    }

    /// How each replica stands. A global service has one on each node.
    fn troubles(&self) -> Vec<Option<Trouble>> {
        if self.service.mode != Mode::Global {
            return vec![self.trouble()];
        }
        let mut by_node = BTreeMap::<_, Vec<_>>::new();
        self.tasks.iter().for_each(|it| by_node.entry(&it.node_id).or_default().push(*it));
        let has_failed = |tasks: &&Vec<&Task>| tasks.iter().rev().take(2).any(|it| it.has_failed);
        by_node.values().filter(has_failed).map(|tasks| restarts::trouble(tasks)).collect()
    }

    pub fn has_failed(&self) -> bool {
        self.troubles().iter().any(Option::is_some)
    }

    /// Whether its restart policy allows no further try.
    pub fn has_no_try_left(&self) -> bool {
        (self.service.never_restarts || self.service.restart_limit.is_some())
            && self.troubles().contains(&Some(Trouble::GivenUp))
    }

    pub fn is_given_up(&self) -> bool {
        self.trouble() == Some(Trouble::GivenUp)
    }

    fn wait(&self) -> Step {
        let what = format!("to run all its replicas ({} so far)", self.progress());
        await_service(self.service, &self.tasks, &what)
    }

    /// What cannot clear by itself is not waited for.
    fn wait_or_refuse(&self) -> Step {
        if self.has_no_try_left() { self.refuse() } else { self.wait() }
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
    fn a_global_service_has_no_try_left_once_one_node_has_given_its_task_up() {
        let has_no_try_left = |tasks: &[&Task]| {
            let service = Service { never_restarts: true, ..Service::default() };
            Shortfall { service: &service, tasks: tasks.to_vec(), expected: 2 }.has_no_try_left()
        };
        let on =
            |node: &str, task: &Task| Task { node_id: Some(NodeId(node.into())), ..task.clone() };
        let serving = Task { is_wanted: true, state: TaskState::Running, ..Task::default() };
        let stopped = Task { state: TaskState::Ended, ..Task::default() };
        let failed = Task { has_failed: true, ..stopped.clone() };
        assert!(has_no_try_left(&[&on("a", &serving), &on("b", &failed)]));
        assert!(!has_no_try_left(&[&on("a", &serving), &on("b", &stopped)]));
        assert!(!has_no_try_left(&[&on("b", &failed), &on("b", &serving)]));
    }
}
