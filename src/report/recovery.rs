//! How a disaster recovery ended, and what it leaves for the operator to do.

use swarmctl_core::config::Config;
use swarmctl_core::plan::record::{Item, Operation, Proposal, Recovery, Server, Source, Tick};
use swarmctl_core::problem::{Hint, Override, hint, swarmctl};
use swarmctl_core::text::one_line;

use super::{checklist, services};

pub fn ending(config: &Config, operation: &Operation, recovery: &Recovery) -> Vec<Hint> {
    let mut lines: Vec<_> = checklist::lines(recovery).into_iter().map(Hint::from).collect();
    let is_whole = operation.checkup.worse.is_empty() && recovery.services_down.is_empty();
    let state = match is_whole {
        true => "The recovery is done.",
        false => "The recovery has brought back the swarm, but not all that ran on it.",
    };
    lines.push(hint!("{state} It has given up {}.", recovery.loss()));
    lines.extend(services::down(&recovery.services_down));
    let is_left_out = |name: &&String| {
        config.nodes.contains_key(*name)
            && !recovery.keeps_server(name)
            && !recovery.succeeded.contains(*name)
            && !operation.done.iter().any(|work| work.node() == *name && !work.is_undone)
    };
    let left_out: Vec<_> = recovery.lost.keys().filter(is_left_out).collect();
    let is_alone = recovery.spares.is_empty()
        && config.managers().all(|name| {
            *name == recovery.survivor
                || left_out.contains(&name)
                || recovery.succeeded.contains(name)
        });
    if is_alone && left_out.iter().any(|name| config.is_manager(name)) && config.discovers_nodes() {
        lines.push(hint!(
            "{} is now the only manager, and must not fail. Until you have new servers, make two \
             workers managers: {}",
            &recovery.survivor,
            swarmctl!("managers 3 WORKER WORKER", Override::GrowFromOne)
        ));
    }
    lines.extend(restart_after_force(operation, recovery));
    lines.extend(new_keys_for_ci(config, operation));
    if recovery.has(Item::Ca) {
        let is_owed = recovery.checklist.get(&Item::Backup).is_none_or(Tick::is_left_open);
        lines.push(hint!(
            "A backup from before the recovery would bring back the old CA, and any old unlock \
             key.{}",
            if is_owed {
                hint!(
                    " Take a new one once there are three managers: {}",
                    swarmctl!("backup --recipient KEY")
                )
            } else {
                "".into()
            }
        ));
    }
    lines.extend(left_out.iter().map(|name| {
        hint!(
            "{name} is out of the swarm. Never start its old server again. To replace it: \
             {}",
            next_for_lost(config, name)
        )
    }));
    lines.extend(recovery.succeeded.iter().filter_map(|old| {
        let new = operation.restore.as_ref()?.heir_of(old)?;
        Some(hint!("{new} has taken the place of {old}. Point DNS at it, and never start the old server again."))
    }));
    if operation.can_be_put_off() {
        lines.push(hint!(
            "The secrets that the lost managers knew are not rotated yet. Other commands work \
             meanwhile. To rotate them: {}",
            swarmctl!("dr")
        ));
    }
    lines
}

fn new_keys_for_ci(config: &Config, operation: &Operation) -> Option<Hint> {
    let changes_keys =
        |job: &Proposal| job.needs().server == Server::Replaced || !job.rekeyed.is_empty();
    let has_new_keys = operation.done.iter().any(|it| changes_keys(&it.approved) && !it.is_undone);
    (has_new_keys && config.publishers().is_empty()).then(|| {
        "Some host keys have changed. If your CI or your colleagues pin them, they cannot log in \
         until you give them the new ones. They are in this machine's known_hosts."
            .into()
    })
}

fn next_for_lost(config: &Config, name: &str) -> Hint {
    let pin = hint!("pin its key with `{}`", swarmctl!("keys trust"));
    if config.provisions(name) {
        config.dead_node_command(name).into()
    } else if config.lists(name) {
        hint!("make a new server under that name, {}, then: {}", pin, swarmctl!("add", name))
    } else {
        hint!(
            "make a new server in its place, {}, then: {}",
            pin,
            if config.is_manager(name) {
                swarmctl!("add USER@ADDRESS --manager")
            } else {
                swarmctl!("add USER@ADDRESS")
            }
        )
    }
}

/// The forced node does not announce its ingress endpoint again: moby/moby#34987.
fn restart_after_force(operation: &Operation, recovery: &Recovery) -> Option<Hint> {
    let survivor = &recovery.survivor;
    let is_replaced =
        operation.done.iter().any(|work| work.node() == survivor && work.approved.ends_server());
    let restart = recovery.restart.as_ref();
    let is_cured = is_replaced || restart.is_some_and(|it| it.is_done);
    let why = restart.and_then(|it| it.put_off_because.as_ref());
    let why = why.map(|why| format!(" Its Docker was not restarted, since {}.", one_line(why)));
    let why = why.unwrap_or_default();
    (recovery.source != Source::KeptSide && !is_cured).then(|| {
        hint!(
            "The force may have cut {survivor} off from the ingress network, which carries \
             published ports.{why} Restart it once the swarm can lose a manager: {}",
            swarmctl!("roll", survivor, "--run", "systemctl restart docker")
        )
    })
}
