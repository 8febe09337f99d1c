//! The publishers, each of which takes the whole known_hosts text.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use swarmctl_core::cluster::trust_hint;
use swarmctl_core::config::Publisher;
use swarmctl_core::problem::{Cause, Fault, Override, Problem, hint};

use super::Ci;
use crate::files;
use crate::live::keys::pins;
use crate::live::process::commands::Commands;
use crate::live::swarm::fleet::Fleet;
use crate::report::console;

/// The first push may run while the cluster is short of a manager.
const FIRST_TRY_DEADLINE: Duration = Duration::from_secs(5);

/// One node's lines, under the address by which it is reached.
pub fn lines_of(fleet: &Fleet, name: &str) -> Result<String, Problem> {
    let connector = &fleet.connector;
    if fleet.config.has_terraform_key(name) {
        return Ok(connector.pin(name).map(|pin| pin.lines("")).unwrap_or_default());
    }
    let routes =
        fleet.runtime.block_on(connector.pinned_routes(name)).map_err(|why| why.problem(name))?;
    let (_, route) = &routes[0];
    let lines = connector.pool.pins(route)?.renamed_lines(&route.known_as, &route.endpoint).ok();
    lines.filter(|lines| !lines.is_empty()).ok_or_else(|| {
        Cause::HostKey.problem(format!("{name} has no pinned key to publish"), trust_hint(name))
    })
}

/// This is always the whole text: a secret cannot be read back, and so cannot be patched.
pub fn known_hosts(fleet: &Fleet, nodes: &BTreeSet<String>) -> Result<String, Problem> {
    // The jump host's line is out of date if it is a node that has just been replaced.
    let (then, now) = (pins::configured_jump(&fleet.config), fleet.connector.jump_pin());
    let current = |line: String| match (&then, &now) {
        (Some(then), Some(now)) if line.contains(&then.key.openssh) && then != now => now.lines(""),
        _ => line,
    };
    let extra =
        fleet.config.keys.extra_lines.iter().map(|line| Ok(current(format!("{}\n", line.trim()))));
    nodes.iter().map(|name| lines_of(fleet, name)).chain(extra).collect()
}

/// One that fails does not keep the others from getting the keys.
pub fn to_all(text: &str, is_first_try: bool, ci: &Ci, commands: &Commands) -> Result<(), Fault> {
    let deadline = if is_first_try { FIRST_TRY_DEADLINE } else { Duration::MAX };
    let mut outcome = Ok(());
    for publisher in commands.config.publishers() {
        outcome = outcome.and(push(publisher, text, deadline, ci, commands));
    }
    outcome
}

/// The preflight has shown that each file can be written. Only a push shows it of the others.
pub fn prove(text: &str, ci: &Ci, commands: &Commands) -> Result<(), Fault> {
    let mut remote = commands.config.publishers().into_iter().filter(|it| !it.is_file());
    remote.try_for_each(|it| push(it, text, Duration::MAX, ci, commands)).map_err(|mut fault| {
        let problem = &mut fault.problem;
        problem.message = format!("a trial push of the host keys has failed: {}", problem.message);
        problem.hint.push(hint!("; to go on regardless, pass {}", Override::IgnoreSecretCheck));
        fault
    })
}

fn push(
    publisher: Publisher,
    text: &str,
    deadline: Duration,
    ci: &Ci,
    commands: &Commands,
) -> Result<(), Fault> {
    let permit = &commands.runner.permit;
    match publisher {
        Publisher::GitHubSecret(_) => ci.ask(async |github| {
            let push = tokio::time::timeout(deadline, permit.guard(github.put_secret(text)));
            push.await.unwrap_or_else(|_| {
                let message = format!("GitHub gave no answer within {deadline:?}");
                Err(Cause::Github.problem(message, "check GitHub's status").uncertain())
            })
        }),
        Publisher::File(path) => permit.time_left().and_then(|_| Ok(write(path, text)?)),
        Publisher::Command(command) => commands.publish(command, text, deadline),
    }
}

fn write(path: &Path, text: &str) -> Result<(), Problem> {
    if fs::read(path).is_ok_and(|held| held == text.as_bytes()) {
        return Ok(());
    }
    let write = || -> io::Result<()> {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        files::replace(path, text, 0o644)
    };
    write().map_err(files::problem("write", path))?;
    console::hint(format!("{} holds the new host keys; commit it", path.display()));
    Ok(())
}

/// What can be known without writing a file or running a command.
pub fn obstacles(commands: &Commands) -> Vec<Problem> {
    let obstacle = |publisher| match publisher {
        Publisher::GitHubSecret(_) => None,
        Publisher::File(path) if path.exists() && !path.is_file() => Some(Cause::File.problem(
            format!(
                "the host keys cannot be published in {}, which is not a regular file",
                path.display()
            ),
            "correct `publishers` in swarmctl.toml",
        )),
        Publisher::File(path) => files::can_replace(path).err().map(files::problem("write", path)),
        Publisher::Command(command) => (!commands.exists(command)).then(|| {
            Cause::Command.problem(
                format!("the publisher {publisher} is not a program that can be run here"),
                "install it, or correct `publishers` in swarmctl.toml",
            )
        }),
    };
    commands.config.publishers().into_iter().filter_map(obstacle).collect()
}
