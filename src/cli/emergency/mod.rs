//! `failover`, `rejoin`, `backup` and `dr`.

mod backup;
mod dr;
mod failover;

use std::path::PathBuf;

use clap::Args;
use swarmctl_core::cluster::Role;
use swarmctl_core::problem::Problem;

pub use backup::{Backup, ship_and_prune};
pub use dr::Dr;
pub use failover::{Failover, Rejoin};

use super::arguments::cannot_stand_in;
use super::order::Emergency;
use crate::live::Target;

#[derive(Args)]
struct Pinned {
    /// Take the host keys from this known_hosts file, where the local copy is stale
    #[arg(long, value_name = "FILE")]
    known_hosts: Option<PathBuf>,
}

impl Pinned {
    fn emergency(self) -> Emergency {
        Emergency { known_hosts: self.known_hosts, ..Emergency::default() }
    }
}

/// Puts the workers that were named in the place of `cluster.stand_ins`.
fn allow_stand_ins(target: &mut Target, names: Vec<String>) -> Result<(), Problem> {
    for name in &names {
        if target.node(name)?.role != Role::Worker && !target.discovers_nodes() {
            return Err(cannot_stand_in(name));
        }
    }
    if !names.is_empty() {
        target.cluster.stand_ins = names;
    }
    Ok(())
}
