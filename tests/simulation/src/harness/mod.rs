//! What both models share: the trace, the tally, processes with their faults, and the sweep.

pub mod command_line;
pub mod hints;
pub mod process;
pub mod sweep;
pub mod users;
pub mod violation;

use std::collections::BTreeMap;
use std::rc::Rc;

use fastrand::Rng;
use jiff::Timestamp;
use swarmctl_core::cluster::NodeId;
use swarmctl_core::config::Config;
use swarmctl_core::problem::{Cause, Fault, Problem};
use swarmctl_core::run::lock::Stored;

use process::Process;
use sweep::Tally;

pub const CLUSTER: &str = "simulated";

/// The part of a model's state that is the same in both. Times are virtual milliseconds.
#[derive(Default)]
pub struct Harness {
    pub trace: Vec<(i64, String)>,
    pub tally: Tally,
    /// Each is the number of crash points that pass before a process is stopped.
    pub crashes: Vec<usize>,
    /// One in so many of those stops is a Ctrl-C. The others are kills.
    pub interrupts_one_in: Option<u8>,
    /// The percentage of calls that fail, lose their reply or read stale data.
    pub noise: u8,
    pub last_pid: u32,
    running: Vec<u32>,
    /// The processes whose lease keeper is running.
    pub keepers: Vec<u32>,
}

impl Harness {
    pub fn new(crashes: Vec<usize>, interrupts_one_in: Option<u8>, noise: u8) -> Self {
        Self { crashes, interrupts_one_in, noise, ..Self::default() }
    }

    pub fn is_lease_kept(&self, holder: Option<u32>) -> bool {
        holder.is_some_and(|pid| self.keepers.contains(&pid))
    }
}

/// Everything that outlives a swarmctl process.
pub trait Simulation: Sized {
    /// What one process has learnt, and takes with it when it ends.
    type Memory: Default;

    fn harness(&mut self) -> &mut Harness;
    fn rng(&mut self) -> &mut Rng;
    fn config(&self) -> Rc<Config>;
    fn now(&self) -> i64;
    /// Lets time pass, in which a live holder renews its lease.
    fn pass(&mut self, millis: i64);
    /// The ledger, if a leader can be reached.
    fn ledger(&self) -> Result<&Stored, Fault>;
    fn store_ledger(&mut self, writer: u32, stored: Stored) -> Result<(), Fault>;

    /// An older ledger, if a lagging manager answers this read.
    fn stale_ledger(&mut self) -> Option<Stored> {
        None
    }

    /// Runs whenever a process sleeps or uses the ledger.
    fn on_call(&mut self) {}

    fn before_ledger_write(_process: &Process<Self>) {}

    fn on_kill(&mut self) {}

    fn note(&mut self, text: String) {
        let now = self.now();
        self.harness().trace.push((now, text));
    }

    fn count(&mut self, what: impl Into<String>) {
        self.harness().tally.add(what.into(), 1);
    }

    fn note_and_count(&mut self, what: &str) {
        self.count(what);
        self.note(what.into());
    }

    fn one_in(&mut self, n: u8) -> bool {
        self.rng().u8(..n) == 0
    }

    fn is_noisy(&mut self) -> bool {
        self.rng().u8(..100) < self.harness().noise
    }

    /// The request or its reply may be lost, and the caller cannot tell which.
    fn unreliably(
        &mut self,
        call: impl FnOnce(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        if !self.is_noisy() {
            return call(self);
        }
        if self.one_in(2) {
            self.note_and_count("a request is lost");
        } else {
            call(self)?;
            self.note_and_count("a reply is lost");
        }
        Err(problem(Cause::Docker, "the connection was lost").uncertain())
    }
}

/// Counts the first of `countdowns` down, and removes it once it has run out.
pub fn is_due(countdowns: &mut Vec<usize>) -> bool {
    match countdowns.first_mut() {
        None => false,
        Some(left @ 1..) => {
            *left -= 1;
            false
        }
        Some(_) => countdowns.remove(0) == 0,
    }
}

pub fn holder_of(stored: &Stored) -> Option<u32> {
    stored.ledger.holder.as_ref().map(|holder| holder.pid)
}

/// A renewal shows only in the version, which is what a would-be taker watches.
pub fn renew_lease(stored: &mut Stored) {
    stored.version = stored.version.map(|version| version + 1);
}

pub fn problem(cause: Cause, message: &str) -> Problem {
    cause.problem(message, "try again")
}

/// A failure of Docker that may pass.
pub fn fault(message: &str) -> Fault {
    problem(Cause::Docker, message).transient()
}

pub fn timestamp(now: i64) -> Timestamp {
    Timestamp::from_millisecond(1_800_000_000_000 + now).unwrap()
}

pub fn number(id: &NodeId) -> u32 {
    id.0.parse().unwrap_or(0)
}

pub fn labels_of(name: &str) -> BTreeMap<String, String> {
    [("rack".to_owned(), name.to_owned())].into()
}
