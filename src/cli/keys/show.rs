//! `keys show` and `keys pull`.

use jiff::Timestamp;
use std::process::ExitCode;

use serde::Serialize;
use serde_json::json;
use swarmctl_core::cluster::{HostStatus, trust_hint};
use swarmctl_core::plan::phases::publish::keyless;
use swarmctl_core::problem::{Cause, Problem};

use crate::cli::swarm::Swarm;
use crate::cli::{exit_code, refuse};
use crate::live::keys::pins;
use crate::live::{Executor, Target};
use crate::report::{self, Format, console};

#[derive(Serialize)]
struct Row<'a> {
    node: &'a str,
    host: Option<String>,
    fingerprint: Option<String>,
    local: &'static str,
    live: &'static str,
    /// Of the host's oldest key.
    created_at: Option<Timestamp>,
}

fn unconfirmed(executor: &Executor, name: &String, status: &HostStatus) -> Option<Problem> {
    if executor.config.has_terraform_key(name) && !executor.pins.contains_key(name) {
        return Some(keyless(name));
    }
    let why = status.engine().err().filter(|_| !status.presents_pinned_key())?;
    let hint = match status {
        HostStatus::WrongKey { .. } => match executor.config.has_terraform_key(name) {
            true => format!(
                "check the fingerprint on the console of {name}: ssh-keygen -lf \
                 /etc/ssh/ssh_host_ed25519_key.pub"
            ),
            false => format!("if its key was really replaced, {}", trust_hint(name)),
        },
        HostStatus::Unpinned(_) => trust_hint(name),
        _ => format!("check that {name} is up, and {}", executor.config.login_settings(name)),
    };
    Some(Cause::HostKey.problem(format!("{name}: {why}"), hint))
}

pub fn show(swarm: &Swarm, format: Format) -> Result<ExitCode, Problem> {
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
        refuse(format, &[fault.problem]);
        return Ok(ExitCode::from(2));
    }
    let snapshot = executor.fleet.observe(executor.config.nodes.keys(), None);
    let rows = snapshot.hosts.iter().map(|(node, status)| {
        let (host, pinned) = target.pinned_key(node).unzip();
        Row {
            node,
            host: host.or(target.connector.address(node)),
            fingerprint: status
                .presents_pinned_key()
                .then(|| executor.fleet.proven_key(node))
                .flatten()
                .or(pinned),
            created_at: status
                .presents_pinned_key()
                .then(|| {
                    executor
                        .fleet
                        .on_host(node, async |docker| docker.shell().key_times().await)
                        .ok()?
                        .into_iter()
                        .min()
                })
                .flatten(),
            local: match local.get(node) {
                _ if !target.has_terraform_key(node) => "not-needed",
                None => "missing",
                copy if copy == executor.pins.get(node) => "current",
                Some(_) => "stale",
            },
            live: match status {
                HostStatus::Up(_) | HostStatus::EngineDown(_) => "match",
                HostStatus::WrongKey { .. } => "mismatch",
                HostStatus::Unreachable(_) => "unreachable",
                HostStatus::Unpinned(_) => "unpinned",
                HostStatus::Unknown(_) => "unknown",
            },
        }
    });
    let rows: Vec<_> = rows.collect();
    let problems: Vec<_> = snapshot
        .hosts
        .iter()
        .filter_map(|(name, status)| unconfirmed(&executor, name, status))
        .collect();
    match format {
        Format::Json => console::json(&json!({ "keys": rows, "problems": problems })),
        _ => {
            let cells = |row: &Row| {
                let age = row.created_at.map(|at| {
                    format!("{} days", Timestamp::now().duration_since(at).as_hours().max(0) / 24)
                });
                [
                    row.node,
                    row.fingerprint.as_deref().unwrap_or("-"),
                    row.live,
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
        console::hint("refresh the local copy: swarmctl keys pull");
    }
    problems.iter().for_each(console::problem);
    Ok(exit_code(&problems))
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
            "problems": problems,
        })),
        _ => console::data(&path),
    }
    problems.iter().for_each(console::problem);
    Ok(exit_code(&problems))
}
