//! The causes, in the order in which they are ruled out.

use std::net::SocketAddr;

use super::{Ailment, Diagnosis, Examination};
use crate::cluster::hazards::{self, Hazard, HostFacts, Kind};
use crate::cluster::{Node, NodeState, Role, SwarmState, dead_node_command, unloadable_hint};
use crate::problem::{Hint, hint, listed, shell, swarmctl};

/// Our own words for a crash in it, and those with which bbolt refuses to open a file.
const OF_TASK_CACHE: [&str; 5] =
    ["tasks.db", "invalid database", "checksum error", "version mismatch", "file size too small"];

fn failover() -> Hint {
    swarmctl!("failover").into()
}

impl Examination<'_> {
    /// `None` for a node that is well, or whose trouble lies with another.
    pub fn of(&self, name: &str) -> Option<Diagnosis> {
        if !self.snapshot.answers(name) {
            return self.silent(name);
        }
        if self.twin_of(name).is_some() {
            return self.as_clone(name);
        }
        let is_leaderless = self.snapshot.listed_nodes().is_none();
        // A sound manager hangs on questions about the swarm while it has no leader.
        let lacks_only_leader = is_leaderless
            && self.snapshot.engine(name).is_err()
            && self.peer_report.awake.contains(name)
            && self.peer_report.running.contains(name);
        if !self.snapshot.is_unwell(name) || lacks_only_leader {
            // Without a leader, nobody lists the node as lost.
            let without_leader = || self.of_host(name).or_else(|| self.closed_port(name));
            return is_leaderless.then(without_leader).flatten().or_else(|| self.moved(name));
        }
        (self.of_host(name))
            .or_else(|| self.task_cache(name))
            .or_else(|| self.moved(name))
            .or_else(|| self.closed_port(name))
            .or_else(|| self.of_state(name))
            .or_else(|| Some(self.unexplained(name)))
    }

    fn of_host(&self, name: &str) -> Option<Diagnosis> {
        let state = self.snapshot.engine(name).ok().map(|engine| engine.state);
        let facts = self.facts_of(name)?;
        let has_expired = facts.has_expired_certificate(self.snapshot.now);
        // `failover` restarts no Docker that runs outside the swarm.
        let is_outside = state == Some(SwarmState::Inactive);
        let restart = shell!("systemctl restart docker");
        let roots = facts.daemon.running.as_ref().zip(facts.daemon.next_root.as_ref());
        if let Some((running, next)) = roots.filter(|(running, next)| running.root != **next)
            && is_outside
            && facts.member.id.is_some()
        {
            let message = format!(
                "Docker on {name} still runs on the data root {}, and its swarm state is in {next}",
                running.root
            );
            let found = Diagnosis::new(name, Ailment::Settings, message, failover());
            return Some(found.after(hint!("its settings are right, so on {name}: {}", restart)));
        }
        let judge = |hazard: Hazard| {
            let of = |cause, hint| Diagnosis::new(name, cause, &hazard.message, hint);
            Some(match hazard.kind {
                Kind::DaemonConfig if is_outside => of(Ailment::Settings, failover()).after(hint!(
                    "{}, and run `{}` there",
                    &hazard.hint,
                    restart.clone()
                )),
                // What waits for the next start does not explain a Docker that runs.
                Kind::DaemonConfig | Kind::DockerUnit if state != Some(SwarmState::Active) => {
                    of(Ailment::Settings, failover()).after(hazard.hint)
                }
                Kind::FullDisk => of(Ailment::FullDisk, hazard.hint),
                Kind::Certificate if state == Some(SwarmState::Inactive) => return None,
                Kind::Certificate if has_expired => of(Ailment::ExpiredCertificate, hazard.hint),
                Kind::Clock | Kind::Certificate => {
                    of(Ailment::Clock, failover()).after(hazard.hint)
                }
                _ => return None,
            })
        };
        let found = hazards::of_host(name, self.facts, self.snapshot.now);
        found.into_iter().filter(Hazard::is_critical).find_map(judge)
    }

    fn task_cache(&self, name: &str) -> Option<Diagnosis> {
        let why = self.snapshot.load_error(name)?;
        OF_TASK_CACHE.iter().any(|words| why.contains(words)).then(|| {
            let message = format!("the cache of tasks on {name} is damaged: {why}");
            let hint = hint!("Docker makes it again, and {name} keeps its ID: {}", failover());
            Diagnosis::new(name, Ailment::TaskCache, message, hint)
        })
    }

    fn moved(&self, name: &str) -> Option<Diagnosis> {
        let (facts, rejoin) = (self.facts_of(name)?, swarmctl!("rejoin", name));
        if self.snapshot.engine(name).is_ok_and(|it| it.state == SwarmState::Inactive) {
            return None;
        }
        let of =
            |message: String, hint| Diagnosis::new(name, Ailment::ChangedAddress, message, hint);
        let mut moves = self.moves_of(name, None);
        // Its own settings may be mended already, while Raft still calls the old address.
        let mut records = self.snapshot.listed_nodes().unwrap_or_default().iter();
        let seat =
            records.find(|it| Some(&it.id) == self.id_of(name)).and_then(|it| it.seat.as_ref());
        let in_raft = seat.and_then(|it| Some(it.address.parse::<SocketAddr>().ok()?.ip()));
        if let Some((old, new)) =
            in_raft.zip(facts.member.announced()).filter(|(old, new)| old != new)
        {
            moves.entry(old).or_insert(Some(new));
        }
        match moves.iter().min_by_key(|(_, new)| new.is_some()) {
            Some((old, Some(new))) => Some(of(
                format!("the address of {name} has changed from {old} to {new}"),
                hint!("tell the swarm; {name} keeps its ID: {}", rejoin),
            )),
            Some((old, None)) => Some(of(
                format!(
                    "{name} no longer has its address {old}; it has {}",
                    listed(facts.member.own_addresses())
                ),
                hint!(
                    "if a network is down there, bring it up, then: {}; if the address has changed \
                     for good: {}",
                    failover(),
                    rejoin.with("--advertise-addr").with("IP")
                ),
            )),
            None => self.is_astray(name).then(|| {
                of(
                    format!("{name} looks for the managers at addresses that they no longer have"),
                    hint!("tell it the new ones: {}", rejoin),
                )
            }),
        }
    }

    /// Whether the managers that it knows of have moved. One that is still in touch learns by itself.
    pub fn is_astray(&self, name: &str) -> bool {
        let Some(HostFacts { member, .. }) = self.facts_of(name) else { return false };
        let (now, is_led) = (self.manager_addresses(None), self.snapshot.listed_nodes().is_some());
        let others = member.managers.iter().filter(|(id, _)| Some(*id) != member.id.as_ref());
        let are_stale: Vec<_> =
            others.filter_map(|(id, address)| Some(*now.get(id)? != address.ip())).collect();
        match member.is_manager {
            true => !is_led && are_stale.contains(&true),
            false if is_led && !self.snapshot.is_unwell(name) => false,
            false => are_stale.contains(&true) && !are_stale.contains(&false),
        }
    }

    fn closed_port(&self, name: &str) -> Option<Diagnosis> {
        let was_turned_away = (self.snapshot.load_error(name))
            .is_some_and(|why| why.contains("prospective new cluster member"));
        (was_turned_away || self.peer_report.closed.contains(name)).then(|| {
            let message = format!("{name} runs, but no other node reaches its port 2377");
            Diagnosis::new(name, Ailment::ClosedPort, message, failover()).after(hint!(
                "on {name} and in your provider's firewall, open 2377/tcp to the nodes"
            ))
        })
    }

    fn of_state(&self, name: &str) -> Option<Diagnosis> {
        let (engine, rejoin) = (self.snapshot.engine(name).ok()?, swarmctl!("rejoin", name));
        let of = |cause, message: String, hint| Some(Diagnosis::new(name, cause, message, hint));
        // The host shows nothing of the kind now, or it would have been named first.
        let has_passed = |why: &str| {
            self.facts_of(name).is_some()
                && ["no space left", "not valid before", "not valid after"]
                    .iter()
                    .any(|words| why.contains(words))
        };
        match (engine.state, engine.load_error()) {
            (_, Some(why)) if has_passed(why) => of(
                Ailment::Stopped,
                format!("{name}: {why}"),
                hint!("that has passed, so restart its Docker: {}", failover()),
            ),
            (_, Some(why)) => {
                of(Ailment::DamagedState, format!("{name}: {why}"), unloadable_hint(name))
            }
            (SwarmState::Inactive, _) => of(
                Ailment::Left,
                format!("{name} has left the swarm, which still lists it"),
                hint!("join it again: {}", rejoin),
            ),
            (SwarmState::Locked, _) => of(
                Ailment::Locked,
                format!("{name} is autolocked"),
                hint!("give the key in $SWARMCTL_UNLOCK_KEY or `unlock.get`, then: {}", failover()),
            ),
            _ => None,
        }
    }

    fn unexplained(&self, name: &str) -> Diagnosis {
        let daemon = self.facts_of(name).map(|facts| &facts.daemon);
        let unknown = |what: String| {
            let hint = hint!(
                "try a restart of its Docker: {}; the whole log is on {name}: {}",
                failover(),
                shell!("journalctl -b -u docker")
            );
            Diagnosis::new(name, Ailment::Unknown, what, hint)
        };
        if let Some(failure) = daemon.and_then(|it| it.start_failure(name)) {
            return unknown(format!("{}; the cause is unknown", failure.message));
        }
        if daemon.is_some_and(|it| it.is_stopped) {
            let hint = hint!("start it: {}", failover());
            return Diagnosis::new(
                name,
                Ailment::Stopped,
                format!("Docker is stopped on {name}"),
                hint,
            );
        }
        let what = match self.snapshot.engine(name) {
            Ok(_) => format!("Docker runs on {name}, but the managers have lost touch with it"),
            Err(_) => format!("Docker on {name} does not answer"),
        };
        let evidence = match (self.facts.get(name), daemon.map(|it| &it.last_errors[..])) {
            (Some(Err(why)), _) => format!(", since its host cannot be examined: {why}"),
            (None, _) => ", since its host was too slow to be examined".into(),
            (_, Some(lines @ [_, ..])) => format!("; its last errors: {}", lines.join(" | ")),
            _ => ", and its log has no error".into(),
        };
        unknown(format!("{what}; the cause is unknown{evidence}"))
    }

    fn silent(&self, name: &str) -> Option<Diagnosis> {
        let is_lost = self.snapshot.is_unreachable(name) && self.snapshot.is_unwell(name);
        let nodes = self.snapshot.listed_nodes().filter(|_| is_lost)?;
        let is_manager =
            nodes.iter().any(|node| node.hostname == name && node.role == Role::Manager);
        let give_up = dead_node_command(name, is_manager && self.provisioned.contains(name));
        let hint = match is_manager {
            true => hint!(
                "try to bring {name} back: {}; if it will not come back: {}",
                failover(),
                give_up
            ),
            false => hint!("start its server; if it is gone for good: {}", give_up),
        };
        let message = format!("{name} answers neither the swarm nor SSH");
        Some(Diagnosis::new(name, Ailment::Silent, message, hint))
    }

    /// The records that a host has left behind when it joined again.
    pub(super) fn stale_records(&self) -> Vec<Diagnosis> {
        let nodes = self.snapshot.listed_nodes().unwrap_or_default();
        let stale = |node: &Node| {
            let (name, id) = (&node.hostname, &node.id);
            let own = self.snapshot.own_id(name).filter(|own| *own != id)?;
            let is_stale = node.is_plain_worker()
                && node.state == NodeState::Down
                && self.twin_of(name).is_none()
                && nodes.iter().any(|it| it.id == *own && it.hostname == *name)
                && self.snapshot.engines().all(|(_, engine)| !engine.is_node(id));
            is_stale.then(|| {
                let message = format!("the record {id} of {name} is stale: that host is now {own}");
                let hint = hint!("remove it: {}", swarmctl!("retire", &id.0));
                Diagnosis::new(name, Ailment::StaleRecord, message, hint)
            })
        };
        nodes.iter().filter_map(stale).collect()
    }
}
