//! The commands that run an operation.

use std::process::{self, ExitCode};

use clap::Args;
use jiff::Timestamp;

use super::lifecycle::{Labelling, job_for, other_node};
use super::lifted::Lifted;
use super::{Change, exit_code};

use crate::config::Config;
use crate::live::{Consent, Live, Narrator, Services, config_file, this_machine};
use crate::plan::{Goal, Job, Overrides, Proposal};
use crate::problem::{Cause, Problem};
use crate::report::{Format, console, outcome};
use crate::run::lock::Holder;
use crate::run::{self, Aim, Request};

#[derive(Args)]
pub struct Replace {
    /// The node's name in swarmctl.toml
    #[arg(required_unless_present = "all")]
    node: Option<String>,
    /// Replace every manager, one at a time, the leader last
    #[arg(long, conflicts_with = "node")]
    all: bool,
    /// Admit this declared node first, hand over to it, and retire the old one
    #[arg(long, value_name = "NEW", conflicts_with_all = ["all", "dead"])]
    with: Option<String>,
    #[command(flatten)]
    labelling: Labelling,
    #[command(flatten)]
    change: Change,
    #[command(flatten)]
    lifted: Lifted,
}

#[derive(Args)]
pub struct Resume {
    /// Destroy the new server and make it again, with the same new key
    #[arg(long)]
    rebuild: bool,
    #[command(flatten)]
    change: Change,
    #[command(flatten)]
    lifted: Lifted,
}

#[derive(Args)]
pub struct Abort {
    #[command(flatten)]
    change: Change,
}

impl Replace {
    pub fn run(self, config: Config, format: Format) -> Result<ExitCode, Problem> {
        let labels = self.labelling.labels(&config);
        if self.with.is_none() && !labels.is_empty() {
            return Err(Cause::Usage.problem(
                "a node that is replaced in place keeps its labels",
                "leave out --zone and --label, or add --with NEW",
            ));
        }
        let (goal, jobs) = match (self.node, self.with) {
            (None, _) => (
                Goal::Replace,
                config.managers().map(|name| Proposal::new(Job::Replace, name, false)).collect(),
            ),
            (Some(name), None) => (Goal::Replace, vec![job_for(&config, Job::Replace, &name)?]),
            (Some(old), Some(new)) => {
                other_node(&config, &old, &new)?;
                let retire =
                    Proposal { move_to: Some(new.clone()), ..job_for(&config, Job::Retire, &old)? };
                let add = Proposal {
                    succeeds: Some(old),
                    labels,
                    ..Proposal::new(Job::Add, &new, retire.is_worker)
                };
                (Goal::Succeed, vec![add, retire])
            }
        };
        let overrides = self.lifted.overrides(&config)?;
        change_nodes(config, format, &self.change, goal, jobs, overrides)
    }
}

pub fn change_nodes(
    config: Config,
    format: Format,
    change: &Change,
    goal: Goal,
    jobs: Vec<Proposal>,
    overrides: Overrides,
) -> Result<ExitCode, Problem> {
    let request = Request { overrides, ..request(&config, Aim::Nodes(goal, jobs), change) };
    run(config, format, change, &request)
}

pub fn run(
    config: Config,
    format: Format,
    change: &Change,
    request: &Request,
) -> Result<ExitCode, Problem> {
    operate(Services::new(config, change.dry_run)?, format, change, request)
}

impl Resume {
    pub fn run(self, config: Config, format: Format) -> Result<ExitCode, Problem> {
        let request = Request {
            overrides: self.lifted.overrides(&config)?,
            rebuild: self.rebuild,
            ..request(&config, Aim::Resume, &self.change)
        };
        run(config, format, &self.change, &request)
    }
}

impl Abort {
    pub fn run(self, config: Config, format: Format) -> Result<ExitCode, Problem> {
        let request = request(&config, Aim::Abort, &self.change);
        run(config, format, &self.change, &request)
    }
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
        is_dry_run: change.dry_run,
    }
}

pub fn operate(
    services: Services,
    format: Format,
    change: &Change,
    request: &Request,
) -> Result<ExitCode, Problem> {
    let config = services.config.clone();
    let narrator = Narrator::new(&services, format, request)?;
    let consent = Consent { is_given: change.yes, interrupt: services.interrupt.clone() };
    let outcome = run::execute(&mut Live::new(services, narrator, consent), &config, request);
    outcome::show(&config, &outcome, format, request);
    match outcome
        .operation
        .as_ref()
        .filter(|_| !change.dry_run)
        .map(|done| config_file::follow(&config, done))
    {
        Some(Ok(true)) => {
            console::hint(&format!("{} now matches the cluster; commit it", config.path.display()))
        }
        Some(Err(problem)) => console::warn(&format!(
            "{}; bring its roles and nodes into line with `swarmctl nodes`",
            problem.message
        )),
        _ => {}
    }
    Ok(exit_code(&outcome.problems))
}
