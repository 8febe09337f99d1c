//! Running the operator's erase command, and the canary that shows whether it worked.

use std::time::Duration;

use swarmctl_core::problem::Fault;

use super::{QUICK, SLOW};
use crate::live::swarm::shell::Shell;

/// Four lines of canary_plant.sh, which are the arguments of canary_check.sh.
pub struct Canary([String; 4]);

impl Canary {
    pub fn folder(&self) -> &str {
        self.0[0].rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    /// Known only if the canary's bytes were read from it.
    pub fn device(&self) -> Option<&str> {
        Some(self.0[2].as_str()).filter(|device| !device.is_empty())
    }
}

impl Shell<'_> {
    /// Stops Docker first. There is one in its data root, and one in containerd's if that has
    /// layers.
    pub async fn plant_canaries(&self) -> Result<Vec<Canary>, Fault> {
        let (what, script) = ("write a canary", script!("canary_common.sh", "canary_plant.sh"));
        let said = self.run_as_root(what, SLOW, script, &[]).await?;
        let lines: Vec<_> = said.lines().map(String::from).collect();
        match lines.as_chunks() {
            (canaries @ [_, ..], []) => Ok(canaries.iter().cloned().map(Canary).collect()),
            _ => Err(self.cannot(what, "the host did not say where it is").into()),
        }
    }

    pub async fn run_erase(&self, command: &[&str], deadline: Duration) -> Result<(), Fault> {
        // A lost connection must not end it halfway.
        let script = r#"trap '' HUP; exec "$@" >/dev/null"#;
        self.run_as_root("run `retire.erase`", deadline, script, command).await.map(drop)
    }

    pub async fn require_gone(&self, canary: &Canary) -> Result<(), Fault> {
        let (what, script) = ("confirm the erase", script!("canary_common.sh", "canary_check.sh"));
        let arguments = canary.0.each_ref().map(String::as_str);
        match self.run_as_root(what, QUICK, script, &arguments).await?.trim() {
            "gone" => Ok(()),
            _ => Err(self.cannot(what, "the host gave no verdict").into()),
        }
    }
}
