//! A node's own addresses on its overlay networks.

use std::net::IpAddr;

use ipnet::IpNet;
use swarmctl_core::problem::Fault;

use super::wire::read;
use super::{Docker, SLOW};
use crate::live::items;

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
        let networks = self.get(SLOW, "/networks").await?;
        let mut endpoints = Vec::new();
        for listed in items(&networks).filter(|network| network["Driver"] == "overlay") {
            let (network_id, network): (String, String) =
                (read(&listed["Id"]), read(&listed["Name"]));
            // The network may have gone since the listing, with its last container.
            let Ok(details) = self.get(SLOW, &format!("/networks/{network_id}")).await else {
                continue;
            };
            let (sandbox, namespace) = match listed["Ingress"] == true {
                true => (format!("{network}-sbox"), "ingress_sbox".to_owned()),
                false => (format!("lb-{network}"), format!("lb_{network_id:.9}")),
            };
            if let Ok(address) =
                read::<String>(&details["Containers"][sandbox]["IPv4Address"]).parse::<IpNet>()
            {
                endpoints.push(OverlayEndpoint {
                    network_id,
                    network,
                    address: address.addr(),
                    namespace,
                });
            }
        }
        Ok(endpoints)
    }
}
