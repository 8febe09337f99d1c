//! Moving the work off a node without an outage that the operator has not seen.

use std::collections::BTreeSet;

use super::replicas;
use crate::cluster::{Availability, Constraint, Mode, Node, NodeState, Service, Task, Workloads};
use crate::plan::guards::blockers::{self, Blocker};
use crate::plan::guards::data;
use crate::plan::guards::forecast::{self, Forecast};
use crate::plan::protocol::{Action, Fact, Phase, Step, View, WaitKind, refuse_if_any};
use crate::plan::record::{JobRecord, Proposal};
use crate::problem::{Cause, Problem, quoted};

/// A drain endangers only data that a service needs. Other jobs destroy all of it.
pub fn data_problems(view: &View, proposal: &Proposal, node: &Node) -> Phase<Vec<Problem>> {
    if proposal.ends_server() {
        return Ok(data::inspect(view, &proposal.node)?.problems);
    }
    let items = match view.local_data(&proposal.node)? {
        Ok(items) => items,
        Err(problem) => return Ok(vec![problem.clone()]),
    };
    let blockers =
        blockers::left_behind(view.config, view.raft.nodes, view.workloads()??, items, node);
    Ok(blockers
        .iter()
        .filter(|blocker| !blocker.is_lifted(view.overrides()))
        .map(Blocker::problem)
        .collect())
}

fn keep_off(service: &Service, node: &Node, is_kept_off: bool) -> Step {
    Action::KeepOff { service: service.into(), node: node.into(), is_kept_off }.into()
}

/// Whether we added the constraint. A service that had it of its own had no task there to move.
fn is_kept_off(work: &JobRecord, service: &Service, node: &Node) -> bool {
    work.approved.moves.contains(&service.name)
        && service.constraints.contains(&Constraint::keeping_off(&node.id))
}

pub fn restore_specs(view: &View, work: &JobRecord, node: &Node) -> Phase {
    if work.approved.moves.is_empty() {
        return Ok(());
    }
    match view.workloads()??.services.iter().find(|service| is_kept_off(work, service, node)) {
        Some(service) => Err(keep_off(service, node, false)),
        None => Ok(()),
    }
}

pub fn run(view: &View, work: &JobRecord, node: &Node) -> Phase {
    if work.evacuation().is_drained && node.availability == Availability::Drain {
        return Ok(());
    }
    let workloads = view.workloads()??;
    if node.availability != Availability::Drain {
        move_first(view, work, workloads, node)?;
        return Err(Action::Drain(node.into()).into());
    }
    // A node that is Down never reports that its tasks have stopped.
    let is_silent = node.state == NodeState::Down && !work.approved.ends_server();
    if let Some(task) = workloads.tasks.iter().find(|task| task.occupies(&node.id) && !is_silent) {
        let service =
            workloads.service(&task.service_id).map_or(&task.service_id, |service| &service.name);
        return Err(WaitKind::Tasks.wait(
            format!("a task of {service} to stop on {}", node.hostname),
            format!("see why with: docker node ps --no-trunc {}", node.id),
        ));
    }
    replicas::await_counts(view, work, |service| service.mode != Mode::Global)?;
    restore_specs(view, work, node)?;
    replicas::note_down(work, workloads)?;
    let accepted =
        workloads.services.iter().filter(|it| view.overrides().accept_outage.contains(&it.name));
    Err(Fact::Drained { not_awaited: accepted.map(|service| service.name.clone()).collect() }
        .into())
}

fn move_first(view: &View, work: &JobRecord, workloads: &Workloads, node: &Node) -> Phase {
    // One healthy sample proves little: a host name can alternate between two IDs.
    view.await_steady(work.departure().failed.is_some().then_some(&node.id))?;
    if view.snapshot.engine(work.node()).is_ok() {
        refuse_if_any(data_problems(view, &work.approved, node)?)?;
    }
    let stays =
        |tasks: &[&Task]| tasks.iter().any(|task| task.is_wanted && task.occupies(&node.id));
    let is_accepted = |service: &Service| view.overrides().accept_outage.contains(&service.name);
    let is_paused = |service: &Service| service.unfinished_update.as_deref() == Some("paused");
    let mut others = workloads.clone();
    for (service, tasks) in
        workloads.by_service().filter(|(service, _)| is_kept_off(work, service, node))
    {
        match (is_accepted(service), is_paused(service)) {
            // Taking our constraint away, after the drain, ends the pause.
            (true, true) => others.services.retain(|other| other.id != service.id),
            (false, true) => return Err(failed_move(service, &tasks).into()),
            (false, false) if stays(&tasks) => {
                return Err(replicas::await_service(service, &tasks, "to start elsewhere"));
            }
            (_, false) => {}
        }
    }
    replicas::await_updates(&others)?;

    let moves = check_again(view, work, workloads, node)?;
    let is_due = |it: &&Service| moves.contains(&it.name) && !is_kept_off(work, it, node);
    match workloads.services.iter().find(is_due) {
        Some(service) => Err(keep_off(service, node, true)),
        None => Ok(()),
    }
}

/// Swarm pauses an update whose new task fails, and nothing ends that pause by itself.
fn failed_move(service: &Service, tasks: &[&Task]) -> Problem {
    Cause::Outage.problem(
        format!("service {} did not start elsewhere{}", service.name, replicas::last_error(tasks)),
        format!(
            "undo the move with `swarmctl abort`, and fix the cause; or go on without the \
             service: swarmctl resume --accept-outage {}",
            quoted(&service.name)
        ),
    )
}

/// The preflight's forecast once more, and then its images. Returns the services to move first.
pub fn check_again(
    view: &View,
    work: &JobRecord,
    workloads: &Workloads,
    node: &Node,
) -> Phase<BTreeSet<String>> {
    if node.state == NodeState::Down {
        return Ok(BTreeSet::new());
    }
    let mut fresh = Proposal { moves: BTreeSet::new(), ..work.approved.clone() };
    let Forecast { problems, fetches } =
        forecast::drain(view, view.raft.nodes, workloads, node, &mut fresh)?;
    refuse_if_any(problems)?;
    let moves = fresh.moves.clone();
    fresh.moves.extend(work.approved.moves.iter().cloned());
    if !work.approved.covers(&fresh) {
        return Err(Step::Confirm(Box::new(fresh)));
    }
    if !fetches.is_empty() {
        return Err(Action::FetchImages { fetches, is_required: true }.into());
    }
    Ok(moves)
}
