//! `keys show` and `keys pull`.

use std::process::ExitCode;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;
use swarmctl_core::cluster::{HostStatus, trust_hint};
use swarmctl_core::config::Config;
use swarmctl_core::plan::phases::publish::keyless;
use swarmctl_core::problem::{Cause, Problem, hint, shell, swarmctl};

use crate::cli::swarm::Swarm;
use crate::cli::{exit_code, refuse};
use crate::live::keys::pins;
use crate::live::{Executor, Target};
use crate::report::{self, Format, console};

#[derive(Serialize)]
pub struct Row<'a> {
    pub node: &'a str,
    pub host: Option<String>,
    pub fingerprint: Option<String>,
    pub local: &'static str,
    #[serde(serialize_with = "serialize_status")]
    pub live: &'a HostStatus,
    /// When the host's oldest key was made.
    pub created_at: Option<Timestamp>,
    /// Terraform should have a key for the node, and has none.
    #[serde(skip)]
    pub is_keyless: bool,
}

fn status_word(status: &HostStatus) -> &'static str {
    match status {
        HostStatus::Up(_) | HostStatus::EngineDown(_) => "match",
        HostStatus::WrongKey { .. } => "mismatch",
        HostStatus::Unreachable(_) => "unreachable",
        HostStatus::Unpinned(_) => "unpinned",
        HostStatus::Unknown(_) => "unknown",
    }
}

fn serialize_status<S: serde::Serializer>(status: &HostStatus, to: S) -> Result<S::Ok, S::Error> {
    status_word(status).serialize(to)
}

fn unconfirmed(config: &Config, row: &Row) -> Option<Problem> {
    let (name, status) = (row.node, row.live);
    if row.is_keyless {
        return Some(keyless(name));
    }
    let why = status.engine().err().filter(|_| !status.presents_pinned_key())?;
    let hint = match status {
        HostStatus::WrongKey { .. } => match config.has_terraform_key(name) {
            true => hint!(
                "check the fingerprint on the console of {name}: {}",
                shell!("ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub")
            ),
            false => hint!("if its key was really replaced, {}", trust_hint(name)),
        },
        HostStatus::Unpinned(_) => trust_hint(name),
        _ => hint!("check that {name} is up, and {}", config.login_settings(name)),
    };
    Some(Cause::HostKey.problem(format!("{name}: {why}"), hint))
}

pub fn run(swarm: &Swarm, format: Format) -> Result<ExitCode, Problem> {
    let mut target = Target::remembered(swarm.read_config()?)?;
    // A wrong key on the destination is just what this command is to show.
    if let Err(problem) = target.discover()
        && target.nodes.is_empty()
    {
        return Err(problem);
    }
    let mut executor = Executor::new(&target, true)?;
    let local = executor.pins.clone();
    if target.terraform.is_some()
        && let Err(fault) = executor.pull()
    {
        refuse(format, &[fault.problem], &target.swarm_flags);
        return Ok(ExitCode::from(2));
    }
    let snapshot = executor.fleet.observe(executor.config.nodes.keys(), None);
    let rows = snapshot.hosts.iter().map(|(node, status)| {
        let (host, pinned) = target.pinned_key(node).unzip();
        let is_proven = status.presents_pinned_key();
        let key_times = || executor.fleet.on_host(node, async |it| it.shell().key_times().await);
        Row {
            node,
            host: host.or(target.connector.address(node)),
            fingerprint: is_proven.then(|| executor.fleet.proven_key(node)).flatten().or(pinned),
            created_at: is_proven.then(key_times).and_then(|times| times.ok()?.into_iter().min()),
            local: match local.get(node) {
                _ if !target.has_terraform_key(node) => "not-needed",
                None => "missing",
                copy if copy == executor.pins.get(node) => "current",
                Some(_) => "stale",
            },
            live: status,
            is_keyless: target.has_terraform_key(node) && !executor.pins.contains_key(node),
        }
    });
    Ok(show(&target, &rows.collect::<Vec<_>>(), snapshot.now, format))
}

pub fn show(config: &Config, rows: &[Row], now: Timestamp, format: Format) -> ExitCode {
    let problems: Vec<_> = rows.iter().filter_map(|row| unconfirmed(config, row)).collect();
    match format {
        Format::Json => console::json(
            &json!({ "keys": rows, "problems": report::rendered(&problems, &config.swarm_flags) }),
        ),
        _ => {
            let cells = |row: &Row| {
                let age = row
                    .created_at
                    .map(|at| format!("{} days", now.duration_since(at).as_hours().max(0) / 24));
                [
                    row.node,
                    row.fingerprint.as_deref().unwrap_or("-"),
                    status_word(row.live),
                    &row.local.replace('-', " "),
                    age.as_deref().unwrap_or("-"),
                ]
                .map(String::from)
            };
            console::data(&report::table(
                ["NODE", "PINNED KEY", "LIVE HOST", "LOCAL COPY", "AGE"],
                &rows.iter().map(cells).collect::<Vec<_>>(),
            ));
        }
    }
    if rows.iter().any(|row| ["missing", "stale"].contains(&row.local)) {
        console::hint(
            hint!("refresh the local copy: {}", swarmctl!("keys pull")).render(&config.swarm_flags),
        );
    }
    report::problems::show(config, &problems);
    exit_code(&problems)
}

pub fn pull(target: &Target, format: Format) -> Result<ExitCode, Problem> {
    let mut executor = Executor::new(target, true)?;
    executor.pull()?;
    pins::save(&executor.config, &executor.pins)?;
    let path = pins::local_path(&executor.config).display().to_string();
    let problems: Vec<_> = executor
        .config
        .nodes
        .keys()
        .filter(|name| target.has_terraform_key(name) && !executor.pins.contains_key(*name))
        .map(|name| keyless(name))
        .collect();
    match format {
        Format::Json => console::json(&json!({
            "path": path,
            "nodes": executor.pins.keys().collect::<Vec<_>>(),
            "problems": report::rendered(&problems, &target.swarm_flags),
        })),
        _ => console::data(&path),
    }
    report::problems::show(target, &problems);
    Ok(exit_code(&problems))
}
