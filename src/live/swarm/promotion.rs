//! Which manager a worker would call if it were promoted, and the restart that makes it forget.

use std::time::Duration;

use swarmctl_core::cluster::SwarmState;
use swarmctl_core::plan::protocol::JoinedThrough;
use swarmctl_core::problem::Fault;
use tokio::time::{Instant, sleep};

use super::fleet::Fleet;
use super::peer_report::probe;

const PAUSE: Duration = Duration::from_millis(250);

impl Fleet {
    pub fn joined_through(&self, node: &str) -> Result<Option<JoinedThrough>, Fault> {
        self.on_host(node, async |docker| {
            let Some(address) = docker.shell().join_address().await? else { return Ok(None) };
            let patience = self.config.timeouts.connect.unsigned_abs();
            let replies = probe(docker, [&address].into_iter(), patience).await?;
            let answers = replies.iter().any(|(_, has_answered)| *has_answered);
            Ok(Some(JoinedThrough { address, answers }))
        })
    }

    /// Returns once the node is back in the swarm, since the next look would else find it unfit.
    /// A node that is locked, or stays away, is left to that look.
    pub fn restart_for_promotion(&self, node: &str, via: &str) -> Result<(), Fault> {
        self.change_by_shell(node, async |shell| shell.restart_to_join(via).await)?;
        let deadline = Instant::now() + self.config.timeouts.raft.unsigned_abs();
        self.runtime.block_on(self.unless_interrupted(async {
            while Instant::now() < deadline {
                let engine = async { self.docker(node).await?.engine().await };
                if engine.await.is_ok_and(|engine| engine.state != SwarmState::Pending) {
                    break;
                }
                sleep(PAUSE).await;
            }
            Ok(())
        }))
    }
}
