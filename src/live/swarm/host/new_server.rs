//! What is asked of a new server before it joins.

use swarmctl_core::cluster::HostKey;
use swarmctl_core::problem::Fault;

use super::QUICK;
use crate::live::keys::printed::MOST_KEYS;
use crate::live::swarm::shell::Shell;

/// Without D-Bus, only root can ask systemd.
const LIST_JOBS: &str = "[ ! -d /run/systemd/system ] || systemctl list-jobs --no-legend ||
  sudo -n systemctl list-jobs --no-legend";

impl Shell<'_> {
    pub async fn host_keys(&self) -> Result<Vec<HostKey>, Fault> {
        let what = "list the host keys";
        let said = self.run(what, QUICK, include_str!("host_keys.sh"), &[]).await?;
        Ok(self.public_keys(what, &said)?.into_iter().take(MOST_KEYS).collect())
    }

    /// The unit that still runs its boot scripts, if one does.
    pub async fn unfinished_boot(&self) -> Result<Option<String>, Fault> {
        let said = self.run("list systemd's jobs", QUICK, LIST_JOBS, &[]).await?;
        let units = ["cloud-final.service", "google-startup-scripts.service"];
        Ok(units.into_iter().find(|unit| said.contains(unit)).map(str::to_owned))
    }

    /// Docker notices within 20 s, without a restart.
    pub async fn rename(&self, name: &str) -> Result<(), Fault> {
        let (what, script) = ("set the host name", include_str!("rename.sh"));
        self.run_as_root(what, QUICK, script, &[name]).await.map(drop)
    }
}
