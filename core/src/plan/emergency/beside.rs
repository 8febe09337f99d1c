//! What `failover` leaves alone, because the operator or a parked operation counts on it.

use crate::plan::protocol::{Context, Phase};
use crate::plan::record::Operation;
use crate::problem::{Hint, Override, hint};

/// Without a leader, this machine's memory of the managers has to do.
pub fn is_set_aside(context: &Context, name: &str) -> Phase<bool> {
    Ok(match context.snapshot.listed_nodes() {
        Some(nodes) => nodes.iter().any(|node| node.hostname == name && node.is_set_aside()),
        None => context.peer_report()??.roster.iter().any(|it| it.name == name && it.is_set_aside),
    })
}

/// The parked operation that may have stopped this node on purpose.
pub fn stopped_by<'a>(context: &Context<'a>, name: &String) -> Option<&'a Operation> {
    context.parked.iter().find(|operation| {
        let mut in_hand = operation.current.iter().filter(|work| !work.admission.is_admitted);
        in_hand.any(|work| work.node() == name) || operation.overrides.names(Override::Dead, name)
    })
}

/// Whether a parked operation would go wrong if this node's role changed.
pub fn needs_role_of(context: &Context, name: &String) -> bool {
    let counts_on_it = |operation: &Operation| {
        let is_in_hand = operation.current.as_ref().is_some_and(|work| {
            let job = &work.approved;
            let destination = job.forecast.relocation.as_ref().map(|relocation| &relocation.to);
            job.forecast.stand_in.iter().chain([&job.node]).chain(destination).any(|it| it == name)
        });
        is_in_hand
            || operation.kept_seat.iter().any(|seat| seat.name == *name)
            || operation.queue.iter().any(|job| job.node == *name && job.changes_membership())
    };
    stopped_by(context, name).is_some() || context.parked.iter().any(counts_on_it)
}

pub fn hint(operation: &Operation) -> Hint {
    hint!("finish `{}`: {}", operation.title(), operation.command_to_go_on())
}
