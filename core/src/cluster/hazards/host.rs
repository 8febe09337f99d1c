//! All that one look at a host shows, and what follows from it for the host's next restart.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::boot::Boot;
use super::clock;
use super::daemon::Daemon;
use super::hazard::Hazard;
use super::identity::Identity;
use super::member::Member;
use super::sshd::Sshd;
use super::wear::{self, Disk};

/// The default is a host on which nothing is wrong.
#[derive(Clone, Debug, Default)]
pub struct HostFacts {
    /// How far its clock is ahead of this machine's.
    pub clock_offset: SignedDuration,
    pub identity: Identity,
    pub daemon: Daemon,
    pub boot: Boot,
    pub sshd: Sshd,
    pub disks: Vec<Disk>,
    /// From when and until when the node's swarm certificate is valid.
    pub certificate: Option<(Timestamp, Timestamp)>,
    pub member: Member,
}

impl HostFacts {
    pub fn has_expired_certificate(&self, now: Timestamp) -> bool {
        let own_now = now.saturating_add(self.clock_offset).unwrap_or(now);
        self.certificate.is_some_and(|(_, until)| own_now > until)
    }
}

/// By host name: its facts, or why it could not be asked.
pub type AllHostFacts = BTreeMap<String, Result<HostFacts, String>>;

/// What stands against a restart of the host. The other hosts serve to judge its clock.
pub fn of_host(name: &str, hosts: &AllHostFacts, now: Timestamp) -> Vec<Hazard> {
    let Some(Ok(facts)) = hosts.get(name) else { return Vec::new() };
    let others = hosts.iter().filter(|(other, _)| *other != name);
    let offsets = others.filter_map(|(_, facts)| Some(facts.as_ref().ok()?.clock_offset));
    let clock = clock::hazard(name, facts.clock_offset, offsets.collect());
    // A wrong clock explains a certificate that seems invalid.
    let certificate = facts.certificate.filter(|_| !clock.iter().any(Hazard::is_critical));
    let own_now = now.saturating_add(facts.clock_offset).unwrap_or(now);
    let mut hazards = facts.daemon.hazards(name);
    hazards.extend(clock);
    hazards.extend(facts.disks.iter().filter_map(|disk| disk.hazard(name)));
    hazards.extend(certificate.and_then(|valid| wear::of_certificate(name, valid, own_now)));
    hazards.extend(facts.boot.hazards(name, facts.daemon.next_root.as_deref()));
    hazards.extend(facts.sshd.hazard(name));
    hazards
}
