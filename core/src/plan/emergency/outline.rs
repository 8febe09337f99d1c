//! The plan of a disaster recovery, as the operator reads it before anything changes.

use super::Survey;
use super::backup::lacks_recipient;
use super::survey::NO_SWARM;
use crate::config::Config;
use crate::plan::record::{Operation, Recovery, Source};
use crate::problem::{Override, listed, swarmctl};
use crate::text::one_line;

/// Returns the step for these nodes, if there are any.
fn about<'a>(
    names: impl IntoIterator<Item = &'a String>,
    step: impl FnOnce(String) -> String,
) -> Option<String> {
    Some(listed(names)).filter(|names| !names.is_empty()).map(step)
}

/// `data` holds the steps that restore a backup's data.
pub fn steps(
    config: &Config,
    operation: &Operation,
    recovery: &Recovery,
    survey: &Survey,
    data: Vec<String>,
) -> Vec<String> {
    let mut steps = quorum(config, operation, recovery, survey);
    steps.extend(tolerance(config, recovery));
    steps.extend(data);
    steps.extend(recovery.is_from_backup().then(|| {
        "start each service once its data is back; one whose data is nowhere stays stopped".into()
    }));
    steps.extend(
        (!config.publishers().is_empty())
            .then(|| format!("publish the host keys to {}", listed(config.publishers()))),
    );
    steps.push("copy the images of the services that are down to the nodes that lack them".into());
    if matches!(recovery.source, Source::Survivor | Source::Snapshot) {
        steps.push(restart(&recovery.survivor, survey));
    }
    if !recovery.stops_when_healthy {
        steps.extend(trust(config, recovery));
        steps.push(match lacks_recipient(config, &operation.overrides) {
            true => "take no backup, since `backup.recipients` is empty".into(),
            false => "take a fresh backup".into(),
        });
    }
    steps.push("verify the services, their ports and the overlay networks".into());
    steps.extend(recovery.stops_when_healthy.then(|| {
        format!(
            "stop there; run `{}` again later to rotate the secrets that the lost managers knew",
            swarmctl!("dr").line(&config.swarm_flags)
        )
    }));
    steps
}

fn restart(survivor: &str, survey: &Survey) -> String {
    format!(
        "if the swarm can then lose a manager, drain {survivor} and restart its Docker, since the \
         force cuts it off from new nodes; {}; what can run only there is down for about half a \
         minute, as are its published ports",
        survey.stopping(survivor)
    )
}

fn quorum(
    config: &Config,
    operation: &Operation,
    recovery: &Recovery,
    survey: &Survey,
) -> Vec<String> {
    let survivor = &recovery.survivor;
    let is_blank = |name: &String| {
        survey.hosts.iter().any(|host| host.name == *name && host.condition == NO_SWARM)
    };
    let fence = |name: &String| match recovery.keeps_server(name) {
        true => format!(
            "keep the server of {name}, set its swarm state aside and restart its Docker; {}",
            survey.stopping(name)
        ),
        false if config.power.is_none() && operation.overrides.names(Override::Fenced, name) => {
            format!("take your word that {name} is powered off")
        }
        false => format!("power off {name}; {}", survey.stopping(name)),
    };
    let force = match recovery.source {
        Source::KeptSide => format!("keep {}, whose leader needs no force", listed(&recovery.kept)),
        Source::Backup { .. } if recovery.keeps_server(survivor) => {
            format!(
                "restore the backup on {survivor}, and force a new cluster; then restart its Docker"
            )
        }
        Source::Backup { .. } => format!(
            "DESTROY the server of {survivor}, make a new one, restore the backup there, and \
             force a new cluster; then restart its Docker"
        ),
        Source::Survivor | Source::Snapshot => format!(
            "copy the swarm state on {survivor}, then force a new cluster there, which may \
             restart its tasks, and cut its published ports and virtual IPs off for a minute or two"
        ),
    };
    let clean = "remove the lost managers' records, and any lock that was left behind".into();
    let seen = recovery.sightings.iter().map(|(name, hosts)| format!("{name} ({})", listed(hosts)));
    let tie = about(&Vec::from_iter(seen), |services| {
        format!(
            "tie these services to their data, where they could otherwise start on an empty \
             volume: {}",
            one_line(&services)
        )
    });
    let fenced = recovery.lost.iter().filter(|(name, lost)| !lost.is_left_alone && !is_blank(name));
    fenced.map(|(name, _)| fence(name)).chain([force]).chain(tie).chain([clean]).collect()
}

fn tolerance(config: &Config, recovery: &Recovery) -> impl Iterator<Item = String> {
    let lost = || recovery.lost.keys().filter(|name| **name != recovery.survivor);
    let is_left = |name: &&String| !recovery.keeps_server(name) && !recovery.remakes(config, name);
    let is_missing = |name: &String| {
        config.is_manager(name)
            && !recovery.keeps_server(name)
            && !recovery.succeeded.contains(name)
    };
    let has_no_spare = config.cluster.stand_ins.is_empty() && lost().any(is_missing);
    [
        about(lost().filter(|name| recovery.keeps_server(name)), |names| {
            format!("join these again, with their volumes: {names}")
        }),
        about(&recovery.spares, |names| {
            format!(
                "promote these workers until the lost managers are back; they will see every \
                 secret: {names}"
            )
        }),
        has_no_spare.then(|| match config.has_never_seen_leader() {
            true => {
                "promote no worker; you can do that afterwards, since this machine learns of the \
                 workers only once there is a leader"
                    .into()
            }
            false => "promote no worker meanwhile, since none is named with --stand-in or in \
                      `cluster.stand_ins`"
                .into(),
        }),
        about(lost().filter(|name| recovery.remakes(config, name)), |names| {
            format!("DESTROY these servers and make new ones, one at a time: {names}")
        }),
        about(lost().filter(is_left), |names| {
            format!("leave these off, and out of the swarm: {names}")
        }),
        Some(
            "if a worker does not reconnect by itself, join it again, which stops its tasks".into(),
        ),
    ]
    .into_iter()
    .flatten()
}

fn trust(config: &Config, recovery: &Recovery) -> impl Iterator<Item = String> {
    let unlock = if config.unlock.store.is_some() {
        ""
    } else {
        " (if autolock is on, you are shown the new key and must store it)"
    };
    [
        Some(format!("rotate the join tokens, the swarm CA and the unlock key{unlock}")),
        about(&recovery.to_replace, |names| {
            format!(
                "DESTROY these surviving servers too, which hold no local data, and make new \
                 ones: {names}"
            )
        }),
        about(recovery.kept.difference(&recovery.to_replace), |names| {
            format!("keep these servers and their data, and give them new host keys: {names}")
        }),
    ]
    .into_iter()
    .flatten()
}
