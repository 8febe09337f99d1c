//! Planning `failover` and `backup`, before anything changes.

use jiff::SignedDuration;

use super::drive::{Driver, LONGEST_ELECTION, PREFLIGHT_PATIENCE, Refusal};
use super::lock::{self, Stored};
use super::session::Start;
use super::{Event, World};
use crate::cluster::quorum::State;
use crate::plan::emergency::{self, Survey, backup, failover};

impl<W: World> Driver<'_, W> {
    pub(super) fn present(&mut self, survey: Survey) -> Result<(), Refusal> {
        self.report(Event::Surveyed(&survey));
        let problems = self.survey.insert(survey).problems.clone();
        if problems.is_empty() { Ok(()) } else { Err(problems) }
    }

    /// The first seconds after a failure mislead: dead managers are still listed as Reachable, and
    /// an election looks like a loss.
    pub(super) fn let_settle(&mut self) -> Result<State, Refusal> {
        let (since, deadline) = (self.world.now(), LONGEST_ELECTION.min(self.config.timeouts.raft));
        loop {
            let (state, is_settled) = self.find_out(PREFLIGHT_PATIENCE, emergency::settled)?;
            let elapsed = self.world.now().duration_since(since);
            if is_settled || elapsed >= deadline {
                return Ok(state);
            }
            self.report(Event::Waiting {
                what: "the managers' answers to settle",
                reason: None,
                elapsed,
                deadline,
            });
            self.world.sleep(SignedDuration::from_secs(1));
            self.evidence.time_passed();
        }
    }

    pub(super) fn plan_failover(&mut self) -> Result<Start, Refusal> {
        let state = self.let_settle()?;
        let moves_seats = self.find_out(PREFLIGHT_PATIENCE, |context| {
            Ok(context.view().is_ok_and(|view| view.raft.loans().next().is_some()))
        })?;
        let seen = if moves_seats { self.free_ledger() } else { None };
        self.operation.failover.may_move_seats = seen.is_some();
        let survey = self.find_out(PREFLIGHT_PATIENCE, failover::survey)?;
        let is_idle = state == State::Healthy && survey.steps.is_empty();
        self.present(survey)?;
        Ok(if is_idle {
            Start::Nothing
        } else {
            seen.map(Box::new).map_or(Start::WithoutLock, Start::UnderLock)
        })
    }

    /// The ledger, unless another operation is running or unfinished, or it cannot be read.
    pub(super) fn free_ledger(&mut self) -> Option<Stored> {
        let is_free = |stored: &mut Stored| {
            stored.ledger.put_off_what_can_wait();
            stored.ledger.is_idle()
        };
        if !is_free(&mut self.world.read().ok()?) {
            return None;
        }
        let mut seen = lock::await_free(self.world, PREFLIGHT_PATIENCE).ok()?;
        is_free(&mut seen).then_some(seen)
    }

    pub fn plan_backup(&mut self, node: Option<&String>) -> Result<(), Refusal> {
        let (survey, copy) =
            self.find_out(PREFLIGHT_PATIENCE, |context| backup::survey(context, node))?;
        self.operation.copy = Some(copy);
        self.present(survey)
    }
}
