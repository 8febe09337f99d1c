//! A worker that holds a missing manager's seat for longer than one operation.
//!
//! The only record is a label on that worker, so any machine can go on from any point.

use super::stand_in;
use crate::cluster::Node;
use crate::plan::protocol::{Action, Phase, View};

fn label(stand_in: &Node, owner: Option<&String>) -> Phase {
    match stand_in.stands_in_for() == owner {
        true => Ok(()),
        false => Err(Action::LendSeat { stand_in: stand_in.into(), of: owner.cloned() }.into()),
    }
}

/// Whether the manager, or a stand-in for it, is in Raft or on its way there.
pub fn is_taken(view: &View, owner: &String) -> bool {
    let holds = |node: &&Node| node.hostname == *owner || node.stands_in_for() == Some(owner);
    view.raft.nodes.iter().filter(holds).any(|node| !node.is_plain_worker())
}

/// The first of `allowed` that is fit. One that was labelled for this seat before comes first.
pub fn choose<'a>(view: &View<'a>, allowed: &[String], owner: &String) -> Phase<Option<&'a Node>> {
    let labelled = view.raft.loans().filter(|(_, of)| *of == owner).map(|(node, _)| &node.hostname);
    for name in labelled.chain(allowed).filter(|name| !view.raft.is_lent(name)) {
        if let Ok(node) = stand_in::examine(view, name)?
            && node.stands_in_for().is_none_or(|of| of == owner)
        {
            return Ok(Some(node));
        }
    }
    Ok(None)
}

/// `absent` leaves Raft first, since a promotion beside it could cost the quorum.
pub fn lend(view: &View, stand_in: &Node, owner: &String, absent: Option<&Node>) -> Phase {
    label(stand_in, Some(owner))?;
    absent.map_or(Ok(()), |node| view.demote_lost(node))?;
    stand_in::promote(view, stand_in)
}

/// A stand-in that the others have lost only counts against the majority.
pub fn withdraw_lost(view: &View) -> Phase {
    let mut stand_ins = view.raft.loans().map(|(node, _)| node);
    stand_ins
        .find(|node| node.seat.is_some() && node.is_lost_to_peers())
        .map_or(Ok(()), |node| view.demote_lost(node))
}

/// Takes the label off each stand-in whose manager has been retired, and gives the seats back.
pub fn settle(view: &View) -> Phase {
    for (stand_in, owner) in view.raft.loans() {
        if !view.config.nodes.contains_key(owner) {
            label(stand_in, None)?;
        }
    }
    give_back(view)
}

/// Demotes each stand-in whose manager is back, and takes its label off.
pub fn give_back(view: &View) -> Phase {
    let is_live = |name: &str| view.raft.is_live(name);
    // Two spare seats add a tolerance that nobody has asked for, and neither could go first.
    let spare = view.raft.loans().filter(|(node, owner)| is_live(&node.hostname) && is_live(owner));
    let are_two_spare = spare.count() > 1 && view.raft.members.iter().all(|it| it.is_live());
    for (stand_in, owner) in view.raft.loans() {
        let is_back = is_live(owner);
        let is_seated = |node: &Node| node.seat.is_some() && !node.is_lost_to_peers();
        let is_held_by_other = view.raft.loans().any(|(other, of)| of == owner && is_seated(other));
        if stand_in.is_plain_worker() && (is_back || is_held_by_other) {
            label(stand_in, None)?;
        }
        let is_needed = view.raft.tolerance_without(&stand_in.id) < view.raft.tolerance();
        if is_back && (!is_needed || are_two_spare) {
            view.await_calm()?;
            view.demote(stand_in)?;
        }
    }
    Ok(())
}
