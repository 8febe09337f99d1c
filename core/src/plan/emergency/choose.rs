//! Whether a disaster recovery may start, and who is kept and who is lost in it.

use std::collections::BTreeSet;

use super::certificates::Certificates;
use super::choices::Choices;
use super::{Survey, cold_copy, disks, from_backup, outline, services, survey};
use crate::cluster::hazards::Restart;
use crate::cluster::quorum::State;
use crate::cluster::{Engine, HostStatus, SwarmState, majority};
use crate::plan::guards::assessment::Assessment;
use crate::plan::guards::comeback;
use crate::plan::phases::{fence, restore};
use crate::plan::protocol::{Context, KeyFit, Phase, PowerState};
use crate::plan::record::{Lost, Recovery, Restore, Source};
use crate::problem::{Cause, Override, Problem, hint, listed, swarmctl};

/// A stale leader answers for a few seconds; after that, only a real one does.
pub fn led_managers(context: &Context) -> Vec<String> {
    let led = context.snapshot.engines().filter(|(_, engine)| engine.leader().is_some());
    led.map(|(name, _)| name.clone()).collect()
}

pub fn has_quorum(led: &[String]) -> Problem {
    Cause::Recovery.problem(
        format!(
            "the cluster has quorum (a leader answers through {}), so it needs no disaster \
             recovery",
            listed(led)
        ),
        hint!(
            "bring stopped managers back with `{}`, or replace a dead one: {}",
            swarmctl!("failover"),
            swarmctl!("replace NODE --dead NODE")
        ),
    )
}

/// Gathers the evidence, and every reason not to start at all.
pub fn survey(context: Context) -> Phase<Survey> {
    let mut survey = Survey::of(&context)?;
    let changing = Certificates::of_workers(&context)?.of_a_manager;
    for host in survey.hosts.iter_mut().filter(|host| changing.contains(&host.name)) {
        host.condition = "caught in a change of role; it has no worker's certificate".into();
    }
    let led = led_managers(&context);
    let against = match led.is_empty() {
        true => unseen_majority(&context)?,
        false => (survey::verdict(&context)?.state != State::Split).then(|| has_quorum(&led)),
    };
    survey.assessment.judge("managers", against);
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
        hint!(
            "try `{}`; else: {}; or restore a server from a snapshot, then: {}",
            swarmctl!("failover"),
            swarmctl!("dr --from-backup FILE --identity KEY"),
            swarmctl!("dr --from-snapshot")
        ),
    )
}

/// The managers that follow the same leader as the survivor.
fn side_of(context: &Context, survivor: &str) -> BTreeSet<String> {
    let leader = |engine: &Engine| Some((engine.cluster_id.clone(), engine.leader()?.id.clone()));
    let ours = context.snapshot.engine(survivor).ok().and_then(leader);
    let same =
        context.snapshot.engines().filter(|(_, engine)| ours.is_some() && leader(engine) == ours);
    same.map(|(name, _)| name.clone()).collect()
}

