//! What the swarm adds to the draft. It has the last word on names and roles.

use std::collections::BTreeMap;

use swarmctl_core::cluster::{Node, Snapshot};
use swarmctl_core::problem::{Cause, Problem, listed};

use super::draft::Draft;
use crate::report::console;

const LOCATION_LABELS: [&str; 5] = ["zone", "location", "datacenter", "region", "dc"];

pub fn learn(draft: &mut Draft, snapshot: &Snapshot) -> Result<(), Problem> {
    let views = snapshot
        .engines()
        .filter_map(|(_, engine)| Some((engine.cluster_id.clone()?, engine.nodes.as_ref().ok()?)));
    let views: BTreeMap<_, _> = views.collect();
    let (Some((id, nodes)), 1) = (views.first_key_value(), views.len()) else {
        return Err(Cause::WrongCluster.problem(
            format!("this state holds several swarms: {}", listed(views.keys())),
            "write a swarmctl.toml for each by hand; docs/config.md has an example",
        ));
    };
    draft.cluster_id = id.clone();
    let (roles, jump) = (&mut draft.roles, draft.jump.as_ref().map(|jump| &jump.host));
    draft.found.servers.retain_mut(|server| {
        let engine = snapshot.engine(&server.name).ok();
        let is_it = |node: &&Node| {
            engine.map_or(node.hostname == server.name, |engine| {
                engine.node_id.as_ref() == Some(&node.id)
            })
        };
        let Some(node) = nodes.iter().find(is_it) else {
            if server.host.as_ref() != jump {
                console::note(format!("{} is left out: it is not in the swarm.", server.name));
            }
            return false;
        };
        // The host's own word comes first, since the list can mix up names.
        server.name = engine.map_or(&node.hostname, |engine| &engine.hostname).clone();
        roles.insert(server.address.clone(), node.role);
        true
    });
    // With `--host`, each node that is left out has had its own warning.
    let is_found = |node: &Node| draft.found.servers.iter().any(|it| it.name == node.hostname);
    for node in nodes.iter().filter(|node| draft.destination.is_none() && !is_found(node)) {
        console::warn(format!(
            "{} is in the swarm, but no server with a key of its own was found for it",
            node.hostname
        ));
    }
    let managers = || nodes.iter().filter(|node| node.seat.is_some());
    let is_on_all = |label: &&str| managers().all(|node| node.labels.contains_key(*label));
    draft.location_label = LOCATION_LABELS.into_iter().find(is_on_all).map(Into::into);
    let plugins = managers().take(1).flat_map(|node| &node.plugins);
    let volume_plugins = plugins.filter(|(kind, name)| kind == "Volume" && name != "local");
    let shared =
        volume_plugins.filter(|plugin| managers().all(|node| node.plugins.contains(plugin)));
    draft.plugins = shared.map(|(_, name)| name.trim_end_matches(":latest").to_owned()).collect();
    Ok(())
}
