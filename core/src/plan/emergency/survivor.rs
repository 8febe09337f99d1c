//! Restarting the survivor's Docker after a force.
//!
//! A forced node is not announced to the overlay networks again (moby/moby#34987). Until its Docker
//! restarts, it has no mesh or virtual-IP traffic with the nodes that join later. It is drained
//! meanwhile, since it leads, and no task is rescheduled while the others elect a leader.

use super::regrow;
use crate::cluster::{Availability, Labels, Node, Task, TaskState};
use crate::plan::phases::cut_off::{can_be_unlocked, lasting_harm};
use crate::plan::phases::{admit, supply};
use crate::plan::protocol::{Action, Context, Fact, Phase, View, WaitKind};
use crate::plan::record::{Recovery, Source, SurvivorRestart};
use crate::problem::{hint, shell};

/// The first try may have been cut short by a kill.
const MOST_TRIES: u8 = 2;

/// A Docker that was started without a leader joins no overlay network at all. A restored server
/// has no work yet, so nothing is gained by waiting for further managers.
pub fn restart_restored(context: &Context, recovery: &Recovery) -> Phase {
    let node = recovery.survivor.clone();
    let (Source::Backup { .. }, Some(it)) = (&recovery.source, &recovery.restart) else {
        return Ok(());
    };
    if context.snapshot.is_locked(&node) {
        return Err(Action::Unlock { node }.into());
    }
    if it.tries > 0 || !can_be_unlocked(context, &node)? {
        return Ok(());
    }
    Err(Action::RestartSurvivor { node }.into())
}

pub fn restart(context: &Context, recovery: &Recovery) -> Phase {
    let Some(it) = recovery.restart.as_ref().filter(|_| context.operation.current.is_none()) else {
        return Ok(());
    };
    let name = &recovery.survivor;
    if it.tries > 0 && context.snapshot.is_locked(name) && context.view().is_ok() {
        return Err(Action::Unlock { node: name.clone() }.into());
    }
    let is_due = !it.is_done && it.put_off_because.is_none() && !context.operation.is_aborted;
    if !is_due && it.drained_from.is_none() {
        return Ok(());
    }
    let view = context.await_leader()?;
    let note = |it: SurvivorRestart| Err(Fact::SurvivorRestart(name.clone(), it).into());
    let Some(node) = view.raft.nodes.iter().find(|node| node.hostname == *name) else {
        return note(SurvivorRestart { is_done: true, drained_from: None, ..it.clone() });
    };
    if is_due && let Some(why) = obstacle(&view, it, node)? {
        return note(SurvivorRestart { put_off_because: Some(why), ..it.clone() });
    }
    match it.drained_from {
        None => {
            let services = view.workloads()??.wanted_on(&node.id).map(|(service, _)| service);
            let moving: Vec<_> = services.filter(|service| service.is_rescheduled()).collect();
            supply::wherever_allowed(&view, &moving)?;
            // A further recovery would take the drain for the operator's.
            regrow::remember(recovery, name, node.into())?;
            note(SurvivorRestart { drained_from: Some(node.availability), ..it.clone() })
        }
        Some(_) if is_due => {
            evacuate(&view, node)?;
            view.await_calm()?;
            Err(Action::RestartSurvivor { node: name.clone() }.into())
        }
        Some(availability) => {
            admit::restore(&Labels::new(), availability, node)?;
            note(SurvivorRestart { drained_from: None, ..it.clone() })
        }
    }
}

/// Why the restart would cost more than it mends.
fn obstacle(view: &View, it: &SurvivorRestart, node: &Node) -> Phase<Option<String>> {
    let name = &node.hostname;
    if it.drained_from.is_none() && view.raft.members.len() > 2 {
        view.await_steady(None)?;
    }
    let why = if view.raft.tolerance().unwrap_or(0) == 0 {
        "the swarm cannot lose a manager"
    } else if it.tries >= MOST_TRIES {
        "that has failed"
    } else if view.snapshot.engine(name).is_err() {
        "it does not answer"
    } else if !can_be_unlocked(view, name)? {
        "swarmctl could not unlock it afterwards"
    } else if it.drained_from.is_none() {
        return lasting_harm(view, node);
    } else {
        return Ok(None);
    };
    Ok(Some(why.into()))
}

/// Its tasks get a while to start elsewhere. The comparison at the end names one that has not.
fn evacuate(view: &View, node: &Node) -> Phase {
    if node.availability != Availability::Drain {
        return Err(Action::Drain(node.into()).into());
    }
    let is_moving = |task: &Task| {
        let is_starting = task.state == TaskState::Starting && task.error.is_none();
        task.occupies(&node.id) || (task.is_wanted && is_starting && task.host().is_some())
    };
    let tasks = &view.workloads()??.tasks;
    if !tasks.iter().any(is_moving) || view.evidence.has_waited_out(WaitKind::Grace) {
        return Ok(());
    }
    let hint = hint!("see why with: {}", shell!("docker node ps --no-trunc {}", node.id));
    Err(WaitKind::Grace.wait(format!("the tasks to leave {}", node.hostname), hint).giving_way())
}
