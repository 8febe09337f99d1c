//! The faults that can be mended on a node's own host, what shows of them, and their cures.

use std::net::{IpAddr, SocketAddr};
use std::rc::Rc;

use swarmctl_core::cluster::NodeId;
use swarmctl_core::cluster::addresses::Interface;
use swarmctl_core::cluster::hazards::{Disk, HostFacts};
use swarmctl_core::plan::protocol::MendOutlook;
use swarmctl_core::plan::record::{Cure, Mend};
use swarmctl_core::problem::{Cause, Fault};

use super::model::{Failure, Model};
use super::truth::Host;
use crate::harness::{Simulation, problem, timestamp};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ailment {
    TornCache,
    FullDisk,
    Expired,
    Moved,
    ClosedPort,
    Left,
    Cloned,
    Stopped,
    TornLog,
}

#[derive(Clone, Default)]
pub struct Ailments {
    pub has_torn_cache: bool,
    pub is_disk_full: bool,
    pub has_expired: bool,
    pub is_port_closed: bool,
    /// Whether the host is at its second address, and whether its settings say so.
    pub has_moved: bool,
    pub knows_of_move: bool,
}

impl Ailments {
    /// What Docker says of a state that it does not load.
    pub fn load_error(&self) -> Option<&'static str> {
        let cache = self.has_torn_cache.then_some("swarm/worker/tasks.db: panic");
        cache.or(self.has_expired.then_some("the certificate is not valid after a day long past"))
    }

    pub fn keep_it_out(&self) -> bool {
        self.load_error().is_some() || self.is_disk_full
    }
}

/// The name of a host is a letter and a digit.
pub fn address(name: &str, has_moved: bool) -> SocketAddr {
    let [letter, digit] = name.as_bytes()[..] else { unreachable!("{name} is not simulated") };
    SocketAddr::new(IpAddr::from([10, u8::from(has_moved), letter, digit]), 2377)
}

impl Model {
    /// Certificates and addresses befall one node or all. A second fault may hide behind the first.
    pub fn ail(&mut self) {
        use Ailment::*;
        let (names, managers) =
            (Vec::from_iter(self.config.nodes.keys().cloned()), self.config.managers().count());
        for turn in 0..self.rng.choice([1, 1, 2]).unwrap() {
            let all =
                [TornCache, FullDisk, Stopped, Expired, Moved, ClosedPort, Left, Cloned, TornLog];
            let ailment = *self.rng.choice(&all[..if turn == 0 { all.len() } else { 4 }]).unwrap();
            let victims = match ailment {
                Expired | Moved if self.rng.bool() => names.clone(),
                Cloned => vec!["w2".into()],
                ClosedPort if managers == 1 => vec![],
                ClosedPort | TornLog => vec!["m1".into()],
                _ => vec![self.rng.choice(&names).unwrap().clone()],
            };
            self.count(format!("{managers} managers meet {ailment:?}"));
            // Only the other managers have what such a manager has lost.
            let needs_majority = matches!(ailment, Left | TornLog) && victims[0].starts_with('m');
            self.checker.may_need_force |=
                needs_majority && managers < 3 && (ailment, managers) != (TornLog, 1);
            victims.iter().for_each(|name| self.befall(name, ailment));
        }
        self.pass(10_000);
    }

    fn befall(&mut self, name: &str, ailment: Ailment) {
        self.note(format!("{name}: {ailment:?}"));
        self.checker.befell(&self.truth, name);
        let original = self.truth.hosts["w1"].node;
        let host = self.truth.hosts.get_mut(name).unwrap();
        match ailment {
            Ailment::TornCache => host.ailments.has_torn_cache = host.node.is_some(),
            Ailment::FullDisk => host.ailments.is_disk_full = true,
            Ailment::Expired => host.ailments.has_expired = host.node.is_some(),
            Ailment::Moved => host.ailments.has_moved = true,
            Ailment::ClosedPort => host.ailments.is_port_closed = true,
            Ailment::Left => (host.node, host.log) = (None, None),
            Ailment::Cloned => host.node = original,
            Ailment::Stopped => host.is_docker_stopped = true,
            Ailment::TornLog => self.strike(name, Failure::DamagedLog),
        }
    }

    pub fn facts(&self, name: &str) -> Result<HostFacts, String> {
        let host = self.reach(name).map_err(|fault| fault.problem.message)?;
        let (ailments, mut facts) = (&host.ailments, HostFacts::default());
        facts.daemon.is_stopped = host.is_docker_stopped;
        facts.certificate = ailments.has_expired.then(|| (timestamp(-9000), timestamp(-1000)));
        facts
            .disks
            .extend(ailments.is_disk_full.then(|| Disk { size_mib: 9000, ..Disk::default() }));
        let member = &mut facts.member;
        member.id = host.node.map(|id| NodeId(id.to_string()));
        member.is_manager = host.log.is_some();
        let now = address(name, ailments.has_moved).ip();
        member.networks.interfaces =
            vec![Interface { name: "eth0".into(), address: now, prefix_length: 8 }];
        member.networks.joined_with.advertise =
            host.node.map(|_| address(name, ailments.knows_of_move));
        let seats = host.log.iter().flat_map(|log| log.seats());
        member.managers =
            seats.map(|it| (NodeId(it.id.to_string()), address(&it.name, it.has_moved))).collect();
        Ok(facts)
    }

    pub fn mend_outlook(&self, name: &str, mend: &Mend) -> Result<MendOutlook, Fault> {
        let (host, mut outlook) = (self.reach(name)?, MendOutlook::default());
        let lists_it = |signer: &Host| {
            let mut records = signer.log.iter().flat_map(|log| &log.records);
            records.any(|it| Some(it.id) == host.node && (it.has_seat || host.log.is_none()))
        };
        let is_signed = mend.signers.iter().any(|signer| self.reach(signer).is_ok_and(lists_it));
        if (host.is_damaged && !mend.may_cut_log) || (host.ailments.has_expired && !is_signed) {
            return Err(problem(Cause::State, "it cannot be mended").permanent());
        }
        outlook.losses.extend(host.is_damaged.then(|| "the last deploy".into()));
        let changes = host.is_damaged || host.ailments.has_expired || !mend.moves.is_empty();
        outlook.changes.extend(changes.then(|| "mend it".into()));
        Ok(outlook)
    }

    pub fn cure(&mut self, name: &str, cure: &Cure) -> Result<(), Fault> {
        if let Cure::Mend(mend) = cure {
            self.mend_outlook(name, mend)?;
        }
        let host = self.host(name)?;
        match cure {
            Cure::Restart => {}
            Cure::Prune | Cure::FreeSpace => {
                (host.ailments.is_disk_full, host.ailments.has_torn_cache) = (false, false)
            }
            Cure::DropTaskCache => host.ailments.has_torn_cache = false,
            Cure::ShedIdentity => host.set_state_aside(),
            Cure::Mend(mend) => {
                host.ailments.knows_of_move |= !mend.moves.is_empty();
                (host.ailments.has_expired, host.ailments.has_torn_cache) = (false, false);
                host.is_damaged = false;
                for record in host.log.iter_mut().flat_map(|log| &mut Rc::make_mut(log).records) {
                    if let Some(at) = mend.managers.get(&NodeId(record.id.to_string())) {
                        record.has_moved = *at == address(&record.name, true).ip();
                    }
                }
            }
        }
        (host.is_docker_stopped, host.is_unannounced) = (false, false);
        Ok(())
    }
}
