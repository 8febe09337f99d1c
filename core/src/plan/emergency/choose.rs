//! Whether a disaster recovery may start, and who is kept and who is lost in it.

use std::collections::BTreeSet;

use super::certificates::Certificates;
use super::{Survey, cold_copy, disks, services, survey};
use crate::cluster::quorum::State;
use crate::cluster::{Engine, HostStatus, SwarmState, majority};
use crate::plan::phases::fence;
use crate::plan::protocol::{Context, Phase, PowerState};
use crate::plan::record::{Lost, Recovery, Source};
use crate::problem::{Cause, Override, Problem, listed};

/// What the operator has said on the command line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Choices {
    pub survivor: Option<String>,
    pub lost: BTreeSet<String>,
    /// The name given to confirm the force.
    pub force: Option<String>,
    pub force_again: bool,
    pub source: Source,
    pub advertise_address: Option<String>,
    pub makes_no_servers: bool,
    pub stops_when_healthy: bool,
}

/// A stale leader answers for a few seconds; after that, only a real one does.
pub fn led_managers(context: &Context) -> Vec<String> {
    let is_led = |engine: &Engine| {
        engine.nodes.as_ref().is_ok_and(|nodes| nodes.iter().any(|node| node.is_leader()))
    };
    context
        .snapshot
        .engines()
        .filter(|(_, engine)| is_led(engine))
        .map(|(name, _)| name.clone())
        .collect()
}

pub fn has_quorum(led: &[String]) -> Problem {
    Cause::Recovery.problem(
        format!(
            "the cluster has quorum (a leader answers through {}), so it needs no disaster \
             recovery",
            listed(led)
        ),
        "bring stopped managers back with `swarmctl failover`, or replace a dead one: swarmctl \
         replace NODE --dead NODE",
    )
}

/// The evidence, and every reason not to start at all.
pub fn survey(context: Context) -> Phase<Survey> {
    let mut survey = Survey::of(&context)?;
    let changing = Certificates::of_workers(&context)?.of_a_manager;
    for host in survey.hosts.iter_mut().filter(|host| changing.contains(&host.name)) {
        host.condition = "caught in a change of role; it has no worker's certificate".into();
    }
    let led = led_managers(&context);
    if !led.is_empty() && survey::verdict(&context)?.state != State::Split {
        survey.problems.push(has_quorum(&led));
    } else if led.is_empty() {
        survey.problems.extend(unseen_majority(&context)?);
    }
    Ok(survey)
}

/// Managers that we cannot see may be getting along without us.
fn unseen_majority(context: &Context) -> Phase<Option<Problem>> {
    let peer_report = context.peer_report()??;
    let members = survey::last_known_managers(context, peer_report);

    let mut unseen = peer_report.hidden.clone();
    for name in members.iter().filter(|name| context.snapshot.engine(name).is_err()) {
        let is_off = matches!(context.power(name)??, PowerState::Off | PowerState::Absent)
            || context.overrides().names(Override::Fenced, name);
        if peer_report.running.contains(name) || !(is_off || peer_report.silent.contains(name)) {
            unseen.push(name.clone());
        }
    }
    Ok((unseen.len() >= majority(members.len())).then(|| {
        Cause::Recovery.problem(
            format!(
                "this machine cannot reach {}, but they may still be running with a quorum, and a \
                 recovery would then split the swarm",
                listed(&unseen)
            ),
            "restore this machine's access to them, or pass --known-hosts FILE; if they are \
             beyond saving, power them off first",
        )
    }))
}

fn holds_state(context: &Context, name: &str) -> Result<(), String> {
    let engine = context.snapshot.engine(name)?;
    if let Some(why) = engine.load_error() {
        return Err(why.into());
    }
    match (engine.state, &engine.cluster_id) {
        (_, Some(id)) if *id != context.config.cluster.id => {
            Err(format!("it belongs to cluster {id}"))
        }
        (SwarmState::Inactive, _) => Err("it is in no swarm".into()),
        (SwarmState::Active, _) if !engine.is_manager => Err("it is a worker".into()),
        _ => Ok(()),
    }
}

