//! `keys rotate`.

use clap::Args;
use swarmctl_core::plan::record::{Goal, Job, Overrides};
use swarmctl_core::problem::Problem;
use swarmctl_core::run::RequestKind;

use crate::cli::arguments::Chosen;
use crate::cli::order::{Change, Order};
use crate::cli::swarm::Swarm;
use crate::live::Target;

#[derive(Args)]
pub struct Rotate {
    #[command(flatten)]
    chosen: Chosen,
    #[command(flatten)]
    change: Change,
    /// Do not stop for you to commit a file of host keys, because it is read where it is written
    #[arg(long)]
    no_pause: bool,
    /// Do not wait for the deploys that have only the old keys
    #[arg(long)]
    ignore_deploys: bool,
    /// Do not check the secret beforehand
    #[arg(long)]
    ignore_secret_check: bool,
    /// Do not run the verification workflow
    #[arg(long)]
    skip_verify_run: bool,
}

impl Rotate {
    pub fn order(self, swarm: &Swarm) -> Result<Order, Problem> {
        let mut target = Target::remembered(swarm.read_config()?)?;
        target.connector.trust_files_too();
        target.discover()?;
        let Self { chosen, change, no_pause, ignore_deploys, ignore_secret_check, skip_verify_run } =
            self;
        let jobs = chosen.jobs(&target, Job::Rekey)?;
        let overrides = Overrides {
            no_pause,
            ignore_deploys,
            ignore_secret_check,
            skip_verify_run,
            ..Overrides::default()
        };
        Ok(Order::new(target, RequestKind::Nodes(Goal::RotateKeys, jobs), change, overrides))
    }
}
