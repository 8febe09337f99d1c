//! Runs a range of seeds on every core, and checks that the runs met enough trouble.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, fmt, thread};

use regex_lite::Regex;

/// How often each thing happened.
#[derive(Default)]
pub struct Tally(BTreeMap<String, usize>);

impl Tally {
    pub fn add(&mut self, what: String, count: usize) {
        *self.0.entry(what).or_default() += count;
    }

    fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(what, count)| self.add(what, count));
    }

    /// A sweep in which a fault never comes up proves nothing about that fault.
    #[track_caller]
    pub fn assert_not_vacuous(&self, fewest: usize, expected: impl Iterator<Item = String>) {
        let is_rare = |what: &String| self.0.get(what).is_none_or(|count| *count < fewest);
        let rare: Vec<_> = expected.filter(is_rare).collect();
        assert!(rare.is_empty(), "these came up fewer than {fewest} times: {rare:#?}");
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|(what, count)| writeln!(f, "{count:>7} {what}"))
    }
}

/// The one seed that `SIMULATION_SEED` asks for.
pub fn chosen_seed() -> Option<u64> {
    let text = env::var("SIMULATION_SEED").ok()?;
    Some(text.parse().expect("SIMULATION_SEED is a number"))
}

/// Panics with the report of the first run that fails. Gives no tally unless every seed ran.
pub fn sweep(
    seeds: Range<u64>,
    run: impl Fn(u64) -> Result<Tally, String> + Sync,
) -> Option<Tally> {
    if let Some(seed) = chosen_seed() {
        if seeds.contains(&seed) {
            run(seed).unwrap_or_else(|report| panic!("{report}"));
        }
        return None;
    }
    // A mutant may break several invariants, and mutants.sh asks for one of them.
    let sought = Regex::new(&env::var("SIMULATION_VIOLATION").unwrap_or_default()).unwrap();
    let stride = env::var("SIMULATION_STRIDE")
        .map_or(1, |text| text.parse().expect("SIMULATION_STRIDE is a number"));
    let next = AtomicU64::new(seeds.start);
    let work = || {
        let mut total = Tally::default();
        loop {
            let seed = next.fetch_add(stride, Ordering::Relaxed);
            if seed >= seeds.end {
                return Ok(total);
            }
            match run(seed) {
                Ok(tally) => total.merge(tally),
                Err(report) if sought.is_match(report.lines().last().unwrap_or_default()) => {
                    next.store(seeds.end, Ordering::Relaxed);
                    return Err(report);
                }
                Err(_) => {}
            }
        }
    };
    let mut total = Tally::default();
    thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        for worker in (0..cores).map(|_| scope.spawn(work)).collect::<Vec<_>>() {
            total.merge(worker.join().unwrap().unwrap_or_else(|report| panic!("{report}")));
        }
    });
    (stride == 1).then_some(total)
}
