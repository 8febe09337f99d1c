//! Flaws that do no harm until a host restarts or a task moves.

use jiff::SignedDuration;
use swarmctl_core::cluster::Workloads;
use swarmctl_core::cluster::hazards::HostFacts;
use swarmctl_core::cluster::mounts::{Folders, Mount};
use swarmctl_core::cluster::needs::{Network, Supplies};

use super::model::Model;

const FOLDER: &str = "/mnt/files";
const NETWORK: &str = "back";

/// It is on the first target, unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hazard {
    ClockBehind,
    /// Every host agrees with the others, and none with the operator's machine.
    OwnClockBehind,
    LiveRestore,
    /// A roll's command writes that setting.
    LiveRestoreByCommand,
    SocketOnly,
    /// The network of `web` has room for what is on it.
    FullNetwork,
    /// Only the target has mounted the folder of `web`.
    ShareOnTargetOnly,
    /// Every host has mounted that folder, and the target loses it when it reboots.
    ShareLostByReboot,
}

impl Model {
    fn hazard_on(&self, name: &str) -> Option<Hazard> {
        self.setup.hazard.filter(|_| self.setup.targets[0] == name)
    }

    fn has_live_restore(&self, name: &str) -> bool {
        match self.hazard_on(name) {
            Some(Hazard::LiveRestoreByCommand) => !self.swarm.hosts[name].runs.is_empty(),
            hazard => hazard == Some(Hazard::LiveRestore),
        }
    }

    /// Whether Docker would be missing after a reboot.
    pub fn loses_docker(&self, name: &str) -> bool {
        self.has_live_restore(name)
            || matches!(self.hazard_on(name), Some(Hazard::ClockBehind | Hazard::SocketOnly))
    }

    pub fn host_facts(&self, name: &str) -> HostFacts {
        let mut facts = HostFacts::default();
        facts.daemon.unit = Some("docker.service".into());
        facts.daemon.config_path = "/etc/docker/daemon.json".into();
        if self.has_live_restore(name) {
            facts.daemon.config = r#"{ "live-restore": true }"#.into();
            let words = "failed to start cluster component: incompatible with swarm mode";
            facts.daemon.failure_log = self.swarm.hosts[name].lacks_docker.then(|| words.into());
        }
        match (self.hazard_on(name), self.setup.hazard) {
            (Some(Hazard::ClockBehind), _) => facts.clock_offset = SignedDuration::from_hours(-3),
            (_, Some(Hazard::OwnClockBehind)) => facts.clock_offset = SignedDuration::from_hours(3),
            (Some(Hazard::SocketOnly), _) => {
                facts.boot.disabled_units.push("docker.service".into())
            }
            _ => {}
        }
        facts
    }

    pub fn supplies(&self, name: &str) -> Supplies {
        let is_target = self.hazard_on(name).is_some();
        let is_mounted = match self.setup.hazard {
            Some(Hazard::ShareOnTargetOnly) => is_target,
            Some(Hazard::ShareLostByReboot) => !is_target || self.swarm.hosts[name].reboots == 0,
            Some(Hazard::FullNetwork) => {
                let (id, name) = (NETWORK.into(), NETWORK.into());
                let network = Network { id, name, addresses: Some(2), ..Network::default() };
                return Supplies { networks: vec![network], ..Supplies::default() };
            }
            _ => return Supplies::default(),
        };
        let share = if is_mounted { format!("nas:/files {FOLDER} nfs4 rw") } else { String::new() };
        let folders = Folders {
            mounted: Mount::table(&share),
            real_paths: [(FOLDER.into(), FOLDER.into())].into(),
            ..Folders::default()
        };
        Supplies { paths: [(FOLDER.into(), true)].into(), folders, ..Supplies::default() }
    }

    /// Gives `web`, which comes first, the need that the hazard is about.
    pub fn with_needs(&self, mut workloads: Workloads) -> Workloads {
        let needs = &mut workloads.services[0].needs;
        match self.setup.hazard {
            Some(Hazard::FullNetwork) => needs.networks.push(NETWORK.into()),
            Some(Hazard::ShareOnTargetOnly | Hazard::ShareLostByReboot) => {
                needs.paths.push(FOLDER.into())
            }
            _ => {}
        }
        workloads
    }
}
