//! `backup`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use swarmctl_core::problem::{Override, Problem};
use swarmctl_core::run::RequestKind;

use super::Pinned;
use crate::cli::order::{Change, Order};
use crate::cli::overrides;
use crate::live::Live;
use crate::live::store::backup_file;
use crate::live::{Executor, Target};
use crate::report::{chat, console};

#[derive(Args)]
#[command(args = overrides::of(overrides::BACKUP))]
pub struct Backup {
    /// The follower to copy [default: the one that runs the least]
    node: Option<String>,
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
    pub fn order(self, mut target: Target) -> Result<Order, Problem> {
        console::set_quiet(self.quiet);
        target.backup.keep = self.keep.or(target.backup.keep);
        self.node.iter().try_for_each(|name| target.node(name).map(drop))?;
        if self.change.overrides.0.has(Override::Plaintext) || !self.recipient.is_empty() {
            target.backup.recipients = backup_file::typed_recipients(&self.recipient)?;
        }
        if let Some(dir) = self.dir {
            target.backup.dir = std::path::absolute(&dir).unwrap_or(dir);
        }
        let kind = RequestKind::Backup { node: self.node, rehearses: self.rehearse };
        let emergency = Some(self.pinned.emergency());
        Ok(Order { emergency, ..Order::new(target, kind, self.change) })
    }
}

/// Older backups go only once the new one is known to be good.
pub fn prune_backups(world: &Live) -> Result<(), Problem> {
    let Executor { config, rescue, .. } = &world.executor;
    let Some(new) = &rescue.stored else { return Ok(()) };
    // The operation has ended well, so the chat has not heard of a failure here.
    let tell_chat = |problem: &Problem| world.reporter.post(&chat::backup_failed(config, problem));
    for path in backup_file::prune(config, new).inspect_err(tell_chat)? {
        console::note(format!("Deleted {}", path.display()));
    }
    Ok(())
}
