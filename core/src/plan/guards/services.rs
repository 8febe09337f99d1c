//! Services that keep a node from being drained or given up.

use crate::cluster::{Constraint, Node, NodeId, Service, Workloads};
use crate::problem::{Cause, Hint, Problem, hint, quoted, shell, swarmctl};

fn pinned_constraint<'s>(service: &'s Service, id: &NodeId) -> Option<&'s String> {
    let is_pin = |text: &&String| Constraint::parse(text).is_some_and(|it| it.pins_to(id));
    service.constraints.iter().find(is_pin)
}

pub fn is_pinned_by_id(workloads: &Workloads, service: &str, id: &NodeId) -> bool {
    workloads.services.iter().any(|it| it.name == service && pinned_constraint(it, id).is_some())
}

fn ways_to_keep_id(node: &Node) -> Hint {
    let name = &node.hostname;
    if node.is_lost_to_peers() {
        return hint!("the node keeps its ID if it comes back: {}", swarmctl!("failover"));
    }
    let mut ways = hint!(
        "the node keeps its ID if you update it with `{}`, or give it new keys with `{}`",
        swarmctl!("roll", name, "--patch"),
        swarmctl!("keys rotate", name)
    );
    if node.seat.is_some() {
        ways.push(", or restore its backup on a new server, as docs/recovery.md shows");
    }
    ways
}

/// No flag lifts these: the node's ID does not outlive it.
pub fn pinned_services(workloads: &Workloads, node: &Node) -> Vec<Problem> {
    // The update would never finish while its task waits for a dead host.
    let scale = if node.is_lost_to_peers() { "--replicas 0 " } else { "" };
    let keeping_id = ways_to_keep_id(node);
    let problem = |service: &Service| {
        let text = pinned_constraint(service, &node.id)?;
        Some(Cause::Outage.problem(
            format!(
                "service {} is constrained to `{text}`, which no node will ever meet again",
                service.name
            ),
            hint!(
                "{}; or else tie it by name, unless a panel puts that constraint back: {}",
                &keeping_id,
                shell!(
                    "docker service update {scale}--constraint-rm {} --constraint-add {} {}",
                    quoted(text),
                    quoted(&Constraint::keeping_on(&node.hostname)),
                    quoted(&service.name)
                )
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
