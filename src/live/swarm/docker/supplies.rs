//! What a host has of the things that tasks need.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, TryStreamExt, stream};
use ipnet::IpNet;
use swarmctl_core::cluster::needs::{Network, Supplies, untagged};
use swarmctl_core::plan::protocol::SupplyQuery;
use swarmctl_core::problem::Fault;

use super::wire::{self, Container, Plugin, Volumes};
use super::{Docker, SLOW, images};

/// Each call may take one of the ten sessions that sshd allows a connection.
pub const CALLS_AT_ONCE: usize = 4;
const BUILT_IN_DRIVERS: [&str; 7] =
    ["overlay", "bridge", "host", "macvlan", "ipvlan", "null", "nat"];
/// A subnet's first address, its last and its gateway's are never handed out.
const RESERVED_ADDRESSES: usize = 3;

fn network(network: &wire::Network) -> Network {
    let sizes = network.pools().filter_map(|pool| match pool {
        IpNet::V4(it) => {
            Some((1_usize << (32 - it.prefix_len())).saturating_sub(RESERVED_ADDRESSES))
        }
        IpNet::V6(_) => None,
    });
    Network {
        id: network.id.clone(),
        name: network.name.clone(),
        config_from: network.config_from.network.clone(),
        plugin: network.driver.clone().filter(|driver| !BUILT_IN_DRIVERS.contains(&&**driver)),
        addresses: sizes.reduce(|a, b| a + b).filter(|_| network.is_overlay()),
        is_ingress: network.ingress,
    }
}

/// A worker forgets a swarm network while nothing runs on it, so any network that is not local
/// counts.
fn attached_containers(
    containers: &[Container],
    networks: &[wire::Network],
) -> Vec<(String, String)> {
    let local = networks.iter().filter(|network| network.scope == "local");
    let local: BTreeSet<_> = local.map(|network| &network.name).collect();
    let mut attached = Vec::new();
    for container in containers.iter().filter(|container| !container.is_task()) {
        let names = container.networks().filter(|name| !local.contains(name));
        attached.extend(names.map(|name| (container.name().to_owned(), name.clone())));
    }
    attached
}

fn containers_by_network(containers: &[Container]) -> BTreeMap<String, usize> {
    let running = containers.iter().filter(|it| !it.is_task() && it.is_running());
    let mut counts = BTreeMap::new();
    for network in running.flat_map(Container::networks) {
        *counts.entry(network.clone()).or_default() += 1;
    }
    counts
}

fn failing_plugins(plugins: &[Plugin], volumes: &Volumes) -> BTreeSet<String> {
    let failing = plugins.iter().filter_map(|plugin| {
        let name = untagged(&plugin.name);
        let is_warned_of = volumes.warnings.iter().any(|it| it.contains(name));
        (!plugin.enabled || is_warned_of).then(|| name.to_owned())
    });
    failing.collect()
}

impl Docker {
    pub async fn supplies(&self, query: &SupplyQuery) -> Result<Supplies, Fault> {
        let (containers, volumes, networks, plugins) = tokio::try_join!(
            self.read::<Vec<Container>>(SLOW, "/containers/json?all=true"),
            self.read::<Volumes>(SLOW, "/volumes"),
            self.read::<Vec<wire::Network>>(SLOW, "/networks"),
            self.read::<Vec<Plugin>>(SLOW, "/plugins"),
        )?;
        // The check of such an image was cut short, so it is fetched and checked again.
        let unproven: BTreeSet<_> = containers.iter().filter_map(images::checked_by).collect();
        let images = stream::iter(query.images.iter().filter(|it| !unproven.contains(it)))
            .map(async |image| Ok::<_, Fault>(self.has_image(image).await?.then(|| image.clone())))
            .buffer_unordered(CALLS_AT_ONCE)
            .try_collect::<Vec<_>>();
        let shell = self.shell();
        let of_volumes = volumes.volumes.iter().filter_map(|it| Some((&it.name, it.folder()?)));
        let places = of_volumes.chain(query.paths.iter().map(|path| (path, path.as_str())));
        let places = places.map(|(source, path)| (source.clone(), path.to_owned())).collect();
        let (images, paths, folders, ports) = tokio::join!(
            images,
            shell.existing_paths(&query.paths),
            shell.folders(&places),
            shell.listening_ports()
        );
        // A folder whose file system is not known may be a bare mount point.
        let (paths, folders) = paths.ok().zip(folders.ok()).unwrap_or_default();
        let remote = volumes.volumes.iter().filter(|volume| {
            volume.driver != "local"
                || volume.options.file_server().is_some()
                || folders.share(&volume.name).is_some()
        });
        let remote_volumes = remote.map(|volume| volume.name.clone()).collect();
        Ok(Supplies {
            images: images?.into_iter().flatten().collect(),
            paths,
            folders,
            remote_volumes,
            failing_plugins: failing_plugins(&plugins, &volumes),
            ports: ports.ok(),
            networks: networks.iter().map(network).collect(),
            attached_containers: attached_containers(&containers, &networks),
            containers_by_network: containers_by_network(&containers),
        })
    }
}
