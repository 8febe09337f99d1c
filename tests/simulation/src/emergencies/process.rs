//! One swarmctl process: the [`World`] that the real loop runs in.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::panic::resume_unwind;

use jiff::{SignedDuration, Timestamp};
use swarmctl_core::cluster::{Machines, Snapshot};
use swarmctl_core::plan::protocol::{Action, Finding, Inquiry};
use swarmctl_core::plan::record::{Goal, Operation};
use swarmctl_core::problem::{Cause, Fault, Problem};
use swarmctl_core::run::lock::{Holder, Store, Stored};
use swarmctl_core::run::{Event, World};

use super::checker::Checker;
use super::model::{Crash, Model, uphold};
use super::{observed, operator};

pub struct Process<'a> {
    pub model: &'a RefCell<Model>,
    pub line: &'a str,
    pub pid: u32,
    pub machine: String,
    pub started_at: i64,
    /// The recovery notes that it has started from, or written.
    pub known_notes: Option<BTreeSet<u32>>,
    pub is_interrupted: Cell<bool>,
}

pub fn fault(message: &str) -> Fault {
    Cause::Docker.problem(message, "try again").transient()
}

/// Whether the first of `countdowns` has run out now.
fn is_due(countdowns: &mut Vec<usize>) -> bool {
    match countdowns.first_mut() {
        None => false,
        Some(left @ 1..) => {
            *left -= 1;
            false
        }
        Some(_) => countdowns.remove(0) == 0,
    }
}

impl Process<'_> {
    /// Here the process may be killed, or get a Ctrl-C.
    fn crash_point(&self, model: &mut Model, place: String) {
        if !is_due(&mut model.crashes) {
            return;
        }
        if model.one_in(6) {
            return self.is_interrupted.set(true);
        }
        model.note(format!("killed {place}"));
        model.count(format!("killed {place}"));
        resume_unwind(Box::new(Crash));
    }

    /// The request or its reply may be lost, and the process killed on either side of it.
    fn unreliably(
        &self,
        what: &str,
        call: impl FnOnce(&mut Model) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let model = &mut *self.model.borrow_mut();
        self.crash_point(model, format!("before {what}"));
        let is_noisy = model.rng.u8(..100) < model.noise;
        let outcome = if is_noisy && model.rng.bool() { Ok(()) } else { call(model) };
        self.crash_point(model, format!("after {what}"));
        outcome.and(if is_noisy {
            Err(fault("the connection was lost").problem.uncertain())
        } else {
            Ok(())
        })
    }

    /// The hosts that take a recovery's notes, and this machine.
    pub fn places(&self, model: &Model) -> Vec<String> {
        let hosts = model.config.nodes.keys().filter(|name| model.reach(name).is_ok());
        hosts.chain([&self.machine]).cloned().collect()
    }
}

impl Store for Process<'_> {
    fn read(&self) -> Result<Stored, Fault> {
        let model = self.model.borrow();
        Ok(Stored::clone(&model.reach_cluster()?.log.ledger))
    }

    fn write(&self, stored: &Stored) -> Result<(), Fault> {
        self.unreliably("a ledger write", |model| {
            if stored.version != model.reach_cluster()?.log.ledger.version {
                return Err(fault("update out of sequence"));
            }
            let next = Stored {
                version: Some(stored.version.unwrap_or(0) + 1),
                ledger: stored.ledger.clone(),
            };
            model
                .truth
                .commit(|log| {
                    log.ledger = next.into();
                    Ok(())
                })
                .map_err(fault)
        })
    }
}