/// Plans the recovery, and adds its checks and its steps to the survey.
pub fn propose(
    context: Context,
    survivor: &str,
    choices: &Choices,
    mut survey: Survey,
) -> Phase<(Recovery, Option<Restore>, Survey)> {
    let mut recovery = Recovery {
        survivor: survivor.to_owned(),
        managers: context.config.managers().cloned().collect(),
        source: choices.source.clone(),
        is_split: !led_managers(&context).is_empty(),
        advertise_address: choices.advertise_address.clone(),
        makes_no_servers: choices.makes_no_servers,
        stops_when_healthy: choices.stops_when_healthy,
        ..Recovery::default()
    };
    let checks = &mut survey.assessment;
    if recovery.is_from_backup() {
        checks.judge("survivor", survivors_passed_over(context, choices)?);
    } else {
        choose_kept(context, &mut recovery, checks)?;
    }
    recovery.restart = (recovery.source != Source::KeptSide).then(Default::default);
    choose_lost(context, &mut recovery, choices, checks)?;
    let restore = (choices.backup.as_ref())
        .map(|backup| from_backup::plan(&context, backup, choices, &mut recovery, checks))
        .transpose()?;
    for (name, _) in recovery.lost.iter().filter(|(_, lost)| !lost.is_left_alone) {
        assess_fence(&context, &recovery, name, checks);
        checks.judge("local-data", disks::problems(&context, &recovery, name)?);
    }
    checks.judge("servers", lacks_server_to_restore_on(&context, &recovery));
    recovery.survivor_fingerprint = pinned_fingerprint(&context, survivor)?;
    for name in recovery.kept.clone() {
        let fingerprint = pinned_fingerprint(&context, &name)?;
        recovery.kept_fingerprints.extend(fingerprint.map(|it| (name.clone(), it)));
        if can_be_remade(&context, choices, &name)
            && !choices.stops_when_healthy
            && disks::seems_empty(&context, &recovery, &name)?
        {
            recovery.to_replace.insert(name);
        }
    }
    recovery.sightings = services::sightings(&context, &recovery)?;
    recovery.spares = spares(&context, &recovery);
    let data = match &restore {
        Some(it) => restore::steps(&context, it, context.catalogue(&it.backup)??),
        None => Vec::new(),
    };
    survey.steps = outline::steps(context.config, context.operation, &recovery, &survey, data);
    Ok((recovery, restore, survey))
}

/// The lost nodes that the operator must name. A blank server has nothing to lose, and a worker
/// that is not named is only removed from the list, unless its server is known to be gone.
pub fn to_be_named(context: Context, recovery: &Recovery) -> Phase<Vec<String>> {
    let managers = survey::last_known_managers(&context, context.peer_report()??);
    let is_harmless = |name: &String| {
        let may_manage = managers.contains(name) || context.config.cluster.stand_ins.contains(name);
        from_backup::is_blank(&context, name) || !(may_manage || context.snapshot.answers(name))
    };
    let named =
        recovery.lost.keys().filter(|name| !(recovery.is_from_backup() && is_harmless(name)));
    Ok(named.cloned().collect())
}

/// Objects to each surviving manager that a backup would be preferred to.
fn survivors_passed_over(context: Context, choices: &Choices) -> Phase<Vec<Problem>> {
    let mut problems = Vec::new();
    let is_stopped = |name: &&String| {
        matches!(context.snapshot.hosts.get(*name), Some(HostStatus::EngineDown(_)))
    };
    let mut survivors = candidates(context)?;
    survivors.extend(context.config.managers().filter(is_stopped).cloned());
    for name in survivors.iter().filter(|name| !choices.lost.contains(*name)) {
        let first = if is_stopped(&name) { "start Docker there, and " } else { "" };
        problems.push(Cause::Recovery.problem(
            format!("{name} survives, and its state may be newer than a backup's"),
            hint!(
                "{first}recover from it: {}; or give it up: --lost {name}",
                swarmctl!("dr --survivor", name)
            ),
        ));
    }
    Ok(problems)
}

/// Keeps the survivor, and with it the rest of its side if that has a leader.
fn choose_kept(context: Context, recovery: &mut Recovery, checks: &mut Assessment) -> Phase {
    let survivor = &recovery.survivor;
    holds_state(&context, survivor).map_err(|why| {
        Cause::Recovery.problem(
            format!("{survivor} cannot be the survivor: {why}"),
            hint!("have the managers that hold the state listed: {}", swarmctl!("dr")),
        )
    })?;
    recovery.kept = side_of(&context, survivor);
    if recovery.kept.is_empty() {
        recovery.kept.insert(survivor.clone());
        // Under autolock, the force needs a restart of its Docker.
        if context.key_fit(survivor)? == Ok(&KeyFit::Fits) {
            let obstacles = comeback::obstacles(&context, survivor, Restart::Daemon)?;
            checks.judge("restart", obstacles.iter().map(comeback::refusal));
        }
        return cold_copy::assess(&context, survivor, checks);
    }
    recovery.source = Source::KeptSide;
    let engine = context.snapshot.engine(survivor);
    let listed = engine.into_iter().flat_map(|engine| engine.nodes.iter().flatten());
    let unseen =
        listed.filter(|node| node.is_reachable_member() && !recovery.kept.contains(&node.hostname));
    let problems = unseen.map(|node| {
        Cause::Recovery.problem(
            format!("{} is on the side to keep, and cannot be asked", node.hostname),
            hint!("restore this machine's access to it first: {}", swarmctl!("quorum")),
        )
    });
    checks.judge("survivor", problems);
    Ok(())
}

