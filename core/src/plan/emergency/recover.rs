//! The goal of recovering from a disaster: its checklist, in order.

use super::checklist::{checked, left_open};
use super::{backup, choose, cold_copy, disks, from_backup, regrow, services, survivor, trust};
use crate::cluster::{HostStatus, Node, SwarmState};
use crate::plan::phases::{arrival, cut_off, fence, new_key, provision, verify};
use crate::plan::protocol::{
    Action, Context, Fact, KeyFit, Phase, PowerState, Step, WaitKind, refuse_if_any,
};
use crate::plan::queue;
use crate::plan::record::{ColdCopy, Item, Lost, Proof, Recovery, Source};
use crate::problem::{Cause, Hint, Override, hint, swarmctl};

pub fn run(context: Context, recovery: &Recovery) -> Phase {
    refuse_if_healed(&context, recovery)?;
    if context.operation.is_aborted {
        survivor::restart(&context, recovery)?;
        return queue::each_node(context).and_then(|()| backup::run(context));
    }
    if recovery.superseded.is_some() {
        cut_off::await_return(&context)?;
    }
    require_survivor(&context, recovery)?;
    fence_lost(&context, recovery)?;
    secure_state(&context, recovery)?;
    from_backup::fill_before_force(&context, recovery)?;
    force(&context, recovery)?;
    if recovery.superseded.is_none() {
        survivor::restart_restored(&context, recovery)?;
        context.await_leader()?;
        return Err(Step::SeizeLock);
    }
    from_backup::hold_services(&context, recovery)?;
    services::tie_to_data(&context, recovery)?;
    from_backup::unpause(&context)?;
    regrow::clean(&context, recovery)?;
    from_backup::bring_data(&context, recovery)?;
    regrow::run(&context, recovery)?;
    trust::publish_pins(&context, recovery)?;
    services::supply_images(&context)?;
    survivor::restart(&context, recovery)?;
    cold_copy::delete_after_recovery(&context, recovery)?;
    if recovery.stops_when_healthy && context.operation.can_be_put_off() {
        return verify::managers(&context.await_leader()?);
    }
    trust::rotate_secrets(&context, recovery)?;
    trust::rotate_host_keys(&context, recovery)?;
    fresh_backup(&context, recovery)
}

/// Nobody else is given up for a survivor that has failed since it was chosen.
fn require_survivor(context: &Context, recovery: &Recovery) -> Phase {
    let name = &recovery.survivor;
    if recovery.has(Item::Leader) || (recovery.is_from_backup() && !recovery.has(Item::State)) {
        return Ok(());
    }
    let refusal = |what: String, hint: Hint| {
        Err(Cause::Recovery.refuse(format!("the survivor {name} {what}"), hint))
    };
    let start_over = hint!(
        "choose again with `{}`, or: {}",
        swarmctl!("dr --survivor NODE"),
        swarmctl!("dr --from-backup FILE --identity KEY")
    );
    if let Some(why) = context.snapshot.load_error(name)
        && recovery.forced_at.is_none()
        && !recovery.must_restart
    {
        return refusal(format!("has no state to recover from: {why}"), start_over);
    }
    let Some(HostStatus::Unreachable(why)) = context.snapshot.hosts.get(name) else {
        return Ok(());
    };
    match context.power(name)?? {
        PowerState::Off => {
            refusal("is powered off".into(), hint!("power it on, then go on: {}", swarmctl!("dr")))
        }
        PowerState::Absent => refusal("no longer exists".into(), start_over),
        PowerState::On | PowerState::Unknown => Err(WaitKind::Raft.wait_because(
            format!("the survivor {name} to answer"),
            Some(why),
            hint!(
                "see at the provider whether {name} is on, and go on with `{}`; if it is gone, {}",
                swarmctl!("dr"),
                &start_over
            ),
        )),
    }
}

fn refuse_if_healed(context: &Context, recovery: &Recovery) -> Phase {
    match recovery.is_abandoned {
        true => Err(choose::has_quorum(&choose::led_managers(context)).into()),
        false if has_healed(context, recovery) => Err(Fact::Abandoned.into()),
        false => Ok(()),
    }
}