impl World for Process<'_> {
    fn now(&self) -> Timestamp {
        observed::timestamp(self.model.borrow().truth.now)
    }

    fn sleep(&mut self, duration: SignedDuration) {
        self.model.borrow_mut().pass(i64::try_from(duration.as_millis()).unwrap().max(1000));
    }

    fn is_interrupted(&self) -> bool {
        self.is_interrupted.get()
    }

    fn is_gone(&self, holder: &Holder) -> bool {
        holder.machine == self.machine && !self.model.borrow().running.contains(&holder.pid)
    }

    fn keep_lease(&mut self, holder: Option<&Holder>) {
        let keepers = &mut self.model.borrow_mut().keepers;
        keepers.retain(|pid| *pid != self.pid);
        keepers.extend(holder.map(|holder| holder.pid));
    }

    /// Others come in, and hosts fail, only before a look: nobody can answer for what happens
    /// between the last look and the call.
    fn observe(&mut self, operation: &Operation) -> Snapshot {
        if is_due(&mut self.model.borrow_mut().rivals) {
            operator::intrude(self.model, self.line);
        }
        let model = &mut *self.model.borrow_mut();
        if is_due(&mut model.failures) {
            let names: Vec<_> =
                model.config.managers().chain(&model.config.cluster.stand_ins).cloned().collect();
            let (name, kind) =
                (model.rng.choice(names).unwrap(), model.rng.choice([0, 0, 2, 3, 6]).unwrap());
            model.strike(&name, kind);
        }
        model.pass(50);
        model.snapshot(
            model.config.nodes.keys().filter(|name| operation.watches(&model.config, name)),
        )
    }

    /// As `src/live/swarm/recovery_notes.rs` does.
    fn save_recovery(&mut self, operation: &Operation) -> Result<(), Fault> {
        let Some(recovery) = operation.recovery() else { return Ok(()) };
        let model = &mut *self.model.borrow_mut();
        let (places, number) = (self.places(model), model.truth.new_id());
        let known = self.known_notes.get_or_insert_default();
        let mut on_hosts = places
            .iter()
            .filter(|place| **place != self.machine)
            .filter_map(|place| model.notes.get(place));
        if on_hosts.any(|(number, _)| !known.contains(number)) {
            return Err(Cause::Lock
                .problem(
                    "another `dr` has changed the record",
                    "agree on who runs it, then: swarmctl dr",
                )
                .permanent());
        }
        known.insert(number);
        if !recovery.is_from_backup() {
            model.reach(&recovery.survivor)?;
        }
        model.notes.extend(places.into_iter().map(|place| (place, (number, operation.clone()))));
        Ok(())
    }

    fn last_operation(&self, is_wanted: fn(Goal) -> bool) -> Option<Operation> {
        self.model.borrow().journals.get(&self.machine).filter(|it| is_wanted(it.goal())).cloned()
    }

    /// The operator takes any survivor that is offered, and types what is asked for.
    fn ask(&mut self, question: &str) -> Option<String> {
        let model = &mut *self.model.borrow_mut();
        let answer = match question.split_once("survivor (") {
            Some((_, rest)) => {
                let offered: Vec<_> = rest.split(')').next()?.split(", ").collect();
                offered
                    .iter()
                    .for_each(|it| uphold(Checker::offered_as_survivor(&model.truth, it)));
                model.rng.choice(offered)?
            }
            None => question.split('`').nth(1)?,
        };
        if ["give up", "lost for good"].iter().any(|words| question.contains(words)) {
            model.checker.named_as_lost(&model.truth, answer);
            uphold(model.checker.asked_to_give_up(
                &model.truth,
                answer,
                self.line,
                self.started_at,
            ));
        }
        model.note(format!("{question}{answer}"));
        Some(answer.into())
    }

    fn look(&mut self, inquiry: &Inquiry) -> Result<Finding, Fault> {
        self.answer(inquiry)
    }

    fn trust(&mut self, _machines: &Machines) {}

    fn act(&mut self, action: &Action, _expires_at: Timestamp) -> Result<(), Fault> {
        let kind = format!("{action:?}");
        let kind = kind.split([' ', '(']).next().unwrap();
        self.unreliably(kind, |model| {
            model.note(format!("> {action}"));
            model.count(format!("{} does {kind}", self.line.split(' ').next().unwrap()));
            self.take_effect(model, action)?;
            model.truth.advance(1);
            Ok(())
        })
    }

    fn confirm(&mut self) -> Result<(), Problem> {
        Ok(())
    }

    fn report(&mut self, operation: &Operation, event: Event) {
        let model = &mut *self.model.borrow_mut();
        match event {
            Event::Failed(_, problem) => model.note(format!("failed: {}", problem.message)),
            Event::Recorded(fact, node) => model.note(fact.describe(node)),
            Event::Started | Event::Stopped | Event::Finished => {
                drop(model.journals.insert(self.machine.clone(), operation.clone()))
            }
            _ => {}
        }
    }
}
