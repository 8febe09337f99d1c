//! The start of `failover`.

use jiff::SignedDuration;

use super::{PREFLIGHT_PATIENCE, Start};
use crate::cluster::quorum::State;
use crate::plan::emergency::{self, failover};
use crate::plan::record::{Copies, Failover, GoalState};
use crate::problem::Problem;
use crate::run::drive::{Driver, LONGEST_ELECTION, Refusal};
use crate::run::lock::{self, Stored};
use crate::run::{Event, World};

impl<W: World> Driver<'_, W> {
    /// The first seconds after a failure mislead: dead managers are still listed as Reachable, and
    /// an election looks like a loss.
    pub(super) fn await_settled(&mut self) -> Result<State, Refusal> {
        let (since, deadline) = (self.world.now(), LONGEST_ELECTION.min(self.config.timeouts.raft));
        loop {
            let (state, is_settled) = self.find_out(emergency::settled)?;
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

    pub(super) fn start_failover(&mut self) -> Result<Start, Refusal> {
        let state = self.await_settled()?;
        let moves_seats = self.find_out(|context| {
            Ok(context.view().is_ok_and(|view| view.raft.loans().next().is_some()))
        })?;
        let mut seen = moves_seats.then(|| self.ledger_for_repair(false).ok()).flatten();
        match &mut seen {
            Some(seen) => self.park_unfinished(seen),
            // An unfinished operation may explain a manager that is away.
            None if state == State::Degraded => {
                self.world.read().iter_mut().for_each(|seen| self.park_unfinished(seen))
            }
            None => {}
        }
        let failover = Failover { may_move_seats: seen.is_some(), ..Failover::default() };
        let survey = self.find_out(|context| failover::survey(context, &failover))?;
        self.operation.state =
            GoalState::Failover { failover, restarts: Vec::new(), copies: Copies::default() };
        let is_idle = state == State::Healthy && survey.steps.is_empty();
        self.present(survey)?;
        Ok(if is_idle {
            Start::Nothing
        } else {
            seen.map(Box::new).map_or(Start::WithoutLock, Start::UnderLock)
        })
    }

    /// Returns the ledger, unless an operation is running or a recovery is unfinished. Only if `is_urgent`
    /// is the lock taken from a killed operation that has to be finished, which parks that one.
    pub(super) fn ledger_for_repair(&mut self, is_urgent: bool) -> Result<Stored, Problem> {
        if !is_urgent {
            let ledger = self.world.read()?.ledger;
            if ledger.holder.is_some() && ledger.operations.last().is_some_and(|it| !it.can_wait())
            {
                return Err(lock::busy(&ledger));
            }
        }
        let seen = self.await_ledger(PREFLIGHT_PATIENCE)?;
        if seen.ledger.operations.iter().any(|it| it.recovery().is_some() && !it.can_wait()) {
            seen.ledger.require_idle()?;
        }
        Ok(seen)
    }
}
