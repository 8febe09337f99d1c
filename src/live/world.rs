//! The loop's view of the real world.

use jiff::{SignedDuration, Timestamp};
use swarmctl_core::cluster::{Machines, Snapshot};
use swarmctl_core::plan::protocol::{Action, Finding, Inquiry};
use swarmctl_core::plan::record::{Goal, Operation};
use swarmctl_core::problem::{Fault, Problem};
use swarmctl_core::run::lock::{Holder, Store, Stored, safe_term};
use swarmctl_core::run::{Event, World};

use super::process::consent::Consent;
use super::process::{log, this_machine};
use super::store::journal::Journal;
use super::swarm::lease::Lease;
use super::{Executor, Reporter};

pub struct Live {
    pub reporter: Reporter,
    consent: Consent,
    lease: Option<Lease>,
    spans: log::Spans,
    pub executor: Executor,
}

impl Live {
    pub fn new(executor: Executor, reporter: Reporter, consent: Consent) -> Self {
        Self { reporter, consent, lease: None, spans: log::Spans::default(), executor }
    }
}

impl Store for Live {
    fn turn(&self) -> impl Sized {
        self.executor.fleet.turn()
    }

    fn read(&self) -> Result<Stored, Fault> {
        self.executor.fleet.read()
    }

    fn write(&self, stored: &Stored) -> Result<(), Fault> {
        self.executor.fleet.write(stored)
    }
}

impl World for Live {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn sleep(&mut self, duration: SignedDuration) {
        self.executor.runner.interrupt.sleep(duration.unsigned_abs());
    }

    fn is_interrupted(&self) -> bool {
        self.executor.runner.interrupt.is_raised()
    }

    fn is_gone(&self, holder: &Holder) -> bool {
        this_machine::has_lost(holder)
    }

    fn keep_lease(&mut self, holder: Option<&Holder>) {
        if let Some(lease) = self.lease.take() {
            lease.end();
        }
        self.lease = holder.map(|holder| Lease::keep(self.executor.fleet.clone(), holder.clone()));
    }

    fn observe(&mut self, operation: &Operation) -> Snapshot {
        let Executor { config, fleet, .. } = &self.executor;
        let leaving = operation.remaining().next().map(|proposal| proposal.node.as_str());
        fleet.observe(config.nodes.keys().filter(|name| operation.watches(config, name)), leaving)
    }

    fn trust(&mut self, machines: &Machines) {
        self.executor.adopt(machines);
    }

    fn save_recovery(&mut self, operation: &Operation) -> Result<(), Fault> {
        self.executor.recovery_notes.write(operation)
    }

    fn last_operation(&self, is_wanted: fn(Goal) -> bool) -> Option<Operation> {
        Journal::last_operation(&self.executor.config, is_wanted)
    }

    fn ask(&mut self, question: &str) -> Option<String> {
        self.consent.read_answer(question)
    }

    fn look(&mut self, inquiry: &Inquiry) -> Result<Finding, Fault> {
        let _span = log::look_up(inquiry);
        self.executor.look(inquiry)
    }

    fn act(&mut self, action: &Action, expires_at: Timestamp) -> Result<(), Fault> {
        let _span = log::action(action);
        if self.lease.is_some() {
            return self.executor.act(action, expires_at);
        }
        let term = safe_term(self.executor.config.timeouts.lease);
        let permit = self.executor.runner.permit.clone();
        permit.extend_during(term, || self.executor.act(action, expires_at))
    }

    fn confirm(&mut self) -> Result<(), Problem> {
        self.consent.ask()
    }

    fn report(&mut self, operation: &Operation, event: Event) {
        self.spans.follow(operation, event);
        self.reporter.report(operation, event, Timestamp::now());
    }
}
