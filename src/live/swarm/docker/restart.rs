//! Bringing plain containers back.

use bollard::models::{
    ContainerUpdateBody, EndpointSettings, NetworkConnectRequest, RestartPolicy,
};
use swarmctl_core::plan::record::RanBefore;
use swarmctl_core::problem::Fault;

use super::{Docker, SLOW};

impl Docker {
    pub async fn suspend_restarts(&self, containers: &[RanBefore]) -> Result<(), Fault> {
        for container in containers {
            self.set_restart_policy(&container.id, "no").await?;
        }
        Ok(())
    }

    /// `policy` reads like `on-failure:3`.
    pub(super) async fn set_restart_policy(&self, id: &str, policy: &str) -> Result<(), Fault> {
        let (name, tries) = policy.split_once(':').unwrap_or((policy, "0"));
        let policy =
            RestartPolicy { name: name.parse().ok(), maximum_retry_count: tries.parse().ok() };
        let update = ContainerUpdateBody { restart_policy: Some(policy), ..Default::default() };
        self.call(SLOW, self.api().update_container(id, update)).await
    }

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
        if let Some(policy) = &container.restart_policy {
            self.set_restart_policy(&container.id, policy).await?;
        }
        for (network, aliases) in &container.networks {
            let aliases = Some(aliases.iter().cloned().collect());
            let request = NetworkConnectRequest {
                container: container.id.clone(),
                endpoint_config: Some(EndpointSettings { aliases, ..Default::default() }),
            };
            self.call(SLOW, api.connect_network(network, request)).await?;
        }
        self.call(SLOW, api.start_container(&container.id, None)).await?;
        let all = self.plain_containers().await?;
        if all.iter().any(|it| it.id == container.id && !it.strays_on.is_empty()) {
            self.call(SLOW, api.restart_container(&container.id, None)).await?;
        }
        Ok(())
    }
}