pub fn candidates(context: Context) -> Phase<Vec<String>> {
    let members = survey::last_known_managers(&context, context.peer_report()??);
    Ok(members.into_iter().filter(|name| holds_state(&context, name).is_ok()).collect())
}

pub fn no_survivor() -> Problem {
    Cause::Recovery.problem(
        "no manager that answers holds the cluster's state",
        "try `swarmctl failover`; else: swarmctl dr --from-backup FILE --identity KEY; or restore \
         a server from a snapshot, then: swarmctl dr --from-snapshot",
    )
}

/// The managers that follow the same leader as the survivor.
fn side_of(context: &Context, survivor: &str) -> BTreeSet<String> {
    let leader = |engine: &Engine| {
        let leader = engine.nodes.as_ref().ok()?.iter().find(|node| node.is_leader())?;
        Some((engine.cluster_id.clone(), leader.id.clone()))
    };
    let ours = context.snapshot.engine(survivor).ok().and_then(leader);
    let same =
        context.snapshot.engines().filter(|(_, engine)| ours.is_some() && leader(engine) == ours);
    same.map(|(name, _)| name.clone()).collect()
}

pub fn propose(
    context: Context,
    survivor: &String,
    choices: &Choices,
) -> Phase<(Recovery, Vec<Problem>)> {
    let mut recovery = Recovery {
        survivor: survivor.clone(),
        source: choices.source.clone(),
        is_split: !led_managers(&context).is_empty(),
        advertise_address: choices.advertise_address.clone(),
        makes_no_servers: choices.makes_no_servers,
        stops_when_healthy: choices.stops_when_healthy,
        ..Recovery::default()
    };
    let mut problems = Vec::new();
    if recovery.is_from_backup() {
        let is_stopped = |name: &&String| {
            matches!(context.snapshot.hosts.get(*name), Some(HostStatus::EngineDown(_)))
        };
        let mut survivors = candidates(context)?;
        survivors.extend(context.config.managers().filter(is_stopped).cloned());
        for name in survivors.iter().filter(|name| !choices.lost.contains(*name)) {
            let first = if is_stopped(&name) { "start Docker there, and " } else { "" };
            problems.push(Cause::Recovery.problem(
                format!("{name} survives, and its state may be newer than a backup's"),
                format!(
                    "{first}recover from it: swarmctl dr --survivor {name}; or \
                     give it up: --lost {name}"
                ),
            ));
        }
    } else {
        holds_state(&context, survivor).map_err(|why| {
            Cause::Recovery.problem(
                format!("{survivor} cannot be the survivor: {why}"),
                "have the managers that hold the state listed: swarmctl dr",
            )
        })?;
        recovery.kept = side_of(&context, survivor);
        if recovery.kept.is_empty() {
            recovery.kept.insert(survivor.clone());
            problems.extend(cold_copy::restart_problem(&context, survivor)?);
        } else {
            recovery.source = Source::KeptSide;
            let listed = context
                .snapshot
                .engine(survivor)
                .into_iter()
                .flat_map(|engine| engine.nodes.iter().flatten());
            let unseen = listed.filter(|node| {
                node.is_reachable_member() && !recovery.kept.contains(&node.hostname)
            });
            problems.extend(unseen.map(|node| {
                Cause::Recovery.problem(
                    format!("{} is on the side to keep, and cannot be asked", node.hostname),
                    "restore this machine's access to it first: swarmctl quorum",
                )
            }));
        }
    }

    let recovery_records = context.recovery_records()?.ok();
    let fingerprint = |name: &String| {
        recovery_records
            .and_then(|recovery_records| recovery_records.fingerprints.get(name).cloned())
    };
    recovery.survivor_fingerprint = fingerprint(survivor);
    let can_be_remade = |name: &String| {
        let config = context.config;
        config.is_manager(name) && config.provisions(name) && !choices.makes_no_servers
    };
    // A stand-in that cannot be asked may have been promoted since we last looked.
    let stand_ins = context
        .config
        .cluster
        .stand_ins
        .iter()
        .filter(|name| context.snapshot.engine(name).is_err());
    let mut lost = survey::last_known_managers(&context, context.peer_report()??);
    lost.extend(stand_ins.chain(&choices.lost).cloned());
    let certificates = Certificates::of_workers(&context)?;
    lost.extend(certificates.of_a_manager.iter().cloned());
    lost.extend(recovery.is_from_backup().then(|| survivor.clone()));
    let not_kept = lost.difference(&recovery.kept).cloned().collect::<Vec<_>>();
    let not_kept: BTreeSet<_> = not_kept.iter().map(String::as_str).collect();
    if recovery.source != Source::KeptSide {
        problems.extend(certificates.problems(&context, &not_kept));
    }
    for name in lost {
        if recovery.kept.contains(&name) {
            problems.extend(choices.lost.contains(&name).then(|| {
                Cause::Usage.problem(
                    format!("{name} is on the side that is kept"),
                    format!("leave out --lost {name}"),
                )
            }));
            continue;
        }
        let keeps_server = disks::keeps_server(&context, &not_kept, &name, can_be_remade(&name))?;
        let fingerprint = fingerprint(&name).filter(|_| !keeps_server);
        recovery.lost.insert(name, Lost { fingerprint, keeps_server, ..Lost::default() });
    }
    for name in recovery.lost.keys() {
        problems.extend(fence_problem(&context, &recovery, name));
        problems.extend(disks::problems(&context, &recovery, name)?);
    }
    if recovery.is_from_backup()
        && !recovery.keeps_server(survivor)
        && !recovery.remakes(context.config, survivor)
    {
        problems.push(Cause::Recovery.problem(
            format!(
                "the backup is of {survivor}, which has no server to restore it on, and swarmctl \
                 is to make none"
            ),
            format!(
                "make a server with Docker and the host name {survivor}, at any address; pin it \
                 with `swarmctl keys trust {survivor} SHA256:...`; then run this again"
            ),
        ));
    }
    for name in recovery.kept.clone() {
        recovery.kept_fingerprints.extend(fingerprint(&name).map(|it| (name.clone(), it)));
        if can_be_remade(&name)
            && !choices.stops_when_healthy
            && disks::seems_empty(&context, &name)?
        {
            recovery.to_replace.insert(name);
        }
    }
    recovery.sightings = services::sightings(&context, &recovery)?;
    recovery.spares = spares(&context, &recovery);
    Ok((recovery, problems))
}

