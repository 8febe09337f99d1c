//! What a host has of the things that tasks need.

use std::collections::BTreeSet;

use futures_util::{StreamExt, TryStreamExt, stream};
use ipnet::Ipv4Net;
use serde_json::Value;
use swarmctl_core::cluster::needs::{Network, Supplies, untagged};
use swarmctl_core::plan::protocol::SupplyQuery;
use swarmctl_core::problem::Fault;

use super::wire::{TASK_LABEL, container_name, is_file_server, read, text};
use super::{Docker, SLOW};
use crate::live::items;

/// Each call may take one of the ten sessions that sshd allows a connection.
pub const CALLS_AT_ONCE: usize = 4;
const BUILT_IN_DRIVERS: [&str; 7] =
    ["overlay", "bridge", "host", "macvlan", "ipvlan", "null", "nat"];
/// A subnet's first address, its last, and the gateway's.
const RESERVED_ADDRESSES: usize = 3;

fn network(network: &Value) -> Network {
    let subnets = items(&network["IPAM"]["Config"]).filter_map(|range| {
        text(&range["IPRange"]).or(text(&range["Subnet"]))?.parse::<Ipv4Net>().ok()
    });
    let sizes =
        subnets.map(|it| (1_usize << (32 - it.prefix_len())).saturating_sub(RESERVED_ADDRESSES));
    Network {
        id: read(&network["Id"]),
        name: read(&network["Name"]),
        config_from: text(&network["ConfigFrom"]["Network"]),
        plugin: text(&network["Driver"]).filter(|driver| !BUILT_IN_DRIVERS.contains(&&**driver)),
        addresses: sizes.reduce(|a, b| a + b).filter(|_| network["Driver"] == "overlay"),
    }
}

/// A worker forgets a swarm network while nothing runs on it, so any network that is not local
/// counts.
fn attached_containers(containers: &Value, networks: &Value) -> Vec<(String, String)> {
    let local = items(networks).filter(|network| network["Scope"] == "local");
    let local: BTreeSet<_> = local.filter_map(|network| network["Name"].as_str()).collect();
    let mut attached = Vec::new();
    for container in items(containers).filter(|container| container["Labels"][TASK_LABEL].is_null())
    {
        let joined = container["NetworkSettings"]["Networks"].as_object().into_iter().flatten();
        let names = joined.map(|(name, _)| name).filter(|name| !local.contains(name.as_str()));
        attached.extend(names.map(|name| (container_name(container), name.clone())));
    }
    attached
}

/// Listing volumes calls every volume plugin, and warns of those that fail.
fn failing_plugins(plugins: &Value, volumes: &Value) -> BTreeSet<String> {
    let failing = items(plugins).filter_map(|plugin| {
        let name = untagged(plugin["Name"].as_str()?);
        let is_warned_of =
            items(&volumes["Warnings"]).filter_map(Value::as_str).any(|it| it.contains(name));
        (plugin["Enabled"] != true || is_warned_of).then(|| name.to_owned())
    });
    failing.collect()
}

impl Docker {
    pub async fn supplies(&self, query: &SupplyQuery) -> Result<Supplies, Fault> {
        let (containers, volumes, networks, plugins) = tokio::try_join!(
            self.get(SLOW, "/containers/json?all=true"),
            self.get(SLOW, "/volumes"),
            self.get(SLOW, "/networks"),
            self.get(SLOW, "/plugins"),
        )?;
        let images = stream::iter(&query.images)
            .map(async |image| Ok::<_, Fault>(self.has_image(image).await?.then(|| image.clone())))
            .buffer_unordered(CALLS_AT_ONCE)
            .try_collect::<Vec<_>>();
        let shell = self.shell();
        let (images, paths, ports) =
            tokio::join!(images, shell.existing_paths(&query.paths), shell.listening_ports());
        let remote = items(&volumes["Volumes"])
            .filter(|volume| volume["Driver"] != "local" || is_file_server(&volume["Options"]));
        Ok(Supplies {
            images: images?.into_iter().flatten().collect(),
            paths: paths.unwrap_or_default(),
            remote_volumes: remote.map(|volume| read(&volume["Name"])).collect(),
            failing_plugins: failing_plugins(&plugins, &volumes),
            ports: ports.ok(),
            networks: items(&networks).map(network).collect(),
            attached_containers: attached_containers(&containers, &networks),
        })
    }
}
