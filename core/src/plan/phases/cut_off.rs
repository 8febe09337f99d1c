//! Restarting Docker on a node that a recovery has left cut off from the overlay networks.
//!
//! A force is not the only cause. An unlock too starts Swarm again inside a running Docker, which
//! then may not announce its endpoints, or not gossip at all. Only a probe shows that.

use super::{homes, replicas};
use crate::cluster::health::{Defect, Health};
use crate::cluster::{Node, hazards, placement};
use crate::plan::guards::comeback;
use crate::plan::protocol::{Action, Context, KeyFit, Phase, View, WaitKind};
use crate::problem::{hint, swarmctl};

/// A survivor may have had one before, which has not helped.
const MOST_RESTARTS: usize = 2;

fn restart_of(node: &str) -> Action {
    Action::RestartSurvivor { node: node.into() }
}

/// What a restart does not cure is named by the comparison.
pub fn restart(view: &View, health: &Health) -> Phase {
    for defect in health.defects.iter().filter(|it| it.subject.kind.is_cut()) {
        let Some(node) = curable(view, defect)? else { continue };
        // The nodes learn of each other by gossip, which takes some seconds.
        if !view.evidence.has_waited_out(WaitKind::Grace) {
            let what = format!("this to work again: {}", defect.subject);
            return Err(WaitKind::Grace.wait(what, &defect.hint).giving_way());
        }
        view.await_calm()?;
        return Err(restart_of(&node.hostname).into());
    }
    Ok(())
}

/// The one node at fault, if its restart costs nothing that lasts.
fn curable<'a>(view: &View<'a>, defect: &Defect) -> Phase<Option<&'a Node>> {
    let [name] = Vec::from_iter(&defect.subject.nodes)[..] else { return Ok(None) };
    let Some(node) = view.own_node(name) else { return Ok(None) };
    // A sole manager leads again by itself.
    let can_spare_manager = view.raft.tolerance().unwrap_or(0) > 0 || view.raft.members.len() == 1;
    let is_curable = !view.operation.is_aborted
        && view.evidence.tries().filter(|it| **it == restart_of(name)).count() < MOST_RESTARTS
        && (node.seat.is_none() || (can_spare_manager && can_be_unlocked(view, name)?))
        && comeback::obstacles(view, name, hazards::Restart::Daemon)?.is_empty()
        && lasting_harm(view, node)?.is_none();
    Ok(is_curable.then_some(node))
}

/// Nothing else is done until a node that has just been restarted is back.
pub fn await_return(context: &Context) -> Phase {
    let last =
        context.evidence.successes().filter(|it| !matches!(it, Action::Unlock { .. })).last();
    if let Some(Action::RestartSurvivor { node: name }) = last {
        if context.snapshot.is_locked(name) {
            return Err(Action::Unlock { node: name.clone() }.into());
        }
        let is_starting =
            context.snapshot.listed_nodes().is_none() || context.snapshot.is_unwell(name);
        if is_starting && context.snapshot.answers(name) {
            let hint = hint!("see why: {}; then go on: {}", swarmctl!("nodes"), swarmctl!("dr"));
            return Err(WaitKind::Restart.wait(format!("{name} to be back"), hint));
        }
    }
    Ok(())
}

pub fn can_be_unlocked(context: &Context, name: &str) -> Phase<bool> {
    Ok(matches!(context.key_fit(name)?, Ok(KeyFit::NotLocked | KeyFit::Fits)))
}

/// What a restart of its Docker would cost for good.
pub fn lasting_harm(view: &View, node: &Node) -> Phase<Option<String>> {
    let workloads = view.workloads()??;
    for (service, others) in placement::destinations(view.raft.nodes, workloads, &node.id) {
        if !others.is_empty() && !homes::needed_on(view, service, &node.hostname)?.is_empty() {
            return Ok(Some(format!("{} could start elsewhere, without its data", service.name)));
        }
    }
    let mut there = workloads.wanted_on(&node.id);
    if let Some((service, _)) =
        there.find(|(service, tasks)| replicas::loses_task_on(service, tasks, &node.id))
    {
        return Ok(Some(format!("Swarm would not start the task of {} again", service.name)));
    }
    let containers = view.plain_containers(&node.hostname)?.unwrap_or_default();
    let doomed = containers.iter().find(|it| it.is_running() && it.is_removed_on_exit);
    Ok(doomed.map(|it| format!("the plain container {} would be removed", it.name)))
}
