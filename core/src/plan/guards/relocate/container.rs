//! Which plain containers can move, such as a panel's proxy.

use crate::plan::protocol::{LocalItem, Phase, View};
use crate::plan::record::{LocalKind, MovingContainer, RanBefore, Relocation};

/// Every Docker has these.
const BUILT_IN_NETWORKS: [&str; 3] = ["bridge", "host", "none"];

/// Adds the container to the relocation, or says why it cannot move.
pub fn add(
    view: &View,
    host: &str,
    item: &LocalItem,
    moving: &[&LocalItem],
    left: &[&LocalItem],
    relocation: &mut Relocation,
) -> Phase<Option<String>> {
    let (name, not_running) = (&item.name, "only a plain container that runs is moved");
    if !item.is_running {
        return Ok((!relocation.containers.contains_key(name)).then(|| not_running.into()));
    }
    let all = view.plain_containers(host)??;
    let Some(container) = all.iter().find(|it| it.name == *name) else {
        return Ok(Some(not_running.into()));
    };
    if container.is_removed_on_exit {
        return Ok(Some("it was started with --rm, so a stop would remove it".into()));
    }
    if container.networks.is_empty() {
        return Ok(Some("it uses the network of another container".into()));
    }
    let is_local = |network: &&String| {
        !BUILT_IN_NETWORKS.contains(&network.as_str()) && !container.overlays.contains(*network)
    };
    if let Some(network) = container.networks.keys().find(is_local) {
        return Ok(Some(format!("its network {network} exists only on {host}")));
    }
    if let Some(data) = left.iter().find(|it| it.users.contains(name)) {
        return Ok(Some(format!("it mounts {}, which is not moved", data.name)));
    }
    // We switch the policy off before the stop, so what was seen first holds.
    let known = relocation.containers.get(name).filter(|it| it.ran.id == container.id);
    let restart_policy = known.map_or(&container.restart_policy, |it| &it.ran.restart_policy);
    let mounted = moving.iter().filter(|it| it.mounted_by.contains(name));
    let moving = MovingContainer {
        ran: RanBefore { restart_policy: restart_policy.clone(), ..container.into() },
        items: mounted.map(|it| it.name.clone()).collect(),
        ports: item.ports.clone(),
    };
    relocation.containers.insert(name.clone(), moving);
    Ok(None)
}

/// What keeps the containers from `to`, in words that complete its name.
pub fn clash(view: &View, to: &str, relocation: &Relocation) -> Phase<Option<String>> {
    if relocation.containers.is_empty() {
        return Ok(None);
    }
    let there = match view.local_data(to)? {
        Ok(items) => items.iter().filter(|it| it.kind == LocalKind::Container),
        Err(problem) => return Ok(Some(format!("cannot be asked ({})", problem.message))),
    };
    let clash = |other: &LocalItem| {
        if relocation.containers.contains_key(&other.name) {
            return Some(format!("already has a container {}", other.name));
        }
        let mut ports = relocation.containers.values().flat_map(|it| &it.ports);
        let port = ports.find(|port| other.ports.contains(*port))?;
        Some(format!("has given port {port} to the container {}", other.name))
    };
    Ok(there.filter_map(clash).next())
}
