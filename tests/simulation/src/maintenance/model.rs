//! Everything that outlives a swarmctl process.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::resume_unwind;
use std::rc::Rc;

use swarmctl_core::config::Config;
use swarmctl_core::plan::record::Operation;
use swarmctl_core::run::lock::Stored;

use super::checker::{Checker, Verdict};
use super::setup::Setup;
use super::swarm::Swarm;

/// The payloads that end a process from within a call.
pub struct Crash;
pub struct Violation(pub String);

/// How often each thing happened.
pub type Tally = BTreeMap<(&'static str, &'static str), usize>;

/// One machine's known_hosts and ssh config, by node.
#[derive(Clone)]
pub struct SshFiles {
    pub pins: BTreeMap<String, u32>,
    pub more_pins: BTreeMap<String, u32>,
    pub addresses: BTreeMap<String, u32>,
}

pub struct Model {
    /// Its faults are used up as they happen.
    pub setup: Setup,
    /// swarmctl.toml, which both machines share.
    pub config: Rc<Config>,
    /// The record of a process that was killed before the config could follow it.
    pub unfollowed: Vec<Operation>,
    pub swarm: Swarm,
    /// By machine. They count for servers that make their own keys.
    pub ssh_files: BTreeMap<String, SshFiles>,
    pub checker: Checker,
    pub stored: Stored,
    pub stored_before: Stored,
    /// The processes whose lease keeper is running.
    pub keepers: Vec<u32>,
    pub state_serial: u32,
    pub github_returns_at: i64,
    /// When each verification run ends.
    pub runs: Vec<i64>,
    /// The operators abort at most once.
    pub has_aborted: bool,
    /// The constraints that a plan or a report has said will stay.
    pub announced: BTreeSet<String>,
    pub calls: usize,
    pub last_pid: u32,
    pub running: Vec<u32>,
    pub trace: Vec<(i64, String)>,
    pub tally: Tally,
}

pub fn uphold(verdict: Verdict) {
    if let Err(why) = verdict {
        resume_unwind(Box::new(Violation(why)));
    }
}

impl Model {
    pub fn new(setup: Setup) -> Self {
        let mut checker = Checker::default();
        checker.may_grow_from_one = setup.managers == 1;
        checker.has_stand_in = setup.has_stand_in;
        let swarm = Swarm::new(&setup);
        let pins: BTreeMap<_, _> =
            swarm.hosts.iter().map(|(name, host)| (name.clone(), host.key)).collect();
        let files = SshFiles { addresses: pins.clone(), pins, more_pins: BTreeMap::new() };
        Self {
            config: setup.config().into(),
            unfollowed: Vec::new(),
            swarm,
            ssh_files: (0..2).map(|number| (format!("machine {number}"), files.clone())).collect(),
            setup,
            checker,
            stored: Stored::default(),
            stored_before: Stored::default(),
            keepers: Vec::new(),
            state_serial: 0,
            github_returns_at: 0,
            runs: Vec::new(),
            has_aborted: false,
            announced: BTreeSet::new(),
            calls: 0,
            last_pid: 0,
            running: Vec::new(),
            trace: Vec::new(),
            tally: Tally::new(),
        }
    }

    pub fn note(&mut self, text: String) {
        self.trace.push((self.swarm.now, text));
    }

    pub fn count(&mut self, what: &'static str, which: &'static str) {
        *self.tally.entry((what, which)).or_default() += 1;
        self.note(format!("{what} {which}"));
    }

    pub fn one_in(&mut self, n: u8) -> bool {
        self.swarm.rng.u8(..n) == 0
    }

    pub fn is_noisy(&mut self) -> bool {
        self.swarm.rng.u8(..100) < self.setup.noise
    }

    pub fn holder(&self) -> Option<u32> {
        self.stored.ledger.holder.as_ref().map(|holder| holder.pid)
    }

    /// Lets time pass, in which a live holder renews its lease.
    pub fn pass(&mut self, millis: i64) {
        self.swarm.advance(millis);
        if self.swarm.is_writable() && self.holder().is_some_and(|pid| self.keepers.contains(&pid))
        {
            self.stored.version = self.stored.version.map(|version| version + 1);
        }
    }

    pub fn call(&mut self) {
        uphold(self.checker.call(&self.swarm));
        self.calls += 1;
        if self.setup.deaths.contains(&self.calls) {
            self.strike(false);
        }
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
        self.count("fault", "death");
        (self.checker.has_stand_in, self.checker.has_seen_death) = (false, true);
        self.note(format!("{name} dies; returns after {returns_after:?}"));
    }

    pub fn start_run(&mut self) {
        let ends_at = self.swarm.soon();
        self.runs.push(ends_at);
    }
}
