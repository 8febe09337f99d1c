//! The ports that a node publishes: which of them a job stops, and whether they answer again.

use std::collections::BTreeSet;

use super::disruption::{self, Disruption, Extent};
use super::replicas;
use crate::cluster::health::Scope;
use crate::cluster::{Mode, Node, NodeState, Service, Task, placement};
use crate::plan::protocol::{Phase, View};
use crate::plan::record::Ports;
use crate::problem::{Cause, Hint, Override, Problem, hint, quoted, shell, swarmctl};

/// Joins neighbours such as `80/tcp` and `81/tcp`, since a service may publish a wide range.
pub fn ranges(ports: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    let parse = |port: String| {
        let (number, protocol) = port.split_once('/')?;
        Some((protocol.to_owned(), number.parse::<u32>().ok()?))
    };
    let sorted: BTreeSet<_> = ports.into_iter().filter_map(|it| parse(it.to_string())).collect();
    let sorted = Vec::from_iter(sorted);
    let words = |run: &[(String, u32)]| match run {
        [(protocol, first), _, .., (_, last)] => vec![format!("{first}-{last}/{protocol}")],
        few => few.iter().map(|(protocol, number)| format!("{number}/{protocol}")).collect(),
    };
    sorted.chunk_by(|a, b| a.0 == b.0 && a.1 + 1 == b.1).flat_map(words).collect()
}

/// The ports that answer at the node now, and will not.
pub fn stopped_by(view: &View, disruption: &Disruption) -> Phase<Ports> {
    let (mut ports, name) = (Ports::default(), disruption.name);
    let stops_docker = disruption.extent == Extent::Docker;
    if let Some(node) = disruption.live_node()
        && let Ok(workloads) = view.workloads()?
    {
        for (service, tasks) in workloads.by_service() {
            let ingress = service.ports.iter().filter(|port| port.is_ingress);
            if stops_docker && tasks.iter().any(|task| task.is_serving()) {
                ports.ingress.insert(service.name.clone(), ranges(ingress));
            }
            if disruption.stops(service) {
                let here = tasks.iter().filter(|task| task.is_wanted_on(&node.id));
                let host_mode = ranges(here.flat_map(|task| &task.host_ports));
                ports.host_mode.insert(service.name.clone(), host_mode);
            }
        }
    }
    if stops_docker && view.snapshot.engine(name).is_ok() {
        let items = view.local_data(name)?.unwrap_or_default();
        ports.containers.extend(
            items
                .iter()
                .map(|it| (it.name.clone(), ranges(&it.ports)))
                .filter(|it| !it.1.is_empty()),
        );
    }
    ports.ingress.retain(|_, ports| !ports.is_empty());
    ports.host_mode.retain(|_, ports| !ports.is_empty());
    Ok(ports)
}

/// Whether the node is meant to have a task of the service.
fn is_due_on(node: &Node, service: &Service, tasks: &[&Task]) -> bool {
    match service.mode {
        Mode::Global => placement::is_allowed_now(service, node),
        Mode::Replicated(_) | Mode::Job => tasks.iter().any(|task| task.is_wanted_on(&node.id)),
    }
}

/// Why the node does not serve yet. A port that answers on no node is not held against this one.
pub fn silence(view: &View, name: &str) -> Phase<Option<Problem>> {
    let problem = |why: String, hint: Hint| Ok(Some(Cause::Readiness.problem(why, hint)));
    let is_settled = |node: &&Node| {
        node.state == NodeState::Ready && !node.is_lost_to_peers() && !node.is_changing_role()
    };
    let Some(node) = disruption::named(view, name).filter(is_settled) else {
        return problem(format!("{name} is not Ready"), hint!("bring {name} back"));
    };
    let workloads = match view.workloads()? {
        Ok(workloads) => workloads,
        Err(unseen) => return Ok(Some(unseen.clone())),
    };
    let work = view.operation.current.as_ref().filter(|work| work.node() == name);
    let without = |service: &Service| {
        let go_on = view.operation.command_to_go_on();
        hint!("to go on without that: {}", go_on.with(Override::AcceptOutage.of(&service.name)))
    };
    // Each port that it should have, with the service that publishes it.
    let mut due = Vec::new();
    for (service, tasks) in workloads.by_service().filter(|it| !view.accepts_outage(&it.0.name)) {
        let is_due = is_due_on(node, service, &tasks);
        let has_served = tasks.iter().any(|task| task.is_serving())
            || work.is_some_and(|it| it.service_counts.get(&service.id).is_some_and(|it| *it > 0));
        let serves_here = tasks.iter().any(|task| task.serves_on(&node.id));
        if is_due && has_served && !serves_here && !service.host_ports.is_empty() {
            let (service_name, error) = (&service.name, replicas::last_error(&tasks));
            let tasks = shell!("docker service ps --no-trunc {}", quoted(service_name));
            return problem(
                format!("service {service_name} does not run on {name}{error}"),
                hint!("see why with: {}; {}", tasks, without(service)),
            );
        }
        let ports = service.ports.iter().filter(|port| port.is_ingress || is_due);
        due.extend(ports.map(|port| (port.to_string(), Some(service))));
    }
    let of_containers = work.iter().flat_map(|it| it.approved.forecast.ports.containers.values());
    due.extend(of_containers.flatten().map(|port| (port.clone(), None)));
    if due.is_empty() {
        return Ok(None);
    }
    let health = match view.health(Scope::node(name))? {
        Ok(health) => health,
        Err(unseen) => return Ok(Some(unseen.clone())),
    };
    // An ingress port may answer from a local task alone. The job checks its own node's paths.
    if let (None, Some(defect)) = (work, health.path_defects(name).next()) {
        return Ok(Some(defect.problem()));
    }
    let answers = &health.ports;
    let anywhere: BTreeSet<_> = answers.values().flatten().collect();
    let answers_here = |port| answers.get(name).is_some_and(|ports| ports.contains(port));
    let silent = due.iter().find(|(port, _)| anywhere.contains(port) && !answers_here(port));
    let Some((port, service)) = silent else { return Ok(None) };
    let way_on = service.map_or("start the plain container that had it".into(), without);
    problem(
        format!("port {port} answers on other nodes, and not on {name}"),
        hint!("see why with: {}; {}", swarmctl!("health"), way_on),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_or_more_neighbours_are_one_range() {
        let ports = ["443/tcp", "81/tcp", "80/tcp", "80/tcp", "7/udp", "5/udp", "6/udp", "8/tcp"];
        assert_eq!(ranges(ports), ["8/tcp", "80/tcp", "81/tcp", "443/tcp", "5-7/udp"]);
    }
}
