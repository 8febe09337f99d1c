//! `keys trust`.

use std::process::ExitCode;

use clap::Args;
use serde_json::json;
use swarmctl_core::cluster::parse_fingerprint;
use swarmctl_core::problem::Problem;

use crate::cli::swarm::Swarm;
use crate::live::Target;
use crate::report::{Format, console};

#[derive(Args)]
pub struct Trust {
    /// A node's name, or any host as [USER@]HOST[:PORT] or an ssh alias
    node: String,
    /// As `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub` prints it on that host
    #[arg(value_parser = parse_fingerprint)]
    fingerprint: String,
}

impl Trust {
    pub fn run(self, swarm: &Swarm, format: Format) -> Result<ExitCode, Problem> {
        let trusted =
            Target::remembered(swarm.read_config()?)?.trust(&self.node, &self.fingerprint)?;
        let (host, file) = (&trusted.host, trusted.file.display().to_string());
        match format {
            Format::Json => console::json(&json!({
                "status": "done",
                "host": host,
                "fingerprint": self.fingerprint,
                "path": file,
            })),
            _ if trusted.is_new => {
                console::data(&format!("Pinned the key of {}, as {host} in {file}.", self.node))
            }
            _ => console::data(&format!("That key of {} is pinned already.", self.node)),
        }
        Ok(ExitCode::SUCCESS)
    }
}