/// Until the lock is taken, the operator may bring the old cluster back by other means.
pub fn has_healed(context: &Context, recovery: &Recovery) -> bool {
    let led = choose::led_managers(context);
    let is_reunited = |nodes: &Vec<Node>| {
        let reachable =
            || nodes.iter().filter(|node| node.is_reachable_member()).map(|node| &node.hostname);
        reachable().any(|name| *name == recovery.survivor)
            && reachable()
                .any(|name| recovery.lost.contains_key(name) && *name != recovery.survivor)
    };
    let may_be_forced =
        recovery.forced_at.is_some() || recovery.must_restart || recovery.is_forced_again;
    // Only a force leaves it alone in Raft, so one that the operator has made by hand counts too.
    let is_alone = context.view().is_ok_and(|view| view.raft.members.len() == 1);
    let is_our_force = (may_be_forced || is_alone) && led.contains(&recovery.survivor);
    let mut lists = context.snapshot.engines().flat_map(|(_, engine)| &engine.nodes);
    recovery.superseded.is_none()
        && !led.is_empty()
        && (lists.any(is_reunited) || !(recovery.is_split || is_our_force))
}

fn fence_lost(context: &Context, recovery: &Recovery) -> Phase {
    for (name, lost) in recovery.lost.iter().filter(|(_, lost)| !lost.is_left_alone) {
        if lost.keeps_server {
            if lost.fence.is_none() {
                await_election(context, recovery, lost)?;
                return Err(set_state_aside(context, name));
            }
            continue;
        }
        let mut jobs = context.operation.current.iter().chain(&context.operation.done);
        let is_rebuilt =
            jobs.any(|work| work.node() == name && work.provisioning.apply_started_at.is_some());
        // Once there is a leader, the operator may have made another server under that name.
        let is_back = context.snapshot.answers(name)
            && !is_rebuilt
            && (recovery.superseded.is_none() || context.recovery_records()??.is_fenced(name));
        if is_back
            && lost.fence.is_some()
            && recovery.is_from_backup()
            && !recovery.has(Item::State)
        {
            let hint = hint!(
                "recover from it: {}; or power it off again",
                swarmctl!("dr --survivor", name)
            );
            let message = format!("{name} is back, and its state may be newer than the backup");
            return Err(Cause::Recovery.refuse(message, hint));
        }
        if lost.fence.is_none() || is_back {
            if disks::must_be_kept_after_all(context, recovery, name)? {
                return Err(Fact::ServerKept(name.clone()).into());
            }
            return Err(Fact::LostIsOff(name.clone(), fence::power_off(context, name)?).into());
        }
    }
    if recovery.has(Item::Fenced) {
        return Ok(());
    }
    let is_attested = recovery.lost.values().any(|lost| lost.fence == Some(Proof::Attested));
    let proof = if is_attested { Proof::Attested } else { Proof::Checked };
    Err(Fact::Ticked(Item::Fenced, proof, String::new()).into())
}

/// A manager that has just come back, as while the names were typed, may give the old cluster its
/// quorum. To set a state aside then would end a cluster that needs no recovery.
fn await_election(context: &Context, recovery: &Recovery, lost: &Lost) -> Phase {
    let may_elect = context.snapshot.acting_managers().count() > 1;
    let named_at = recovery.checklist.get(&Item::Named).map(|tick| tick.at).filter(|_| may_elect);
    let is_early = (lost.back_at.or(named_at))
        .is_some_and(|at| context.since(at) < context.config.timeouts.raft / 4);
    if is_early && !recovery.has(Item::Leader) && choose::led_managers(context).is_empty() {
        let what = "the managers that run to elect a leader, if they can";
        return Err(WaitKind::Raft.wait(what, hint!("go on: {}", swarmctl!("dr"))));
    }
    Ok(())
}

/// A server that stays on is fenced by having no swarm state.
fn set_state_aside(context: &Context, name: &String) -> Step {
    let set_aside = Action::SetStateAside { node: name.clone(), even_if_loaded: true };
    match context.snapshot.engine(name) {
        Ok(engine) if engine.state == SwarmState::Inactive => {
            Fact::LostIsOff(name.clone(), Proof::Checked).into()
        }
        Ok(_) => set_aside.into(),
        // That starts Docker, which must not find the old state when it does.
        Err(_) if context.snapshot.answers(name) && !context.evidence.has_succeeded(&set_aside) => {
            set_aside.into()
        }
        Err(why) => WaitKind::Raft.wait_because(
            format!("{name} to answer"),
            Some(why),
            hint!(
                "bring it back; or give its server up, with whatever is on it: {}; with \
                 --no-new-servers too, it is only powered off",
                swarmctl!("dr", Override::Dead.of(name))
            ),
        ),
    }
}

