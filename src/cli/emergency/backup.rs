//! `backup`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use swarmctl_core::plan::record::Overrides;
use swarmctl_core::problem::Problem;
use swarmctl_core::run::{Aim, Request};

use super::Pinned;
use crate::cli::operate::{execute, request};
use crate::cli::{Change, exit_code};
use crate::live::store::backup_file;
use crate::live::web::notify::Webhook;
use crate::live::{Executor, Target};
use crate::report::{Format, chat, console, outcome};

#[derive(Args)]
pub struct Backup {
    /// The follower to copy [default: the one that runs the least]
    node: Option<String>,
    /// Store it unencrypted, although it holds every secret of the swarm
    #[arg(long)]
    plaintext: bool,
    /// Encrypt it to this age or SSH public key, or to the keys in this file [default:
    /// `backup.recipients`]
    #[arg(long, value_name = "KEY", conflicts_with = "plaintext")]
    recipient: Vec<String>,
    /// The folder to store it in [default: `backup.dir`]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Afterwards, delete all but the newest so many backups of this swarm [default:
    /// `backup.keep`]
    #[arg(long, value_name = "COUNT")]
    keep: Option<NonZeroUsize>,
    /// Prove the new backup in a throwaway dockerd, as `dr --rehearse` does
    #[arg(long)]
    rehearse: bool,
    /// Print only warnings and errors, and tell the chat only of a failure
    #[arg(short, long, requires = "yes", conflicts_with = "dry_run")]
    quiet: bool,
    #[command(flatten)]
    pinned: Pinned,
    #[command(flatten)]
    change: Change,
}

impl Backup {
    pub fn run(self, mut target: Target, format: Format) -> Result<ExitCode, Problem> {
        console::set_quiet(self.quiet);
        target.backup.keep = self.keep.or(target.backup.keep);
        self.node.iter().try_for_each(|name| target.node(name).map(drop))?;
        if self.plaintext || !self.recipient.is_empty() {
            target.backup.recipients = backup_file::typed_recipients(&self.recipient)?;
        }
        if let Some(dir) = self.dir {
            target.backup.dir = std::path::absolute(&dir).unwrap_or(dir);
        }
        let request = Request {
            overrides: Overrides { plaintext: self.plaintext, ..Overrides::default() },
            ..request(
                &target,
                Aim::Backup { node: self.node, rehearses: self.rehearse },
                &self.change,
            )
        };
        let executor = self.pinned.executor(target, &self.change)?;
        let (mut ended, executor) = execute(executor, format, &self.change, &request)?;
        if ended.problems.is_empty()
            && let Err(problem) = prune(&executor)
        {
            // The operation has ended well, so the chat has not heard of this.
            let message = chat::backup_failed(&executor.config, &problem);
            executor.fleet.runtime.block_on(Webhook::if_usable(&executor.config).post(&message));
            ended.problems.push(problem);
        }
        outcome::show(&executor.config, &ended, format, &request);
        Ok(exit_code(&ended.problems))
    }
}

/// Older backups go only once the new one is known to be good.
fn prune(executor: &Executor) -> Result<(), Problem> {
    let Some(new) = &executor.rescue.stored else { return Ok(()) };
    for path in backup_file::prune(&executor.config, new)? {
        console::note(&format!("Deleted {}", path.display()));
    }
    Ok(())
}
