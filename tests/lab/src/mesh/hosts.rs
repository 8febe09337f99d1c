//! The mesh lab's network and servers, which the scripts in scripts/mesh make.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::engine::script;
use crate::process::{holds_within, must, stdout_of};
use crate::{Lab, PATIENCE, api};

/// Each host's lab-exec-port.service listens here.
pub(crate) const EXEC_PORT: u16 = 2023;

/// Whether the slot of this name holds a mesh lab, or what a crashed one has left.
pub(crate) fn has_network(name: &str) -> bool {
    Path::new("/run/netns").join(name).exists()
}

/// This also ends the lab's hosts, its balancer and its senders of requests.
pub(crate) fn remove_network(name: &str) -> Result<()> {
    stdout_of(script("mesh/network.sh").args(["down", name])).map(drop)
}

impl Lab {
    /// Destroys the server of a mesh host, with its disk.
    pub fn destroy_server(&self, host: &str) {
        must(self.server("destroy", host));
    }

    pub(crate) fn server(&self, verb: &str, host: &str) -> Result<String> {
        stdout_of(self.command(self.dir().join("server")).args([verb, host]))
    }

    pub(super) fn create_mesh_hosts(&self) -> Result<()> {
        let prefix = self.slot.prefix();
        stdout_of(script("mesh/network.sh").args(["up", &self.slot.name, &prefix]))?;
        self.hosts().try_for_each(|host| self.server("create", host).map(drop))
    }

    /// A command that runs in the lab's network namespace, and so ends with the lab.
    pub(crate) fn beside_the_hosts(&self) -> Command {
        let mut command = self.command("nsenter");
        command.arg(format!("--net=/run/netns/{}", self.slot.name));
        command
    }

    pub(crate) fn exec_on_mesh_host(&self, host: &str, script: &str) -> Result<String> {
        // A host that loses its power closes no connection, so only keepalives end the wait.
        let options = "connect-timeout=5,keepalive,keepidle=5,keepintvl=2,keepcnt=10";
        let server = format!("TCP4:{}:{EXEC_PORT},{options}", self.address(host));
        let mut socat = self.beside_the_hosts();
        socat.args(["socat", "-t3600", "-", &server]);
        let mut socat =
            socat.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let sent = socat.stdin.take().context("no pipe to socat")?.write_all(script.as_bytes());
        let output = socat.wait_with_output()?;
        let error = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{host} does not answer: {error}");
        sent?;
        api::outcome_of_script(&String::from_utf8_lossy(&output.stdout))
    }

    pub(crate) fn wait_for_mesh_boot(&self, host: &str) -> Result<()> {
        let wait = "timeout 10 sh -c 'until [ -e /run/booted ]; do sleep 0.5; done'";
        let console = self.dir().join("hosts").join(host).join("console.log");
        ensure!(
            holds_within(PATIENCE, || self.try_exec(host, wait).is_ok()),
            "{host} did not boot:\n{}",
            fs::read_to_string(console).unwrap_or_default()
        );
        Ok(())
    }
}
