//! What a host's Docker says of its containers, their ports and its overlay networks.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv6Addr};
use std::path::Path;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::de::DeserializeOwned;
use swarmctl_core::cluster::health::{ContainerState, HostPort, Overlay, PlainContainer, Sighting};
use swarmctl_core::cluster::{NodeId, PublishedPort};
use swarmctl_core::problem::Fault;

use super::wire::{Container, ContainerDetails, LocalNetwork, Network};
use super::{CALLS_AT_ONCE, Docker, SLOW};

const GATEWAY_BRIDGE: &str = "docker_gwbridge";
const DEFAULT_MTU: u32 = 1500;
/// Their containers have a network stack of their own, which is not in the namespace.
const SANDBOXING_RUNTIMES: [&str; 3] = ["runsc", "gvisor", "kata"];

type Found<'a, T> = BTreeMap<&'a str, T>;

fn plain(
    listed: &[Container],
    details: &Found<ContainerDetails>,
    networks: &[Network],
) -> Vec<PlainContainer> {
    let overlays: BTreeSet<_> =
        networks.iter().filter(|it| it.is_overlay()).map(|it| &it.name).collect();
    let describe = |container: &Container| {
        let details = details.get(container.id()).filter(|_| !container.is_task())?;
        let ContainerDetails { state, host_config, hostname_path, .. } = details;
        let folders = hostname_path.as_ref().and_then(|file| Path::new(file).ancestors().nth(2));
        let is_attached = |name: &&String| state.pid != 0 && overlays.contains(name);
        Some(PlainContainer {
            id: container.id().to_owned(),
            name: container.name().to_owned(),
            state: state.summary(),
            restarts: matches!(&*host_config.restart_policy.name, "always" | "unless-stopped"),
            is_removed_on_exit: host_config.auto_remove,
            exit_code: state.exit_code,
            error: state.error.clone(),
            networks: details.networks(),
            restart_policy: host_config.restart_policy.flag(),
            overlays: container.networks().filter(is_attached).cloned().collect(),
            strays_on: details.self_addressed().filter(is_attached).cloned().collect(),
            folder: folders.map(|it| it.join(container.id()).to_string_lossy().into_owned()),
        })
    };
    let mut all: Vec<_> = listed.iter().filter_map(describe).collect();
    all.sort_by(|one, other| one.name.cmp(&other.name));
    all
}

