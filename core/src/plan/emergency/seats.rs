//! The part of `failover` that lends an absent manager's seat to a stand-in, and gives it back.

use std::collections::BTreeSet;

use super::{beside, survey};
use crate::cluster::quorum::{Condition, Manager, State};
use crate::cluster::{HostStatus, Node};
use crate::plan::guards::{engine_bugs, promotion};
use crate::plan::phases::{seat_loan, stand_in, tie};
use crate::plan::protocol::{Action, Context, Inquiry, Phase, View};
use crate::plan::record::Failover;
use crate::problem::Problem;

/// The nodes that both we and their peers find down. One that we merely cannot see is not.
pub fn down(context: Context) -> Phase<BTreeSet<String>> {
    let verdict = survey::verdict(&context)?;
    let mut down: BTreeSet<_> = match (verdict.state, context.view()) {
        (
            State::CannotSee | State::WrongKey | State::Split | State::Election | State::Healthy,
            _,
        ) => BTreeSet::new(),
        (_, Ok(view)) if verdict.has_quorum => {
            let absent =
                view.raft.members.iter().map(|it| it.node).filter(|it| is_absent(&view, it));
            let owners = view.raft.loans().map(|(_, owner)| owner);
            let locked = owners.filter(|it| view.snapshot.is_locked(it));
            absent.map(|node| &node.hostname).chain(locked).cloned().collect()
        }
        _ => {
            let down = verdict.managers.iter().filter(|it| {
                it.is_member && matches!(it.condition, Condition::Down | Condition::Locked)
            });
            down.map(|it| it.name.clone()).collect()
        }
    };
    for name in stalled_workers(&context) {
        if !beside::is_set_aside(&context, name)? {
            down.insert(name.clone());
        }
    }
    Ok(down)
}

/// The workers that the swarm has lost, although their hosts answer.
pub fn stalled_workers<'a>(context: &Context<'a>) -> Vec<&'a String> {
    let (snapshot, Ok(view)) = (context.snapshot, context.view()) else { return Vec::new() };
    let is_stalled = |name: &&String| {
        let mut records = view.raft.nodes.iter().filter(|node| node.hostname == **name);
        snapshot.answers(name)
            && view.raft.lists(name)
            && !view.raft.is_lent(name)
            && records.all(|node| node.is_plain_worker() && node.is_lost_to_peers())
    };
    snapshot.hosts.keys().filter(is_stalled).collect()
}

/// Whether a manager is not live, and has no stand-in.
pub fn is_ailing(context: Context) -> Phase<bool> {
    let verdict = survey::verdict(&context)?;
    let is_stood_in_for = |name: &String| {
        context.view().is_ok_and(|view| view.raft.is_lent(name) && seat_loan::is_taken(&view, name))
    };
    let is_missed = |it: &Manager| {
        it.condition != Condition::Live && (it.is_member || !is_stood_in_for(&it.name))
    };
    Ok(verdict.managers.iter().any(is_missed))
}

fn is_absent(view: &View, node: &Node) -> bool {
    let was_asked = matches!(
        view.snapshot.hosts.get(&node.hostname),
        Some(HostStatus::Unreachable(_) | HostStatus::EngineDown(_) | HostStatus::Up(_))
    );
    was_asked && node.is_lost_to_peers()
}

/// A manager whose seat is lent, if it is back in the swarm and fit to take it.
pub fn returned<'a>(view: &View<'a>, owner: &str) -> Phase<Option<&'a Node>> {
    let is_worker = view.snapshot.engine(owner).is_ok_and(|engine| !engine.is_manager);
    // Promoted with the certificate that it had as a manager, it would never enter Raft.
    let is_fit = is_worker
        && stand_in::unfit_for_raft(view, owner)?.is_none()
        && view.has_worker_certificate(owner)? == Ok(&true);
    let is_fit = is_fit && closed_port(view, owner)?.is_none();
    Ok(view.own_node(owner).filter(|_| is_fit))
}

/// Promoted behind a closed port, a node never enters Raft, and Docker cannot demote it again.
pub fn closed_port(view: &View, name: &str) -> Phase<Option<Problem>> {
    let Some(via) = view.join_via(name) else { return Ok(None) };
    Ok(view.check(Inquiry::RaftPort { node: name.into(), via })?.into_iter().next())
}

