//! The operations that this machine's journal and the swarm's ledger know of.

use std::collections::{BTreeMap, BTreeSet};

use swarmctl_core::plan::record::{JournalEntry, Summary};
use swarmctl_core::problem::Problem;
use swarmctl_core::run::lock::{Ledger, Store};

use crate::live::store::journal::Segment;
use crate::live::{Executor, Target};
use crate::report::console;
use crate::report::history::{self, Past};

/// It holds enough to list an operation. The rest is read from the journal when it is needed.
#[derive(Default)]
pub struct Known {
    pub summary: Summary,
    /// The places, among the journal's files, of those that hold its entries.
    segments: BTreeSet<usize>,
}

pub struct Record {
    /// The oldest comes first, since an ID is the time of the start.
    pub operations: Vec<Known>,
    segments: Vec<Segment>,
}

impl Record {
    /// Reads each file that holds any of them once.
    pub fn load(&self, wanted: &[Known]) -> Result<Vec<Past>, Problem> {
        let mut all: BTreeMap<_, _> =
            wanted.iter().map(|it| (&it.summary.id, Past::new(it.summary.clone()))).collect();
        for place in wanted.iter().flat_map(|it| &it.segments).collect::<BTreeSet<_>>() {
            let add = |entry: JournalEntry| {
                if let Some(past) = entry.operation.as_ref().and_then(|it| all.get_mut(&it.id)) {
                    past.add(entry);
                }
            };
            // `gather` has given the warnings.
            self.segments[*place].scan(|_| {}, add)?;
        }
        Ok(all.into_values().collect())
    }
}

pub fn ledger(target: &mut Target) -> Result<Ledger, Problem> {
    target.discover()?;
    let executor = Executor::for_emergency(target, None, true)?;
    executor.fleet.observe(target.managers(), None);
    Ok(executor.fleet.read()?.ledger)
}

pub fn gather(target: &Target, ledger: Ledger) -> Result<Record, Problem> {
    let mut segments = Vec::new();
    for dir in target.journal_dirs() {
        segments.extend(Segment::all(&dir)?);
    }
    let mut all = BTreeMap::<String, Known>::new();
    for (place, segment) in segments.iter().enumerate() {
        segment.scan(
            |text| console::warn(text),
            |entry| {
                let Some(operation) = entry.operation else { return };
                let known = all.entry(operation.id.clone()).or_default();
                let summary = Summary::of(&operation, history::status(&entry.event, &operation));
                known.summary =
                    Summary { title: operation.title(), reason: operation.reason, ..summary };
                known.segments.insert(place);
            },
        )?;
    }
    let unfinished =
        ledger.operations.iter().filter(|it| !ledger.past.iter().any(|past| past.id == it.id));
    let unfinished: Vec<_> = unfinished.map(|it| Summary::of(it, "unfinished")).collect();
    for summary in ledger.past.into_iter().chain(unfinished) {
        let known = all.entry(summary.id.clone()).or_default();
        if known.segments.is_empty() {
            known.summary = summary;
        } else if ["done", "aborted"].contains(&&*summary.status) {
            // Another machine may have finished it.
            known.summary.status = summary.status;
            known.summary.evidence = summary.evidence.or(known.summary.evidence.take());
        }
    }
    Ok(Record { operations: all.into_values().collect(), segments })
}
