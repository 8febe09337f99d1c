//! Whether `failover --unattended` acts at all. If it finds a fault and does not, it says why.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::Start;
use crate::cluster::quorum::{State, Verdict};
use crate::plan::emergency::{self, beside, failover, seats};
use crate::plan::record::{ColdCopy, Copies, Failover, GoalState};
use crate::problem::{Cause, Hint, Problem, hint, listed, swarmctl};
use crate::run::drive::{Driver, Refusal};
use crate::run::lock::{Stored, let_it_finish};
use crate::run::{Event, World};

const HOUR: SignedDuration = SignedDuration::from_hours(1);
const POLL: SignedDuration = SignedDuration::from_secs(5);

/// What has lasted for `failover.after`.
enum Trouble {
    None,
    /// These managers are down.
    Overdue(BTreeSet<String>),
    /// Something is wrong that no restart and no stand-in would mend.
    Other,
}

/// Whether what this machine sees is too doubtful to act on.
fn is_doubtful(verdict: &Verdict) -> bool {
    matches!(verdict.state, State::CannotSee | State::WrongKey | State::Split)
}

fn declined(verdict: &Verdict, hint: &Hint) -> Refusal {
    let message = format!("nothing is done unattended: {}", verdict.summary);
    vec![Cause::Membership.problem(message, hint)]
}

impl<W: World> Driver<'_, W> {
    pub(super) fn start_unattended(&mut self) -> Result<Start, Refusal> {
        let mut failover = Failover { is_unattended: true, ..Failover::default() };
        let trouble = self.watch()?;
        if let Trouble::Overdue(names) = &trouble {
            failover.overdue.clone_from(names);
        }
        let verdict = self.find_out(|context| emergency::verdict(&context))?;
        if is_doubtful(&verdict) {
            return Err(declined(&verdict, &verdict.hint));
        }
        let is_well = matches!(trouble, Trouble::None);
        let found = verdict.has_quorum.then(|| self.ledger_for_repair(!is_well)).transpose();
        let mut seen = match (found, &trouble) {
            (Ok(seen), _) => seen,
            (Err(_), Trouble::None) => return Ok(Start::Nothing),
            // A running operation takes managers out of Raft as part of its work.
            (Err(why), Trouble::Other) if why.hint == let_it_finish() => {
                return Ok(Start::Nothing);
            }
            (Err(why), _) => {
                let summary = format!("{}; {}", verdict.summary, why.message);
                return Err(declined(&Verdict { summary, ..verdict }, &why.hint));
            }
        };
        let mut copies = Copies::default();
        let is_left_locked =
            seen.as_mut().is_some_and(|seen| self.clean_up_killed_run(seen, &mut copies));
        failover.may_move_seats = seen.is_some();
        let is_due = is_left_locked
            || (seen.is_some()
                && !self.find_out(|context| seats::steps(context, &failover))?.is_empty());
        match trouble {
            Trouble::None if !is_due => return Ok(Start::Nothing),
            Trouble::Other if !is_due => {
                let hint = self.parked.last().map_or(verdict.hint.clone(), beside::hint);
                return Err(declined(&verdict, &hint));
            }
            Trouble::Overdue(names) if !is_left_locked => {
                self.require_under_rate_limit(seen.as_ref(), &names)?
            }
            _ => {}
        }
        let mut survey = self.find_out(|context| failover::survey(context, &failover))?;
        self.operation.state = GoalState::Failover { failover, restarts: Vec::new(), copies };
        survey.assessment.checks.retain(|_| !is_left_locked);
        self.present(survey)?;
        Ok(seen.map(Box::new).map_or(Start::WithoutLock, Start::UnderLock))
    }

    /// Says whether a killed run has left something that this one is to take away.
    fn clean_up_killed_run(&mut self, seen: &mut Stored, copies: &mut Copies) -> bool {
        let ledger = &seen.ledger;
        let is_left = match ledger.operations.last() {
            Some(last) => last.can_wait(),
            None => ledger.holder.is_some(),
        };
        for killed in &ledger.operations {
            let GoalState::Backup(left) = &killed.state else { continue };
            self.report(Event::Warned(&format!(
                "the backup {} did not finish, so its lock and its copy are taken away",
                killed.id
            )));
            copies.in_hand = left.in_hand.clone().map(|copy| ColdCopy {
                is_fetched: false,
                rehearsal: None,
                ..copy
            });
        }
        self.park_unfinished(seen);
        is_left
    }

    /// Looks until all is well, or something has been wrong in every look for `failover.after`.
    fn watch(&mut self) -> Result<Trouble, Refusal> {
        let (after, mut first_look) = (self.config.failover.after, None);
        let mut down_since = BTreeMap::<String, Timestamp>::new();
        loop {
            let (verdict, down, is_ailing) = self.find_out(|context| {
                Ok((
                    emergency::verdict(&context)?,
                    seats::down(context)?,
                    seats::is_ailing(context)?,
                ))
            })?;
            if is_doubtful(&verdict) {
                return Err(declined(&verdict, &verdict.hint));
            }
            let now = self.world.now();
            let since = *first_look.get_or_insert(now);
            down_since = down
                .into_iter()
                .map(|name| (name.clone(), down_since.get(&name).copied().unwrap_or(now)))
                .collect();
            let overdue = down_since.iter().filter(|(_, at)| now.duration_since(**at) >= after);
            let overdue: BTreeSet<_> = overdue.map(|(name, _)| name.clone()).collect();
            if !overdue.is_empty() {
                return Ok(Trouble::Overdue(overdue));
            }
            if down_since.is_empty() && !is_ailing {
                return Ok(Trouble::None);
            }
            // Managers that keep coming and going do not put the end off for ever.
            let first = down_since.values().min().map_or(since, |at| (*at).min(since + after));
            let left = after - now.duration_since(first);
            if !left.is_positive() {
                return Ok(Trouble::Other);
            }
            self.world.sleep(left.min(POLL));
            self.evidence.time_passed();
        }
    }

    /// Without a quorum, only this machine's journal tells when it last acted.
    fn require_under_rate_limit(
        &self,
        seen: Option<&Stored>,
        overdue: &BTreeSet<String>,
    ) -> Result<(), Problem> {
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
            None => self
                .world
                .last_operation(|goal| matches!(GoalState::new(goal), GoalState::Failover { .. }))
                .is_some_and(|it| is_within(HOUR / most.into(), it.started_at)),
        };
        if !is_too_often {
            return Ok(());
        }
        Err(Cause::Membership.problem(
            format!(
                "nothing is done for {}, because `failover.most_per_hour` ({most}) has been \
                 reached",
                listed(overdue)
            ),
            hint!("look at it yourself: {}", swarmctl!("failover")),
        ))
    }
}
