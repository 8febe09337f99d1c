//! How a host gets an image that it lacks: from the registry, or else from another node.

use std::collections::{BTreeMap, BTreeSet};

use super::{Hosts, Prospect, Start};
use crate::cluster::engine_bugs::UNAUTHORIZED_PULL;
use crate::cluster::needs::Lack;
use crate::cluster::{Node, Service, placement};
use crate::plan::protocol::{Context, Fetch, ImageSource, Phase, Pull, PullCheck};
use crate::problem::Override;

pub(super) type PullChecks = BTreeMap<Pull, PullCheck>;

fn is_missing(hosts: &Hosts, service: &Service, node: &Node) -> bool {
    let image = &service.needs.image;
    !image.is_empty() && hosts.of(node).is_ok_and(|supplies| !supplies.images.contains(image))
}

/// Whether the node's engine needs the registry's consent even for an image that it has. Swarm
/// skips the pull only for a digest.
fn insists_on_pull(context: &Context, service: &Service, node: &Node) -> bool {
    UNAUTHORIZED_PULL.affects(&node.engine_version)
        && !context.overrides().has(Override::IgnoreEngineBugs)
        && !service.needs.image.is_empty()
        && !service.needs.is_pinned_by_digest()
}

/// Docker goes by the registry's first error. It takes "denied", which Docker Hub says of any image
/// that it does not have, for a missing image.
fn is_unauthorized(why: &str) -> bool {
    why.to_lowercase()
        .split_once("unauthorized")
        .is_some_and(|(before, _)| !before.contains("denied"))
}

/// Neither a present image nor a copy would help then.
pub(super) fn refused_login(
    context: &Context,
    pulls: &PullChecks,
    service: &Service,
    node: &Node,
) -> Option<Lack> {
    match pulls.get(&Pull::of(service, node))? {
        PullCheck::Fails(why)
            if insists_on_pull(context, service, node) && is_unauthorized(why) =>
        {
            Some(Lack::Login { image: service.needs.image.clone(), why: why.clone() })
        }
        _ => None,
    }
}

/// Registries count requests, so they are asked only where their answer matters.
pub(super) fn check_pulls(context: &Context, hosts: &Hosts, starts: &[Start]) -> Phase<PullChecks> {
    let missing = starts.iter().flat_map(|(service, nodes)| {
        let lacking = nodes.iter().filter(|node| {
            is_missing(hosts, service, node)
                || (hosts.of(node).is_ok() && insists_on_pull(context, service, node))
        });
        lacking.map(|node| Pull::of(service, node))
    });
    ask_registries(context, missing.collect())
}

pub(super) fn ask_registries(context: &Context, pulls: BTreeSet<Pull>) -> Phase<PullChecks> {
    if pulls.is_empty() { Ok(PullChecks::new()) } else { Ok(context.pulls(pulls)??.clone()) }
}

/// The nodes from which `to` could get a copy that its engine would find and run.
pub(super) fn holders<'a>(
    hosts: &Hosts<'a>,
    service: &Service,
    to: &Node,
) -> impl Iterator<Item = &'a Node> {
    let holders = hosts.answering().filter(|(node, supplies)| {
        !service.needs.is_pinned_by_digest()
            && supplies.images.contains(&service.needs.image)
            && placement::suits(&to.platform, &node.platform)
    });
    holders.map(|(node, _)| node)
}

/// Why a pull by `node` would not give it an image that runs, if that is certain.
pub(super) fn refusal(check: &PullCheck, node: &Node) -> Option<String> {
    match check {
        PullCheck::Works(platforms) => {
            // Registries call every 32-bit Arm `arm`, and engines do not.
            let is_comparable = ["x86_64", "aarch64"].contains(&&*node.platform.architecture);
            let is_offered = platforms.iter().any(|it| placement::suits(it, &node.platform));
            (is_comparable && !platforms.is_empty() && !is_offered)
                .then(|| format!("the registry has no build for {}", node.platform.architecture))
        }
        PullCheck::Fails(why) => Some(why.clone()),
        PullCheck::Unknown(_) => None,
    }
}

pub(super) fn note_unknown_login(prospect: &mut Prospect, service: &Service, why: &str) {
    let unknown = format!(
        "{} needs a registry login, and the one stored with the service cannot be read ({why})",
        service.needs.image
    );
    if !prospect.unknowns.contains(&unknown) {
        prospect.unknowns.push(unknown);
    }
}

/// Notes in the prospect how `node` gets the image, or returns why it cannot.
pub(super) fn provide(
    hosts: &Hosts,
    pulls: &PullChecks,
    service: &Service,
    node: &Node,
    origin: Option<&Node>,
    prospect: &mut Prospect,
) -> Option<Lack> {
    let check = pulls.get(&Pull::of(service, node))?;
    if !is_missing(hosts, service, node) {
        if let PullCheck::Unknown(why) = check {
            note_unknown_login(prospect, service, why);
        }
        return None;
    }
    let image = service.needs.image.clone();
    // A tag may mean another build on each node. The one that runs now is the one to keep.
    let holder =
        holders(hosts, service, node).min_by_key(|it| Some(&it.id) != origin.map(|it| &it.id));
    let source = match (check, refusal(check, node), holder) {
        (PullCheck::Works(_), None, _) => ImageSource::Registry,
        (.., Some(holder)) => ImageSource::Node(holder.hostname.clone()),
        (_, Some(why), None) => return Some(Lack::Image { image, why }),
        (PullCheck::Unknown(why) | PullCheck::Fails(why), None, None) => {
            note_unknown_login(prospect, service, why);
            return None;
        }
    };
    prospect.fetches.push(Fetch {
        image,
        to: node.hostname.clone(),
        source,
        service: service.into(),
        is_for_safekeeping: false,
    });
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_refused_login_counts_as_unauthorized() {
        for (why, expected) in [
            ("unauthorized: authentication required", true),
            ("Head \"https://ghcr.io/v2/a/b/manifests/1\": unauthorized", true),
            ("unexpected status from HEAD request: 401 Unauthorized", true),
            ("denied: requested access to the resource is denied unauthorized: required", false),
            ("no basic auth credentials", false),
            ("dial tcp: connection refused", false),
        ] {
            assert_eq!(is_unauthorized(why), expected, "{why}");
        }
    }
}
