//! How both models tell swarmctl of a plain container, and of the paths between the nodes.

use swarmctl_core::cluster::health::{
    ContainerState, Crossing, Defect, Health, Kind, PlainContainer, Subject,
};
use swarmctl_core::cluster::quorum::Level;
use swarmctl_core::plan::protocol::Finding;

/// A plain container with `--restart always`, on an overlay network.
pub const PROXY: &str = "proxy";

pub fn proxy(exists: bool, is_running: bool, has_policy: bool) -> Finding {
    Finding::PlainContainers(Vec::from_iter(exists.then(|| PlainContainer {
        id: PROXY.into(),
        name: PROXY.into(),
        state: if is_running { ContainerState::Running } else { ContainerState::Stopped },
        restarts: has_policy,
        restart_policy: has_policy.then(|| "always".into()),
        overlays: is_running.then(|| "panel".into()).into_iter().collect(),
        error: (!is_running).then(|| "attaching to network failed".into()),
        ..PlainContainer::default()
    })))
}

/// `nodes` are those that could be probed, each with whether it is cut off.
pub fn add_paths(health: &mut Health, nodes: &[(&str, bool)]) {
    for &(name, is_cut_off) in nodes {
        if is_cut_off {
            let subject = Subject::new(Kind::Overlay, None, &[name]);
            let message = format!("no overlay traffic reaches {name}");
            health.add(Defect::new(subject, Level::Critical, message, "open 4789/udp there"));
        } else {
            let (network, from, to) = ("ingress".into(), name.into(), "a peer".into());
            health.crossings.insert(Crossing { network, from, to });
        }
    }
}
