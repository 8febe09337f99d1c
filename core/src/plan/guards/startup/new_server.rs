//! Whether the tasks that wait for a server can start on it, judged before it exists.
//!
//! A new server is taken to have no image, and none of the old one's files.

use std::collections::BTreeSet;

use super::networks::Networks;
use super::{Hosts, Prospect, Prospects, images};
use crate::cluster::needs::{Lack, is_system_path};
use crate::cluster::placement::{self, Effect};
use crate::cluster::{Mode, Node, Service, Workloads};
use crate::plan::protocol::{Context, Fetch, ImageSource, Phase, Pull, PullCheck};

/// The services that will be sent to `node`: global ones, and those that have no other place.
pub fn expected<'a>(
    nodes: &'a [Node],
    workloads: &'a Workloads,
    node: &Node,
    as_manager: bool,
) -> Vec<&'a Service> {
    let effects = placement::predict_drain(nodes, workloads, &node.id);
    let stranded: BTreeSet<_> = (effects.iter())
        .filter(|(_, effect)| matches!(effect, Effect::Stranded(_)))
        .map(|(service, _)| &service.id)
        .collect();
    let waiting = workloads.by_service().filter(|(service, tasks)| match service.mode {
        Mode::Global => true,
        Mode::Job => false,
        Mode::Replicated(_) => {
            stranded.contains(&service.id) || tasks.iter().any(|task| task.awaits_node())
        }
    });
    let services = waiting.map(|(service, _)| service);
    services.filter(|service| placement::is_allowed(service, node, as_manager)).collect()
}

/// `node` is the record that the new server takes over, or a sketch of one that is to be added.
pub fn prospects(
    context: &Context,
    nodes: &[Node],
    workloads: &Workloads,
    node: &Node,
    as_manager: bool,
) -> Phase<Prospects> {
    let services = expected(nodes, workloads, node, as_manager);
    let mut prospects = Prospects::default();
    if services.is_empty() {
        return Ok(prospects);
    }
    let hosts = Hosts::ask(context, nodes, services.iter().copied())?;
    let is_kept_elsewhere = |service: &Service| {
        service.needs.image.is_empty()
            || images::holders(&hosts, service, node).any(|holder| holder.id != node.id)
    };
    // The old server's way to the registry is the best guess at the new one's.
    let asker = hosts.answering().map(|(other, _)| other).min_by_key(|other| other.id != node.id);
    let needing_a_pull = services.iter().filter(|service| !is_kept_elsewhere(service));
    let pulls = needing_a_pull.filter_map(|service| Some(Pull::of(service, asker?)));
    let pulls = images::ask_registries(context, pulls.collect())?;

    let networks = Networks::of(&hosts);
    for service in services {
        let mut prospect = Prospect::default();
        if let Some(check) = asker.and_then(|asker| pulls.get(&Pull::of(service, asker))) {
            provide_image(&hosts, service, node, check, &mut prospect);
        }
        let needs = &service.needs;
        let paths = (needs.paths.iter())
            .filter(|path| !is_system_path(path))
            .map(|path| format!("the path {path}"));
        let volumes = (needs.volumes.iter())
            .filter(|name| hosts.of(node).is_ok_and(|old| old.remote_volumes.contains(*name)))
            .map(|name| format!("the volume {name}"));
        let used = networks.used_by(service);
        let local_networks = (used.iter().filter_map(|network| network.config_from.as_ref()))
            .map(|name| format!("the local network {name}"));
        let plugins = (service.plugins.iter().filter(|(kind, _)| kind == "Volume"))
            .map(|(_, name)| name)
            .chain(used.iter().filter_map(|network| network.plugin.as_ref()))
            .filter(|name| !context.config.cluster.required_plugins.contains(name))
            .map(|name| format!("the plugin {name}"));
        let host = &node.hostname;
        prospect.unknowns.extend(paths.chain(volumes).chain(local_networks).chain(plugins).map(
            |need| format!("it needs {need}, which the new {host} has only if its set-up makes it"),
        ));
        prospects.services.insert(service.name.clone(), prospect);
    }
    Ok(prospects)
}

/// An image that only the old server has is kept on another node meanwhile.
fn provide_image(
    hosts: &Hosts,
    service: &Service,
    node: &Node,
    check: &PullCheck,
    prospect: &mut Prospect,
) {
    let image = service.needs.image.clone();
    let is_on_old_server = images::holders(hosts, service, node).next().is_some();
    let keeper = (hosts.answering().map(|(other, _)| other))
        .filter(|other| is_on_old_server && other.id != node.id && other.platform == node.platform)
        .min_by_key(|other| (other.seat.is_some(), &other.hostname));
    match (check, images::refusal(check, node), keeper) {
        (PullCheck::Works(_), None, _) => {}
        (.., Some(keeper)) => {
            let source = ImageSource::Node(node.hostname.clone());
            prospect.fetches.push(Fetch {
                image,
                to: keeper.hostname.clone(),
                source,
                service: service.into(),
                is_for_safekeeping: true,
            });
        }
        (_, Some(why), None) => {
            let host = format!("the new {}", node.hostname);
            prospect.lacks.insert(host, vec![Lack::Image { image, why }]);
        }
        (PullCheck::Unknown(why) | PullCheck::Fails(why), None, None) => {
            images::note_unknown_login(prospect, service, why)
        }
    }
}
