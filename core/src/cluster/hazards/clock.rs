//! A clock that is far off. Swarm's certificates are then not yet valid there, or no longer.

use jiff::SignedDuration;

use super::hazard::{Hazard, Kind};
use crate::problem::{hint, shell};

const NOTICEABLE: SignedDuration = SignedDuration::from_mins(1);
/// Swarm dates a new certificate one hour back. Half of that is left as a margin.
const FAR_OFF: SignedDuration = SignedDuration::from_mins(30);

/// Whether other hosts must be asked to tell whose clock is wrong: the host's, or this machine's.
pub fn is_clock_in_doubt(offset: SignedDuration) -> bool {
    offset.abs() >= NOTICEABLE
}

/// A clock is off if most others say so. This machine's is one of them, but never the only one.
pub(super) fn hazard(
    name: &str,
    offset: SignedDuration,
    others: Vec<SignedDuration>,
) -> Option<Hazard> {
    let witnesses = others.iter().chain([&SignedDuration::ZERO]);
    let mut skews: Vec<_> = witnesses.map(|other| offset.saturating_sub(*other)).collect();
    skews.sort_by_key(|skew| skew.abs());
    let skew = skews[others.len() / 2];
    if others.is_empty() || skew.abs() < NOTICEABLE {
        return None;
    }
    let rounded = SignedDuration::from_mins((skew.abs().as_secs() + 30) / 60);
    let direction = if skew.is_negative() { "behind" } else { "ahead of" };
    let message = format!("the clock of {name} is {rounded:#} {direction} the other nodes'");
    let hint = hint!("set it, and keep it set; on {name}: {}", shell!("timedatectl set-ntp true"));
    Some(match skew.abs() >= FAR_OFF {
        true => {
            let message = format!("{message}, so new swarm certificates may not be valid there");
            Kind::Clock.critical(name, message, hint)
        }
        false => Kind::Clock.warning(name, message, hint),
    })
}
