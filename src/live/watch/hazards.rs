//! What `quorum` learns beyond the managers' answers: why one is down, and what is unfinished.

use std::collections::BTreeMap;

use swarmctl_core::cluster::hazards::{self, Identity, unfinished};
use swarmctl_core::cluster::quorum::{Condition, Kind, Manager, Verdict};
use swarmctl_core::cluster::{Node, PeerReport};
use swarmctl_core::plan::protocol::SwarmSettings;
use swarmctl_core::problem::Fault;

use crate::live::swarm::fleet::Fleet;

/// Examines the hosts only if a node is not well whose host may answer.
pub fn add_causes(verdict: &mut Verdict, fleet: &Fleet, peer_report: &PeerReport) {
    let snapshot = fleet.last_snapshot();
    let is_ailing = |it: &Manager| it.condition != Condition::Live && snapshot.answers(&it.name);
    let is_missed = |it: &Node| it.is_plain_worker() && it.is_lost_to_peers() && !it.is_set_aside();
    if verdict.managers.iter().any(is_ailing)
        || verdict.nodes.iter().any(is_missed)
        || snapshot.has_manager_at_two_addresses()
    {
        verdict.blame(fleet.diagnose(snapshot, peer_report));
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
