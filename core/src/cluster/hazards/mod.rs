//! What does no harm yet, and will at the next restart, move or failure.

pub mod addresses;
mod boot;
mod clock;
mod daemon;
mod hazard;
mod host;
mod identity;
mod member;
pub mod shares;
mod sshd;
#[cfg(test)]
mod tests;
pub mod unfinished;
mod wear;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

pub use boot::Boot;
pub use clock::is_clock_in_doubt;
pub use daemon::{Daemon, Running, Validation};
pub use hazard::{Hazard, Kind, Restart, Severity};
pub use host::{AllHostFacts, HostFacts, of_host};
pub use identity::{Identity, duplicates};
pub use member::Member;
pub use sshd::{Sshd, SshdEdit};
pub use wear::{Disk, is_renewal_overdue, lack_of_space, space_hint};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Hazards {
    /// The worst comes first.
    pub found: Vec<Hazard>,
    /// By node: why its host could not be examined.
    pub unchecked: BTreeMap<String, String>,
}

impl Hazards {
    pub fn new(mut found: Vec<Hazard>, unchecked: BTreeMap<String, String>) -> Self {
        found.sort_by_cached_key(|it| (Reverse(it.severity), it.kind, it.node.clone()));
        Self { found, unchecked }
    }

    /// What would keep the node out of the swarm after a power cut.
    pub fn against_return(&self, node: &str) -> impl Iterator<Item = &Hazard> {
        let is_fatal = move |it: &&Hazard| it.is_critical() && it.kind.prevents_return();
        self.found.iter().filter(is_fatal).filter(move |it| it.is_at(node))
    }
}
