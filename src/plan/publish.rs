//! Getting the new pins to CI and to other operators.

use super::context::{View, refuse_if_any};
use super::step::Phase;
use super::{Action, Replacement};
use crate::cluster::{Sight, Snapshot};
use crate::config::Config;
use crate::problem::{Cause, Problem};

/// A key that its own host contradicts is never published.
pub fn contradicted_keys(config: &Config, snapshot: &Snapshot) -> Vec<Problem> {
    let published = config.nodes.iter().filter(|(_, node)| node.is_published());
    published
        .filter_map(|(name, _)| match snapshot.hosts.get(name)? {
            Sight::WrongKey(why) => Some(Cause::HostKey.problem(
                format!("{name} does not present Terraform's key: {why}"),
                format!("check the fingerprint on the console of {name}, and compare: swarmctl keys show"),
            )),
            _ => None,
        })
        .collect()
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
    Err(if must_distribute {
        Action::Distribute
    } else {
        Action::Publish {
            is_first_try: false,
        }
    }
    .into())
}
