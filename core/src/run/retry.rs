//! Bounded backoff for faults that may pass.

use jiff::{SignedDuration, Timestamp};

use super::{Event, World};
use crate::plan::record::Operation;
use crate::problem::{Fault, Problem};

const FIRST_PAUSE: SignedDuration = SignedDuration::from_millis(200);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_secs(10);

pub struct Backoff {
    budget: SignedDuration,
    first_failure: Option<Timestamp>,
    pause: SignedDuration,
    heeds_interrupt: bool,
}

impl Backoff {
    pub fn new(budget: SignedDuration) -> Self {
        Self { budget, first_failure: None, pause: FIRST_PAUSE, heeds_interrupt: true }
    }

    /// Makes a backoff that goes on after Ctrl-C, for tidying up.
    pub fn despite_interrupt(budget: SignedDuration) -> Self {
        Self { heeds_interrupt: false, ..Self::new(budget) }
    }

    /// Sleeps before the next try, or gives the problem back when there is to be none.
    pub fn pause(
        &mut self,
        world: &mut impl World,
        operation: &Operation,
        fault: Fault,
    ) -> Result<(), Problem> {
        let now = world.now();
        let left = self.budget - now.duration_since(*self.first_failure.get_or_insert(now));
        let asked = fault.retry_after.and_then(|after| SignedDuration::try_from(after).ok());
        let Some(pause) = asked
            .map(|asked| asked.max(self.pause))
            .filter(|pause| *pause <= left && !(self.heeds_interrupt && world.is_interrupted()))
        else {
            return Err(fault.problem);
        };
        world.report(operation, Event::Retrying(&fault.problem));
        world.sleep(pause);
        self.pause = (self.pause * 2).min(LONGEST_PAUSE);
        Ok(())
    }

    pub fn persist<W: World, T>(
        mut self,
        world: &mut W,
        operation: &Operation,
        mut attempt: impl FnMut(&mut W) -> Result<T, Fault>,
    ) -> Result<T, Problem> {
        loop {
            match attempt(world) {
                Ok(value) => return Ok(value),
                Err(fault) => self.pause(world, operation, fault)?,
            }
        }
    }
}
