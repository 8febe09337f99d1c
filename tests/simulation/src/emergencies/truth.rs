//! What is really so. Each manager has its own copy of the log, so there can be two clusters.
//! Times are virtual milliseconds.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use swarmctl_core::run::lock::Stored;

use super::ailments::Ailments;
use super::database::Database;

/// How long peers take to miss a node, an election takes, and a role takes to change.
const MISSED_AFTER: i64 = 4000;
const ELECTION: i64 = 2000;
const ROLE_CHANGE: i64 = 700;
/// The leader lists a newcomer as Unreachable for so long.
const FIRST_MESSAGE: i64 = 600;

#[derive(Clone, Default)]
pub struct Record {
    pub id: u32,
    pub name: String,
    pub wants_seat: bool,
    pub has_seat: bool,
    /// When the seat follows the desired role.
    pub due_at: i64,
    pub is_drained: bool,
    pub labels: BTreeMap<String, String>,
    /// Raft has the second address of its host.
    pub has_moved: bool,
}

impl Record {
    pub fn is_newcomer(&self, now: i64) -> bool {
        let is_promoted = self.wants_seat && self.has_seat && self.due_at > 0;
        is_promoted && (self.due_at..self.due_at.saturating_add(FIRST_MESSAGE)).contains(&now)
    }
}

#[derive(Clone, Default)]
pub struct Log {
    /// Each force starts a new lineage, whose members do not talk to those of the last.
    pub lineage: u32,
    pub index: u64,
    pub records: Vec<Record>,
    pub ledger: Rc<Stored>,
    pub ca_rotations: u64,
    /// What users have committed.
    pub deploys: BTreeSet<u32>,
    pub database: Option<Database>,
}

impl Log {
    pub fn seats(&self) -> impl Iterator<Item = &Record> {
        self.records.iter().filter(|node| node.has_seat)
    }

    pub fn record(&mut self, id: u32) -> Result<&mut Record, &'static str> {
        self.records.iter_mut().find(|node| node.id == id).ok_or("node not found")
    }
}

#[derive(Clone, Default)]
pub struct Host {
    pub server: u32,
    pub key: u32,
    pub is_off: bool,
    /// It comes back by itself then, unless swarmctl has powered it off.
    pub returns_at: Option<i64>,
    /// No power command brings it back.
    pub is_broken: bool,
    pub boots_at: i64,
    /// It runs, with all others that are cut off, where neither we nor the rest reach it.
    pub is_cut_off: bool,
    /// Only we cannot reach it.
    pub is_hidden: bool,
    pub is_docker_stopped: bool,
    pub is_damaged: bool,
    pub ailments: Ailments,
    /// The host has a volume that nothing uses.
    pub has_volume: bool,
    /// The host has the database's volume.
    pub has_rows: bool,
    pub runs_database: bool,
    /// It has a plain container on an overlay, which does not start again with Docker.
    pub has_proxy: bool,
    pub is_proxy_suspended: bool,
    /// The process whose restart of Docker has left that container stopped.
    pub proxy_stopped_by: Option<u32>,
    /// It has been forced, and its Docker has not been restarted since.
    pub is_unannounced: bool,
    /// This worker was demoted just before the quorum was lost.
    pub has_managers_certificate: bool,
    pub is_certificate_unreadable: bool,
    /// A worker does not find the leader of a forced cluster until then.
    pub is_astray_until: i64,
    pub node: Option<u32>,
    pub log: Option<Rc<Log>>,
    pub last_heard_at: i64,
}

impl Host {
    pub fn set_state_aside(&mut self) {
        (self.node, self.log, self.is_damaged) = (None, None, false);
        (self.is_docker_stopped, self.runs_database) = (false, false);
        (self.has_managers_certificate, self.is_unannounced) = (false, false);
        (self.ailments.has_expired, self.ailments.has_torn_cache) = (false, false);
    }

