//! Finding and deleting the copies of Swarm state and of keys that operations have left on a host.

use swarmctl_core::plan::protocol::Sweep;
use swarmctl_core::problem::Fault;

use super::{QUICK, SLOW};
use crate::live::swarm::shell::Shell;

const SCRIPT: &str = script!("leftovers.sh");

fn word(sweep: Sweep) -> &'static str {
    match sweep {
        Sweep::All => "all",
        Sweep::SetAside => "set-aside",
    }
}

impl Shell<'_> {
    pub async fn leftovers(&self, sweep: Sweep) -> Result<Vec<String>, Fault> {
        let what = "look for old copies of swarm state and keys";
        let said = self.run_as_root(what, QUICK, SCRIPT, &["list", word(sweep)]).await?;
        Ok(said.lines().map(String::from).collect())
    }

    pub async fn delete_leftovers(&self, sweep: Sweep) -> Result<(), Fault> {
        let what = "delete old copies of swarm state and keys";
        self.run_as_root(what, SLOW, SCRIPT, &["delete", word(sweep)]).await.map(drop)
    }
}
