//! Which swarm a command is aimed at: the one of a config file, or the one that `--host` is in.

use std::path::PathBuf;

use clap::Args;
use swarmctl_core::config::{Config, Destination};
use swarmctl_core::problem::{Problem, quoted};

use crate::live::Target;
use crate::live::store::config_load;
use crate::report::console;

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Swarm {
    /// A manager, as [USER@]HOST[:PORT], an ssh alias or an ssh:// URL; no config file is needed
    /// then
    #[arg(long, global = true, value_name = "DEST")]
    pub host: Option<Destination>,
    /// The ssh config to read in place of ~/.ssh/config
    #[arg(long, global = true, value_name = "FILE")]
    pub ssh_config: Option<PathBuf>,
    /// The config file [default: swarmctl.toml, here or above]
    #[arg(long, global = true, env = "SWARMCTL_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// `--host` goes with a config file only if both were typed.
    #[arg(skip)]
    pub is_config_typed: bool,
}

impl Swarm {
    /// Gives the flags that a further command needs in order to reach the same swarm.
    pub fn flags(&self) -> String {
        let path = |flag, path: &PathBuf| format!("{flag} {}", quoted(&path.to_string_lossy()));
        let config = self.config.as_ref().filter(|_| self.is_config_typed);
        let flags = [
            config.map(|file| path("--config", file)),
            self.host.as_ref().map(|host| format!("--host {}", host_word(host))),
            self.ssh_config.as_ref().map(|file| path("--ssh-config", file)),
        ];
        flags.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    pub fn ssh_config_path(&self) -> Option<PathBuf> {
        std::path::absolute(self.ssh_config.as_ref()?).ok()
    }

    pub fn read_config(&self) -> Result<Config, Problem> {
        let mut config = match &self.host {
            Some(host) if !self.is_config_typed => config_load::without_file(host.clone())?,
            _ => config_load::load(self.config.as_deref())?,
        };
        config.swarm_flags = self.flags();
        config.ssh.host = self.host.clone().or(config.ssh.host);
        config.ssh.config = self.ssh_config_path().or(config.ssh.config);
        Ok(config)
    }

    pub fn open(&self) -> Result<Target, Problem> {
        let target = Target::open(self.read_config()?)?;
        if target.path.is_none()
            && let Ok(Config { cluster, path: Some(path), .. }) =
                config_load::load(self.config.as_deref())
            && cluster.id == target.cluster.id
        {
            console::warn(format!(
                "{} is for this swarm, but with --host its checks and publishers do not apply; to \
                 keep them, add --config {}",
                path.display(),
                quoted(&path.to_string_lossy())
            ));
        }
        Ok(target)
    }
}

/// Only the brackets of an IPv6 address mean anything to a shell.
fn host_word(host: &Destination) -> String {
    let text = host.to_string();
    if text.contains('[') { quoted(&text) } else { text }
}
