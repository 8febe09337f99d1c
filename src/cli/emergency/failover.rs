//! `failover` and `rejoin`.

use std::fs::{File, TryLockError};
use std::net::IpAddr;
use std::process::ExitCode;

use clap::Args;
use jiff::SignedDuration;
use swarmctl_core::cluster::Role;
use swarmctl_core::plan::emergency::triage::Patient;
use swarmctl_core::problem::Problem;
use swarmctl_core::run::RequestKind;

use super::{Pinned, allow_stand_ins};
use crate::cli::arguments::duration;
use crate::cli::order::{Change, Emergency, Next, Order};
use crate::cli::overrides;
use crate::files;
use crate::live::Target;
use crate::report::console;

#[derive(Args)]
pub struct Failover {
    /// For cron or a timer: ask nothing, be silent while all is well, and lend a lost manager's
    /// seat to a stand-in
    #[arg(long)]
    unattended: bool,
    /// How long a manager must be down before anything is done [default: `failover.after`]
    #[arg(long, value_name = "DURATION", value_parser = duration, requires = "unattended")]
    after: Option<SignedDuration>,
    /// A worker that may take a lost manager's seat [default: `cluster.stand_ins`]
    #[arg(long, value_name = "WORKER")]
    stand_in: Vec<String>,
    #[command(flatten)]
    pinned: Pinned,
    #[command(flatten)]
    change: Change,
}

/// `None` while an earlier run on this machine is still watching or acting.
fn take_turn(target: &Target) -> Result<Option<File>, Problem> {
    let path = target.state_dir.join("failover.lock");
    let take = || {
        files::create_private_dir(&target.state_dir)?;
        let file = File::create(&path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => Ok(None),
            taken => Ok(taken.map(|()| Some(file))?),
        }
    };
    take().map_err(files::problem("write", &path))
}

impl Failover {
    pub fn order(mut self, mut target: Target) -> Result<Next, Problem> {
        allow_stand_ins(&mut target, self.stand_in)?;
        target.failover.after = self.after.unwrap_or(target.failover.after);
        let mut _turn = None;
        if self.unattended && !self.change.dry_run {
            console::set_quiet(true);
            self.change.yes = true;
            _turn = take_turn(&target)?;
            if _turn.is_none() {
                return Ok(ExitCode::SUCCESS.into());
            }
        }
        let kind = if self.unattended { RequestKind::Unattended } else { RequestKind::Failover };
        let emergency = Some(Emergency { _turn, ..self.pinned.emergency() });
        Ok(Order { emergency, ..Order::new(target, kind, self.change) }.into())
    }
}

#[derive(Args)]
#[command(args = overrides::of(overrides::REJOIN))]
pub struct Rejoin {
    /// The node's name
    node: String,
    /// The node's new address, if it has moved to another network
    #[arg(long, value_name = "IP")]
    advertise_addr: Option<IpAddr>,
    #[command(flatten)]
    pinned: Pinned,
    #[command(flatten)]
    change: Change,
}

impl Rejoin {
    pub fn order(self, mut target: Target) -> Result<Order, Problem> {
        // The swarm may not list a clone, which is then named as `add` would have it.
        let node = match target.node(&self.node).map(drop) {
            Ok(()) => self.node,
            Err(unknown) => target.meet(&self.node, Role::Worker).or(Err(unknown))?.0,
        };
        let kind = RequestKind::Rejoin(Patient { node, address: self.advertise_addr });
        let emergency = Some(self.pinned.emergency());
        Ok(Order { emergency, ..Order::new(target, kind, self.change) })
    }
}
