//! Everything that outlives a swarmctl process.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use fastrand::Rng;
use swarmctl_core::config::Config;
use swarmctl_core::plan::record::Operation;
use swarmctl_core::problem::Fault;
use swarmctl_core::run::lock::Stored;

use super::checker::Checker;
use super::errand::Errand;
use super::process::{Memory, Process, reach_leader};
use super::setup::Setup;
use super::swarm::Swarm;
use crate::harness::violation::uphold;
use crate::harness::{Harness, Simulation, holder_of, renew_lease};

/// One machine's known_hosts and ssh config, by node.
#[derive(Clone)]
pub struct SshFiles {
    pub pins: BTreeMap<String, u32>,
    pub more_pins: BTreeMap<String, u32>,
    pub addresses: BTreeMap<String, u32>,
}

pub struct Model {
    pub harness: Harness,
    /// Its faults are used up as they happen. The harness has taken over its crashes and noise.
    pub setup: Setup,
    /// swarmctl.toml, which both machines share.
    pub config: Rc<Config>,
    /// The record of a process that was killed before the config could follow it.
    pub unfollowed: Vec<Operation>,
    pub swarm: Swarm,
    /// Each machine's files, which count for servers that make their own keys.
    pub ssh_files: BTreeMap<String, SshFiles>,
    pub checker: Checker,
    pub stored: Stored,
    pub stored_before: Stored,
    pub state_serial: u32,
    pub github_returns_at: i64,
    /// When each verification run ends.
    pub runs: Vec<i64>,
    /// The operators abort at most once.
    pub has_aborted: bool,
    /// The constraints that a plan or a report has said will stay.
    pub announced: BTreeSet<String>,
    pub calls: usize,
}

impl Model {
    pub fn new(setup: Setup) -> Self {
        let mut checker = Checker::default();
        checker.may_grow_from_one = setup.managers == 1;
        checker.has_stand_in = setup.has_stand_in;
        checker.expects_kept_seat = setup.errand == Errand::Roll;
        let swarm = Swarm::new(&setup);
        let pins: BTreeMap<_, _> =
            swarm.hosts.iter().map(|(name, host)| (name.clone(), host.key)).collect();
        let files = SshFiles { addresses: pins.clone(), pins, more_pins: BTreeMap::new() };
        Self {
            harness: Harness::new(
                setup.crashes.clone(),
                (setup.noise > 0).then_some(3),
                setup.noise,
            ),
            config: setup.config().into(),
            unfollowed: Vec::new(),
            swarm,
            ssh_files: (0..2).map(|number| (format!("machine {number}"), files.clone())).collect(),
            setup,
            checker,
            stored: Stored::default(),
            stored_before: Stored::default(),
            state_serial: 0,
            github_returns_at: 0,
            runs: Vec::new(),
            has_aborted: false,
            announced: BTreeSet::new(),
            calls: 0,
        }
    }

    pub fn holder(&self) -> Option<u32> {
        holder_of(&self.stored)
    }

    /// Kills a host, for a while or for good.
    pub fn strike(&mut self, prefers_target: bool) {
        // Swarm itself would restart an unpinned service without its data.
        let is_pinned = self
            .swarm
            .database
            .as_ref()
            .is_none_or(|it| it.service.spec.is_pinned() || it.service.spec.replicas == 0);
        let may_die = |name: &&String| is_pinned || !self.swarm.holds_data(name);
        let names: Vec<_> = self.swarm.hosts.keys().filter(may_die).cloned().collect();
        let target = names.iter().find(|name| prefers_target && **name == self.setup.targets[0]);
        let name = target.or_else(|| self.swarm.rng.choice(&names)).unwrap();
        let returns_after = self.one_in(2).then(|| self.swarm.rng.i64(3000..40_000));
        self.swarm.kill(name, returns_after);
        self.note_and_count("a host dies");
        (self.checker.has_stand_in, self.checker.has_seen_death) = (false, true);
        self.note(format!("{name} dies; returns after {returns_after:?}"));
    }

    pub fn start_run(&mut self) {
        let ends_at = self.swarm.soon();
        self.runs.push(ends_at);
    }
}

impl Simulation for Model {
    type Memory = Memory;

    fn harness(&mut self) -> &mut Harness {
        &mut self.harness
    }

    fn rng(&mut self) -> &mut Rng {
        &mut self.swarm.rng
    }

    fn config(&self) -> Rc<Config> {
        self.config.clone()
    }

    fn now(&self) -> i64 {
        self.swarm.now
    }

    fn pass(&mut self, millis: i64) {
        self.swarm.advance(millis);
        if self.swarm.is_writable() && self.harness.is_lease_kept(self.holder()) {
            renew_lease(&mut self.stored);
        }
    }

    fn ledger(&self) -> Result<&Stored, Fault> {
        reach_leader(self).map(|()| &self.stored)
    }

    fn store_ledger(&mut self, writer: u32, stored: Stored) -> Result<(), Fault> {
        if self.holder().is_some_and(|holder| holder != writer) {
            uphold(self.checker.takeover(self.harness.is_lease_kept(self.holder())));
            self.note_and_count("the lock is taken over");
        }
        self.stored_before = std::mem::replace(&mut self.stored, stored);
        Ok(())
    }

    fn stale_ledger(&mut self) -> Option<Stored> {
        (self.is_noisy() && self.one_in(3)).then(|| {
            self.note_and_count("a stale ledger");
            self.stored_before.clone()
        })
    }

    fn on_call(&mut self) {
        uphold(self.checker.call(&self.swarm));
        self.calls += 1;
        if self.setup.deaths.contains(&self.calls) {
            self.strike(false);
        }
    }

    fn before_ledger_write(process: &Process) {
        process.meet_rival(true);
    }

    fn on_kill(&mut self) {
        if std::mem::take(&mut self.setup.has_death_in_crash) {
            let prefers_target = self.one_in(2);
            self.strike(prefers_target);
        }
    }
}
