//! Drives the real loop and planner through a seeded model. See docs/contributing/simulation.md.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, thread};

use swarmctl_simulation::maintenance::errand::Errand;
use swarmctl_simulation::maintenance::model::Tally;
use swarmctl_simulation::maintenance::operator::Ending;
use swarmctl_simulation::maintenance::setup::{
    FIRST_IN_PLACE, FIRST_WITH_HABITS, REPLACE_RUNS, Setup,
};
use swarmctl_simulation::maintenance::{actions, operator, terraform};

const RUNS: u64 = FIRST_IN_PLACE + 2000;

/// Every thread stops at the first failure.
fn sweep(next: &AtomicU64, end: u64) -> Result<Tally, String> {
    let mut tally = Tally::new();
    loop {
        let seed = next.fetch_add(1, Ordering::Relaxed);
        if seed >= end {
            return Ok(tally);
        }
        let setup = Setup::random(seed);
        let (ending, model) =
            operator::run(&setup).inspect_err(|_| next.store(end, Ordering::Relaxed))?;
        let is_refusal_due = setup.refusal_due().is_some() && !setup.is_target_dead;
        let ending = match ending {
            Ending::Completed if !is_refusal_due => "completed",
            Ending::Aborted if setup.aborts => "aborted",
            Ending::Refused => "refused",
            other => return Err(format!("seed {seed} ended as {other:?}")),
        };
        for (what, count) in model.tally.into_iter().chain([((setup.errand.name(), ending), 1)]) {
            *tally.entry(what).or_default() += count;
        }
    }
}

/// `None` when only one seed was asked for.
fn sweep_all(seeds: Range<u64>) -> Option<Tally> {
    if let Ok(seed) = env::var("SIMULATION_SEED").map(|seed| seed.parse::<u64>().unwrap()) {
        assert!(seed < RUNS, "SIMULATION_SEED must be below {RUNS}");
        if seeds.contains(&seed) {
            sweep(&AtomicU64::new(seed), seed + 1).unwrap_or_else(|why| panic!("{why}"));
        }
        return None;
    }
    let (next, end) = (AtomicU64::new(seeds.start), seeds.end);
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let mut tally = Tally::new();
    thread::scope(|scope| {
        let sweeps: Vec<_> = (0..threads).map(|_| scope.spawn(|| sweep(&next, end))).collect();
        for sweep in sweeps {
            for (what, count) in sweep.join().unwrap().unwrap_or_else(|why| panic!("{why}")) {
                *tally.entry(what).or_default() += count;
            }
        }
    });
    for ((what, which), count) in &tally {
        println!("{count:>7} {what} {which}");
    }
    Some(tally)
}

#[test]
fn seeded_runs_of_replace_keep_every_invariant() {
    let Some(tally) = sweep_all(0..REPLACE_RUNS) else { return };
    let (kinds, _) = actions::KINDS.split_at(actions::KINDS_OF_REPLACE);
    let faults = ["stale plan", "failed apply", "wrong key", "GitHub down"];
    let expected = (terraform::STAGES.into_iter().map(|stage| ("crash before", stage)))
        .chain(faults.map(|fault| ("fault", fault)))
        .chain(["completed", "aborted", "refused"].map(|end| (Errand::Replace.name(), end)))
        .chain([("operator", "starts the run by hand")]);
    assert_not_vacuous(&tally, 10, kinds, expected);
}

#[test]
fn seeded_runs_of_other_goals_keep_every_invariant() {
    let Some(tally) = sweep_all(REPLACE_RUNS..FIRST_WITH_HABITS) else { return };
    let kinds = &actions::KINDS[actions::KINDS_OF_REPLACE..actions::FIRST_KIND_OF_HABITS];
    let errands = [
        Errand::ReplaceWorker,
        Errand::Drain,
        Errand::Activate,
        Errand::Add,
        Errand::Retire,
        Errand::ReplaceWith,
        Errand::Managers(3),
    ];
    let expected =
        (errands.into_iter().flat_map(|it| ["completed", "aborted"].map(|end| (it.name(), end))))
            .chain([Errand::Drain, Errand::Retire].map(|it| (it.name(), "refused")))
            .chain([
                ("crash during", "move data"),
                ("data", "redeployed"),
                ("data", "copied again"),
                ("action", "tie"),
                ("data", "has a container of the same name"),
                ("data", "is given up"),
                ("operator", "moves DNS"),
                ("operator", "mends the newcomer"),
            ]);
    assert_not_vacuous(&tally, 1, kinds, expected);
}

#[test]
fn seeded_runs_of_new_servers_keep_every_invariant() {
    let Some(tally) = sweep_all(FIRST_WITH_HABITS..FIRST_IN_PLACE) else { return };
    let expected = [Errand::Replace, Errand::ReplaceWorker, Errand::Add]
        .map(|it| (it.name(), "completed"))
        .into_iter()
        .chain(
            [
                "has another address",
                "joins as a worker",
                "joins as a manager",
                "is made again after it has joined",
            ]
            .map(|habit| ("new server", habit)),
        )
        .chain([("fault", "failed create")]);
    assert_not_vacuous(
        &tally,
        1,
        &actions::KINDS[actions::FIRST_KIND_OF_HABITS..actions::FIRST_KIND_IN_PLACE],
        expected,
    );
}

#[test]
fn seeded_runs_of_work_in_place_keep_every_invariant() {
    let Some(tally) = sweep_all(FIRST_IN_PLACE..RUNS) else { return };
    let endings = [Errand::Roll, Errand::RotateKeys]
        .into_iter()
        .flat_map(|it| ["completed", "aborted"].map(|end| (it.name(), end)));
    let expected = endings.chain([
        ("action", "discard keys"),
        ("action", "tie"),
        ("data", "redeployed"),
        ("data", "set loose"),
        ("operator", "brings a stray back"),
    ]);
    assert_not_vacuous(
        &tally,
        1,
        &actions::KINDS[actions::FIRST_KIND_IN_PLACE..actions::KINDS.len() - 1],
        expected,
    );
}

fn assert_not_vacuous(
    tally: &Tally,
    fewest: usize,
    kinds: &[&'static str],
    more: impl Iterator<Item = (&'static str, &'static str)>,
) {
    let calls = kinds.iter().copied().chain(["ledger write"]);
    let faults =
        ["death", "interrupt", "lost request", "lost reply", "stale ledger", "stale node list"];
    let expected = (calls.flat_map(|call| [("crash before", call), ("crash after", call)]))
        .chain(kinds.iter().map(|kind| ("late call", *kind)))
        .chain(faults.map(|fault| ("fault", fault)))
        .chain([
            ("rival", "of a live holder"),
            ("rival", "of a suspended holder"),
            ("lock", "taken over"),
            ("operator", "repairs beside a parked operation"),
        ]);
    for what in expected.chain(more) {
        assert!(tally.get(&what).is_some_and(|count| *count >= fewest), "too few of {what:?}");
    }
}
