//! Erasing a retired node's disk.

use std::path::Path;

use swarmctl_core::problem::{Cause, Fault, Override, hint, listed, swarmctl};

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
                hint!(
                    "correct what failed on the host or in `retire.erase`, then: {}; or erase it \
                     another way, then: {}",
                    swarmctl!("resume"),
                    swarmctl!("resume", Override::SkipErase)
                ),
            )
        };
        let (specs, plugins) = (self.spec_mounts()?, &self.config.cluster.remote_volume_plugins);
        let has_docker = self.last_snapshot().engine(node).is_ok();
        let items = self.on_host(node, async |docker| match has_docker {
            true => docker.local_items(&specs, plugins).await,
            false => docker.items_in_specs(&specs).await,
        })?;
        let places: Vec<_> = items.iter().filter_map(|item| item.path.as_deref()).collect();
        let erased = self.change_by_shell(node, async |shell| {
            let canaries = shell.plant_canaries(&places).await?;
            shell.run_erase(&command, deadline).await.and(Ok(canaries))
        });
        let canaries = erased.map_err(unproven)?;
        let by_place = || canaries.chunk_by(|a, b| a.place == b.place);
        let checked = by_place().try_for_each(|canaries| {
            self.on_shell(node, async |shell| shell.require_gone(canaries).await)
        });
        if let Err(fault) = checked {
            let places: Vec<_> = by_place().map(|canaries| &canaries[0].place).collect();
            let is_outermost = |place: &&&String| {
                places.iter().all(|other| other == *place || !Path::new(place).starts_with(other))
            };
            let hint = hint!(
                "make `retire.erase` erase {}, then: {}; or erase the disk another way, then: {}",
                listed(places.iter().filter(is_outermost)),
                swarmctl!("resume"),
                swarmctl!("resume", Override::SkipErase)
            );
            return Err(unproven(fault).with_hint(hint).into());
        }
        for canaries in by_place() {
            let place = &canaries[0].place;
            console::note(&match canaries.iter().find_map(Canary::device) {
                Some(device) => format!(
                    "The canary on {node} is gone from {place}, and so are its bytes on {device}."
                ),
                None => format!(
                    "The canary file on {node} is gone from {place}. Its place on the device \
                     could not be read, so an overwrite is not proven."
                ),
            });
        }
        Ok(())
    }
}