    /// A manager must be where Raft calls it, and any node where its own settings say.
    pub fn is_found_as(&self, node: &Record) -> bool {
        let Ailments { has_moved, knows_of_move, is_port_closed, .. } = self.ailments;
        let is_called = !is_port_closed && (!node.has_seat || node.has_moved == has_moved);
        has_moved == knows_of_move && (is_called || !(node.has_seat || node.wants_seat))
    }
}

pub struct Cluster {
    pub log: Rc<Log>,
    pub is_cut_off: bool,
    pub leader: u32,
    pub since: i64,
}

#[derive(Default)]
pub struct Truth {
    pub now: i64,
    pub hosts: BTreeMap<String, Host>,
    /// The clusters that have a majority.
    pub clusters: Vec<Cluster>,
    /// The hosts on which the database has started without its volume, until the checker has seen.
    pub empty_starts: Vec<String>,
    last_id: u32,
}

impl Truth {
    pub fn new_id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    pub fn is_up(&self, host: &Host) -> bool {
        !host.is_off && host.boots_at <= self.now
    }

    /// The host, if we can log in to it.
    pub fn reachable(&self, name: &str) -> Option<&Host> {
        self.hosts.get(name).filter(|it| self.is_up(it) && !it.is_cut_off && !it.is_hidden)
    }

    pub fn runs_swarm(&self, host: &Host) -> bool {
        self.is_up(host)
            && !host.is_docker_stopped
            && !host.is_damaged
            && !host.ailments.keep_it_out()
            && host.node.is_some()
    }

    /// Whether the node is in touch with a cluster of this lineage, on this side.
    pub fn is_present(&self, node: &Record, lineage: u32, is_cut_off: bool) -> bool {
        self.hosts.get(&node.name).is_some_and(|host| {
            self.runs_swarm(host)
                && host.node == Some(node.id)
                && host.is_found_as(node)
                && host.is_astray_until <= self.now
                && host.is_cut_off == is_cut_off
                && host.log.as_ref().is_none_or(|log| log.lineage == lineage)
        })
    }

    pub fn is_missed(&self, node: &Record) -> bool {
        self.hosts
            .get(&node.name)
            .filter(|host| host.node == Some(node.id))
            .is_none_or(|host| host.last_heard_at + MISSED_AFTER < self.now)
    }

    /// A forced node has no overlay traffic with the nodes that join later.
    pub fn is_off_the_overlay(&self, host: &Host) -> bool {
        let has_newcomer =
            |it: &Cluster| it.log.records.iter().any(|node| node.id > it.log.lineage);
        host.is_unannounced && self.ours().is_some_and(has_newcomer)
    }

    /// The cluster on our side, once it has a leader.
    pub fn ours(&self) -> Option<&Cluster> {
        self.clusters.iter().find(|it| !it.is_cut_off && it.since + ELECTION <= self.now)
    }

    pub fn voters(&self, log: &Log, is_cut_off: bool) -> Vec<u32> {
        log.seats()
            .filter(|node| self.is_present(node, log.lineage, is_cut_off))
            .map(|node| node.id)
            .collect()
    }

