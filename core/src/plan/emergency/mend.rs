//! The goal of curing nodes on their own hosts. It needs no leader, and so takes no lock. Nothing is
//! owed if it stops: the next `rejoin` examines the hosts again.

use super::survey;
use crate::cluster::diagnosis::{Ailment, Diagnosis};
use crate::cluster::quorum::Condition;
use crate::cluster::{NodeState, SwarmState, majority};
use crate::plan::guards::diagnosis;
use crate::plan::phases::leftovers;
use crate::plan::protocol::{Action, Context, Fact, Phase, WaitKind};
use crate::plan::record::{Cure, Mending};
use crate::problem::{Cause, hint, swarmctl};

pub fn run(context: Context, mending: &Mending) -> Phase {
    if mending.leads_on || context.operation.has_swept {
        return Ok(());
    }
    for (node, cure) in &mending.cures {
        let action = Action::Cure { node: node.clone(), cure: cure.clone() };
        // A lost reply may hide that it has worked, and a leader tells the others what they lack.
        let may_be_needless = context.evidence.has_tried(&action)
            || (*node != mending.node && context.view().is_ok());
        let is_done = context.evidence.has_succeeded(&action)
            || (may_be_needless && diagnosis::of(&context, node)?.is_none());
        if !is_done {
            // A worker that starts before the managers finds their gossip only a minute later.
            let follows_managers = !context.config.is_manager(node)
                && mending.cures.iter().any(|(other, _)| context.config.is_manager(other));
            if follows_managers {
                unlock(&context, mending)?;
                await_leader(&context, mending)?;
            }
            keep_quorum(&context, node, cure)?;
            return Err(action.into());
        }
    }
    unlock(&context, mending)?;
    await_return(&context, mending)?;
    let view = context.await_leader()?;
    for (node, _) in &mending.cures {
        let _ = leftovers::delete_set_aside(&view, node)?;
    }
    Err(Fact::Swept.into())
}

/// One or two managers cannot do without either, which the plan has said.
fn keep_quorum(context: &Context, name: &str, cure: &Cure) -> Phase {
    let Ok(view) = context.view() else { return Ok(()) };
    let (members, others) =
        (view.raft.members.len(), view.raft.live().filter(|it| it.hostname != name));
    let votes = view.raft.member_named(name).is_some_and(|it| !it.node.is_lost_to_peers());
    if !votes
        || members < 3
        || others.count() >= majority(members)
        || matches!(cure, Cure::ShedIdentity | Cure::Prune)
    {
        return Ok(());
    }
    let hint = hint!("see to the other managers first: {}", swarmctl!("quorum"));
    Err(WaitKind::Raft.wait(format!("a live majority without {name}"), hint))
}

/// An unlock that no quorum follows leaves dockerd hanging.
fn unlock(context: &Context, mending: &Mending) -> Phase {
    let mut cured = mending.cures.iter().map(|(node, _)| node);
    let Some(node) = cured.find(|node| context.snapshot.is_locked(node)) else { return Ok(()) };
    let verdict = survey::verdict(context)?;
    let up = verdict.count(|it| {
        matches!(it.condition, Condition::Live | Condition::Running | Condition::Locked)
    });
    match up >= majority(verdict.members()) {
        true => Err(Action::Unlock { node: node.clone() }.into()),
        false => Ok(()),
    }
}

/// Those of the nodes in the plan, and those of the others.
fn diagnoses(context: &Context, mending: &Mending) -> Phase<(Vec<Diagnosis>, Vec<Diagnosis>)> {
    let is_in_plan = |it: &Diagnosis| mending.cures.iter().any(|(node, _)| *node == it.node);
    Ok(diagnosis::of_all(context)?.into_iter().partition(is_in_plan))
}

fn stop_at_further_fault(left: &[Diagnosis], name: &str) -> Phase {
    if left.iter().any(|it| it.node == name && it.cause.is_mended_in_place()) {
        return Err(Fact::LeadsOn.into());
    }
    let by_hand = left.iter().find(|it| it.cause == Ailment::Settings);
    by_hand.map_or(Ok(()), |it| Err(it.problem().into()))
}

fn await_leader(context: &Context, mending: &Mending) -> Phase {
    let (snapshot, is_manager) =
        (context.snapshot, |it: &Diagnosis| context.config.is_manager(&it.node));
    if snapshot.listed_nodes().is_some() {
        return Ok(());
    }
    let ((mut left, others), verdict) = (diagnoses(context, mending)?, survey::verdict(context)?);
    left.retain(is_manager);
    stop_at_further_fault(&left, &mending.node)?;
    let mut ailing = others.iter().chain(&left).filter(|it| is_manager(it));
    let hint = ailing.next().map_or(&verdict.hint, |it| &it.hint);
    let is_starting = left.iter().any(|it| it.cause != Ailment::Locked)
        || snapshot.engine(&mending.node).is_ok_and(|it| it.state == SwarmState::Pending);
    if verdict.is_lost && !is_starting {
        let message = format!("the repair is made, but it is not enough: {}", verdict.summary);
        return Err(Cause::QuorumLost.refuse(message, hint));
    }
    Err(WaitKind::Restart.wait_because("a leader", Some(&verdict.summary), hint))
}

fn await_return(context: &Context, mending: &Mending) -> Phase {
    let (snapshot, name) = (context.snapshot, &mending.node);
    let again = swarmctl!("rejoin", name);
    if snapshot.engine(name).is_ok_and(|it| it.state == SwarmState::Inactive) {
        // The original takes its name back when it next registers.
        let mut nodes = snapshot.listed_nodes().unwrap_or_default().iter();
        return match nodes.any(|it| it.hostname == *name && it.state != NodeState::Down) {
            true => Err(WaitKind::Restart.wait(format!("the swarm to forget {name}"), again)),
            false => Err(Fact::LeadsOn.into()),
        };
    }
    let (left, _) = diagnoses(context, mending)?;
    let has_pruned = mending.cures.iter().any(|(_, cure)| *cure == Cure::Prune);
    if has_pruned && diagnosis::examine(context, |it| it.has_full_disk(name))? {
        return Err(Fact::LeadsOn.into());
    }
    stop_at_further_fault(&left, name)?;
    await_leader(context, mending)?;
    let is_back = |node: &String| {
        snapshot.engine(node).is_ok_and(|it| it.state == SwarmState::Active)
            && (snapshot.listed_nodes().into_iter().flatten())
                .any(|it| Some(&it.id) == snapshot.own_id(node) && it.state == NodeState::Ready)
    };
    let mut cured = mending.cures.iter().map(|(node, _)| node);
    match (left.iter().find(|it| it.cause != Ailment::StaleRecord), cured.find(|it| !is_back(it))) {
        (Some(it), _) => {
            let what = format!("{} to be back in the swarm", it.node);
            Err(WaitKind::Restart.wait_because(what, Some(&it.message), &it.hint))
        }
        (_, Some(node)) => {
            Err(WaitKind::Restart.wait(format!("{node} to be Ready"), swarmctl!("quorum")))
        }
        _ => Ok(()),
    }
}
