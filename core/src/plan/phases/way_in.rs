//! Getting back to the managers when the operation's own new server stands in the way.

use super::{arrival, new_key, provision};
use crate::cluster::NoLeader;
use crate::plan::protocol::{Action, Context, Phase, Step, WaitKind};
use crate::plan::record::JobRecord;
use crate::problem::{Cause, hint, swarmctl};

/// The job has destroyed the server through which the other managers are reached.
pub fn is_cut_off(context: &Context, work: &JobRecord) -> bool {
    let mut others = context.config.managers().filter(|name| *name != work.node());
    work.approved.forecast.is_way_in
        && work.provisioning.apply_started_at.is_some()
        && !context.operation.is_aborted
        && !others.any(|name| context.snapshot.answers(name))
}

/// The host through which the other managers are reached is rebooting.
fn is_being_rolled(context: &Context, work: &JobRecord) -> bool {
    let it = &work.servicing;
    work.approved.forecast.is_way_in
        && (it.is_run_sent || it.is_reboot_sent)
        && !context.snapshot.answers(work.node())
}

/// Makes the new server if need be, and pins it. That needs no manager. Nothing is destroyed, since
/// nobody can see who is in Raft.
pub fn regain(context: &Context, work: &JobRecord) -> Phase {
    let (name, view, it) = (work.node(), context.without_raft(), &work.provisioning);
    let is_outgoing = |id: &String| {
        work.outgoing().server_id.as_ref() == Some(id)
            && !it.is_applied
            && !it.new_server.is_old_one_gone
    };
    if context.machine(name)?.server_id.as_ref().is_some_and(is_outgoing) {
        // The state may still list a server that is gone, and a plan asks the provider.
        provision::check(&view, work)?;
    }
    match context.machine(name)?.server_id {
        Some(id) if is_outgoing(&id) && work.departure.failed.is_some() => Err(Cause::Membership
            .refuse(
                format!(
                    "the new {name} may have joined as a manager, and while the others are out of \
                     reach it cannot be taken out safely"
                ),
                hint!(
                    "on another manager's console, demote and remove {name} if `docker node ls` \
                     shows it; delete its server at the provider; then: {}",
                    swarmctl!("resume --rebuild")
                ),
            )),
        Some(id) if is_outgoing(&id) => Ok(()),
        Some(_) => new_key::run(&view, work),
        None => provision::run(&view, work)
            .map_err(|step| match step {
                Step::Act(action) if !matches!(*action, Action::DestroyServer { .. }) => {
                    Step::ActLocally(action)
                }
                other => other,
            })
            .and_then(|()| new_key::run(&view, work)),
    }
}

/// Another machine may have run the earlier jobs, and only its known_hosts has their new keys.
fn pin_others(context: &Context) -> Phase {
    let Ok(view) = context.view() else { return Ok(()) };
    let parked = context.parked.iter().flat_map(|it| it.done.iter().chain(&it.current));
    for work in parked.chain(&context.operation.done) {
        let is_replaced_since =
            work.admission.new_node_id.as_ref().is_some_and(|id| view.raft.node(id).is_none());
        let is_in_hand =
            context.operation.current.as_ref().is_some_and(|it| it.node() == work.node());
        let is_unheard =
            context.snapshot.hosts.get(work.node()).is_some_and(|it| !it.presents_pinned_key());
        if is_unheard
            && !is_replaced_since
            && !is_in_hand
            && context.config.makes_own_keys(work.node())
        {
            new_key::pin_recorded(context, work)?;
        }
    }
    Ok(())
}

/// Does what must come before any look at the managers' list.
pub fn prepare(context: &Context) -> Phase {
    pin_others(context)?;
    match (&context.operation.current, context.view()) {
        (Some(work), Err(NoLeader::Mislisted(it)))
            if it.host == *work.node() && !work.admission.is_admitted =>
        {
            arrival::rename(context, work)
        }
        (Some(work), Err(_)) if is_being_rolled(context, work) => Err(WaitKind::Boot.wait(
            format!("{} to be up, since the other managers are reached through it", work.node()),
            hint!(
                "look at its console; once it is up, or the ssh config has another way to the \
                 managers: {}",
                swarmctl!("resume")
            ),
        )),
        (Some(work), Err(_)) if is_cut_off(context, work) => regain(context, work),
        _ => Ok(()),
    }
}
