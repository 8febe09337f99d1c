//! Running the operator's erase command, and the canary that shows whether it worked.

use std::time::Duration;

use swarmctl_core::problem::Fault;

use super::{PATHS_PER_CALL, QUICK, SLOW};
use crate::live::swarm::shell::Shell;

/// A file that the erase must destroy: ours, or one of the data's own.
pub struct Canary {
    /// The folder or file that it stands for.
    pub place: String,
    /// The arguments of canary_check.sh.
    fields: [String; 4],
}

impl Canary {
    /// The device is known only if the canary's bytes were read from it.
    pub fn device(&self) -> Option<&str> {
        Some(self.fields[2].as_str()).filter(|device| !device.is_empty())
    }
}

impl Shell<'_> {
    /// Stops Docker first. There is one in its data root, one in containerd's if that has layers,
    /// and some in each of `places` and of the places of an earlier try.
    pub async fn plant_canaries(&self, places: &[&str]) -> Result<Vec<Canary>, Fault> {
        let (what, script) = ("write a canary", script!("canary_common.sh", "canary_plant.sh"));
        let mut batches = places.chunks(PATHS_PER_CALL);
        let mut said = self.run_as_root(what, SLOW, script, batches.next().unwrap_or(&[])).await?;
        for places in batches {
            said = self.run_as_root(what, SLOW, script, places).await?;
        }
        let fields: Vec<_> = said.split_terminator('\0').map(String::from).collect();
        let canary = |[place, fields @ ..]: [String; 5]| Canary { place, fields };
        match fields.as_chunks() {
            (canaries @ [_, ..], []) => Ok(canaries.iter().cloned().map(canary).collect()),
            _ => Err(self.cannot(what, "the host did not say where it is").into()),
        }
    }

    pub async fn run_erase(&self, command: &[&str], deadline: Duration) -> Result<(), Fault> {
        // A lost connection must not end it halfway.
        let script = r#"trap '' HUP; exec "$@" >/dev/null"#;
        self.run_as_root("run `retire.erase`", deadline, script, command).await.map(drop)
    }

    pub async fn require_gone(&self, canaries: &[Canary]) -> Result<(), Fault> {
        let (what, script) = ("confirm the erase", script!("canary_common.sh", "canary_check.sh"));
        let arguments: Vec<_> =
            canaries.iter().flat_map(|it| &it.fields).map(String::as_str).collect();
        match self.run_as_root(what, QUICK, script, &arguments).await?.trim() {
            "gone" => Ok(()),
            _ => Err(self.cannot(what, "the host gave no verdict").into()),
        }
    }
}
