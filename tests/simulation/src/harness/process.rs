//! One swarmctl process: how it starts and ends, how it is stopped, and its use of the ledger.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;

use jiff::SignedDuration;
use swarmctl_core::config::Config;
use swarmctl_core::problem::{Fault, Problem};
use swarmctl_core::run::lock::{Holder, Store, Stored};
use swarmctl_core::run::{Event, Outcome, Request, World, execute};

use super::{Simulation, fault, is_due};

/// Oversleeping is always possible, and keeps the number of polls down.
pub const SHORTEST_SLEEP: i64 = 1000;

/// The payload that ends a process from within a call.
struct Kill;

/// Each model makes this a [`World`].
pub struct Process<'a, M: Simulation> {
    pub model: &'a RefCell<M>,
    pub config: Rc<Config>,
    /// The command line, less the program's name.
    pub line: String,
    pub pid: u32,
    pub machine: String,
    pub started_at: i64,
    pub memory: M::Memory,
    pub has_interrupt: Cell<bool>,
}

impl<'a, M: Simulation> Process<'a, M> {
    pub fn new(cell: &'a RefCell<M>, pid: u32, machine: String) -> Self {
        let model = cell.borrow();
        Self {
            model: cell,
            config: model.config(),
            line: String::new(),
            pid,
            machine,
            started_at: model.now(),
            memory: M::Memory::default(),
            has_interrupt: Cell::new(false),
        }
    }

    /// Starts the next process, on either of two machines.
    pub fn start(cell: &'a RefCell<M>, line: &str) -> Self {
        let mut model = cell.borrow_mut();
        model.harness().last_pid += 1;
        let (pid, machine) = (model.harness().last_pid, format!("machine {}", model.rng().u8(..2)));
        model.note(format!("$ swarmctl {line} (process {pid} on {machine})"));
        drop(model);
        Self { line: line.into(), ..Self::new(cell, pid, machine) }
    }

    pub fn holder(&self) -> Holder {
        let (machine, lease) = (self.machine.clone(), self.config.timeouts.lease);
        Holder { machine, pid: self.pid, lease, ..Holder::default() }
    }

    /// Runs the real loop. `None` means that the process was killed.
    pub fn run(&mut self, request: &Request) -> Option<Outcome>
    where
        Self: World,
    {
        let config = self.config.clone();
        self.model.borrow_mut().harness().running.push(self.pid);
        let ended = catch_unwind(AssertUnwindSafe(|| execute(self, &config, request)));
        self.set_lease_keeper(None);
        let mut model = self.model.borrow_mut();
        model.harness().running.retain(|other| *other != self.pid);
        let outcome = match ended {
            Ok(outcome) => outcome,
            Err(payload) if payload.is::<Kill>() => return None,
            Err(payload) => resume_unwind(payload),
        };
        for Problem { message, hint, .. } in &outcome.problems {
            model.note(format!("error: {message}; hint: {}", hint.text()));
        }
        Some(outcome)
    }

    /// Here the process may be killed, or get a Ctrl-C.
    pub fn crash_point(&self, model: &mut M, when: &str, what: &str) {
        if !is_due(&mut model.harness().crashes) {
            return;
        }
        if model.harness().interrupts_one_in.is_some_and(|n| model.one_in(n)) {
            model.note_and_count("Ctrl-C");
            return self.has_interrupt.set(true);
        }
        model.note_and_count(&format!("killed {when} {what}"));
        model.on_kill();
        resume_unwind(Box::new(Kill));
    }

    /// Makes a call with a crash point on either side of it.
    pub fn between_crash_points<T>(&self, what: &str, call: impl FnOnce(&mut M) -> T) -> T {
        let model = &mut *self.model.borrow_mut();
        model.on_call();
        self.crash_point(model, "before", what);
        let outcome = call(model);
        self.crash_point(model, "after", what);
        outcome
    }

    pub fn oversleep(&self, duration: SignedDuration) {
        let model = &mut *self.model.borrow_mut();
        model.on_call();
        model.pass(i64::try_from(duration.as_millis()).unwrap().max(SHORTEST_SLEEP));
    }

    pub fn knows_as_ended(&self, holder: &Holder) -> bool {
        holder.machine == self.machine
            && !self.model.borrow_mut().harness().running.contains(&holder.pid)
    }

    pub fn set_lease_keeper(&self, holder: Option<&Holder>) {
        let mut model = self.model.borrow_mut();
        let keepers = &mut model.harness().keepers;
        keepers.retain(|pid| *pid != self.pid);
        keepers.extend(holder.map(|holder| holder.pid));
    }

    pub fn trace(&self, event: Event) {
        let text = match event {
            Event::Failed(_, problem) => format!("failed: {}", problem.message),
            Event::Recorded(fact, node) => fact.describe(node),
            _ => return,
        };
        self.model.borrow_mut().note(text);
    }
}

impl<M: Simulation> Store for Process<'_, M> {
    fn read(&self) -> Result<Stored, Fault> {
        let model = &mut *self.model.borrow_mut();
        model.on_call();
        let latest = model.ledger()?.clone();
        Ok(model.stale_ledger().unwrap_or(latest))
    }

    fn write(&self, stored: &Stored) -> Result<(), Fault> {
        M::before_ledger_write(self);
        let write = |model: &mut M| {
            if stored.version != model.ledger()?.version {
                return Err(fault("update out of sequence"));
            }
            let version = Some(stored.version.unwrap_or(0) + 1);
            model.store_ledger(self.pid, Stored { version, ledger: stored.ledger.clone() })
        };
        self.between_crash_points("a ledger write", |model| model.unreliably(write))
    }
}
