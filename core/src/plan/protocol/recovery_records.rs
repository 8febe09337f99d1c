//! The records that disaster recoveries have left behind.

use std::collections::BTreeMap;

use crate::cluster::quorum::Verdict;
use crate::plan::record::{Item, Operation};

/// The recoveries recorded on the hosts and on this machine, and the keys that are pinned now.
#[derive(Clone, Debug, Default)]
pub struct RecoveryRecords {
    /// The latest of each, the most recently written first.
    pub operations: Vec<Operation>,
    pub fingerprints: BTreeMap<String, String>,
}

impl RecoveryRecords {
    fn is_same_server(&self, name: &str, fingerprint: Option<&String>) -> bool {
        fingerprint.is_some() && self.fingerprints.get(name) == fingerprint
    }

    pub fn is_fenced(&self, name: &str) -> bool {
        let recoveries = self.operations.iter().filter_map(Operation::recovery);
        recoveries
            .filter(|recovery| !recovery.is_abandoned)
            .filter_map(|recovery| recovery.lost.get(name))
            .any(|lost| self.is_same_server(name, lost.fingerprint.as_ref()))
    }

    /// Whether a recovery has begun, and has not had a leader yet.
    pub fn is_under_way(&self) -> bool {
        self.unfinished().and_then(Operation::recovery).is_some_and(|it| !it.has(Item::Leader))
    }

    /// Whether `dr` is the next step although `verdict` may show a leader: the survivor leads alone
    /// from the force on, and the ledger knows of the recovery only once it has taken the lock.
    pub fn is_next_step(&self, verdict: &Verdict) -> bool {
        match verdict.tolerance {
            None => verdict.is_lost && self.is_under_way(),
            Some(_) => verdict.members() == 1 && self.unfinished().is_some(),
        }
    }

    /// The newest recovery, unless it has taken the lock since, or its servers have been replaced.
    pub fn unfinished(&self) -> Option<&Operation> {
        let operation = self.operations.first()?;
        let recovery =
            operation.recovery().filter(|it| !it.is_abandoned && it.superseded.is_none())?;
        let is_unchanged =
            |name: &String, then: Option<&String>| self.fingerprints.get(name) == then;
        let mut lost = recovery
            .lost
            .iter()
            .filter(|(name, lost)| **name != recovery.survivor && !lost.keeps_server);
        let is_current = lost.all(|(name, lost)| is_unchanged(name, lost.fingerprint.as_ref()))
            && (recovery.is_from_backup()
                || is_unchanged(&recovery.survivor, recovery.survivor_fingerprint.as_ref()));
        is_current.then_some(operation)
    }
}