fn spares(context: &Context, recovery: &Recovery) -> Vec<String> {
    let config = context.config;
    let is_spare = |name: &&String| {
        !recovery.lost.contains_key(*name)
            && !recovery.kept.contains(*name)
            && !context.overrides().has(Override::NoStandIn)
    };
    let is_missing = |name: &&String| {
        recovery.lost.contains_key(*name)
            && !recovery.keeps_server(name)
            && **name != recovery.survivor
    };
    let missing: Vec<_> = config.managers().filter(is_missing).collect();
    let mut spares: Vec<_> =
        config.cluster.stand_ins.iter().filter(is_spare).take(missing.len()).cloned().collect();
    // An even number that lasts is more fragile than one manager fewer.
    let seats = config.managers().count() - missing.len() + spares.len();
    if seats.is_multiple_of(2) && !missing.iter().any(|name| recovery.remakes(config, name)) {
        spares.pop();
    }
    spares
}

fn fence_problem(context: &Context, recovery: &Recovery, name: &String) -> Option<Problem> {
    if !context.config.nodes.contains_key(name) {
        return Some(Cause::Fence.problem(
            format!("{name} was a manager, and is not in swarmctl.toml"),
            "add it there, so that it can be fenced",
        ));
    }
    let cannot_be_confirmed = context.config.power.is_none()
        && !recovery.keeps_server(name)
        && !context.overrides().names(Override::Fenced, name);
    cannot_be_confirmed.then(|| fence::unconfirmed(name, "no `[power]` commands are configured"))
}
