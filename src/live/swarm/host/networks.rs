//! A host's addresses and ports.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use ipnet::IpNet;
use serde::Deserialize;
use swarmctl_core::cluster::addresses::{DEFAULT_LISTEN, HostNetworks, Interface, JoinAddresses};
use swarmctl_core::problem::Fault;

use super::{QUICK, SLOW};
use crate::live::swarm::shell::Shell;

/// Prints the protocol and the address of each TCP socket that listens (state 0A), and of each
/// UDP socket that is bound and not connected (07).
const LISTENERS: &str = r#"cd /proc/net; for table in tcp tcp6 udp udp6; do
  [ ! -e $table ] || awk -v kind="${table%6}" '$4 == (kind == "tcp" ? "0A" : "07") { print kind, $2 }' $table
done"#;

/// A line of `ip -o address`, such as `2: eth0  inet 10.0.0.5/24 brd 10.0.0.255 scope global eth0`.
fn interface(line: &str) -> Option<Interface> {
    let [_, name, _, address, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    // A point-to-point address has no prefix.
    let address = address.parse::<IpNet>().or(address.parse::<IpAddr>().map(IpNet::from)).ok()?;
    let (address, prefix_length) = (address.addr(), address.prefix_len());
    Some(Interface { name: name.into(), address, prefix_length })
}

/// What docker-state.json says of the node's join. A flag that was not given is empty.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct JoinState {
    pub local_addr: String,
    advertise_addr: String,
    listen_addr: String,
    data_path_addr: String,
    remote_addr: String,
}

fn unless_empty<T: FromStr>(text: &str) -> Result<Option<T>, T::Err> {
    (!text.is_empty()).then(|| text.parse()).transpose()
}

impl JoinState {
    pub fn flags(&self) -> Option<JoinAddresses> {
        Some(JoinAddresses {
            advertise: unless_empty(&self.advertise_addr).ok()?,
            listen: unless_empty(&self.listen_addr).ok()?.filter(|it| *it != DEFAULT_LISTEN),
            data_path: unless_empty(&self.data_path_addr).ok()?,
        })
    }
}

pub(super) fn interfaces(listing: &str) -> Option<Vec<Interface>> {
    // BusyBox lists links too.
    let has_address = |line: &&str| line.split_whitespace().any(|word| word.starts_with("inet"));
    listing.lines().filter(has_address).map(interface).collect()
}

fn parse_networks(said: &str) -> Option<HostNetworks> {
    let (addresses, state) = said.split_once("\n\n")?;
    let joined_with = serde_json::from_str::<JoinState>(state).ok()?.flags()?;
    Some(HostNetworks { joined_with, interfaces: interfaces(addresses)? })
}

impl Shell<'_> {
    pub async fn networks(&self) -> Result<HostNetworks, Fault> {
        let what = "read the node's addresses";
        let said = self.run_as_root(what, QUICK, script!("networks.sh"), &[]).await?;
        parse_networks(&said).ok_or_else(|| {
            self.cannot(what, "`ip address` or docker-state.json is not understood").into()
        })
    }

    /// The manager that the node joined through, for as long as Docker goes by that.
    pub async fn join_address(&self) -> Result<Option<String>, Fault> {
        let what = "read which manager the node joined through";
        let said = self.run_as_root(what, QUICK, script!("joined_through.sh"), &[]).await?;
        let state: JoinState = serde_json::from_str(&said)
            .map_err(|_| self.cannot(what, "docker-state.json is not JSON"))?;
        Ok(Some(state.remote_addr).filter(|address| !address.is_empty()))
    }

    /// Restarts Docker, which from then on takes `manager` for the one that it joined through.
    pub async fn restart_to_join(&self, manager: &str) -> Result<(), Fault> {
        let what = "restart Docker";
        // It becomes part of a sed command, and of JSON.
        let address: SocketAddr =
            manager.parse().map_err(|_| self.cannot(what, "no live manager's address is known"))?;
        let script = script!("restart_to_join.sh");
        self.run_as_root(what, SLOW, script, &[&address.to_string()]).await.map(drop)
    }

    /// Takes one connection on the port, for a few seconds at most. Says whether the host can.
    pub async fn listen_once(&self, port: &str) -> Result<bool, Fault> {
        let script = r#"command -v systemd-socket-activate >/dev/null || exit 0
            timeout 12 systemd-socket-activate --listen "$1" true >/dev/null 2>&1 || true
            echo listened"#;
        Ok(!self.run_as_root("listen on the Raft port", QUICK, script, &[port]).await?.is_empty())
    }

    /// A port reads like `80/tcp`. Swarm publishes a host port on every address, so any listener is
    /// in its way.
    pub async fn listening_ports(&self) -> Result<BTreeSet<String>, Fault> {
        let what = "list the ports in use";
        let said = self.run(what, QUICK, LISTENERS, &[]).await?;
        let port = |line: &str| {
            let (protocol, address) = line.split_once(' ')?;
            let port = u16::from_str_radix(address.rsplit_once(':')?.1, 16).ok()?;
            Some(format!("{port}/{protocol}"))
        };
        self.parse_lines(what, &said, port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_join_s_flags_are_read_and_docker_s_defaults_are_not_flags() {
        let said = "2: eth0    inet 10.0.0.5/24 brd 10.0.0.255 scope global eth0\n\
                    3: tun0    inet 10.8.0.2 peer 10.8.0.1/32 scope global tun0\n\
                    4: wg0    inet6 fd00::5/64 scope global\n\n\
                    {\"AdvertiseAddr\":\"[fd00::5]:2377\",\"ListenAddr\":\"0.0.0.0:2377\",\"DataPathAddr\":\"10.8.0.2\"}";
        let networks = parse_networks(said).unwrap();
        assert_eq!(
            networks.joined_with.to_string(),
            "--advertise-addr [fd00::5]:2377 --data-path-addr 10.8.0.2"
        );
        let used: Vec<_> = networks.in_use().interfaces.iter().map(ToString::to_string).collect();
        assert_eq!(used, ["10.8.0.2/32 (tun0)", "fd00::/64 (wg0)"]);
    }
}
