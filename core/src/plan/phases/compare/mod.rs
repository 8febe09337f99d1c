//! Comparing what the swarm does for its users with what it did before, at the end of every job
//! and every goal.
//!
//! Known cures are applied, and what may clear by itself is given time. A job then stops while
//! something is worse, so that the next one does not begin. An abort, a repair of the quorum and a
//! backup cannot be taken any further, so they end all the same, and fail.

pub mod before;
pub mod checks;
mod containers;
mod flaw;
pub mod paths;
mod restored;
mod services;
mod stakes;

use std::collections::BTreeSet;

use super::{cut_off, replicas};
use crate::cluster::health::{Health, Kind, Scope};
use crate::plan::protocol::{Context, Fact, Phase, Step, View, WaitKind};
use crate::plan::record::{Before, Compared, GoalState, Operation};
use crate::problem::Problem;
use flaw::Tally;
use stakes::Stakes;

/// A record is stored in the ledger, which is small.
const MOST_NAMED: usize = 8;

/// A recovery's jobs leave the swarm unfinished, so it is compared as a whole.
fn is_due(operation: &Operation, step: &Step) -> bool {
    let is_done = matches!(step, Step::Done);
    match &operation.state {
        _ if operation.checkup.is_compared => false,
        GoalState::Jobs { .. } => step.ends_job(),
        GoalState::Failover { failover, .. } => is_done && failover.has_acted,
        GoalState::Backup(_) => is_done && operation.checkup.before.is_some(),
        GoalState::Recovery { .. } => is_done,
        GoalState::Mend(mending) => is_done && !mending.leads_on,
        GoalState::KeyPush(_) => false,
    }
}

/// Makes the comparison, if `step` would end a job or a goal.
pub fn before_end(context: Context, step: &Step) -> Phase {
    if !is_due(context.operation, step) {
        return Ok(());
    }
    let view = context.await_leader()?;
    let stakes = Stakes::of(&view);
    let mut tally = Tally::new(&view, &stakes);

    let short = services::compare(&view, &stakes, &mut tally)?;
    let mut missing = containers::compare(&view, &mut tally)?;
    missing.extend(restored::compare(&view, &mut tally)?);
    let health = probe(&view, &mut tally)?;
    let mut compared = Compared::default();
    if let Some(health) = health {
        if stakes.is_recovery {
            cut_off::restart(&view, health)?;
        }
        let named = short.names.iter().chain(&missing).collect();
        paths::compare(&view, &stakes, health, &named, &mut tally)?;
        compared.overlay = paths::summary(&view, &stakes, health)?;
        compared.after = Some(Before::of(health, view.snapshot.now));
    }
    let failing_checks = checks::compare(&view, &stakes, &mut tally)?;

    if let Some(work) = stakes.work {
        replicas::note_down(&view, work)?;
    }
    if stakes.can_stop && !tally.worse.is_empty() {
        return Err(Step::Refuse(tally.worse));
    }
    let others = health.into_iter().flat_map(|it| also_wrong(it, &short.down, &tally.worse));
    compared.also_wrong = first_few(others.chain(tally.excused.iter().cloned()));
    compared.has_passed_checks = !view.config.checks.after.is_empty() && failing_checks == 0;
    compared.services_down = short.down;
    compared.replicas = restored::replicas(&view)?;
    compared.worse = tally.worse;
    Err(Fact::Compared(Box::new(compared)).into())
}

/// The step that ends the operation: a failure, if it has left something worse.
pub fn verdict(operation: &Operation, step: Step) -> Step {
    match step {
        Step::Done if !operation.checkup.worse.is_empty() => {
            Step::Refuse(operation.checkup.worse.clone())
        }
        step => step,
    }
}

fn probe<'a>(view: &View<'a>, tally: &mut Tally) -> Phase<Option<&'a Health>> {
    let health = view.health(Scope::All)?;
    if let Err(problem) = health {
        let flaw = paths::flaw(problem.clone(), "the swarm's health to be known");
        tally.settle(vec![flaw.given(Some(WaitKind::Overlay))])?;
    }
    Ok(health.ok())
}

/// The defects and gaps that neither an error nor the list of services that are down names.
fn also_wrong(health: &Health, down: &BTreeSet<String>, worse: &[Problem]) -> Vec<String> {
    let defects = health
        .defects
        .iter()
        .filter(|it| it.subject.kind != Kind::Replicas || it.services.is_disjoint(down));
    let gaps = health.open_gaps().map(ToString::to_string);
    let is_new = |text: &String| worse.iter().all(|problem| problem.message != *text);
    defects.map(|it| it.message.clone()).chain(gaps).filter(is_new).collect()
}

/// Cuts a long list short, and says how many more there are.
pub fn first_few(all: impl Iterator<Item = String>) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let mut all: Vec<_> = all.filter(|text| seen.insert(text.clone())).collect();
    if all.len() > MOST_NAMED {
        let more = all.split_off(MOST_NAMED - 1).len();
        all.push(format!("{more} more faults"));
    }
    all
}
