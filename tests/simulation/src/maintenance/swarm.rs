//! Swarm's behaviour: every call returns before it takes effect, and peers notice a death late.

use std::ops::{Deref, DerefMut, RangeInclusive};

use fastrand::Rng;

use super::errand::Errand;
use super::setup::{Cut, Setup};
use super::truth::{
    Database, Host, Joining, NEWCOMER, Pool, Record, Resources, STAND_IN, Service, Spec, Task,
    Truth,
};

pub struct Swarm {
    truth: Truth,
    pub rng: Rng,
    /// How long a transition takes.
    pub delay: RangeInclusive<i64>,
    /// How many of the next promotions hang for longer than any deadline.
    pub hangs: u32,
    /// When a leader without a majority steps down, or an election ends.
    leadership_changes_at: Option<i64>,
    last_id: u32,
}

impl Deref for Swarm {
    type Target = Truth;

    fn deref(&self) -> &Truth {
        &self.truth
    }
}

impl DerefMut for Swarm {
    fn deref_mut(&mut self) -> &mut Truth {
        &mut self.truth
    }
}

impl Swarm {
    /// `m1` leads.
    pub fn new(setup: &Setup) -> Self {
        let (truth, rng, delay) =
            (Truth::default(), Rng::with_seed(setup.seed), setup.delay.clone());
        let mut swarm =
            Self { truth, rng, delay, hangs: setup.hangs, leadership_changes_at: None, last_id: 0 };
        for (name, is_manager) in setup.members() {
            let id = swarm.new_id();
            let resources =
                Resources { key: Some(id), server: Some(id), address: id, ..Resources::default() };
            swarm.state.insert(name.clone(), resources);
            swarm.secret.extend(is_manager.then(|| (name.clone(), id)));
            swarm.hosts.insert(name.clone(), Host { key: id, node: Some(id), ..Host::default() });
            swarm.records.push(Record {
                id,
                labels: setup.labels(&name),
                name,
                wants_seat: is_manager,
                has_seat: is_manager,
                ..Record::default()
            });
        }
        swarm.leader = Some(1);
        swarm.stage(setup);
        swarm
    }

    /// Gives the errand something to do.
    fn stage(&mut self, setup: &Setup) {
        let target = &setup.targets[0];
        let id = self.named(target).map_or(1, |node| node.id);
        let task = |node| Task { node, ..Task::default() };
        self.web.spec.replicas = 1;
        let is_elsewhere = matches!(setup.errand, Errand::Replace | Errand::Activate);
        self.tasks.push(task(if is_elsewhere { 1 } else { id }));
        if setup.errand == Errand::Activate {
            self.listed(id).unwrap().is_drained = true;
            self.pool = self.named(STAND_IN).map(|node| Pool { node: node.id, ..Pool::default() });
        }
        if setup.errand.adds() {
            self.state.insert(NEWCOMER.into(), Resources::default());
        }
        if let Some((host, constraints)) = setup.database() {
            let spec = Spec { replicas: 1, constraints, ..Spec::default() };
            let choices = self.records.iter().filter(|it| !it.is_drained && spec.allows(it));
            self.database = Some(Database {
                first_choices: choices.map(|node| node.name.clone()).collect(),
                owners_constraints: spec.constraints.clone(),
                task: Some(Task { spec: spec.clone(), ..task(self.named(&host).unwrap().id) }),
                service: Service { spec, ..Service::default() },
                writes: 1,
                ..Database::default()
            });
            let host = self.hosts.get_mut(&host).unwrap();
            (host.data, host.has_container) = (Some(1), setup.has_container);
            self.is_name_shared = setup.has_container;
        }
        for (name, host) in &mut self.hosts {
            host.has_proxy = setup.has_proxy && setup.targets.contains(name);
            host.is_cut_off = setup.cut == Some(Cut::Already) && name == STAND_IN;
        }
        self.undeclared = setup.is_undeclared.then(|| target.clone());
        self.dns = setup.is_edge.then(|| target.clone());
        setup.store.iter().for_each(|layout| self.stage_store(layout));
        if setup.has_balancer {
            self.stage_balancer();
        }
    }

    pub fn new_id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    pub fn soon(&mut self) -> i64 {
        self.truth.now + self.rng.i64(self.delay.clone())
    }

    pub fn is_alive(&self, node: &Record) -> bool {
        self.host_up(&node.name).is_some_and(|host| host.node == Some(node.id))
    }

    pub fn is_missed(&self, node: &Record) -> bool {
        node.missed_at.is_some_and(|at| at <= self.now)
    }

    pub fn record(&self, id: u32) -> Option<&Record> {
        self.records.iter().find(|node| node.id == id)
    }

