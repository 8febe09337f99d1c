//! The operator's own `describe`, `destroy` and `create` commands.

use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use swarmctl_core::cluster::{Machine, Machines, is_host};
use swarmctl_core::config::{Command, Provisioner};
use swarmctl_core::plan::protocol::NewHost;
use swarmctl_core::problem::{Cause, Fault, Problem};

use crate::files;
use crate::live::process::commands::Commands;
use crate::live::process::runner::Limit;
use crate::report::console;

const DESCRIBED_AT_ONCE: usize = 8;
/// A command gets this long to stop after Ctrl-C.
const GRACE: Duration = Duration::from_secs(60);
const FORM: &str = r#"it must exit 0 and print {"id": "123", "address": "192.0.2.7"}, or {} if there is no such server"#;

pub struct ByCommands<'a> {
    pub commands: Commands<'a>,
    pub settings: &'a Provisioner,
}

/// Only a clear answer counts as "there is none", since a server is created on that answer.
fn parse(text: &str) -> Result<Machine, &'static str> {
    let answer: Value =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|_| "printed no JSON")?;
    if answer.is_null() || answer.as_object().is_some_and(|fields| fields.is_empty()) {
        return Ok(Machine::default());
    }
    let id = match &answer["id"] {
        Value::String(id) => id.trim().to_owned(),
        Value::Number(id) => id.to_string(),
        _ => return Err("printed no `id`"),
    };
    // It becomes an argument of the other commands.
    let is_plain = |c: char| c.is_ascii_graphic() && !"{}".contains(c);
    if id.is_empty() || id.len() > 1024 || id.starts_with('-') || !id.chars().all(is_plain) {
        return Err("printed an `id` that is not one word");
    }
    // A server that is starting may have no address yet.
    if !answer["address"].is_string() && !answer["address"].is_null() {
        return Err("printed an `address` that is not a string");
    }
    let host =
        answer["address"].as_str().map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned);
    if host.as_ref().is_some_and(|host| !is_host(host) || host.starts_with('-')) {
        return Err("printed an `address` that is neither an IP address nor a DNS name");
    }
    Ok(Machine {
        server_id: Some(id),
        addresses: host.iter().cloned().collect(),
        host,
        ..Machine::default()
    })
}

impl ByCommands<'_> {
    fn describe(&self, name: &str) -> Result<Machine, Fault> {
        // A provider's answer may hold a root password.
        let said = self.commands.read_secret(&self.commands.prepare(&self.settings.describe, name));
        let failed = |why: &str| {
            Cause::Provisioner.problem(
                format!("`provisioner.describe` for {name} {why}"),
                format!("run that command by hand: {FORM}"),
            )
        };
        let said = said.map_err(|why| failed(&why).transient())?;
        let machine = parse(&said).map_err(failed)?;
        let configured = self.commands.config.nodes.get(name).and_then(|node| node.host.clone());
        Ok(Machine { host: configured.or(machine.host), ..machine })
    }

    pub fn machines(&self) -> Result<Machines, Fault> {
        let config = self.commands.config;
        let names: Vec<_> =
            config.nodes.keys().filter(|name| config.has_server_by_commands(name)).collect();
        let mut machines = Machines::new();
        for batch in names.chunks(DESCRIBED_AT_ONCE) {
            thread::scope(|scope| {
                let asked: Vec<_> =
                    batch.iter().map(|name| (name, scope.spawn(|| self.describe(name)))).collect();
                for (name, answer) in asked {
                    machines.insert(
                        (*name).clone(),
                        answer.join().expect("describing does not panic")?,
                    );
                }
                Ok::<_, Fault>(())
            })?;
        }
        Ok(machines)
    }

    /// Describes the server once no earlier `create` or `destroy` of this machine's is running.
    pub fn server(&self, name: &str) -> Result<Machine, Fault> {
        if self.lock_path(name).exists() {
            self.lock(name)?;
        }
        self.describe(name)
    }

    fn lock_path(&self, name: &str) -> PathBuf {
        self.commands.config.state_dir.join(format!("provisioner/{name}.lock"))
    }

    fn deadline(&self) -> Duration {
        self.commands.config.timeouts.terraform.unsigned_abs()
    }

    fn lock(&self, name: &str) -> Result<File, Problem> {
        let (path, since) = (self.lock_path(name), Instant::now());
        let open = || {
            files::create_private_dir(path.parent().unwrap_or(&path))?;
            File::options().read(true).append(true).create(true).open(&path)
        };
        let (file, interrupt) =
            (open().map_err(files::problem("write", &path))?, &self.commands.runner.interrupt);
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::Error(error)) => {
                    return Err(files::problem("lock", &path)(error));
                }
                Err(TryLockError::WouldBlock)
                    if since.elapsed() < self.deadline() && !interrupt.is_raised() =>
                {
                    console::status(&format!(
                        "waiting for an earlier command of `[provisioner]` for {name} to end"
                    ));
                    interrupt.sleep(Duration::from_millis(500));
                }
                Err(TryLockError::WouldBlock) => {
                    return Err(Cause::Provisioner.problem(
                        format!(
                            "an earlier command of `[provisioner]` for {name} is still running"
                        ),
                        format!(
                            "let it end, or stop it; this shows it: fuser -v {}",
                            path.display()
                        ),
                    ));
                }
            }
        }
    }

    /// The command gets the lock as its stdin, and so holds it even if swarmctl is killed.
    fn carry_out(&self, key: &str, command: &Command, host: &NewHost) -> Result<(), Fault> {
        let (runner, name) = (self.commands.runner, &host.node);
        let command = self.commands.prepare_for(command, host).stdin_file(self.lock(name)?);
        let (since, limit) = (Instant::now(), Limit { deadline: self.deadline(), grace: GRACE });
        let output = runner.run(&runner.permitted(&command), &limit);
        if output.failure.is_none() {
            return Ok(());
        }
        let problem = Cause::Provisioner.problem(
            format!("`provisioner.{key}` for {name} {}", output.complaint()),
            "fix what it reports; it is run again only if `provisioner.describe` shows the need",
        );
        let was_cut_short = runner.interrupt.is_raised() || since.elapsed() >= limit.deadline;
        // A `create` can fail after the provider has taken the order.
        Err(Fault { may_have_happened: was_cut_short || host.id.is_empty(), ..problem.permanent() })
    }

    pub fn destroy(&self, name: &str, id: &str) -> Result<(), Fault> {
        let host = NewHost { node: name.into(), id: id.into(), ..NewHost::default() };
        self.carry_out("destroy", &self.settings.destroy, &host)
    }

    pub fn create(&self, name: &str) -> Result<(), Fault> {
        self.carry_out(
            "create",
            &self.settings.create,
            &NewHost { node: name.into(), ..NewHost::default() },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clear_answer_means_that_there_is_no_server() {
        for text in ["{}", "\u{feff}{ }\r\n", "null\n"] {
            assert_eq!(parse(text), Ok(Machine::default()));
        }
        for text in [
            "",
            "[]",
            "not found",
            r#"{"error":"rate limit"}"#,
            r#"{"id":null}"#,
            r#"{"id":""}"#,
            r#"{"id":"--all"}"#,
            r#"{"id":"1\n2"}"#,
            r#"{"id":1,"address":"*"}"#,
            "{}{}",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
        let machine = parse(r#"{"id": 42, "address": "192.0.2.7", "status": "running"}"#).unwrap();
        assert_eq!(
            (machine.server_id.as_deref(), machine.host.as_deref()),
            (Some("42"), Some("192.0.2.7"))
        );
    }
}