fn secure_state(context: &Context, recovery: &Recovery) -> Phase {
    let node = recovery.survivor.clone();
    let copies = context.operation.copies();
    match (&recovery.source, &copies.in_hand, copies.ended.last()) {
        _ if recovery.has(Item::State) => Ok(()),
        (Source::KeptSide, ..) => {
            Err(checked(Item::State, "no copy is needed, since nothing is forced"))
        }
        (Source::Backup { .. }, ..) => restore(context, recovery),
        (_, Some(copy), _) => {
            cold_copy::take(context, copy, || Ok(()))?;
            Err(Fact::CopyEnded.into())
        }
        (_, None, Some(copy)) => Err(copy.failed().map_or_else(
            || checked(Item::State, format!("a copy is in /var/lib/swarmctl on {node}")),
            Step::from,
        )),
        (_, None, None) => {
            Err(Fact::CopyChosen(ColdCopy::new(context.snapshot.now, &node, true)).into())
        }
    }
}

/// Restores the backup on a server that is in no swarm, which is made first if need be.
fn restore(context: &Context, recovery: &Recovery) -> Phase {
    let (view, node) = (context.without_raft(), recovery.survivor.clone());
    match &context.operation.current {
        None if context.operation.done.is_empty() && !recovery.keeps_server(&node) => {
            Err(regrow::begin(&view, recovery, &node)?)
        }
        Some(work) => {
            provision::run(&view, work)?;
            new_key::run(&view, work)?;
            arrival::run(&view, work, false)?;
            Err(Fact::Finished.into())
        }
        None => {
            let advertise_address = recovery.advertise_address.clone();
            let restore = context.operation.restore.as_ref();
            let paused = restore.map(|it| it.paused.clone()).unwrap_or_default();
            let backup = restore.map(|it| it.backup.clone());
            Err(Action::RestoreState { node, advertise_address, backup, paused }.into())
        }
    }
}

fn force(context: &Context, recovery: &Recovery) -> Phase {
    if recovery.has(Item::Leader) {
        return Ok(());
    }
    let node = recovery.survivor.clone();

    if context.view().is_ok_and(|view| view.raft.tolerance().is_some() && view.raft.is_live(&node))
    {
        let note = if recovery.source == Source::KeptSide {
            "not needed: this side has a leader"
        } else {
            "the survivor leads"
        };
        return Err(checked(Item::Leader, note));
    }
    if recovery.source == Source::KeptSide {
        return Err(WaitKind::Raft.wait(
            format!("the side of {node} to have a leader"),
            hint!(
                "bring its managers back; or keep {node} alone: {}",
                swarmctl!("dr --survivor", &node, "--force-again")
            ),
        ));
    }
    if recovery.forced_at.is_some() {
        return Err(WaitKind::Raft.wait(
            format!("{node} to lead after the force"),
            hint!(
                "read `journalctl -u docker` on {node}, and never leave the swarm there, which \
                 erases its state; to restart Docker and force once more: {}",
                swarmctl!("dr --force-again")
            ),
        ));
    }
    if *context.key_fit(&node)?? != KeyFit::NotLocked {
        return Err(Action::UnlockOnDisk { node }.into());
    }
    if recovery.must_restart {
        return Err(Action::RestartSurvivor { node }.into());
    }
    // Probing its port takes seconds beside dead managers, so Docker's own word comes first.
    let is_started = context.snapshot.engine(&node).is_ok_and(|engine| engine.is_manager);
    if !is_started && !context.peer_report()??.running.contains(&node) {
        return Err(WaitKind::Raft.wait(
            format!("the manager on {node} to start"),
            format!("read `journalctl -u docker` on {node}"),
        ));
    }
    // A server that is booting does not answer yet.
    let fenced = recovery.lost.iter().filter(|(_, lost)| !lost.keeps_server && !lost.is_left_alone);
    for (name, _) in fenced.filter(|(name, _)| **name != node) {
        fence::power_off(context, name)?;
    }
    Err(Action::ForceNewCluster { node, advertise_address: recovery.advertise_address.clone() }
        .into())
}

fn fresh_backup(context: &Context, recovery: &Recovery) -> Phase {
    let copies = context.operation.copies();
    if recovery.has(Item::Backup) {
        return Ok(());
    }
    if copies.in_hand.is_some() || copies.ended.iter().any(|copy| !copy.stays_on_host) {
        backup::run(*context)?;
        return Err(checked(Item::Backup, ""));
    }
    // The backup closes the record, and until then `dr` can go on from a failed verification.
    let view = context.await_leader()?;
    verify::managers(&view)?;
    if backup::lacks_recipient(context.config, context.overrides()) {
        let command = swarmctl!("backup --recipient KEY").line("");
        return Err(left_open(Item::Backup, &format!("taken: run `{command}`")));
    }
    refuse_if_any(backup::destination_problems(context)?)?;
    let node = backup::source(&view)?.ok_or_else(backup::no_source)?;
    Err(Fact::CopyChosen(ColdCopy::new(context.snapshot.now, &node, false)).into())
}
