//! A node's own addresses on its overlay networks.

use std::net::IpAddr;

use swarmctl_core::problem::Fault;

use super::wire::{Network, NetworkDetails};
use super::{Docker, SLOW};

/// Docker gives a node one on `ingress`, and one on each overlay that it has a container on.
pub struct OverlayEndpoint {
    pub network_id: String,
    pub network: String,
    pub address: IpAddr,
    /// The network namespace that holds the address.
    pub namespace: String,
}

impl Docker {
    pub async fn overlay_endpoints(&self) -> Result<Vec<OverlayEndpoint>, Fault> {
        let networks: Vec<Network> = self.read(SLOW, "/networks").await?;
        let mut endpoints = Vec::new();
        for listed in networks.into_iter().filter(Network::is_overlay) {
            let (network_id, network) = (listed.id, listed.name);
            // The network may have gone since the listing, with its last container.
            let path = format!("/networks/{network_id}");
            let Some(details) = self.find::<NetworkDetails>(SLOW, &path).await? else {
                continue;
            };
            let (sandbox, namespace) = match listed.ingress {
                true => (format!("{network}-sbox"), "ingress_sbox".to_owned()),
                false => (format!("lb-{network}"), format!("lb_{network_id:.9}")),
            };
            if let Some(address) = details.containers.get(&sandbox).and_then(|it| it.address) {
                let address = address.addr();
                endpoints.push(OverlayEndpoint { network_id, network, address, namespace });
            }
        }
        Ok(endpoints)
    }
}
