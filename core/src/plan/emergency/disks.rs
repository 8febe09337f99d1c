//! What becomes of each lost manager's server in a recovery. The disk guard decides.

use std::collections::BTreeSet;

use crate::cluster::SwarmState;
use crate::plan::guards::data::{self, Inspection, Outlives};
use crate::plan::protocol::{Context, Phase, PowerState};
use crate::plan::record::Recovery;
use crate::problem::{Override, Problem};

/// What destroying the server would cost. A copy on another lost node does not count.
fn foresee(context: &Context, lost: &BTreeSet<&str>, name: &str) -> Phase<Inspection> {
    data::foresee(context, name, &Outlives { doomed_nodes: lost.clone(), ..Outlives::default() })
}

/// A server that lets us in is destroyed only if its state works, its disk is known to hold no
/// data, and another can be made; or if `--dead` names it.
pub fn keeps_server(
    context: &Context,
    lost: &BTreeSet<&str>,
    name: &str,
    can_be_remade: bool,
) -> Phase<bool> {
    if !context.snapshot.answers(name) || context.overrides().names(Override::Dead, name) {
        return Ok(false);
    }
    let has_no_working_state = context
        .snapshot
        .engine(name)
        .is_ok_and(|engine| engine.load_error().is_some() || engine.state == SwarmState::Inactive);
    Ok(has_no_working_state || !can_be_remade || !foresee(context, lost, name)?.problems.is_empty())
}

/// A server that was given up may answer again before it is destroyed.
pub fn must_be_kept_after_all(context: &Context, recovery: &Recovery, name: &str) -> Phase<bool> {
    Ok(recovery.remakes(context.config, name)
        && keeps_server(context, &recovery.lost_names(), name, true)?)
}

/// To name a dead server as lost is to give up its disk. One that may be running needs more.
pub fn problems(context: &Context, recovery: &Recovery, name: &str) -> Phase<Vec<Problem>> {
    if !recovery.remakes(context.config, name) || is_dead(context, name)? {
        return Ok(Vec::new());
    }
    Ok(foresee(context, &recovery.lost_names(), name)?.problems)
}

fn is_dead(context: &Context, name: &str) -> Phase<bool> {
    if context.snapshot.answers(name) {
        return Ok(false);
    }
    let is_silent =
        context.snapshot.is_unreachable(name) && !context.peer_report()??.running.contains(name);
    Ok(is_silent
        || context.overrides().names(Override::Fenced, name)
        || matches!(context.power(name)??, PowerState::Off | PowerState::Absent))
}

/// Without a leader this can only be a forecast. The replacement looks again once there is one.
pub fn seems_empty(context: &Context, recovery: &Recovery, name: &str) -> Phase<bool> {
    Ok(context.local_data(name)?.is_ok()
        && !foresee(context, &recovery.lost_names(), name)?.has_needed_items)
}