/// Docker lists a port once for IPv4 and once for IPv6.
fn host_ports(listed: &Container, behind: Option<IpAddr>) -> Vec<HostPort> {
    let mut ports = BTreeMap::new();
    for it in &listed.ports {
        let address = it.address.as_ref().and_then(|it| it.parse::<IpAddr>().ok());
        let (Some(number), Some(address)) = (it.public_port, address) else {
            continue;
        };
        let (protocol, target) = (it.r#type.clone(), it.private_port);
        let first = ports
            .entry(PublishedPort { number, protocol, target, is_ingress: false })
            .or_insert(address);
        *first = address.min(*first);
    }
    let describe = |(port, address): (_, IpAddr)| HostPort {
        port,
        bound_to: match address {
            _ if !address.is_unspecified() => Some(address),
            IpAddr::V4(_) => None,
            IpAddr::V6(_) => Some(Ipv6Addr::LOCALHOST.into()),
        },
        owner: listed.user().to_owned(),
        is_service: listed.is_task(),
        behind,
    };
    ports.into_iter().map(describe).collect()
}

fn overlay(network: &Network, local: &LocalNetwork, client: Option<&ContainerDetails>) -> Overlay {
    let name = &network.name;
    let balancer = if network.ingress { format!("{name}-sbox") } else { format!("lb-{name}") };
    let mtu = local.options.get("com.docker.network.driver.mtu").and_then(|it| it.parse().ok());
    let is_usable = |it: &&ContainerDetails| {
        it.state.summary() == ContainerState::Running
            && !SANDBOXING_RUNTIMES.iter().any(|name| it.host_config.runtime.contains(name))
    };
    Overlay {
        id: network.id.clone(),
        name: name.clone(),
        is_ingress: network.ingress,
        is_encrypted: local.options.contains_key("encrypted"),
        returns_directly: local.options.contains_key("dsr"),
        link_mtu: mtu.filter(|mtu| *mtu > 0).unwrap_or(DEFAULT_MTU),
        address: local.address_of(&balancer),
        peers: local.peers(),
        client: client.filter(is_usable).map(|it| it.state.pid),
    }
}

impl Docker {
    /// One that has gone since it was listed is left out.
    async fn find_each<'a, T: DeserializeOwned>(
        &self,
        ids: BTreeSet<&'a str>,
        path: impl Fn(&str) -> String,
    ) -> Result<Found<'a, T>, Fault> {
        let find = async |id: &'a str| {
            Ok::<_, Fault>(self.find(SLOW, &path(id)).await?.map(|it: T| (id, it)))
        };
        let found: Vec<_> =
            stream::iter(ids).map(find).buffer_unordered(CALLS_AT_ONCE / 2).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }

    async fn containers_and_networks(&self) -> Result<(Vec<Container>, Vec<Network>), Fault> {
        tokio::try_join!(self.read(SLOW, "/containers/json?all=1"), self.read(SLOW, "/networks"))
    }

    /// Inspects the plain containers, and `more`.
    async fn details<'a>(
        &self,
        listed: &'a [Container],
        more: impl IntoIterator<Item = &'a str>,
    ) -> Result<Found<'a, ContainerDetails>, Fault> {
        let plain = listed.iter().filter(|it| !it.is_task());
        let ids = plain.map(|it| it.id()).chain(more).collect();
        self.find_each(ids, |id| format!("/containers/{id}/json")).await
    }

    pub async fn plain_containers(&self) -> Result<Vec<PlainContainer>, Fault> {
        let (listed, networks) = self.containers_and_networks().await?;
        Ok(plain(&listed, &self.details(&listed, []).await?, &networks))
    }

    /// Also gives the node that the host takes itself for.
    pub async fn sighting(&self) -> Result<(Option<NodeId>, Sighting), Fault> {
        let (info, (listed, networks)) =
            tokio::try_join!(self.info(SLOW), self.containers_and_networks())?;
        let serving: Vec<_> = listed.iter().filter(|it| it.serves()).collect();
        // The newest is listed first, so each network is left with its oldest, the likeliest to last.
        let clients: BTreeMap<_, _> =
            (serving.iter()).flat_map(|it| it.networks().map(|name| (name, it.id()))).collect();
        let publishing =
            || serving.iter().filter(|it| it.ports.iter().any(|it| it.public_port.is_some()));
        let bridged: BTreeSet<_> = publishing().flat_map(|it| it.networks()).collect();
        let is_bridge = |it: &&Network| {
            it.name == GATEWAY_BRIDGE
                || (it.driver.as_deref() == Some("bridge") && bridged.contains(&it.name))
        };
        let is_joined =
            |it: &&Network| it.is_overlay() && (it.ingress || clients.contains_key(&it.name));
        let (bridges, overlays) =
            (|| networks.iter().filter(is_bridge), || networks.iter().filter(is_joined));
        let client_of = |it: &Network| clients.get(&it.name).copied().filter(|_| !it.ingress);

        let ids = bridges().chain(overlays()).map(|it| it.id.as_str()).collect();
        let (local, details): (Found<LocalNetwork>, _) = tokio::try_join!(
            self.find_each(ids, |id| format!("/networks/{id}?verbose=true")),
            self.details(&listed, overlays().filter_map(client_of)),
        )?;
        let local = |network: &Network| local.get(network.id.as_str());
        let mut sighting = Sighting {
            address: info.swarm.node_addr.and_then(|it| it.parse().ok()),
            bridge: bridges()
                .find(|it| it.name == GATEWAY_BRIDGE)
                .and_then(|it| local(it)?.gateway()),
            containers: plain(&listed, &details, &networks),
            ..Sighting::default()
        };
        let bridges: Vec<_> = bridges().filter_map(local).collect();
        for listed in publishing() {
            let behind = bridges.iter().find_map(|it| it.address_of(listed.id()));
            sighting.host_ports.extend(host_ports(listed, behind));
        }
        for (network, local) in overlays().filter_map(|it| Some((it, local(it)?))) {
            let overlay =
                overlay(network, local, client_of(network).and_then(|id| details.get(id)));
            sighting.data_path = sighting.data_path.or_else(|| local.data_path());
            sighting.overlays.push(overlay);
        }
        Ok((info.swarm.node_id.map(NodeId), sighting))
    }
}