    pub fn commit<T>(
        &mut self,
        change: impl FnOnce(&mut Log) -> Result<T, &'static str>,
    ) -> Result<T, &'static str> {
        let mut log = Log::clone(&self.ours().ok_or("the swarm does not have a leader")?.log);
        let result = change(&mut log)?;
        log.index += 1;
        self.replicate(&Rc::new(log), false);
        self.regroup();
        Ok(result)
    }

    pub fn set_role(&mut self, id: u32, is_manager: bool) -> Result<(), &'static str> {
        let due_at = self.now + ROLE_CHANGE;
        self.commit(|log| {
            let node = log.record(id)?;
            if node.wants_seat && !node.has_seat && !is_manager {
                return Err("can't find manager in raft memberlist");
            }
            (node.wants_seat, node.due_at) = (is_manager, due_at);
            Ok(())
        })
    }

    /// A member that was demoted while it was away learns of that now, and becomes a worker.
    fn replicate(&mut self, log: &Rc<Log>, is_cut_off: bool) {
        let now = self.now;
        for node in &log.records {
            if self.is_present(node, log.lineage, is_cut_off) {
                let host = self.hosts.get_mut(&node.name).unwrap();
                host.log = node.has_seat.then(|| log.clone());
                host.last_heard_at = if is_cut_off { host.last_heard_at } else { now };
            }
        }
    }

    fn regroup(&mut self) {
        let mut newest = BTreeMap::<(u32, bool), &Rc<Log>>::new();
        for host in self.hosts.values().filter(|host| self.runs_swarm(host)) {
            let Some(log) = &host.log else { continue };
            let known = newest.entry((log.lineage, host.is_cut_off)).or_insert(log);
            *known = if log.index > known.index { log } else { known };
        }
        let cluster = |((lineage, is_cut_off), log): ((u32, bool), &Rc<Log>)| {
            let voters = self.voters(log, is_cut_off);
            let same = |it: &&Cluster| it.log.lineage == lineage && voters.contains(&it.leader);
            let (leader, since) = self
                .clusters
                .iter()
                .find(same)
                .map_or((*voters.first()?, self.now), |it| (it.leader, it.since));
            (2 * voters.len() > log.seats().count()).then(|| Cluster {
                log: log.clone(),
                is_cut_off,
                leader,
                since,
            })
        };
        self.clusters = newest.into_iter().filter_map(cluster).collect();
    }

    pub fn advance(&mut self, millis: i64) {
        self.now += millis;
        self.regroup();
        for (mut log, is_cut_off) in
            self.clusters.iter().map(|it| (it.log.clone(), it.is_cut_off)).collect::<Vec<_>>()
        {
            // Swarm never takes a seat away if the rest would have no majority.
            let has_majority_without = |node: &Record| {
                2 * self.voters(&log, is_cut_off).iter().filter(|id| **id != node.id).count()
                    >= log.seats().count()
            };
            let is_due = |node: &Record| {
                node.wants_seat != node.has_seat
                    && node.due_at <= self.now
                    && if node.wants_seat {
                        self.is_present(node, log.lineage, is_cut_off)
                    } else {
                        has_majority_without(node)
                    }
            };
            if let Some(position) = log.records.iter().position(is_due) {
                let log = Rc::make_mut(&mut log);
                let record = &mut log.records[position];
                record.has_seat ^= true;
                record.has_moved =
                    self.hosts.get(&record.name).is_some_and(|it| it.ailments.has_moved);
                log.index += 1;
            }
            let cluster = self.clusters.iter().find(|it| it.log.lineage == log.lineage);
            if let Some(node) = cluster.and_then(|it| self.reschedule(it, &log)) {
                let log = Rc::make_mut(&mut log);
                log.database.as_mut().unwrap().node = node;
                log.index += 1;
                self.start_database(node);
            }
            self.replicate(&log, is_cut_off);
        }
        self.regroup();
    }

    pub fn let_hosts_return(&mut self) {
        let now = self.now;
        for host in self.hosts.values_mut() {
            if host.returns_at.take_if(|at| *at <= now).is_some() {
                (host.is_off, host.is_cut_off, host.is_docker_stopped) = (false, false, false);
            }
        }
    }

    pub fn force(&mut self, name: &str) {
        let lineage = self.new_id();
        let host = self.hosts.get_mut(name).unwrap();
        let log = Rc::make_mut(host.log.as_mut().unwrap());
        log.lineage = lineage;
        for node in &mut log.records {
            let is_own = Some(node.id) == host.node;
            // The other managers stay listed, and never get a seat again.
            node.due_at = if node.has_seat { i64::MAX } else { node.due_at };
            (node.wants_seat, node.has_seat) = (node.wants_seat || is_own, is_own);
        }
        self.advance(500);
    }
}
