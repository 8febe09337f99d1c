//! The commands that run an operation.

use std::process::{self, ExitCode};

use clap::Args;
use jiff::Timestamp;

use super::{Change, exit_code};
use crate::cluster::Role;
use crate::config::Config;
use crate::live::{Consent, Live, Narrator, Services, this_machine};
use crate::plan::Overrides;
use crate::problem::{Cause, Problem, listed};
use crate::report::{Format, outcome};
use crate::run::lock::Holder;
use crate::run::{self, Aim, Request};

#[derive(Args)]
pub struct Replace {
    /// The manager's name in swarmctl.toml
    #[arg(required_unless_present = "all")]
    node: Option<String>,
    /// Replace every manager, one at a time, the leader last
    #[arg(long, conflicts_with = "node")]
    all: bool,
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

#[derive(Args)]
#[command(next_help_heading = "Lifting a guard (recorded in the journal)")]
pub struct Lifted {
    /// Nothing can reach this manager: power it off and accept its uninspected disk
    #[arg(long, value_name = "NODE")]
    dead: Vec<String>,
    /// You have seen that this server is off, where no power command can tell
    #[arg(long, value_name = "NODE")]
    fenced: Vec<String>,
    /// Let this volume, bind mount or plain container be destroyed with the server
    #[arg(long, value_name = "NAME")]
    discard_data: Vec<String>,
    /// Accept that this service's task has nowhere else to run
    #[arg(long, value_name = "SERVICE")]
    accept_outage: Vec<String>,
    /// Do not require a recent verified backup
    #[arg(long)]
    ignore_backup: bool,
    /// Do not require deploys to be finished
    #[arg(long)]
    ignore_deploys: bool,
    /// Do not check the secret beforehand; the push is still owed
    #[arg(long)]
    ignore_secret_check: bool,
    /// Do not run the verification workflow
    #[arg(long)]
    skip_verify_run: bool,
    /// Promote no worker, and accept the time without tolerance
    #[arg(long)]
    no_stand_in: bool,
    /// You hold a backup of the Swarm's state, so a sole manager may be joined by a second
    #[arg(long)]
    grow_from_one: bool,
}

impl Lifted {
    pub fn overrides(self, config: &Config) -> Result<Overrides, Problem> {
        for name in self.dead.iter().chain(&self.fenced) {
            config.node(name)?;
        }
        Ok(Overrides {
            dead: self.dead.into_iter().collect(),
            fenced: self.fenced.into_iter().collect(),
            discard_data: self.discard_data.into_iter().collect(),
            accept_outage: self.accept_outage.into_iter().collect(),
            ignore_backup: self.ignore_backup,
            ignore_deploys: self.ignore_deploys,
            ignore_secret_check: self.ignore_secret_check,
            skip_verify_run: self.skip_verify_run,
            no_stand_in: self.no_stand_in,
            grow_from_one: self.grow_from_one,
            ..Overrides::default()
        })
    }
}

impl Replace {
    pub fn run(self, config: Config, format: Format) -> Result<ExitCode, Problem> {
        let targets = match self.node {
            None => config.managers().cloned().collect(),
            Some(name) if config.node(&name)?.role == Role::Manager => vec![name],
            Some(name) => {
                let message = format!("{name} is a worker, and only managers can be replaced");
                return Err(Cause::Usage
                    .problem(message, format!("the managers are {}", listed(config.managers()))));
            }
        };
        let request = Request {
            overrides: self.lifted.overrides(&config)?,
            ..request(&config, Aim::Replace(targets), &self.change)
        };
        operate(Services::new(config, self.change.dry_run)?, format, &self.change, &request)
    }
}

impl Resume {
    pub fn run(self, config: Config, format: Format) -> Result<ExitCode, Problem> {
        let request = Request {
            overrides: self.lifted.overrides(&config)?,
            rebuild: self.rebuild,
            ..request(&config, Aim::Resume, &self.change)
        };
        operate(Services::new(config, self.change.dry_run)?, format, &self.change, &request)
    }
}

impl Abort {
    pub fn run(self, config: Config, format: Format) -> Result<ExitCode, Problem> {
        let request = request(&config, Aim::Abort, &self.change);
        operate(Services::new(config, self.change.dry_run)?, format, &self.change, &request)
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
    Ok(exit_code(&outcome.problems))
}
