//! Bringing plain containers back.

use bollard::models::{EndpointSettings, NetworkConnectRequest};
use swarmctl_core::plan::record::RanBefore;
use swarmctl_core::problem::Fault;

use super::{Docker, SLOW};

impl Docker {
    /// One may need another, so they go in order. A failure does not hold up the rest.
    pub async fn bring_back(&self, containers: &[RanBefore]) -> Result<(), Fault> {
        let mut outcome = Ok(());
        for container in containers {
            outcome = outcome.and(self.connect_and_start(container).await);
        }
        outcome
    }

    async fn connect_and_start(&self, container: &RanBefore) -> Result<(), Fault> {
        let api = self.api();
        for (network, aliases) in &container.networks {
            let aliases = Some(aliases.iter().cloned().collect());
            let request = NetworkConnectRequest {
                container: container.id.clone(),
                endpoint_config: Some(EndpointSettings { aliases, ..Default::default() }),
            };
            self.call(SLOW, api.connect_network(network, request)).await?;
        }
        self.call(SLOW, api.start_container(&container.id, None)).await
    }
}
