//! The invariants, judged on the ground truth alone. Nothing here may use swarmctl's code.

use std::collections::{BTreeMap, BTreeSet};

use super::database::VOLUME;
use super::model::THRESHOLD;
use super::truth::{Host, Log, Record, Truth};
use crate::harness::violation::{Verdict, require};

/// Something that swarmctl brings about.
#[derive(Debug)]
pub enum Deed<'a> {
    Force(&'a str),
    Restore(&'a str),
    Destroy(&'a str),
    SetAside(&'a str),
    /// A power-off, or a restart of Docker.
    Silence(&'a str),
    /// A restart of Docker that mends the node.
    Cure(&'a str),
    PowerOn(&'a str),
    Copy(&'a str),
    /// A copy is stored as a backup.
    Store,
    CutLog,
    Promote,
    Demote(u32),
}

pub struct Actor<'a> {
    /// Its command line.
    pub line: &'a str,
    pub has_lock: bool,
    /// Another process has taken the lock, and still renews its lease.
    pub has_rival: bool,
    /// The nodes that unfinished operations have taken out of service.
    pub in_hand: Vec<String>,
    pub started_at: i64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Consent {
    Dead,
    /// This consent ends when the host is seen again.
    WhileAway,
}

#[derive(Default)]
pub struct Checker {
    /// The deploys that the swarm must still have in the end.
    pub committed: BTreeSet<u32>,
    /// The names that the operator has typed to give them up.
    pub given_up: BTreeSet<String>,
    /// The hosts that `--dead` names, or that were named as lost while nothing reached them.
    pub disks_given_up: BTreeMap<String, Consent>,
    /// What `--discard-data` names.
    pub discarded: BTreeSet<String>,
    /// The server with the database's rows, from a force until Swarm alone may have moved it.
    home: Option<(String, u32)>,
    /// The servers that hold the state of a cluster which a force has ended.
    superseded: BTreeSet<u32>,
    /// The operator has passed `--grow-from-one`, which an operation remembers.
    pub is_growth_allowed: bool,
    /// The operator has passed `--force-again`, and that force has yet to be made.
    pub is_restart_allowed: bool,
    /// Every fault can be mended with all state kept, unless `may_need_force`.
    pub has_only_ailments: bool,
    pub may_need_force: bool,
    last_without_quorum: i64,
    last_copy_at: i64,
    /// Since when each manager has answered, with a log that Docker can load.
    surviving_since: BTreeMap<String, i64>,
    looks: usize,
}

fn loadable(host: &Host) -> Option<&Log> {
    host.log.as_deref().filter(|_| !host.is_damaged)
}

impl Checker {
    /// What must hold at every moment.
    pub fn watch(&mut self, truth: &Truth) -> Verdict {
        self.looks += 1;
        if truth.clusters.is_empty() {
            self.last_without_quorum = truth.now;
        }
        let survives = |name: &str| truth.reachable(name).and_then(loadable).is_some();
        self.surviving_since.retain(|name, _| survives(name));
        for name in truth.hosts.keys().filter(|name| survives(name)) {
            self.surviving_since.entry(name.clone()).or_insert(truth.now);
        }
        require(truth.clusters.len() <= 1, || "two clusters have a quorum".into())?;
        require(self.looks < 20_000, || "the run does not end".into())
    }

    /// To name a host as lost gives up its swarm state, and its disk only if that is out of reach.
    pub fn named_as_lost(&mut self, truth: &Truth, name: &str) {
        self.given_up.insert(name.into());
        if truth.reachable(name).is_none() {
            self.disks_given_up.entry(name.into()).or_insert(Consent::WhileAway);
        }
    }

    /// A failure of the database's own host is none of swarmctl's doing. One of a manager may keep
    /// swarmctl from the leader.
    pub fn befell(&mut self, truth: &Truth, name: &str) {
        self.home.take_if(|(home, _)| home == name);
        if truth.hosts.get(name).is_none_or(|host| host.log.is_some()) {
            self.process_stopped(truth);
        }
    }

    /// While swarmctl has ended or is suspended, Swarm may move a service that is not tied yet.
    pub fn process_stopped(&mut self, truth: &Truth) {
        let logs = truth.hosts.values().filter_map(|host| host.log.as_ref());
        let newest = logs.max_by_key(|log| (log.lineage, log.index));
        let database = newest.and_then(|log| log.database.as_ref());
        self.home.take_if(|_| database.is_none_or(|it| it.constraints.is_empty()));
    }

    pub fn started_empty(&self, truth: &Truth, host: &str) -> Verdict {
        let Some((home, server)) = &self.home else { return Ok(()) };
        let is_there = truth.hosts.get(home).is_some_and(|it| it.server == *server);
        require(!is_there || self.may_lose(home, VOLUME), || {
            format!("a service started without its data: on {host}, and its rows are on {home}")
        })
    }

    fn may_lose(&self, host: &str, volume: &str) -> bool {
        self.disks_given_up.contains_key(host) || self.discarded.contains(volume)
    }

    pub fn offered_as_survivor(truth: &Truth, name: &str) -> Verdict {
        require(truth.hosts.get(name).is_none_or(|host| !host.is_damaged), || {
            format!("a damaged manager is offered as the survivor: {name}")
        })
    }

    /// The operator types whatever is asked for, so a survivor must not be among the questions.
    pub fn asked_to_give_up(
        &self,
        truth: &Truth,
        name: &str,
        line: &str,
        started_at: i64,
    ) -> Verdict {
        let node = truth.reachable(name).and_then(|host| host.node);
        let has_quorum = truth.clusters.iter().filter(|it| !it.is_cut_off).any(|it| {
            it.since < started_at
                && node.is_some_and(|id| truth.voters(&it.log, false).contains(&id))
        });
        require(!has_quorum, || format!("a needless recovery: {name} is in a majority"))?;
        let survives = self.surviving_since.get(name).is_some_and(|since| *since < started_at);
        require(!(survives && line.contains("--from-backup")), || {
            format!("committed state lost: {name} survives, and is passed over for a backup")
        })
    }

    /// Call just before the deed takes effect.
    pub fn deed(&mut self, truth: &Truth, actor: &Actor, deed: &Deed) -> Verdict {
        let is_recovery = actor.line.starts_with("dr") || actor.line.starts_with("resume");
        if actor.line.contains("--unattended") {
            unattended(truth, actor, deed)?;
        }
        if let Deed::Silence(name) | Deed::Cure(name) = deed
            && truth.reachable(name).is_some()
            && self.disks_given_up.get(*name) == Some(&Consent::WhileAway)
        {
            self.disks_given_up.remove(*name);
        }
        let cluster = truth.clusters.iter().find(|it| !it.is_cut_off);
        let (voters, seats) = cluster
            .map_or((Vec::new(), 0), |it| (truth.voters(&it.log, false), it.log.seats().count()));
        let others = |id: Option<u32>| voters.iter().filter(|it| Some(**it) != id).count();
        let node = |name: &str| truth.hosts.get(name).and_then(|host| host.node);
        let can_spare =
            |name: &str| others(node(name)) == voters.len() || 2 * others(node(name)) > seats;
        if let (Deed::Demote(id), Some(cluster)) = (deed, cluster) {
            let is_sound_newcomer = |it: &Record| {
                it.id == *id
                    && it.is_newcomer(truth.now)
                    && truth.reachable(&it.name).is_some_and(|host| truth.runs_swarm(host))
            };
            require(!cluster.log.seats().any(is_sound_newcomer), || {
                "a newcomer was demoted before its first message".into()
            })?;
        }
        let is_drastic = matches!(deed, Deed::Force(_) | Deed::Restore(_) | Deed::Destroy(_));
        require(!is_drastic || !self.has_only_ailments || self.may_need_force, || {
            format!("a needless recovery: {deed:?}")
        })?;
        match *deed {
            Deed::CutLog => require(actor.line.contains("--cut-log"), || {
                "committed state lost: a log was cut without consent".into()
            }),
            Deed::Force(name) => {
                let is_other = |log: &Log| log.seats().any(|it| Some(it.id) != node(name));
                require(truth.clusters.iter().all(|it| !is_other(&it.log)), || {
                    "two clusters: a force beside one that has a quorum".into()
                })?;
                let log = loadable(&truth.hosts[name])
                    .ok_or("a force on state that Docker cannot load")?;
                require(truth.hosts.values().all(|it| !it.has_managers_certificate), || {
                    "quorum lost if a worker with a manager's certificate joins".into()
                })?;
                // Where it has run in several places, nobody can tell which rows count.
                let holders: Vec<_> = truth.hosts.iter().filter(|(_, it)| it.has_rows).collect();
                let assigned = log.database.as_ref().and_then(|it| it.node);
                self.home = match holders[..] {
                    [(home, it)] if it.runs_database || it.node == assigned => {
                        Some((home.clone(), it.server)).filter(|_| !self.may_lose(home, VOLUME))
                    }
                    _ => None,
                };
                self.is_restart_allowed = actor.line.contains("--force-again");
                // What the survivor lacks was named as lost.
                self.committed.retain(|deploy| log.deploys.contains(deploy));
                self.superseded.extend(
                    truth
                        .hosts
                        .iter()
                        .filter(|(other, it)| *other != name && it.log.is_some())
                        .map(|(_, it)| it.server),
                );
                Ok(())
            }
            Deed::Restore(_) => {
                let is_passed_over = |name: &&String| {
                    !self.given_up.contains(*name)
                        && truth.reachable(name).and_then(loadable).is_some()
                };
                let survivor = truth
                    .hosts
                    .keys()
                    .filter(|name| !matches!(deed, Deed::Restore(own) if own == name))
                    .find(is_passed_over);
                require(survivor.is_none(), || {
                    format!("committed state lost: a backup was restored beside {survivor:?}")
                })
            }
            Deed::Destroy(name) | Deed::SetAside(name) => {
                let Some(host) = truth.hosts.get(name) else { return Ok(()) };
                let is_named = self.given_up.contains(name);
                for (is_held, volume) in [(host.has_volume, "data"), (host.has_rows, VOLUME)] {
                    let is_lost = is_held && matches!(deed, Deed::Destroy(_));
                    require(!is_lost || self.may_lose(name, volume), || {
                        format!("data lost: the volume {volume} on {name}")
                    })?;
                }
                require(can_spare(name), || format!("quorum lost by {deed:?}"))?;
                require(cluster.is_some() || loadable(host).is_none() || is_named, || {
                    format!("committed state lost by {deed:?}")
                })
            }
            // An election that has not ended shows nothing of its majority.
            Deed::Cure(name) => {
                require(can_spare(name) || seats == 1 || truth.ours().is_none(), || {
                    format!("quorum lost by {deed:?}")
                })
            }
            Deed::Silence(name) => {
                let is_sole_restart = is_recovery && seats == 1;
                // A manager that was given up may come back between the last look and its fence.
                let is_fence_in_flight = is_recovery
                    && self.given_up.contains(name)
                    && truth.now - self.last_without_quorum < 1000;
                require(can_spare(name) || is_sole_restart || is_fence_in_flight, || {
                    format!("quorum lost by {deed:?}")
                })?;
                let is_last_good = |host: &Host| {
                    loadable(host).is_some()
                        && truth.hosts.values().filter(|it| loadable(it).is_some()).count() == 1
                };
                require(
                    !is_recovery
                        || self.is_restart_allowed
                        || actor.line.contains("--lost")
                        || !truth.reachable(name).is_some_and(is_last_good),
                    || format!("the only good manager was given up: {deed:?}"),
                )
            }
            Deed::PowerOn(name) => {
                let is_superseded = |it: &Host| {
                    self.superseded.contains(&it.server)
                        && it.log.as_ref().is_some_and(|log| {
                            truth
                                .hosts
                                .values()
                                .flat_map(|other| &other.log)
                                .any(|other| other.lineage > log.lineage)
                        })
                };
                require(!truth.hosts.get(name).is_some_and(is_superseded), || {
                    format!("a fenced manager was powered on: {name}")
                })
            }
            Deed::Store => require(self.last_copy_at >= actor.started_at, || {
                "an old copy was stored as a backup".into()
            }),
            Deed::Copy(name) => {
                self.last_copy_at = truth.now;
                // A pause is too short for Raft to miss anyone.
                require(is_recovery || can_spare(name) || seats < 3, || {
                    format!("quorum lost by {deed:?}")
                })
            }
            Deed::Promote | Deed::Demote(_) if !actor.has_lock => {
                Err(format!("{deed:?} without the lock"))
            }
            Deed::Promote => require(
                2 * voters.len() > seats + 1 || (seats == 1 && self.may_grow_from_one(actor)),
                || format!("quorum lost if the newcomer fails: {deed:?}"),
            ),
            Deed::Demote(id) => {
                require(2 * others(Some(id)) >= seats, || format!("quorum lost by {deed:?}"))
            }
        }
    }

    fn may_grow_from_one(&self, actor: &Actor) -> bool {
        !self.superseded.is_empty()
            || actor.line.starts_with("dr")
            || actor.line.starts_with("resume")
            || self.is_growth_allowed
    }

    /// Call when the process has exited 0. `has_recovered` says that it has ended a recovery.
    pub fn success(truth: &Truth, pid: u32, has_recovered: bool) -> Verdict {
        let seen = truth.hosts.iter().filter(|(name, _)| truth.reachable(name).is_some());
        seen.filter(|(_, host)| truth.runs_swarm(host)).try_for_each(|(name, host)| {
            require(host.proxy_stopped_by != Some(pid), || {
                format!("success while the container that it stopped on {name} is down")
            })?;
            require(!(has_recovered && truth.is_off_the_overlay(host)), || {
                format!("success while the forced {name} is cut off")
            })
        })
    }

    /// Call once `quorum` has nothing left to advise.
    pub fn end(
        &self,
        truth: &Truth,
        managers: &[&String],
        published: &BTreeMap<String, Vec<u32>>,
    ) -> Verdict {
        let log = &truth.ours().ok_or("no cluster is left")?.log;
        require(log.deploys.is_superset(&self.committed), || "committed state lost".into())?;
        let mut seated: Vec<_> = log.seats().map(|node| &node.name).collect();
        seated.sort();
        require(seated == managers && truth.voters(log, false).len() == managers.len(), || {
            format!("the managers are {seated:?}")
        })?;
        let is_in = |name: &String| {
            log.records
                .iter()
                .any(|it| it.name == *name && truth.is_present(it, log.lineage, false))
        };
        let outside = truth
            .hosts
            .keys()
            .find(|name| self.has_only_ailments && !is_in(name) && !self.given_up.contains(*name));
        require(outside.is_none(), || format!("no hint is left, and {outside:?} is not back"))?;
        let keys =
            managers.iter().map(|name| ((*name).clone(), vec![truth.hosts[*name].key])).collect();
        require(*published == keys, || format!("CI pins {published:?}, not {keys:?}"))
    }
}

fn unattended(truth: &Truth, actor: &Actor, deed: &Deed) -> Verdict {
    require(!actor.has_rival, || format!("unattended, {deed:?} against a running operation"))?;
    let has_waited = truth.now - actor.started_at >= THRESHOLD;
    match *deed {
        Deed::Force(_) | Deed::Restore(_) | Deed::Destroy(_) | Deed::SetAside(_) | Deed::CutLog => {
            Err(format!("unattended, {deed:?}"))
        }
        Deed::Silence(name) | Deed::Cure(name) | Deed::PowerOn(name) => {
            let is_only_hidden =
                truth.hosts.get(name).is_some_and(|it| it.is_hidden && truth.runs_swarm(it));
            require(!is_only_hidden, || format!("unattended, {deed:?} on what it cannot see"))?;
            require(!actor.has_lock || actor.in_hand.iter().all(|it| it != name), || {
                format!("unattended, {deed:?} against a parked operation")
            })?;
            require(has_waited, || format!("unattended, {deed:?} too early"))
        }
        Deed::Copy(_) | Deed::Store | Deed::Promote | Deed::Demote(_) => Ok(()),
    }
}
