//! Telling Raft a manager's new address. It learns one only at a promotion, and the node keeps its ID.

use std::net::SocketAddr;

use super::definition::Definition;
use super::effects::Effects;
use super::milestones;
use super::roll::await_worker_certificate;
use super::wording::Plan;
use crate::cluster::{Node, Role};
use crate::plan::guards::assessment::Assessment;
use crate::plan::guards::engine_bugs::Promotion;
use crate::plan::phases::{leftovers, verify};
use crate::plan::protocol::{Action, Context, Fact, Phase, View};
use crate::plan::record::{JobRecord, Proposal};

pub const DEFINITION: Definition = Definition {
    assess,
    effects: Some(effects),
    steps,
    run,
    undo,
    past_undoing: |_| None,
    milestones: milestones::only_step,
    position: |_| None,
};

/// Whether the host has its new address in its own settings, and only Raft still has the old one.
/// A sole manager cannot be demoted, so its log is rewritten.
pub fn is_due(context: &Context, name: &str) -> Phase<bool> {
    let Ok(view) = context.view() else { return Ok(false) };
    let Some(node) = view.own_node(name).filter(|_| view.raft.members.len() > 1) else {
        return Ok(false);
    };
    let facts = context.host_facts([name.to_owned()].into())??;
    let Some(Ok(facts)) = facts.get(name) else { return Ok(false) };
    let mut member = facts.member.clone();
    member.managers.clear();
    let in_use = view.snapshot.engine(name).ok().and_then(|it| it.address.as_ref()?.parse().ok());
    let in_raft = node.seat.as_ref().and_then(|seat| seat.address.parse::<SocketAddr>().ok());
    let is_stale = |seat: SocketAddr| {
        member.announced().map_or(member.has_lost(seat.ip()), |it| it != seat.ip())
    };
    Ok(in_raft.is_some_and(is_stale) && member.moves(in_use, None).is_empty())
}

fn run(view: &View, work: &JobRecord) -> Phase {
    let node = super::listed_node(view, work)?;
    if !work.admission.is_admitted {
        if node.role == Role::Manager && is_due(view, work.node())? {
            view.await_steady(Some(&node.id))?;
            return view.demote(node);
        }
        take_seat(view, node)?;
        return Err(Fact::Admitted.into());
    }
    leftovers::after_rejoin(view, work.node())?;
    verify::managers(view)
}

fn take_seat(view: &View, node: &Node) -> Phase {
    view.await_one_change_at_a_time()?;
    if node.is_plain_worker() {
        await_worker_certificate(view, &node.hostname)?;
        view.may_promote(node)?;
        return Err(Action::Promote(node.into()).into());
    }
    view.await_steady(None)
}

fn undo(view: &View, work: &JobRecord) -> Phase {
    let demoted = view.raft.node(&work.old.node_id).filter(|node| node.role == Role::Worker);
    demoted.map_or(Ok(()), |node| take_seat(view, node))
}

fn assess(view: &View, _: &Node, _: &mut Proposal, assessment: &mut Assessment) -> Phase {
    assessment.judge("managers", view.growth_from(view.raft.members.len() - 1));
    Ok(())
}

fn steps(plan: &Plan) -> Vec<String> {
    let node = &plan.proposal.node;
    vec![
        format!("demote {node}, since Raft has its old address"),
        format!("promote {node} at its new address; it keeps its node ID"),
        "verify the services and the overlay networks".into(),
    ]
}

fn effects(_: &View, _: &Node, _: &Proposal) -> Effects {
    Effects { promotion: Some(Promotion::AfterStepDown), ..Effects::default() }
}
