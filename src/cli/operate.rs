//! What the commands that run an operation share.

use std::process::{self, ExitCode};

use jiff::Timestamp;
use swarmctl_core::config::Config;
use swarmctl_core::plan::record::{Goal, Overrides, Proposal};
use swarmctl_core::problem::Problem;
use swarmctl_core::run::lock::Holder;
use swarmctl_core::run::{self, Aim, Outcome, Request};

use super::{Change, exit_code};
use crate::live::process::consent::Consent;
use crate::live::process::this_machine;
use crate::live::store::config_file;
use crate::live::{Executor, Live, Reporter, Target};
use crate::report::{Format, console, outcome};

pub fn change_nodes(
    target: Target,
    format: Format,
    change: &Change,
    goal: Goal,
    jobs: Vec<Proposal>,
    overrides: Overrides,
) -> Result<ExitCode, Problem> {
    let mut executor = Executor::new(&target, change.dry_run)?;
    let doomed = jobs.iter().filter(|job| job.leaves_swarm() && job.uses_provisioner(&target));
    let doomed: Vec<_> = doomed.map(|job| &job.node).collect();
    if target.may_use_jump_host() && !doomed.is_empty() {
        // The routes follow from Terraform's addresses, of which there may be no local copy.
        executor.refresh_pins();
        doomed.into_iter().try_for_each(|name| target.require_other_way_in(name))?;
    }
    let request = Request { overrides, ..request(&target, Aim::Nodes(goal, jobs), change) };
    operate(executor, format, change, &request)
}

pub fn run(
    target: Target,
    format: Format,
    change: &Change,
    request: &Request,
) -> Result<ExitCode, Problem> {
    operate(Executor::new(&target, change.dry_run)?, format, change, request)
}

pub fn request(config: &Config, aim: Aim, change: &Change) -> Request {
    let now = Timestamp::now();
    Request {
        aim,
        id: now.strftime("%Y%m%d-%H%M%S").to_string(),
        holder: Holder {
            operator: this_machine::operator(),
            machine: this_machine::id(),
            pid: process::id(),
            since: now,
            lease: config.timeouts.lease,
        },
        reason: change.reason.clone(),
        overrides: Overrides::default(),
        rebuild: false,
        fingerprint: None,
        answer: None,
        is_dry_run: change.dry_run,
    }
}

/// Gives the executor back, for a report that needs it.
pub fn execute(
    executor: Executor,
    format: Format,
    change: &Change,
    request: &Request,
) -> Result<(Outcome, Executor), Problem> {
    let config = executor.config.clone();
    let reporter = Reporter::new(&executor, format, request)?;
    let consent = Consent { is_given: change.yes, interrupt: executor.runner.interrupt.clone() };
    let mut world = Live::new(executor, reporter, consent);
    Ok((run::execute(&mut world, &config, request), world.executor))
}

pub fn operate(
    executor: Executor,
    format: Format,
    change: &Change,
    request: &Request,
) -> Result<ExitCode, Problem> {
    let (outcome, Executor { config, fleet, .. }) = execute(executor, format, change, request)?;
    outcome::show(&config, &outcome, format, request);
    let done = outcome.operation.as_ref().filter(|_| !change.dry_run);
    match (done.map(|done| config_file::follow(&config, done)), &config.path) {
        (Some(Ok(true)), Some(path)) => {
            console::hint(&format!("{} now matches the cluster; commit it", path.display()))
        }
        (Some(Err(problem)), _) => console::warn(&format!(
            "{}; bring its roles and nodes into line with `swarmctl nodes`",
            problem.message
        )),
        _ => {}
    }
    let destination = fleet.connector.directory.destination_node();
    let mut gone = done
        .iter()
        .flat_map(|it| &it.done)
        .filter(|work| work.approved.leaves_swarm() && !work.is_undone);
    if let Some(work) = gone.find(|work| Some(work.node()) == destination.as_ref()) {
        console::hint(&format!(
            "{} has left the swarm, so name another manager in --host or `ssh.host` from now on",
            work.node()
        ));
    }
    Ok(exit_code(&outcome.problems))
}
