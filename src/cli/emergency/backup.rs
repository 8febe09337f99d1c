//! `backup`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use jiff::SignedDuration;
use swarmctl_core::problem::{Cause, Override, Problem};
use swarmctl_core::run::RequestKind;

use super::Pinned;
use crate::cli::arguments::duration;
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
    /// Also copy what exists only on the nodes: volumes, bind mounts, plain containers and images
    /// [default: `backup.data`]
    #[arg(long)]
    data: bool,
    /// Leave this item out of the data: a volume, a path, container:NAME, image:NAME or disk:NODE
    #[arg(long, value_name = "ITEM")]
    exclude: Vec<String>,
    /// How long a container may be paused for the copy of its data [default: `backup.max_pause`]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    max_pause: Option<SignedDuration>,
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
        target.backup.data |= self.data;
        target.backup.max_pause = self.max_pause.unwrap_or(target.backup.max_pause);
        if !target.backup.data && (self.max_pause.is_some() || !self.exclude.is_empty()) {
            let message = "--exclude and --max-pause are for the nodes' data, which this backup would not hold";
            return Err(Cause::Usage.problem(message, "add --data"));
        }
        target.backup.exclude.extend(self.exclude);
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

/// This comes after the lock is freed. Older backups go only once the new one is known to be good,
/// and has been shipped.
pub fn ship_and_prune(world: &Live, prunes: bool) -> Result<(), Problem> {
    let Executor { config, rescue, .. } = &world.executor;
    let Some(new) = rescue.backups.written.as_ref().filter(|_| rescue.backups.is_accepted) else {
        return Ok(());
    };
    // The operation has ended, so the chat has not heard of a failure here.
    let tell_chat = |problem: &Problem| world.reporter.post(&chat::backup_failed(config, problem));
    if config.backup.ship.is_some() {
        console::counting("running `backup.ship`");
        world.executor.commands().ship(&backup_file::parts(&new.path)).inspect_err(tell_chat)?;
        console::note(format!("Shipped {}", new.name()));
    }
    if !prunes {
        return Ok(());
    }
    for path in backup_file::prune(config, &new.path).inspect_err(tell_chat)? {
        console::note(format!("Deleted {}", path.display()));
    }
    Ok(())
}
