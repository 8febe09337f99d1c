//! Carries out the planner's inquiries and actions. It makes no choices of its own.

mod actions;
mod cure;
mod in_place;
mod inquiries;
mod new_server;
mod refresh;
mod rescue;

use std::collections::BTreeSet;
use std::sync::Arc;

use swarmctl_core::cluster::{Machine, Machines};
use swarmctl_core::config::Config;
use swarmctl_core::problem::{Cause, Fault, Problem, hint, swarmctl};

use super::ci::{Ci, publish};
use super::keys::pins::{self, Pins};
use super::process::commands::Commands;
use super::process::interrupt::Interrupt;
use super::process::permit::Permit;
use super::process::runner::Runner;
use super::process::scratch::Scratch;
use super::provision::by_commands::ByCommands;
use super::provision::terraform::Terraform;
use super::swarm::fleet::Fleet;
use super::swarm::recovery_notes::RecoveryNotes;
use super::{Target, cannot_start};
use crate::report::console;
use rescue::Rescue;

pub struct Executor {
    pub config: Arc<Config>,
    pub fleet: Arc<Fleet>,
    /// Terraform's keys, as last read.
    pub pins: Pins,
    pub runner: Arc<Runner>,
    pub rescue: Rescue,
    pub(super) recovery_notes: RecoveryNotes,
    pub(super) terraform: Option<Terraform>,
    pub(super) ci: Ci,
    is_read_only: bool,
}

impl Executor {
    /// Starts from the local pins, which serve until Terraform has been read, or if it cannot be.
    pub fn new(target: &Target, is_read_only: bool) -> Result<Self, Problem> {
        let config = Arc::new(Config::clone(target));
        let (connector, runtime) = (target.connector.clone(), target.runtime.handle());
        let runner = Arc::new(Runner {
            scratch: Scratch::new()?,
            interrupt: Interrupt::on_signals(target.runtime).map_err(cannot_start)?,
            permit: Permit::default(),
        });
        let fleet = Arc::new(Fleet::new(config.clone(), connector, runtime.clone(), &runner));
        if !is_read_only {
            fleet.roster.keep();
        }
        let pins = pins::load(&config)?;
        fleet.trust(&pins);
        Ok(Self {
            rescue: Rescue::new(fleet.clone(), runner.clone()),
            recovery_notes: RecoveryNotes::new(fleet.clone()),
            terraform: Terraform::new(config.clone(), runner.clone()),
            ci: Ci::new(&config, runner.clone(), runtime.clone()),
            config,
            fleet,
            pins,
            runner,
            is_read_only,
        })
    }

    pub fn terraform(&mut self) -> Result<&mut Terraform, Problem> {
        self.terraform.as_mut().ok_or_else(|| {
            Cause::Config.problem(
                "Terraform is not configured, so the host keys come from your known_hosts files",
                hint!("see them: {}", swarmctl!("keys show")),
            )
        })
    }

    pub fn known_hosts(&self, nodes: &BTreeSet<String>) -> Result<String, Problem> {
        publish::known_hosts(&self.fleet, nodes)
    }

    pub fn commands(&self) -> Commands<'_> {
        Commands { config: &self.config, runner: &self.runner }
    }

    fn by_commands(&self) -> Result<ByCommands<'_>, Problem> {
        let hint = "pass the config that this was started with: --config FILE";
        let unconfigured = || Cause::Config.problem("no `[provisioner]` is configured", hint);
        let settings = self.config.provisioner.as_ref().ok_or_else(unconfigured)?;
        Ok(ByCommands { commands: self.commands(), settings })
    }

    fn machines(&mut self) -> Result<Machines, Fault> {
        let Ok(by_commands) = self.by_commands() else { return self.terraform()?.machines() };
        let mut machines = by_commands.machines()?;
        if let Some(terraform) = &self.terraform {
            machines.extend(terraform.machines()?);
        }
        Ok(machines)
    }

    /// Reads Terraform's keys, and from now on trusts those alone.
    pub fn pull(&mut self) -> Result<Machines, Fault> {
        let machines = self.machines()?;
        self.adopt(&machines);
        Ok(machines)
    }

    pub(super) fn adopt(&mut self, machines: &Machines) {
        let directory = &self.fleet.connector.directory;
        let with_own_keys = machines.iter().filter(|(name, _)| self.config.makes_own_keys(name));
        for (name, Machine { host, .. }) in with_own_keys {
            if host.is_some() && directory.node(name).server_address() != *host {
                directory.update_node(name, |node| node.described_at.clone_from(host));
            }
        }
        if self.config.terraform.is_none() {
            return;
        }
        self.pins = pins::of(&self.config, machines);
        self.fleet.trust(&self.pins);
        // A full disk is no reason to leave the cluster short of a manager.
        if !self.is_read_only
            && let Err(problem) = pins::save(&self.config, &self.pins)
        {
            console::warn(&problem.message);
        }
    }
}
