//! Erasing a retired node's disk.

use swarmctl_core::problem::{Cause, Fault, Problem, listed};

use super::fleet::Fleet;
use super::host::erase::Canary;
use crate::report::console;

impl Fleet {
    pub fn erase(&self, node: &str) -> Result<(), Fault> {
        let Some(command) = &self.config.retire.erase else { return Ok(()) };
        let command: Vec<_> = command.iter().map(|word| word.replace("{name}", node)).collect();
        let command: Vec<_> = command.iter().map(String::as_str).collect();
        let deadline = self.config.timeouts.terraform.unsigned_abs();
        let unproven = |fault: Fault| {
            Cause::Erase.problem(
                format!("the disk of {node} is not proven erased: {}", fault.problem.message),
                "correct what failed on the host or in `retire.erase`, then: swarmctl resume; or \
                 erase it another way, then: swarmctl resume --skip-erase",
            )
        };
        let erased = self.change_host(node, async |docker| {
            let canaries = docker.shell().plant_canaries().await?;
            docker.shell().run_erase(&command, deadline).await.and(Ok(canaries))
        });
        let canaries = erased.map_err(unproven)?;
        for canary in &canaries {
            let checked =
                self.on_host(node, async |docker| docker.shell().require_gone(canary).await);
            checked.map_err(|fault| Problem {
                hint: format!(
                    "make `retire.erase` erase {}, then: swarmctl resume; or erase the disk \
                     another way, then: swarmctl resume --skip-erase",
                    listed(canaries.iter().map(Canary::folder))
                ),
                ..unproven(fault)
            })?;
        }
        for canary in &canaries {
            let folder = canary.folder();
            console::note(&match canary.device() {
                Some(device) => format!(
                    "The canary on {node} is gone from {folder}, and so are its bytes on {device}."
                ),
                None => format!(
                    "The canary file on {node} is gone from {folder}. Its place on the device \
                     could not be read, so an overwrite is not proven."
                ),
            });
        }
        Ok(())
    }
}
