//! The inquiries and actions of `roll` and `keys rotate` that take more than one call.

use swarmctl_core::cluster::HostKey;
use swarmctl_core::problem::{Cause, Fault, Problem};

use super::Executor;
use crate::files;
use crate::live::connect::{PinSource, Route};
use crate::report::console;

impl Executor {
    pub(super) fn is_reboot_required(&self, name: &str) -> Result<bool, Fault> {
        let command = self.config.roll.reboot_required.as_deref().unwrap_or_default();
        self.fleet.on_shell(name, async |shell| shell.is_reboot_required(command).await)
    }

    pub(super) fn keep_output(&self, name: &str, id: &str) -> Result<(), Fault> {
        let output = self.fleet.on_shell(name, async |shell| shell.command_output(id).await)?;
        let path =
            self.config.state_dir.join(format!("rolls/{}/{name}.log", files::plain_name(id)));
        files::store(&path, &output)?;
        console::note(format!("The output of {name} is in {}", path.display()));
        Ok(())
    }

    pub(super) fn sshd_problems(&self, name: &str) -> Result<Vec<Problem>, Fault> {
        match self.fleet.on_shell(name, async |shell| shell.check_sshd().await) {
            Err(fault) if fault.retry_after.is_some() => Err(fault),
            checked => {
                let hint = format!(
                    "as root on {name}, and with that session kept open, correct sshd's config, \
                     reload sshd and try another login"
                );
                Ok(checked.err().map(|fault| fault.problem.with_hint(hint)).into_iter().collect())
            }
        }
    }

    pub(super) fn stage_keys(&mut self, name: &str, id: &str) -> Result<(), Fault> {
        let given = match self.config.has_terraform_key(name) {
            true => self.terraform()?.private_keys(name)?,
            false => Vec::new(),
        };
        self.fleet.change_by_shell(name, async |shell| shell.stage_keys(id, &given).await)
    }

    /// Uses a connection of its own, since the one in use is from before the switch.
    pub(super) fn try_new_keys(
        &self,
        name: &str,
        new: &[String],
        old: &[String],
    ) -> Result<(), Problem> {
        let keys =
            |texts: &[String]| Vec::from_iter(texts.iter().filter_map(|it| HostKey::parse(it)));
        let (connector, pool) = (&self.fleet.connector, &self.fleet.connector.pool);
        self.fleet.runtime.block_on(async {
            let (_, route) =
                connector.pinned_routes(name).await.map_err(|why| why.problem(name))?.remove(0);
            let route =
                Route { pins: PinSource::Keys(keys(new), None), also_known_as: None, ..route };
            pool.try_login(&route).await.map_err(|why| why.problem(name))?;
            let dropped = keys(old).into_iter().filter(|key| !new.contains(&key.openssh));
            let old: Vec<_> = dropped.map(|key| key.fingerprint).collect();
            match pool.key_with_fingerprint(&route, &old).await {
                Err(why) if why.has_wrong_key() => Ok(()),
                Err(why) => Err(why.problem(name)),
                Ok(_) => Err(Cause::HostKey.problem(
                    format!("{name} still serves an old key"),
                    "look for further `HostKey` lines in sshd's config",
                )),
            }
        })
    }
}
