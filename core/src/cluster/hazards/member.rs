//! What a host's disk says of its place in the swarm, whether or not its Docker runs.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};

use crate::cluster::NodeId;
use crate::cluster::addresses::HostNetworks;

#[derive(Clone, Debug, Default)]
pub struct Member {
    /// As its certificate has it.
    pub id: Option<NodeId>,
    pub is_manager: bool,
    pub networks: HostNetworks,
    /// The address that `docker swarm init` has found on the host.
    pub local_address: Option<IpAddr>,
    /// The managers that it has last heard of, itself included.
    pub managers: BTreeMap<NodeId, SocketAddr>,
}

fn is_private(address: IpAddr) -> bool {
    match address {
        // The second range is that of carrier-grade NAT, which Tailscale uses.
        IpAddr::V4(it) => it.is_private() || (it.octets()[0], it.octets()[1] >> 6) == (100, 1),
        IpAddr::V6(it) => it.is_unique_local(),
    }
}

impl Member {
    /// Where it tells the other nodes to reach it. A worker may leave that to Docker.
    pub fn announced(&self) -> Option<IpAddr> {
        let in_raft = self.id.as_ref().and_then(|id| self.managers.get(id)).copied();
        self.networks.joined_with.advertise.or(in_raft).map(|it| it.ip())
    }

    /// Leaves out loopback, link-local addresses and Docker's own bridges.
    pub fn own_addresses(&self) -> impl Iterator<Item = IpAddr> {
        let is_ours = |name: &str| ["docker", "br-", "veth"].iter().any(|it| name.starts_with(it));
        let is_routed = |address: &IpAddr| match address {
            IpAddr::V4(it) => !it.is_loopback() && !it.is_link_local(),
            IpAddr::V6(it) => !it.is_loopback() && !it.is_unicast_link_local(),
        };
        let interfaces = self.networks.interfaces.iter().filter(move |it| !is_ours(&it.name));
        interfaces.map(|it| it.address).filter(is_routed)
    }

    fn lacks(&self, address: IpAddr) -> bool {
        !self.networks.interfaces.is_empty()
            && !address.is_unspecified()
            && !address.is_loopback()
            && self.networks.address_near(address) != Some(address)
    }

    /// Whether an address that others use for the host is surely no longer its own. A public one
    /// may be translated outside a host that has only private ones.
    pub fn has_lost(&self, address: IpAddr) -> bool {
        let is_public_too = |own: IpAddr| own.is_ipv4() == address.is_ipv4() && !is_private(own);
        self.lacks(address) && (is_private(address) || self.own_addresses().any(is_public_too))
    }

    /// Each lost address, with its successor. That is the host's address in the same subnet, or else
    /// the counterpart of the address that `model` has got. `in_use` is that of the running Docker.
    pub fn moves(
        &self,
        in_use: Option<IpAddr>,
        model: Option<(&Self, IpAddr)>,
    ) -> BTreeMap<IpAddr, Option<IpAddr>> {
        let flags = self.networks.joined_with;
        let bound = [self.local_address, flags.listen.map(|it| it.ip())].into_iter().flatten();
        let told = [self.announced(), flags.data_path, in_use].into_iter().flatten();
        let lost = bound.filter(|it| self.lacks(*it)).chain(told.filter(|it| self.has_lost(*it)));
        let modelled = || {
            model.and_then(|(other, address)| self.networks.counterpart(&other.networks, address))
        };
        lost.map(|old| (old, self.networks.address_near(old).or_else(modelled))).collect()
    }
}