fn fit_stand_in<'a>(view: &View<'a>, owner: &String) -> Phase<Option<&'a Node>> {
    if !engine_bugs::against_promotion(view)?.is_empty() {
        return Ok(None);
    }
    let mut allowed = view.config.cluster.stand_ins.clone();
    allowed.retain(|name| !beside::needs_role_of(view, name));
    seat_loan::choose(view, &allowed, owner)
}

/// Whether a parked operation counts on this loan's manager or its stand-in.
fn is_frozen(view: &View, (stand_in, owner): &(&Node, &String)) -> bool {
    beside::needs_role_of(view, &stand_in.hostname) || beside::needs_role_of(view, owner)
}

enum Move<'a> {
    Return(&'a Node),
    Release(&'a Node),
    /// `absent` is the member that holds the seat now, if any does.
    Lend {
        stand_in: &'a Node,
        owner: &'a String,
        absent: Option<&'a Node>,
    },
}

fn moves<'a>(view: &View<'a>, failover: &Failover) -> Phase<Vec<Move<'a>>> {
    let mut moves = Vec::new();
    for (stand_in, owner) in view.raft.loans().filter(|loan| !is_frozen(view, loan)) {
        let is_kept_out = failover.is_unattended && beside::is_set_aside(view, owner)?;
        if !is_kept_out && let Some(node) = returned(view, owner)? {
            moves.push(Move::Return(node));
        } else if view.raft.is_live(owner) {
            moves.push(Move::Release(stand_in));
        } else if view.config.nodes.contains_key(owner)
            && !seat_loan::is_taken(view, owner)
            && let Some(stand_in) = fit_stand_in(view, owner)?
        {
            moves.push(Move::Lend { stand_in, owner, absent: None });
        }
    }
    let is_overdue = |node: &&Node| {
        failover.overdue.contains(&node.hostname) && is_absent(view, node) && !node.is_set_aside()
    };
    for absent in view.raft.members.iter().map(|member| member.node).filter(is_overdue) {
        let owner = absent.stands_in_for().unwrap_or(&absent.hostname);
        if !is_frozen(view, &(absent, owner))
            && let Some(stand_in) = fit_stand_in(view, owner)?
        {
            moves.push(Move::Lend { stand_in, owner, absent: Some(absent) });
        }
    }
    Ok(moves)
}

/// Says what `run` would do, for the plan.
pub fn steps(context: Context, failover: &Failover) -> Phase<Vec<String>> {
    let Ok(view) = context.view() else { return Ok(Vec::new()) };
    let describe = |it: Move| match it {
        Move::Return(node) => {
            format!("promote {}, which is back, and demote its stand-in", node.hostname)
        }
        Move::Release(node) => format!("make the stand-in {} a plain worker again", node.hostname),
        Move::Lend { stand_in, owner, absent: None } => {
            format!("promote {} to stand in for {owner}", stand_in.hostname)
        }
        Move::Lend { stand_in, absent: Some(absent), .. } => format!(
            "if {} stays away, demote it, and promote {} to stand in",
            absent.hostname, stand_in.hostname
        ),
    };
    let mut steps = Vec::new();
    for it in moves(&view, failover)? {
        if let Move::Return(node) | Move::Lend { stand_in: node, .. } = it {
            steps.extend(tie::steps_before_promotion(&view, node)?);
        }
        if let Move::Lend { stand_in, .. } = it {
            steps.extend(promotion::announcement(&view, stand_in)?);
        }
        steps.push(describe(it));
    }
    Ok(steps)
}

pub fn run(view: &View, failover: &Failover) -> Phase {
    view.await_one_change_at_a_time()?;
    for it in moves(view, failover)? {
        match it {
            Move::Return(node) => {
                seat_loan::withdraw_lost(view)?;
                if view.raft.survives_failed_promotion() {
                    view.await_calm()?;
                    return Err(Action::Promote(node.into()).into());
                }
            }
            Move::Release(_) => {}
            Move::Lend { stand_in, owner, absent } => {
                seat_loan::lend(view, stand_in, owner, absent)?
            }
        }
    }
    if view.raft.loans().any(|loan| is_frozen(view, &loan)) {
        return Ok(());
    }
    seat_loan::settle(view)
}
