//! The addresses that a node joined with, and their counterparts on another server.
//!
//! Docker cannot change them later, and forgets them when the node leaves.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use derive_more::Display;
use ipnet::IpNet;
use serde::{Deserialize, Serialize};

pub const DEFAULT_LISTEN: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::UNSPECIFIED), 2377);

/// One address of a host's interface.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[display("{} ({name})", self.subnet())]
pub struct Interface {
    pub name: String,
    pub address: IpAddr,
    pub prefix_length: u8,
}

/// The flags of `docker swarm join`. Docker chooses those that are absent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct JoinAddresses {
    pub advertise: Option<SocketAddr>,
    pub listen: Option<SocketAddr>,
    pub data_path: Option<IpAddr>,
}

/// Stored with the operation, since the old server cannot be asked once it is gone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct HostNetworks {
    pub joined_with: JoinAddresses,
    pub interfaces: Vec<Interface>,
}

impl fmt::Display for JoinAddresses {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let flags = [
            self.advertise.map(|address| format!("--advertise-addr {address}")),
            self.listen.map(|address| format!("--listen-addr {address}")),
            self.data_path.map(|address| format!("--data-path-addr {address}")),
        ];
        f.write_str(&flags.into_iter().flatten().collect::<Vec<_>>().join(" "))
    }
}

impl JoinAddresses {
    /// Whether a node that joined with `actual`, and is known by `advertised`, uses these.
    pub fn are_met(&self, actual: &Self, advertised: Option<IpAddr>) -> bool {
        let port = |address: Option<SocketAddr>| address.unwrap_or(DEFAULT_LISTEN).port();
        self.advertise.is_none_or(|wanted| {
            Some(wanted.ip()) == advertised
                && wanted.port() == port(actual.advertise.or(actual.listen))
        }) && self.listen.is_none_or(|wanted| Some(wanted) == actual.listen)
            && self.data_path.is_none_or(|wanted| Some(wanted) == actual.data_path.or(advertised))
    }
}

impl Interface {
    fn subnet(&self) -> IpNet {
        IpNet::new(self.address, self.prefix_length).unwrap_or(self.address.into()).trunc()
    }

    /// Some clouds give each server a subnet of one address, so only the name tells the network.
    fn is_alone_in_subnet(&self) -> bool {
        self.prefix_length == self.subnet().max_prefix_len()
    }
}

impl HostNetworks {
    /// Leaves out the interfaces that the swarm does not use.
    pub fn in_use(&self) -> Self {
        let JoinAddresses { advertise, listen, data_path } = self.joined_with;
        let used = [advertise.map(|it| it.ip()), listen.map(|it| it.ip()), data_path];
        let mut networks = self.clone();
        networks.interfaces.retain(|interface| used.contains(&Some(interface.address)));
        networks
    }

    fn holder_of(&self, address: IpAddr) -> Option<&Interface> {
        self.interfaces.iter().find(|interface| interface.address == address)
    }

    /// This host's address in the subnet that `address` is in: that very one, if the host has it.
    pub fn address_near(&self, address: IpAddr) -> Option<IpAddr> {
        let neighbour = || self.interfaces.iter().find(|it| it.subnet().contains(&address));
        self.holder_of(address).or_else(neighbour).map(|it| it.address)
    }

    /// This host's address on the network on which `other` has `address`.
    pub fn counterpart(&self, other: &Self, address: IpAddr) -> Option<IpAddr> {
        self.address_beside(other.holder_of(address)?, true)
    }

    /// This host's address on the network of another host's interface.
    fn address_beside(&self, other: &Interface, may_go_by_name: bool) -> Option<IpAddr> {
        let find = |is_it: &dyn Fn(&Interface) -> bool| self.interfaces.iter().find(|it| is_it(it));
        let is_namesake = |it: &Interface| {
            it.name == other.name && it.address.is_ipv4() == other.address.is_ipv4()
        };
        self.holder_of(other.address)
            .or_else(|| find(&|it| other.subnet().contains(&it.address)))
            .or_else(|| find(&is_namesake).filter(|_| may_go_by_name))
            .map(|interface| interface.address)
    }

