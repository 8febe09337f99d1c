//! Running the operator's own commands, as swarmctl.toml gives them.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use duct::Expression;
use rustix::fs::Access;
use swarmctl_core::config::{Command, Config, Publisher};
use swarmctl_core::plan::protocol::{NewHost, PowerState};
use swarmctl_core::plan::record::Backend;
use swarmctl_core::problem::{Cause, Fault, Override, Problem, hint};

use super::runner::{Limit, Output, Runner};

pub struct Commands<'a> {
    pub config: &'a Config,
    pub runner: &'a Runner,
}

impl Commands<'_> {
    fn program(&self, word: &str) -> PathBuf {
        if word.contains('/') { self.config.dir.join(word) } else { PathBuf::from(word) }
    }

    pub fn prepare(&self, command: &Command, node: &str) -> Expression {
        self.expression(command.iter().map(|word| word.replace("{name}", node)))
    }

    /// Prepares a command that is also told the server's ID and address.
    pub fn prepare_for(&self, command: &Command, host: &NewHost) -> Expression {
        let filled = |word: &String| {
            word.replace("{name}", &host.node)
                .replace("{address}", &host.address)
                .replace("{id}", &host.id)
        };
        self.expression(command.iter().map(filled))
    }

    fn expression(&self, mut words: impl Iterator<Item = String>) -> Expression {
        let program = self.program(&words.next().unwrap_or_default());
        duct::cmd(program.into_os_string(), words).dir(&self.config.dir)
    }

    pub fn exists(&self, command: &Command) -> bool {
        let program = self.program(command.first().map_or("", String::as_str));
        let can_run =
            |path: &Path| path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok();
        // Joining an absolute path gives that path.
        env::split_paths(&env::var_os("PATH").unwrap_or_default())
            .any(|dir| can_run(&dir.join(&program)))
    }

    pub fn run(&self, command: &Expression) -> Output {
        self.run_within(command, Duration::MAX)
    }

    /// Returns its stdout, or else why it has failed. The stdout may hold a secret, so that reason
    /// quotes stderr alone.
    pub fn read_secret(&self, command: &Expression) -> Result<String, String> {
        let mut output = self.run(command);
        let said = std::mem::take(&mut output.stdout);
        if output.failure.is_none() { Ok(said) } else { Err(output.complaint()) }
    }

    fn run_within(&self, command: &Expression, deadline: Duration) -> Output {
        let deadline = deadline.min(self.config.timeouts.command.unsigned_abs());
        self.runner.run(command, &Limit { deadline, grace: Duration::from_secs(2) })
    }

    pub fn publish(
        &self,
        command: &Command,
        known_hosts: &str,
        deadline: Duration,
    ) -> Result<(), Fault> {
        let permitted = self.runner.permitted(&self.prepare(command, "").stdin_bytes(known_hosts));
        let output = self.run_within(&permitted, deadline);
        if output.failure.is_none() {
            return Ok(());
        }
        let publisher = Publisher::Command(command);
        let problem = Cause::Command.problem(
            format!("the publisher {publisher} {}", output.complaint()),
            format!("fix what {publisher} reports; it gets the known_hosts lines on its stdin"),
        );
        Err(Fault { may_have_happened: true, ..problem.permanent() })
    }

    fn require(&self, key: &str, command: &Expression) -> Result<(), Problem> {
        let output = self.run(command);
        if output.failure.is_none() { Ok(()) } else { Err(failed(key, &output.complaint())) }
    }

    /// A command that changes something starts only while the permit holds.
    fn carry_out(&self, key: &str, command: &Expression) -> Result<(), Problem> {
        self.require(key, &self.runner.permitted(command))
    }

    pub fn checks(
        &self,
        table: &str,
        checks: &BTreeMap<String, Command>,
        node: &str,
    ) -> Vec<Problem> {
        checks
            .iter()
            .filter_map(|(name, command)| {
                self.require(&format!("{table}.{name}"), &self.prepare(command, node)).err()
            })
            .collect()
    }

    /// Runs `backup.ship`. `parts` are the backup's file, and what lies beside it.
    pub fn ship(&self, parts: &[PathBuf]) -> Result<(), Problem> {
        let (Some(command), Some(file)) = (&self.config.backup.ship, parts.first()) else {
            return Ok(());
        };
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let name = text(Path::new(file.file_prefix().unwrap_or_default()));
        let filled = |word: &String| match word.as_str() {
            "{paths}" => parts.iter().map(|path| text(path)).collect(),
            _ => {
                vec![word.replace("{name}", &name).replace("{dir}", &text(&self.config.backup.dir))]
            }
        };
        // How long it takes depends on the data, as it does for the backup itself.
        let limit = Limit { deadline: Duration::from_hours(24), grace: Duration::from_secs(10) };
        let output = self.runner.run(&self.expression(command.iter().flat_map(filled)), &limit);
        output.failure.as_ref().map_or(Ok(()), |_| {
            Err(Cause::Command.problem(
                format!(
                    "{} is stored, but has not left this machine: `backup.ship` {}",
                    file.display(),
                    output.complaint()
                ),
                "correct that, and back up again; no older backup was deleted",
            ))
        })
    }

    pub fn distribute(&self, known_hosts: String) -> Result<(), Fault> {
        let Some(command) = &self.config.keys.distribute else {
            return Ok(());
        };
        Ok(self.carry_out("keys.distribute", &self.prepare(command, "").stdin_bytes(known_hosts))?)
    }

    /// Runs the command of `[balancer]` that has this key.
    pub fn tell_balancer(
        &self,
        key: &str,
        command: &Command,
        backend: &Backend,
    ) -> Result<(), Fault> {
        let filled = |word: &String| {
            word.replace("{name}", &backend.node)
                .replace("{address}", &backend.address)
                .replace("{swarm_address}", &backend.swarm_address)
        };
        self.carry_out(key, &self.expression(command.iter().map(filled))).map_err(|problem| {
            let hint = hint!(
                "fix what it reports; or see to the balancer yourself, and pass {}",
                Override::SkipBalancer
            );
            Fault { may_have_happened: true, ..problem.with_hint(hint).permanent() }
        })
    }

    /// Complains of each configured command whose program is not on this machine.
    pub fn missing<'c>(
        &self,
        all: impl IntoIterator<Item = (&'c str, Option<&'c Command>)>,
    ) -> Vec<Problem> {
        let missing = all.into_iter().filter(|(_, it)| it.is_some_and(|it| !self.exists(it)));
        let problem = |(key, _)| {
            Cause::Command.problem(
                format!("`{key}` is not a program that can be run here"),
                "install it, or correct swarmctl.toml",
            )
        };
        missing.map(problem).collect()
    }

    /// The key is empty without `unlock.get`.
    pub fn get_unlock_key(&self) -> Result<String, Problem> {
        let Some(command) = &self.config.unlock.get else {
            return Ok(String::new());
        };
        self.read_secret(&self.prepare(command, "")).map_err(|why| failed("unlock.get", &why))
    }

    pub fn store_unlock_key(&self, command: &Command, line: String) -> Result<(), Problem> {
        self.require("unlock.store", &self.prepare(command, "").stdin_bytes(line))
    }

    pub fn power_on(&self, node: &str) -> Result<(), Fault> {
        let hint = format!("power {node} on at the provider, then run this again");
        let Some(power) = &self.config.power else {
            let message = format!("there is no `power.on` command to start {node} with");
            return Err(Cause::Config.problem(message, hint).permanent());
        };
        self.carry_out("power.on", &self.prepare(&power.on, node))
            .map_err(|problem| problem.with_hint(hint).permanent())
    }

    pub fn power_off(&self, node: &str) -> Result<(), Fault> {
        let Some(power) = &self.config.power else {
            return Ok(());
        };
        self.carry_out("power.off", &self.prepare(&power.off, node)).map_err(|problem| {
            let fenced = Override::Fenced.of(node);
            problem
                .with_hint(hint!("power {node} off at the provider, then pass {}", fenced))
                .permanent()
        })
    }

    pub fn power_state(&self, node: &str) -> PowerState {
        let output =
            self.config.power.as_ref().map(|power| self.run(&self.prepare(&power.status, node)));
        let answer = output
            .filter(|output| output.failure.is_none())
            .map(|output| output.stdout.trim().to_lowercase());
        match answer.as_deref() {
            // Hetzner's words for a server that is not off yet.
            Some("on" | "running" | "starting" | "stopping") => PowerState::On,
            Some("off") => PowerState::Off,
            Some("absent") => PowerState::Absent,
            _ => PowerState::Unknown,
        }
    }
}

fn failed(key: &str, why: &str) -> Problem {
    let hint = format!("run the command of `{key}` by hand, and fix what it reports");
    Cause::Command.problem(format!("`{key}` {why}"), hint)
}
