//! The sweeps of planned work.

use std::ops::Range;

use swarmctl_simulation::harness::sweep::{Tally, chosen_seed, sweep};
use swarmctl_simulation::maintenance::actions::{
    FIRST_KIND_IN_PLACE, FIRST_KIND_OF_HABITS, KINDS, KINDS_OF_REPLACE,
};
use swarmctl_simulation::maintenance::errand::Errand;
use swarmctl_simulation::maintenance::operator::{self, Ending};
use swarmctl_simulation::maintenance::setup::{
    FIRST_IN_PLACE, FIRST_WITH_BALANCER, FIRST_WITH_HABITS, FIRST_WITH_STORE, REPLACE_RUNS, Setup,
};
use swarmctl_simulation::maintenance::terraform::STAGES;

const RUNS: u64 = FIRST_WITH_STORE + 500;

fn run_all(seeds: Range<u64>) -> Option<Tally> {
    assert!(chosen_seed().is_none_or(|seed| seed < RUNS), "SIMULATION_SEED must be below {RUNS}");
    sweep(seeds, |seed| Ok(operator::run(&Setup::random(seed))?.1.harness.tally))
        .inspect(|tally| println!("{tally}"))
}

/// What every sweep must meet: each fault at each of these kinds of action, and `more`.
fn expected(kinds: &[&str], more: &[&str]) -> impl Iterator<Item = String> {
    let common = [
        "killed before a ledger write",
        "killed after a ledger write",
        "Ctrl-C",
        "a host dies",
        "a request is lost",
        "a reply is lost",
        "a stale ledger",
        "a stale node list",
        "a rival of a live holder",
        "a rival of a suspended holder",
        "the lock is taken over",
        "the operator repairs beside a parked operation",
    ];
    let faults = ["killed before", "killed after", "too late for"];
    (kinds.iter().flat_map(move |kind| faults.map(|fault| format!("{fault} {kind}"))))
        .chain(common.into_iter().chain(more.iter().copied()).map(String::from))
}

fn endings(errands: &[Errand], endings: &[Ending]) -> impl Iterator<Item = String> {
    errands.iter().flat_map(|errand| {
        endings.iter().map(|ending| format!("{} ends as {ending:?}", errand.name()))
    })
}

#[test]
fn seeded_runs_of_replace_keep_every_invariant() {
    let Some(tally) = run_all(0..REPLACE_RUNS) else { return };
    let more = [
        "a stale plan",
        "a failed apply",
        "a wrong key",
        "GitHub is down",
        "the operator starts the run by hand",
    ];
    let expected = expected(&KINDS[..KINDS_OF_REPLACE], &more)
        .chain(STAGES.map(|stage| format!("killed before {stage}")))
        .chain(endings(&[Errand::Replace], &[Ending::Completed, Ending::Aborted, Ending::Refused]));
    tally.assert_not_vacuous(10, expected);
}

#[test]
fn seeded_runs_of_other_goals_keep_every_invariant() {
    let Some(tally) = run_all(REPLACE_RUNS..FIRST_WITH_HABITS) else { return };
    let errands = [
        Errand::ReplaceWorker,
        Errand::Drain,
        Errand::Activate,
        Errand::Add,
        Errand::Retire,
        Errand::ReplaceWith,
        Errand::Managers(3),
    ];
    let more = [
        "killed during move data",
        "swarmctl does tie",
        "the data is redeployed",
        "the data is copied again",
        "the data has a container of the same name",
        "the data is given up",
        "the operator moves DNS",
        "the operator mends the newcomer",
        "the operator mends a path",
    ];
    let expected = expected(&KINDS[KINDS_OF_REPLACE..FIRST_KIND_OF_HABITS], &more)
        .chain(endings(&errands, &[Ending::Completed, Ending::Aborted]))
        .chain(endings(&[Errand::Drain, Errand::Retire], &[Ending::Refused]));
    tally.assert_not_vacuous(1, expected);
}

#[test]
fn seeded_runs_of_new_servers_keep_every_invariant() {
    let Some(tally) = run_all(FIRST_WITH_HABITS..FIRST_IN_PLACE) else { return };
    let errands = [Errand::Replace, Errand::ReplaceWorker, Errand::Add];
    let more = [
        "a new server has another address",
        "a new server joins as a worker",
        "a new server joins as a manager",
        "a new server is made again after it has joined",
        "a failed create",
    ];
    let expected = expected(&KINDS[FIRST_KIND_OF_HABITS..FIRST_KIND_IN_PLACE], &more)
        .chain(endings(&errands, &[Ending::Completed]));
    tally.assert_not_vacuous(1, expected);
}

#[test]
fn seeded_runs_of_work_in_place_keep_every_invariant() {
    let Some(tally) = run_all(FIRST_IN_PLACE..FIRST_WITH_BALANCER) else { return };
    let more = [
        "swarmctl does discard keys",
        "a roll is deferred",
        "swarmctl does tie",
        "the data is redeployed",
        "the data is set loose",
        "the operator brings a stray back",
        "the operator mends a path",
        "the operator mends the proxy",
        "killed before start containers",
        "killed after start containers",
    ];
    let expected = expected(&KINDS[FIRST_KIND_IN_PLACE..KINDS.len() - 1], &more)
        .chain(endings(&[Errand::Roll, Errand::RotateKeys], &[Ending::Completed, Ending::Aborted]));
    tally.assert_not_vacuous(1, expected);
}

#[test]
fn seeded_runs_of_balanced_nodes_keep_every_invariant() {
    let Some(tally) = run_all(FIRST_WITH_BALANCER..FIRST_WITH_STORE) else { return };
    let errands =
        [Errand::Replace, Errand::Drain, Errand::Retire, Errand::ReplaceWith, Errand::Roll];
    let more = ["a command of the balancer fails", "a new server has another address"];
    let expected = expected(&["leave the balancer", "join the balancer"], &more)
        .chain(endings(&errands, &[Ending::Completed, Ending::Aborted]))
        .chain(endings(&[Errand::Activate, Errand::Add], &[Ending::Completed]));
    tally.assert_not_vacuous(1, expected);
}

#[test]
fn seeded_runs_of_a_store_keep_every_invariant() {
    let Some(tally) = run_all(FIRST_WITH_STORE..RUNS) else { return };
    let met =
        ["killed before tie", "killed after tie", "killed after drain", "killed after reboot"];
    let ended = endings(&[Errand::Roll, Errand::Drain], &[Ending::Completed, Ending::Aborted]);
    tally.assert_not_vacuous(1, met.map(String::from).into_iter().chain(ended));
}
