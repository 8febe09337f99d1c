//! Taking the picture of the swarm's health.

use swarmctl_core::cluster::health::{Health, Scope};
use swarmctl_core::problem::Fault;

use super::fleet::Fleet;

impl Fleet {
    pub fn health(&self, _scope: &Scope) -> Result<Health, Fault> {
        let (nodes, workloads) =
            self.on_manager(async |docker| tokio::try_join!(docker.nodes(), docker.workloads()))?;
        Ok(Health::of_services(&nodes, &workloads))
    }
}
