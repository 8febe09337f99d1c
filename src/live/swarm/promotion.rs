//! What a promotion needs of a worker: an open Raft port, and a live manager to call.

use std::time::Duration;

use swarmctl_core::cluster::SwarmState;
use swarmctl_core::cluster::addresses::DEFAULT_LISTEN;
use swarmctl_core::plan::protocol::JoinedThrough;
use swarmctl_core::problem::{Cause, Fault, Problem, hint, swarmctl};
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

    /// A worker does not listen on the Raft port, so something listens there for the test.
    pub fn closed_raft_port(&self, node: &str, via: &str) -> Result<Option<Problem>, Fault> {
        self.on_host(node, async |docker| {
            let (shell, manager) = (docker.shell(), self.docker(via).await?);
            let listen = shell.networks().await?.joined_with.listen.unwrap_or(DEFAULT_LISTEN);
            let port = listen.port().to_string();
            let address = shell.engine_info("Swarm.NodeAddr").await?;
            let caller = manager.shell();
            let (has_listened, call) =
                tokio::join!(shell.listen_once(&port), caller.require_port(&address, &port));
            Ok((has_listened? && call.is_err()).then(|| {
                Cause::Membership.problem(
                    format!("{node} runs, but {via} does not reach its port {port}"),
                    hint!(
                        "on {node} and in your provider's firewall, open {port}/tcp to the nodes; \
                         then: {}",
                        swarmctl!("failover")
                    ),
                )
            }))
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
