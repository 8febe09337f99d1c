//! What `quorum` learns beyond the managers' answers: why one is down, and what is unfinished.

use std::collections::{BTreeMap, BTreeSet};

use swarmctl_core::cluster::hazards::{self, Identity, unfinished};
use swarmctl_core::cluster::quorum::{Condition, Kind, Verdict};
use swarmctl_core::plan::protocol::SwarmSettings;
use swarmctl_core::problem::Fault;
use tokio::time::timeout;

use crate::live::swarm::fleet::Fleet;

/// Examines the hosts only if a manager's host answers and its Docker is not live.
pub fn add_causes(verdict: &mut Verdict, fleet: &Fleet) {
    let snapshot = fleet.last_snapshot();
    let answering = verdict.managers.iter().filter(|manager| snapshot.answers(&manager.name));
    let names: BTreeSet<_> = answering.clone().map(|manager| manager.name.clone()).collect();
    let works = |name: &String| snapshot.engine(name).is_ok_and(|engine| engine.is_manager);
    let is_down = |name: &String, condition| {
        condition != Condition::Live && (verdict.has_quorum || !works(name))
    };
    let down = answering.filter(|it| is_down(&it.name, it.condition)).map(|it| it.name.clone());
    let down: Vec<_> = down.collect();
    if down.is_empty() {
        return;
    }
    let patience = fleet.config.timeouts.connect.unsigned_abs();
    let look = async { timeout(patience, fleet.host_facts(&names)).await };
    let facts = fleet.runtime.block_on(look).unwrap_or_default();
    for cause in down.iter().rev().filter_map(|name| hazards::why_down(name, &facts, &snapshot)) {
        verdict.blame(cause);
    }
}

/// Compares the keys of the hosts that have let us in, and those that Terraform has for the others.
pub fn add_shared_keys(verdict: &mut Verdict, fleet: &Fleet) {
    let snapshot = fleet.last_snapshot();
    let identity = |name: &String| {
        let host_key = match snapshot.answers(name) {
            true => fleet.proven_key(name),
            false => fleet.connector.pin(name).map(|pin| pin.key.fingerprint),
        };
        Identity { host_key, ..Identity::default() }
    };
    let all: BTreeMap<_, _> = fleet.config.nodes.keys().map(|it| (it, identity(it))).collect();
    let duplicates = hazards::duplicates(&all.iter().map(|(name, it)| (*name, it)).collect());
    verdict.notices.extend(duplicates.into_iter().map(|it| Kind::DuplicateIdentity.of(it)));
}

/// A manager that cannot tell is reported by the look at the lock, which goes the same way.
pub fn add_ca_rotation(verdict: &mut Verdict, swarm: Result<SwarmSettings, Fault>) {
    if swarm.is_ok_and(|swarm| swarm.is_rotating_ca) {
        verdict.notices.push(Kind::CaRotation.of(unfinished::ca_rotation(&verdict.nodes)));
    }
}
