//! Getting the new pins to CI and to other operators.

use super::context::{View, refuse_if_any};
use super::step::Phase;
use super::{Action, Context, Operation, Replacement};
use crate::cluster::{Machine, Machines, Role, Sight, Snapshot};
use crate::config::Config;
use crate::problem::{Cause, Problem};

/// A key that its own host contradicts is never published.
pub fn contradicted_keys(config: &Config, snapshot: &Snapshot) -> Vec<Problem> {
    let published = config.nodes.iter().filter(|(_, node)| node.is_published());
    published.filter_map(|(name, _)| contradiction(snapshot, name)).collect()
}

fn contradiction(snapshot: &Snapshot, name: &str) -> Option<Problem> {
    let Sight::WrongKey(why) = snapshot.hosts.get(name)? else {
        return None;
    };
    Some(Cause::HostKey.problem(
        format!("{name} does not present Terraform's key: {why}"),
        format!("check the fingerprint on the console of {name}, and compare: swarmctl keys show"),
    ))
}

pub fn keyless(name: &str) -> Problem {
    Cause::HostKey.problem(
        format!("Terraform gives no host key or no address for {name}"),
        format!("compare `nodes.{name}` with `terraform state list`"),
    )
}

/// What would spoil the push, other than managers' keys, which their health check covers.
pub fn obstacles(context: &Context, machines: &Machines, targets: &[String]) -> Vec<Problem> {
    let parked =
        || context.parked.iter().flat_map(Operation::remaining).map(|proposal| &proposal.node);
    let others = context.config.nodes.iter().filter(|(name, node)| {
        node.is_published() && !targets.iter().chain(parked()).any(|target| target == *name)
    });
    let problems = others.filter_map(|(name, node)| match machines.get(name) {
        Some(Machine { key: Some(_), host: Some(_), .. }) if node.role == Role::Manager => None,
        Some(Machine { key: Some(_), host: Some(_), .. }) => contradiction(context.snapshot, name),
        _ => Some(keyless(name)),
    });
    problems.collect()
}

/// Straight after the apply, since CI cannot deploy until then. A failure does not hold up the promotion.
pub fn try_once(view: &View, work: &Replacement) -> Phase {
    let first_try = Action::Publish { is_first_try: true };
    if work.published_at.is_some()
        || view.evidence.has_tried(&first_try)
        || !contradicted_keys(view.config, view.snapshot).is_empty()
    {
        return Ok(());
    }
    match view.machines()? {
        Ok(_) => Err(first_try.into()),
        Err(_) => Ok(()),
    }
}

pub fn run(view: &View, work: &Replacement) -> Phase {
    let must_distribute = view.config.keys.distribute.is_some() && !work.is_distributed;
    if !must_distribute && work.published_at.is_some() {
        return Ok(());
    }
    view.machines()??;
    refuse_if_any(contradicted_keys(view.config, view.snapshot))?;
    Err(if must_distribute { Action::Distribute } else { Action::Publish { is_first_try: false } }
        .into())
}
