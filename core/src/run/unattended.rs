//! Whether `failover --unattended` acts at all.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::World;
use super::drive::{Driver, PREFLIGHT_PATIENCE, Refusal};
use super::lock::Stored;
use super::session::Start;
use crate::cluster::quorum::State;
use crate::plan::emergency::{self, failover, seats};
use crate::plan::record::Goal;
use crate::problem::{Cause, Problem, listed};

const HOUR: SignedDuration = SignedDuration::from_hours(1);
const POLL: SignedDuration = SignedDuration::from_secs(5);

impl<W: World> Driver<'_, W> {
    pub(super) fn plan_unattended(&mut self) -> Result<Start, Refusal> {
        self.operation.failover.is_unattended = true;
        self.operation.failover.overdue = self.watch()?;
        let verdict = self.find_out(PREFLIGHT_PATIENCE, |context| emergency::verdict(&context))?;
        if matches!(verdict.state, State::CannotSee | State::WrongKey | State::Split) {
            let message = format!("nothing is done unattended: {}", verdict.summary);
            return Err(vec![Cause::Membership.problem(message, verdict.hint)]);
        }
        let mut seen = None;
        if verdict.has_quorum {
            let Some(free) = self.free_ledger() else { return Ok(Start::Nothing) };
            seen = Some(free);
        }
        self.operation.failover.may_move_seats = seen.is_some();
        // A run that was killed has left the lock behind, which freezes deploys.
        let is_left_locked = seen.as_ref().is_some_and(|it| it.ledger.holder.is_some());
        let is_due = is_left_locked
            || (seen.is_some() && !self.find_out(PREFLIGHT_PATIENCE, seats::steps)?.is_empty());
        if self.operation.failover.overdue.is_empty() && !is_due {
            return Ok(Start::Nothing);
        }
        if !self.operation.failover.overdue.is_empty() && !is_left_locked {
            self.require_turn(seen.as_ref()).map_err(|problem| vec![problem])?;
        }
        let mut survey = self.find_out(PREFLIGHT_PATIENCE, failover::survey)?;
        survey.problems.retain(|_| !is_left_locked);
        self.present(survey)?;
        Ok(seen.map(Box::new).map_or(Start::WithoutLock, Start::UnderLock))
    }

    /// The managers that are down in every look, from now until `failover.after` has passed.
    fn watch(&mut self) -> Result<BTreeSet<String>, Refusal> {
        let (since, mut down) = (self.world.now(), self.find_out(PREFLIGHT_PATIENCE, seats::down)?);
        loop {
            let left = self.config.failover.after - self.world.now().duration_since(since);
            if down.is_empty() || !left.is_positive() {
                return Ok(down);
            }
            self.world.sleep(left.min(POLL));
            self.evidence.time_passed();
            down = &down & &self.find_out(PREFLIGHT_PATIENCE, seats::down)?;
        }
    }

    /// Without a quorum, only this machine's journal tells when it last acted.
    fn require_turn(&self, seen: Option<&Stored>) -> Result<(), Problem> {
        let most = self.config.failover.most_per_hour.get();
        let is_within = |span, at: Timestamp| self.world.now().duration_since(at) < span;
        let is_too_often = match seen {
            Some(Stored { ledger, .. }) => {
                ledger
                    .past
                    .iter()
                    .filter(|it| it.is_unattended_repair && is_within(HOUR, it.started_at))
                    .count()
                    >= most.into()
            }
            None => self.world.last_operation().is_some_and(|it| {
                it.goal == Goal::Failover && is_within(HOUR / most.into(), it.started_at)
            }),
        };
        if !is_too_often {
            return Ok(());
        }
        Err(Cause::Membership.problem(
            format!(
                "nothing is done for {}, because `failover.most_per_hour` ({most}) has been \
                 reached",
                listed(&self.operation.failover.overdue)
            ),
            "look at it yourself: swarmctl failover",
        ))
    }
}
