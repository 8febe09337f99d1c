//! Moving the work off a node, at no cost that the plan has not named.

use std::collections::BTreeSet;

use super::{hold, moves, replicas, traces};
use crate::cluster::{Availability, Mode, Node, NodeState, Workloads};
use crate::plan::guards::blockers::{self, Blocker};
use crate::plan::guards::data;
use crate::plan::guards::forecast::{self, DrainOutlook};
use crate::plan::protocol::{Action, Fact, Phase, Step, View, WaitKind, refuse_if_any, wait_out};
use crate::plan::record::{Approval, JobRecord, Proposal};
use crate::problem::{Problem, hint, shell};

/// A drain endangers only data that a service needs. Other jobs destroy all of it.
pub fn data_problems(view: &View, proposal: &Proposal, node: &Node) -> Phase<Vec<Problem>> {
    if proposal.ends_server() {
        return Ok(data::inspect(view, &proposal.node)?.problems);
    }
    let items = match view.local_data(&proposal.node)? {
        Ok(items) => items,
        Err(problem) => return Ok(vec![problem.clone()]),
    };
    let planned = hold::applied(view.workloads()??, &proposal.forecast.tied.held, &proposal.node);
    let blockers = blockers::left_behind(view.config, view.raft.nodes, &planned, items, node);
    let standing = blockers.iter().filter(|blocker| !blocker.is_lifted(view.overrides()));
    Ok(standing.map(Blocker::problem).collect())
}

pub fn run(view: &View, work: &JobRecord, node: &Node) -> Phase {
    // One healthy sample proves little: a host name can alternate between two IDs.
    if node.availability != Availability::Drain {
        view.await_steady(work.departure.failed.is_some().then_some(&node.id))?;
    }
    drain(view, work, node, &BTreeSet::new())
}

/// For a node that comes back. A service that serves elsewhere may start its missing replica
/// meanwhile, since the job does not end without it. The managers have until the node's demotion
/// or reboot to prove steady.
pub fn for_a_while(view: &View, work: &JobRecord, node: &Node) -> Phase {
    if node.availability != Availability::Drain {
        view.await_one_change_at_a_time()?;
        view.await_healthy(None)?;
        wait_out(WaitKind::Raft, "a second look at the managers", view.unsettled().as_slice())?;
    }
    let short = replicas::shortfalls(work, view.workloads()??);
    let catching_up = short.iter().filter(|it| it.is_catching_up()).map(|it| &it.service.name);
    drain(view, work, node, &catching_up.collect())
}

fn drain(view: &View, work: &JobRecord, node: &Node, catching_up: &BTreeSet<&String>) -> Phase {
    if work.evacuation.is_drained && node.availability == Availability::Drain {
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
            hint!("see why with: {}", shell!("docker node ps --no-trunc {}", node.id)),
        ));
    }
    let waiting = work.approved.forecast.waiting.clone();
    replicas::await_counts(view, work, |it| {
        it.mode != Mode::Global && !waiting.contains(&it.name) && !catching_up.contains(&it.name)
    })?;
    moves::finish(view, work, node)?;
    replicas::note_down(view, work)?;
    let accepted = workloads.services.iter().filter(|it| view.accepts_outage(&it.name));
    let not_awaited = accepted.map(|service| service.name.clone()).collect();
    Err(Fact::Drained { not_awaited, waiting }.into())
}

fn move_first(view: &View, work: &JobRecord, workloads: &Workloads, node: &Node) -> Phase {
    if view.snapshot.engine(work.node()).is_ok() {
        refuse_if_any(data_problems(view, &work.approved, node)?)?;
    }
    moves::await_started(view, work, workloads, node)?;
    let planned = hold::applied(workloads, &work.approved.forecast.tied.held, work.node());
    let due = check_again(view, work, &planned, node)?;
    if !work.approved.forecast.waiting.is_empty() {
        hold::tie_replicas(view, work, node)?;
        // A spec cannot be saved again once its replica waits.
        traces::tidy(view)?;
    }
    hold::begin(view, work, node)?;
    moves::start_next(view, work, workloads, node, &due)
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
    let mut fresh = work.approved.revised(|it| it.moves.clear());
    let DrainOutlook { problems, fetches } =
        forecast::drain(view, view.raft.nodes, workloads, node, &mut fresh)?;
    refuse_if_any(problems)?;
    let moves = fresh.forecast.moves.clone();
    fresh.forecast.moves.extend(work.approved.forecast.moves.iter().cloned());
    if !Approval::of(&work.approved).covers(&fresh) {
        return Err(Step::Confirm(fresh));
    }
    if !fetches.is_empty() {
        return Err(Action::FetchImages { fetches, is_required: true }.into());
    }
    Ok(moves)
}
