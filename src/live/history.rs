//! The operations that this machine's journal and the swarm's ledger know of.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use swarmctl_core::plan::record::Summary;
use swarmctl_core::problem::Problem;
use swarmctl_core::run::lock::{Ledger, Store};

use super::store::journal::Journal;
use super::{Services, Target};
use crate::report::history::{self, Past};

/// Enough to list an operation. The rest is read from the journal when it is needed.
#[derive(Default)]
pub struct Known {
    pub summary: Summary,
    /// Where its entries are: by the folder of each journal, the offsets in it.
    entries: Vec<(Rc<Path>, Vec<u64>)>,
}

impl Known {
    pub fn load(self) -> Past {
        let entries =
            self.entries.iter().flat_map(|(dir, offsets)| Journal::entries_at(dir, offsets));
        Past::new(self.summary, entries)
    }
}

pub fn ledger(target: &mut Target) -> Result<Ledger, Problem> {
    target.discover()?;
    let services = Services::for_emergency(target, None, true)?;
    services.fleet.observe(target.managers(), None);
    Ok(services.fleet.read()?.ledger)
}

/// Oldest first, since an ID is the time of the start.
pub fn gather(target: &Target, ledger: Ledger) -> Result<Vec<Known>, Problem> {
    let mut all = BTreeMap::<String, Known>::new();
    for dir in target.journal_dirs().map(Rc::<Path>::from) {
        Journal::scan(&dir, |offset, entry| {
            let Some(operation) = entry.operation else { return };
            let known = all.entry(operation.id.clone()).or_default();
            let summary = Summary::of(&operation, history::status(&entry.event, &operation));
            known.summary =
                Summary { title: operation.title(), reason: operation.reason, ..summary };
            match known.entries.last_mut() {
                Some((last, offsets)) if *last == dir => offsets.push(offset),
                _ => known.entries.push((dir.clone(), vec![offset])),
            }
        })?;
    }
    let unfinished =
        ledger.operations.iter().filter(|it| !ledger.past.iter().any(|past| past.id == it.id));
    let unfinished: Vec<_> = unfinished.map(|it| Summary::of(it, "unfinished")).collect();
    for summary in ledger.past.into_iter().chain(unfinished) {
        let known = all.entry(summary.id.clone()).or_default();
        if known.entries.is_empty() {
            known.summary = summary;
        } else if ["done", "aborted"].contains(&&*summary.status) {
            // Another machine may have finished it.
            known.summary.status = summary.status;
        }
    }
    Ok(all.into_values().collect())
}
