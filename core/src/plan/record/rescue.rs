//! What `backup` and `failover` have done to a host.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{BackupFile, Coverage};
use crate::problem::{Cause, Problem, quoted};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ColdCopy {
    pub node: String,
    pub id: String,
    /// A recovery's first copy is there to undo the force, until the recovery is proven.
    pub stays_on_host: bool,
    pub started_at: Option<Timestamp>,
    pub is_fetched: bool,
    pub failure: Option<String>,
    /// This is absent unless a rehearsal was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rehearsal: Option<Rehearsal>,
    /// The nodes' data belongs in the backup too.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_data: bool,
    /// This is set once that data is copied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<BackupFile>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rehearsal {
    NotPassed,
    Passed,
}

impl ColdCopy {
    pub fn new(now: Timestamp, node: &str, stays_on_host: bool) -> Self {
        let id = now.strftime("%Y%m%d-%H%M%S").to_string();
        Self { node: node.into(), id, stays_on_host, ..Self::default() }
    }

    /// Returns a fresh copy to take in place of this one.
    pub fn again(&self, now: Timestamp, node: &str) -> Self {
        let rehearsal = self.rehearsal.and(Some(Rehearsal::NotPassed));
        Self { rehearsal, has_data: self.has_data, ..Self::new(now, node, self.stays_on_host) }
    }

    pub fn awaits_rehearsal(&self) -> bool {
        self.rehearsal == Some(Rehearsal::NotPassed)
    }

    /// Whether it has become a backup that counts.
    pub fn is_backup(&self) -> bool {
        self.is_fetched && !self.awaits_rehearsal()
    }

    /// One problem for each node whose data it should hold, and does not.
    pub fn gaps(&self) -> impl Iterator<Item = Problem> {
        let gaps = self.coverage.iter().filter(|_| self.is_fetched).flat_map(|it| &it.gaps);
        gaps.map(|(node, why)| {
            Cause::Backup.problem(
                format!("the backup is stored, but lacks all data on {node}, since {why}"),
                format!(
                    "correct that and back up again, or pass --exclude {}",
                    quoted(&format!("disk:{node}"))
                ),
            )
        })
    }

    pub fn failed(&self) -> Option<Problem> {
        Some(Cause::Backup.problem(
            format!("the copy on {} failed: {}", self.node, self.failure.as_ref()?),
            "correct that, and run the same command again",
        ))
    }
}

/// The cold copies that one operation has taken.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Copies {
    pub in_hand: Option<ColdCopy>,
    pub ended: Vec<ColdCopy>,
}

impl Copies {
    /// Yields the oldest first.
    pub fn all(&self) -> impl Iterator<Item = &ColdCopy> {
        self.ended.iter().chain(&self.in_hand)
    }

    pub fn has_begun(&self) -> bool {
        self.all().any(|copy| copy.started_at.is_some())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Restart {
    pub node: String,
    pub at: Timestamp,
    pub has_failed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Failover {
    pub is_unattended: bool,
    /// The managers that were seen down for long enough. Unattended, no other is touched.
    pub overdue: BTreeSet<String>,
    /// It holds the lock, without which no role changes.
    pub may_move_seats: bool,
    pub has_acted: bool,
    /// Once a seat has moved, no more managers are restarted.
    pub has_moved_seats: bool,
    /// By stand-in: the manager whose seat it was given, or none if it has given the seat back.
    pub loans: BTreeMap<String, Option<String>>,
}

impl Failover {
    pub fn is_blank(&self) -> bool {
        *self == Self::default()
    }
}
