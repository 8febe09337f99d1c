//! `keys rotate`.

use clap::Args;
use swarmctl_core::plan::record::{Goal, Job};
use swarmctl_core::problem::Problem;
use swarmctl_core::run::RequestKind;

use crate::cli::arguments::Chosen;
use crate::cli::order::{Change, Order};
use crate::cli::overrides;
use crate::cli::swarm::Swarm;
use crate::live::Target;

#[derive(Args)]
#[command(args = overrides::of(overrides::KEYS_ROTATE))]
pub struct Rotate {
    #[command(flatten)]
    chosen: Chosen,
    #[command(flatten)]
    change: Change,
}

impl Rotate {
    pub fn order(self, swarm: &Swarm) -> Result<Order, Problem> {
        let mut target = Target::remembered(swarm.read_config()?)?;
        target.connector.trust_files_too();
        target.discover()?;
        let jobs = self.chosen.jobs(&target, Job::Rekey)?;
        Ok(Order::new(target, RequestKind::Nodes(Goal::RotateKeys, jobs), self.change))
    }
}