    pub fn listed(&mut self, id: u32) -> Result<&mut Record, &'static str> {
        let found = self.records.iter_mut().find(|node| node.id == id && !node.is_removed);
        found.ok_or("node not found")
    }

    fn seats(&self) -> impl Iterator<Item = &Record> {
        self.records.iter().filter(|node| node.has_seat)
    }

    pub fn has_majority(&self) -> bool {
        2 * self.seats().filter(|node| self.is_alive(node)).count() > self.seats().count()
    }

    pub fn is_writable(&self) -> bool {
        self.leader.is_some() && self.has_majority()
    }

    pub fn kill(&mut self, name: &str, returns_after: Option<i64>) {
        self.now += 1;
        let now = self.now;
        if let Some(host) = self.hosts.get_mut(name) {
            host.died_at.get_or_insert(now);
            // No probe could see the fault of a host that returns just before a drain.
            host.is_cut_off &= host.cut_off_by.is_some();
            host.returns_at = returns_after.map(|after| now + after);
        }
        self.advance(1);
    }

    pub fn join(&mut self, name: &str, is_drained: bool) -> u32 {
        let (id, described_at, created_at) = (self.new_id(), self.soon(), self.now);
        let other_name = self.hosts[name].other_name.clone().map(|other| (other, i64::MAX));
        self.records.push(Record {
            id,
            name: name.into(),
            described_at,
            created_at,
            other_name,
            is_drained,
            ..Record::default()
        });
        let host = self.hosts.get_mut(name).unwrap();
        (host.node, host.joins_itself) = (Some(id), None);
        id
    }

    fn join_by_itself(&mut self, name: &str) {
        let host = self.hosts.get_mut(name).unwrap();
        match host.joins_itself.take().unwrap() {
            Joining::OwnSwarm => host.has_own_swarm = true,
            Joining::AsWorker => drop(self.join(name, false)),
            Joining::AsManager => {
                let id = self.join(name, false);
                self.promote(id).unwrap();
            }
        }
    }

    /// The managers hear of the new name later.
    pub fn rename(&mut self, name: &str) {
        let (at, host) = (self.soon(), self.hosts.get_mut(name).unwrap());
        host.other_name = None;
        if let Some(id) = host.node
            && let Ok(Record { other_name: Some((_, until)), .. }) = self.listed(id)
        {
            *until = at;
        }
    }

    pub fn promote(&mut self, id: u32) -> Result<(), &'static str> {
        if !self.listed(id)?.wants_seat {
            let due_at = self.soon() + if self.hangs > 0 { 45_000 } else { 0 };
            self.hangs = self.hangs.saturating_sub(1);
            let node = self.listed(id)?;
            (node.wants_seat, node.due_at) = (true, due_at);
        }
        Ok(())
    }

    pub fn demote(&mut self, id: u32) -> Result<(), &'static str> {
        let due_at = self.soon();
        let others = self.seats().filter(|node| node.id != id);
        let (reachable, seats) =
            (others.filter(|node| !self.is_missed(node)).count(), self.seats().count());
        let node = self.listed(id)?;
        match (node.wants_seat, node.has_seat) {
            (false, _) => return Ok(()),
            (_, false) => return Err("can't find manager in raft memberlist"),
            _ if reachable <= (seats - 1) / 2 => {
                return Err("this would result in a loss of quorum");
            }
            _ => (node.wants_seat, node.due_at) = (false, due_at),
        }
        Ok(())
    }

    /// Swarm looks at the desired role, not at Raft.
    pub fn remove(&mut self, id: u32) -> Result<(), &'static str> {
        match self.listed(id) {
            Ok(node) if node.wants_seat => return Err("it must be demoted before removal"),
            Ok(node) => node.is_removed = true,
            Err(_) => {}
        }
        Ok(())
    }

    pub fn leave(&mut self, name: &str) -> Result<(), &'static str> {
        if self.hosts[name].node.and_then(|id| self.record(id)).is_some_and(|node| node.has_seat) {
            return Err("this node is participating as a manager");
        }
        self.hosts.get_mut(name).unwrap().node = None;
        Ok(())
    }

    pub fn advance(&mut self, millis: i64) {
        self.now += millis;
        let now = self.now;
        for host in self.hosts.values_mut() {
            if host.returns_at.take_if(|at| *at <= now).is_some() {
                (host.died_at, host.is_off, host.boots_at) = (None, false, host.boots_at.max(now));
            }
        }
        for index in 0..self.records.len() {
            if self.is_alive(&self.records[index]) {
                self.records[index].missed_at = None;
            } else if self.records[index].missed_at.is_none() {
                self.records[index].missed_at = Some(now + self.rng.i64(2000..8000));
            }
        }
        self.end_switches();
        self.elect();
        if self.is_writable() {
            self.reconcile_roles();
            self.schedule_web();
            self.schedule_database();
            self.schedule_store();
            self.schedule_proxies();
            let waiting = self.hosts.iter().find(|(_, host)| host.joins_itself.is_some());
            if let Some(name) = waiting.map(|(name, _)| name.clone())
                && self.host_up(&name).is_some()
            {
                self.join_by_itself(&name);
            }
        }
    }

    fn elect(&mut self) {
        if self.leader.and_then(|id| self.record(id)).is_some_and(|node| !self.is_alive(node)) {
            (self.leader, self.leadership_changes_at) = (None, None);
        }
        if self.leader.is_some() == self.has_majority() {
            self.leadership_changes_at = None;
            return;
        }
        let (now, later) = (self.now, self.soon() + 2000);
        if *self.leadership_changes_at.get_or_insert(later) <= now {
            let stands = |node: &&Record| node.wants_seat && self.is_alive(node);
            let candidates: Vec<_> = self.seats().filter(stands).map(|node| node.id).collect();
            self.leader = self.rng.choice(candidates).filter(|_| self.leader.is_none());
            self.leadership_changes_at = None;
        }
    }

    fn reconcile_roles(&mut self) {
        for index in 0..self.records.len() {
            let node = &self.records[index];
            if node.wants_seat == node.has_seat || node.due_at > self.now {
                continue;
            }
            if self.leader == Some(node.id) {
                // A demoted leader hands over first.
                self.leader = None;
                return;
            }
            if !node.wants_seat || self.is_alive(node) {
                self.records[index].has_seat = node.wants_seat;
            }
        }
        self.records.retain(|node| node.has_seat || !node.is_removed);
    }
}
