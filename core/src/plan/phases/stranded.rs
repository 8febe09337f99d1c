//! The services that a retirement leaves unable to run.

use std::collections::BTreeMap;

use crate::cluster::{Constraint, Node, Service};
use crate::plan::protocol::{Fact, Phase, View};
use crate::plan::record::{JobRecord, Scheduling};
use crate::problem::quoted;

/// Records each, with the command that lets it run again. `gone` is the node as it was.
pub fn note(view: &View, work: &JobRecord, gone: &Node) -> Phase {
    // A restore takes them to the node's successor.
    if view.operation.restore.is_some() {
        return Ok(());
    }
    let services = view.workloads()??.services.iter();
    let found: BTreeMap<_, _> = services
        .filter_map(|service| Some((service.name.clone(), remedy(view, work, gone, service)?)))
        .collect();
    if found == work.disposal.stranded { Ok(()) } else { Err(Fact::Stranded(found).into()) }
}

fn remedy(view: &View, work: &JobRecord, gone: &Node, service: &Service) -> Option<String> {
    let is_met_only_there = |text: &&String| {
        Constraint::parse(text).is_some_and(|constraint| {
            constraint.is_met(gone, !work.approved.is_worker)
                && !view.raft.nodes.iter().any(|node| constraint.is_met(node, node.seat.is_some()))
        })
    };
    let pins = service.constraints.iter().filter(is_met_only_there);
    let mut flags: Vec<_> = pins.map(|text| format!("--constraint-rm {}", quoted(text))).collect();
    if let Some(relocation) = &work.approved.forecast.relocation
        && let Some(recorded) = relocation.services.get(&service.name)
        && recorded.replicas > 0
        && Scheduling::of(service) == Some(recorded.stopped())
    {
        let pin = quoted(&Constraint::keeping_on(&relocation.to));
        flags.push(format!("--constraint-add {pin} --replicas {}", recorded.replicas));
    }
    (!flags.is_empty())
        .then(|| format!("docker service update {} {}", flags.join(" "), quoted(&service.name)))
}
