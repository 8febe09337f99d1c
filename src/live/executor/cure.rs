//! The cures that keep a node's ID. A swarm folder is mended in memory, and swapped in whole.

use jiff::Timestamp;
use swarmctl_core::plan::protocol::MendOutlook;
use swarmctl_core::plan::record::{Cure, Mend};
use swarmctl_core::problem::{Cause, Fault, Problem, hint, swarmctl};

use super::rescue::Rescue;
use crate::live::store::swarm_state::{Authority, SwarmFolder};
use crate::live::swarm::host::Swap;

fn beyond_mending(node: &str, why: &str) -> Problem {
    let hint = hint!("see what is left to try: {}", swarmctl!("rejoin", node));
    Cause::State.problem(format!("the swarm state of {node} cannot be mended: {why}"), hint)
}

impl Rescue {
    pub(super) fn cure(&mut self, node: &str, cure: &Cure) -> Result<(), Fault> {
        let fleet = self.fleet.clone();
        match cure {
            Cure::Restart => {
                fleet.change_by_shell(node, async |shell| shell.restart_docker_and_wait().await)
            }
            Cure::Prune => fleet.change_by_shell(node, async |shell| shell.prune().await),
            Cure::DropTaskCache => {
                fleet.change_by_shell(node, async |shell| shell.drop_task_cache().await)
            }
            // A Docker that runs needs the space to stop in, and one that does not cannot prune.
            Cure::FreeSpace => fleet.change_by_shell(node, async |shell| {
                shell.prune().await?;
                shell.drop_task_cache().await?;
                shell.prune().await
            }),
            Cure::ShedIdentity => {
                fleet.change_by_shell(node, async |shell| shell.set_state_aside(true).await)
            }
            Cure::Mend(mend) => {
                fleet.change_by_shell(node, async |shell| shell.stop_docker().await)?;
                self.swap_in_mended(node, mend).inspect_err(|_| {
                    // Its plain containers need no swarm.
                    let _ = fleet.change_by_shell(node, async |shell| shell.restart_docker().await);
                })
            }
        }
    }

    fn swap_in_mended(&mut self, node: &str, mend: &Mend) -> Result<(), Fault> {
        let archive =
            self.mended(node, mend)?.0.pack().map_err(|why| beyond_mending(node, &why))?;
        // Until Docker is up again, its log would still blame the damage.
        let is_damaged =
            mend.signers.is_empty() && self.fleet.last_snapshot().load_error(node).is_some();
        let swap = if is_damaged { Swap::Mend } else { Swap::MendAtOnce };
        self.fleet.change_by_shell(node, async |shell| shell.restore_state(&archive, swap).await)
    }

    /// Returns it with its key file as that would be without autolock.
    fn fetch_folder(&mut self, node: &str) -> Result<(SwarmFolder, String), Fault> {
        let archive = self.fleet.on_shell(node, async |shell| shell.fetch_state().await)?;
        let folder = SwarmFolder::unpack(&archive).map_err(|why| {
            let message = format!("the swarm state of {node} did not arrive whole: {why}");
            Cause::Command.problem(message, swarmctl!("rejoin", node)).transient()
        })?;
        let key = self.unlocked_key(node, &folder)?;
        Ok((folder, key))
    }

    /// The newest log counts, since an older one may not know that a node was removed.
    fn authority(&mut self, signers: &[String]) -> Result<Option<Authority>, Fault> {
        for signer in signers {
            if !self.authorities.contains_key(signer) {
                let (folder, key) = self.fetch_folder(signer)?;
                self.authorities.insert(signer.clone(), folder.authority(&key));
            }
        }
        let all = signers.iter().map(|signer| &self.authorities[signer]);
        Ok(all.max_by_key(|it| it.position).cloned())
    }

    /// Changes nothing on the host.
    pub(super) fn mended(
        &mut self,
        node: &str,
        mend: &Mend,
    ) -> Result<(SwarmFolder, MendOutlook), Fault> {
        let authority = self.authority(&mend.signers)?;
        let (mut folder, key) = self.fetch_folder(node)?;
        let outlook = folder.mend(mend, &key, authority.as_ref(), Timestamp::now());
        Ok((folder, outlook.map_err(|why| beyond_mending(node, &why))?))
    }
}
