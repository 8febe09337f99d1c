//! Drives `failover`, `backup`, `rejoin` and `dr` through a seeded model in which a swarm can
//! split. See docs/contributing/simulation.md.

use std::cell::RefCell;
use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, thread};

use swarmctl_simulation::emergencies::model::{Model, Tally, Violation};
use swarmctl_simulation::emergencies::operator;

const RUNS: u64 = 10_500;

/// A violation becomes a report with the trace and the seed.
fn run(seed: u64) -> Result<Tally, String> {
    let cell = RefCell::new(Model::new(seed));
    let ended = catch_unwind(AssertUnwindSafe(|| operator::run(&cell)));
    let model = cell.into_inner();
    let Err(payload) = ended else { return Ok(model.tally) };
    let mut report = format!("stand-ins: {:?}\n", model.config.cluster.stand_ins);
    for (at, text) in &model.trace {
        writeln!(report, "{at:>7} {text}").unwrap();
    }
    let why = payload
        .downcast::<Violation>()
        .map_or("a panic".into(), |it| format!("violation: {}", it.0));
    Err(format!("{report}seed {seed}: {why}"))
}

#[test]
fn seeded_runs_of_emergencies_keep_every_invariant() {
    if let Ok(seed) = env::var("SIMULATION_SEED") {
        return drop(run(seed.parse().unwrap()).unwrap_or_else(|why| panic!("{why}")));
    }
    let (next, total) = (AtomicU64::new(0), Mutex::new(Tally::new()));
    // A mutant may break several invariants, and mutants.sh asks for one of them.
    let sought = env::var("SIMULATION_VIOLATION").unwrap_or_default();
    let is_sought = |report: &str| report.lines().last().is_some_and(|it| it.contains(&sought));
    let sweep = || {
        while let seed @ ..RUNS = next.fetch_add(1, Ordering::Relaxed) {
            let tally =
                run(seed).or_else(|why| if is_sought(&why) { Err(why) } else { Ok(Tally::new()) });
            let tally = tally.inspect_err(|_| next.store(RUNS, Ordering::Relaxed));
            for (what, count) in tally.unwrap_or_else(|why| panic!("{why}")) {
                *total.lock().unwrap().entry(what).or_default() += count;
            }
        }
    };
    thread::scope(|scope| {
        (0..thread::available_parallelism().map_or(1, usize::from))
            .for_each(|_| drop(scope.spawn(sweep)))
    });

    let total = total.into_inner().unwrap();
    total.iter().for_each(|(what, count)| println!("{count:>7} {what}"));
    let of_recovery = [
        "PowerOff",
        "SetStateAside",
        "StartCopy",
        "RestoreState",
        "ForceNewCluster",
        "LendSeat",
        "PromoteStandIn",
        "CreateServer",
        "Publish",
        "RotateCa",
        "SwitchKeys",
        "FetchCopy",
    ];
    let others = [
        "failover does PowerOn",
        "failover does RestartDocker",
        "failover does PromoteStandIn",
        "failover does Promote",
        "backup does FetchCopy",
        "rejoin does Promote",
        "a second operator comes",
        "a host is cut off",
    ];
    let expected = of_recovery.iter().flat_map(|kind| {
        ["dr does", "killed before", "killed after"].map(|when| format!("{when} {kind}"))
    });
    for what in expected.chain(others.map(String::from)) {
        assert!(total.contains_key(&what), "it never happens that {what}");
    }
}
