//! Planning `failover` and `backup`, before anything changes.

use jiff::SignedDuration;

use crate::cluster::quorum::State;
use crate::plan::emergency::{self, Survey, backup, failover};
use crate::problem::Problem;
use crate::run::drive::{Driver, LONGEST_ELECTION, PREFLIGHT_PATIENCE, Refusal};
use crate::run::lock::{self, Ledger, Stored};
use crate::run::session::Start;
use crate::run::{Event, World};

impl<W: World> Driver<'_, W> {
    pub fn present(&mut self, survey: Survey) -> Result<(), Refusal> {
        self.report(Event::Surveyed(&survey));
        let problems = self.survey.insert(survey).problems.clone();
        if problems.is_empty() { Ok(()) } else { Err(problems) }
    }

    /// The first seconds after a failure mislead: dead managers are still listed as Reachable, and
    /// an election looks like a loss.
    pub fn let_settle(&mut self) -> Result<State, Refusal> {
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

    pub fn plan_failover(&mut self) -> Result<Start, Refusal> {
        let state = self.let_settle()?;
        let moves_seats = self.find_out(PREFLIGHT_PATIENCE, |context| {
            Ok(context.view().is_ok_and(|view| view.raft.loans().next().is_some()))
        })?;
        let mut seen = moves_seats.then(|| self.ledger_for_repair(false).ok()).flatten();
        seen.iter_mut().for_each(|seen| self.set_beside(seen));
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

    /// The ledger, unless an operation is running or a recovery is unfinished. Only if `is_urgent`
    /// is the lock taken from a killed operation that has to be finished, which parks that one.
    pub fn ledger_for_repair(&mut self, is_urgent: bool) -> Result<Stored, Problem> {
        if !is_urgent {
            let ledger = self.world.read()?.ledger;
            if ledger.holder.is_some() && ledger.operations.last().is_some_and(|it| !it.can_wait())
            {
                return Err(lock::busy(&ledger));
            }
        }
        let seen = lock::await_free(self.world, PREFLIGHT_PATIENCE)?;
        seen.ledger.require_understood()?;
        if seen.ledger.operations.iter().any(|it| it.recovery.is_some() && !it.can_wait()) {
            return Err(lock::busy(&Ledger { holder: None, ..seen.ledger }));
        }
        Ok(seen)
    }

    /// The unfinished operations stay in the ledger, and the repair keeps clear of them.
    pub fn set_beside(&mut self, seen: &mut Stored) {
        seen.ledger.put_off_what_can_wait();
        self.parked.clone_from(&seen.ledger.operations);
    }

    pub fn plan_backup(&mut self, node: Option<&String>, rehearses: bool) -> Result<(), Refusal> {
        let (survey, copy) =
            self.find_out(PREFLIGHT_PATIENCE, |context| backup::survey(context, node, rehearses))?;
        self.operation.copy = Some(copy);
        self.present(survey)
    }
}
