//! Services that keep a node from being drained or given up.

use crate::cluster::{Constraint, Node, NodeId, Service, Workloads};
use crate::problem::{Cause, Problem, hint, quoted, shell};

fn pinned_constraint<'s>(service: &'s Service, id: &NodeId) -> Option<&'s String> {
    let is_pin = |text: &&String| Constraint::parse(text).is_some_and(|it| it.pins_to(id));
    service.constraints.iter().find(is_pin)
}

pub fn is_pinned_by_id(workloads: &Workloads, service: &str, id: &NodeId) -> bool {
    workloads.services.iter().any(|it| it.name == service && pinned_constraint(it, id).is_some())
}

/// No flag lifts these: the node's ID does not outlive it.
pub fn pinned_services(workloads: &Workloads, node: &Node) -> Vec<Problem> {
    // The update would never finish while its task waits for a dead host.
    let scale = if node.is_lost_to_peers() { "--replicas 0 " } else { "" };
    let problem = |service: &Service| {
        let text = pinned_constraint(service, &node.id)?;
        Some(Cause::Outage.problem(
            format!(
                "service {} is constrained to `{text}`, which no node will ever meet again",
                service.name
            ),
            shell!(
                "docker service update {scale}--constraint-rm {} --constraint-add {} {}",
                quoted(text),
                quoted(&Constraint::keeping_on(&node.hostname)),
                quoted(&service.name)
            ),
        ))
    };
    workloads.services.iter().filter_map(problem).collect()
}

pub fn unfinished_updates(workloads: &Workloads) -> Vec<Problem> {
    workloads
        .updating()
        .map(|(service, state)| {
            Cause::ServiceUpdate.problem(
                format!("service {} is in the middle of an update ({state})", service.name),
                hint!(
                    "let it finish, or roll it back; see why it has not finished: {}",
                    shell!("docker service ps --no-trunc {}", quoted(&service.name))
                ),
            )
        })
        .collect()
}