    /// What puts this host where `old` was, or else the interface that it has no match for.
    ///
    /// An advertised address that no interface holds is translated outside the host. It is kept
    /// only if `is_still_ours`.
    pub fn in_place_of<'o>(
        &self,
        old: &'o Self,
        is_still_ours: impl Fn(IpAddr) -> bool,
    ) -> Result<JoinAddresses, &'o Interface> {
        let carry = |address: Option<IpAddr>| match address.map(|it| (it, old.holder_of(it))) {
            Some((_, Some(interface))) => {
                self.address_beside(interface, true).map(Some).ok_or(interface)
            }
            Some((it, None)) => Ok((it.is_unspecified() || is_still_ours(it)).then_some(it)),
            None => Ok(None),
        };
        let with_port = |socket: Option<SocketAddr>| {
            let carried = carry(socket.map(|it| it.ip()))?;
            Ok(carried.zip(socket).map(|(address, old)| SocketAddr::new(address, old.port())))
        };
        Ok(JoinAddresses {
            advertise: with_port(old.joined_with.advertise)?,
            listen: with_port(old.joined_with.listen)?,
            data_path: carry(old.joined_with.data_path)?,
        })
    }

    /// A host with no predecessor to ask gets what it chose itself, or else the networks that it
    /// shares with a manager.
    pub fn beside(&self, manager: &Self) -> JoinAddresses {
        let carry = |address: Option<IpAddr>| {
            let interface = manager.holder_of(address?)?;
            self.address_beside(interface, interface.is_alone_in_subnet())
        };
        let (own, theirs) = (self.joined_with, manager.joined_with);
        let port = own.listen.unwrap_or(DEFAULT_LISTEN).port();
        let advertise = carry(theirs.advertise.map(|it| it.ip()));
        JoinAddresses {
            advertise: own.advertise.or(advertise.map(|address| SocketAddr::new(address, port))),
            listen: own.listen,
            data_path: own.data_path.or(carry(theirs.data_path)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(interfaces: &[(&str, &str)]) -> HostNetworks {
        let interface = |(name, address): &(&str, &str)| {
            let address: IpNet = address.parse().unwrap();
            let (address, prefix_length) = (address.addr(), address.prefix_len());
            Interface { name: (*name).into(), address, prefix_length }
        };
        HostNetworks {
            interfaces: interfaces.iter().map(interface).collect(),
            ..Default::default()
        }
    }

    fn old() -> HostNetworks {
        HostNetworks {
            joined_with: JoinAddresses {
                advertise: "10.0.1.5:2400".parse().ok(),
                listen: "0.0.0.0:2400".parse().ok(),
                data_path: "10.0.2.5".parse().ok(),
            },
            ..host(&[("eth0", "192.0.2.5/24"), ("eth1", "10.0.1.5/24"), ("eth2", "10.0.2.5/32")])
        }
    }

    #[test]
    fn a_new_server_is_matched_by_subnet_and_then_by_interface() {
        let new =
            host(&[("eth1", "192.0.2.9/24"), ("eth0", "10.0.1.9/24"), ("eth2", "10.0.2.9/32")]);
        assert_eq!(
            new.in_place_of(&old().in_use(), |_| false).unwrap().to_string(),
            "--advertise-addr 10.0.1.9:2400 --listen-addr 0.0.0.0:2400 --data-path-addr 10.0.2.9"
        );
        assert_eq!(
            new.beside(&old()).to_string(),
            "--advertise-addr 10.0.1.9:2377 --data-path-addr 10.0.2.9"
        );
    }

    #[test]
    fn a_missing_network_is_named() {
        let (new, old) = (host(&[("eth1", "10.0.1.9/24")]), old());
        assert_eq!(new.in_place_of(&old, |_| false).unwrap_err().to_string(), "10.0.2.5/32 (eth2)");
    }

    #[test]
    fn a_translated_address_is_kept_only_while_it_leads_to_the_node() {
        let joined_with =
            JoinAddresses { advertise: "203.0.113.5:2377".parse().ok(), ..Default::default() };
        let old = HostNetworks { joined_with, ..host(&[("eth0", "10.0.1.5/24")]) };
        assert_eq!(old.in_place_of(&old, |_| true), Ok(joined_with));
        assert_eq!(old.in_place_of(&old, |_| false), Ok(JoinAddresses::default()));
    }

    #[test]
    fn docker_s_own_choice_counts_when_it_is_the_wanted_one() {
        let (address, other) = ("10.0.1.5".parse().ok(), "10.0.2.5".parse().ok());
        let wanted = JoinAddresses {
            advertise: "10.0.1.5:2377".parse().ok(),
            data_path: address,
            listen: None,
        };
        assert!(wanted.are_met(&JoinAddresses::default(), address));
        assert!(!wanted.are_met(&JoinAddresses::default(), other));
        assert!(!wanted.are_met(&JoinAddresses { data_path: other, ..wanted }, address));
    }
}