/// Gives up each other node that is a manager, or may be one.
fn choose_lost(
    context: Context,
    recovery: &mut Recovery,
    choices: &Choices,
    checks: &mut Assessment,
) -> Phase {
    // A stand-in that cannot be asked may have been promoted since we last looked.
    let is_unseen = |name: &&String| context.snapshot.engine(name).is_err();
    let stand_ins = context.config.cluster.stand_ins.iter().filter(is_unseen);
    let mut lost = survey::last_known_managers(&context, context.peer_report()??);
    lost.extend(stand_ins.chain(&choices.lost).cloned());
    let certificates = Certificates::of_workers(&context)?;
    lost.extend(certificates.of_a_manager.iter().cloned());
    lost.extend(recovery.is_from_backup().then(|| recovery.survivor.clone()));
    let not_kept: BTreeSet<_> =
        lost.iter().filter(|name| !recovery.kept.contains(*name)).map(String::as_str).collect();
    if recovery.source != Source::KeptSide {
        checks.judge("certificates", certificates.problems(&context, &not_kept));
    }
    for name in &lost {
        if recovery.kept.contains(name) {
            let message = format!("{name} is on the side that is kept");
            let problem = Cause::Usage.problem(message, format!("leave out --lost {name}"));
            checks.judge("survivor", choices.lost.contains(name).then_some(problem));
            continue;
        }
        let can_be_remade = can_be_remade(&context, choices, name);
        let keeps_server = disks::keeps_server(&context, &not_kept, name, can_be_remade)?;
        let fingerprint = pinned_fingerprint(&context, name)?.filter(|_| !keeps_server);
        recovery.lost.insert(name.clone(), Lost { fingerprint, keeps_server, ..Lost::default() });
    }
    Ok(())
}

fn pinned_fingerprint(context: &Context, name: &str) -> Phase<Option<String>> {
    Ok(context.recovery_records()?.ok().and_then(|records| records.fingerprints.get(name).cloned()))
}

fn can_be_remade(context: &Context, choices: &Choices, name: &str) -> bool {
    context.config.is_manager(name) && context.config.provisions(name) && !choices.makes_no_servers
}

fn lacks_server_to_restore_on(context: &Context, recovery: &Recovery) -> Option<Problem> {
    let survivor = &recovery.survivor;
    let has_server = recovery.keeps_server(survivor) || recovery.remakes(context.config, survivor);
    (recovery.is_from_backup() && !has_server).then(|| {
        Cause::Recovery.problem(
            format!(
                "{survivor} has no server to restore the backup on, and swarmctl is to make none"
            ),
            hint!(
                "make a server with Docker, under any name and address, and pin its key with `{}`; \
                 then run this again with --host naming that server",
                swarmctl!("keys trust HOST SHA256:...")
            ),
        )
    })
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
            && !recovery.succeeded.contains(*name)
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

fn assess_fence(context: &Context, recovery: &Recovery, name: &str, checks: &mut Assessment) {
    if !context.config.nodes.contains_key(name) {
        let unknown = Cause::Fence.problem(
            format!("{name} was a manager, and is not in swarmctl.toml"),
            "add it there, so that it can be fenced",
        );
        checks.judge("fence", [unknown]);
    } else if !recovery.keeps_server(name) {
        fence::assess(context, name, checks);
    }
}
