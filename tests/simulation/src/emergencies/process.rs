//! One swarmctl process: the [`World`] that the real loop runs in.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use swarmctl_core::cluster::{Machines, Snapshot};
use swarmctl_core::plan::protocol::{Action, Finding, Inquiry};
use swarmctl_core::plan::record::{Goal, Operation};
use swarmctl_core::problem::{Cause, Fault, Problem};
use swarmctl_core::run::lock::Holder;
use swarmctl_core::run::{Event, World};

use super::checker::Checker;
use super::model::Model;
use super::operator;
use crate::harness::violation::uphold;
use crate::harness::{self, Simulation, is_due, timestamp};

pub type Process<'a> = harness::process::Process<'a, Model>;

#[derive(Default)]
pub struct Memory {
    /// The recovery notes that it has started from, or written.
    pub known_notes: Option<BTreeSet<u32>>,
}

impl Process<'_> {
    /// The hosts that take a recovery's notes, and this machine.
    pub fn places(&self, model: &Model) -> Vec<String> {
        let hosts = model.config.nodes.keys().filter(|name| model.reach(name).is_ok());
        hosts.chain([&self.machine]).cloned().collect()
    }
}

impl World for Process<'_> {
    fn now(&self) -> Timestamp {
        timestamp(self.model.borrow().truth.now)
    }

    fn sleep(&mut self, duration: SignedDuration) {
        self.oversleep(duration);
    }

    fn is_interrupted(&self) -> bool {
        self.has_interrupt.get()
    }

    fn is_gone(&self, holder: &Holder) -> bool {
        self.knows_as_ended(holder)
    }

    fn keep_lease(&mut self, holder: Option<&Holder>) {
        self.set_lease_keeper(holder);
    }

    /// Others come in, and hosts fail, only before a look: nobody can answer for what happens
    /// between the last look and the call.
    fn observe(&mut self, operation: &Operation) -> Snapshot {
        if is_due(&mut self.model.borrow_mut().rivals) {
            operator::intrude(self.model, &self.line);
        }
        let model = &mut *self.model.borrow_mut();
        if is_due(&mut model.failures) {
            model.strike_anyone();
        }
        model.pass(50);
        model.snapshot(
            model.config.nodes.keys().filter(|name| operation.watches(&model.config, name)),
        )
    }

    /// Writes a note to every host in reach, as the executor does.
    fn save_recovery(&mut self, operation: &Operation) -> Result<(), Fault> {
        let Some(recovery) = operation.recovery() else { return Ok(()) };
        let model = &mut *self.model.borrow_mut();
        let (places, number) = (self.places(model), model.truth.new_id());
        let known = self.memory.known_notes.get_or_insert_default();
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
                &self.line,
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
        let act = |model: &mut Model| {
            model.note(format!("> {action}"));
            model.count(format!("{} does {kind}", self.line.split(' ').next().unwrap()));
            self.take_effect(model, action)?;
            model.truth.advance(1);
            Ok(())
        };
        self.between_crash_points(kind, |model| model.unreliably(act))
    }

    fn confirm(&mut self) -> Result<(), Problem> {
        Ok(())
    }

    fn report(&mut self, operation: &Operation, event: Event) {
        self.trace(event);
        if matches!(event, Event::Started | Event::Stopped | Event::Finished) {
            self.model.borrow_mut().journals.insert(self.machine.clone(), operation.clone());
        }
    }
}
