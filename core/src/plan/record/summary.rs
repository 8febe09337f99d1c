//! What the swarm itself remembers of an operation, so that every machine can see who did what.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};

use super::{BackupFile, Goal, JobRecord, Operation};
use crate::cluster::HostKey;

/// The ledger is written at every step, so it stays small.
const MOST_CHARACTERS: usize = 120;
const MOST_OF_A_LINE: usize = 500;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub id: String,
    /// This is `None` for a goal that only a newer release knows.
    #[serde(deserialize_with = "known")]
    pub goal: Option<Goal>,
    pub title: String,
    pub status: String,
    pub operator: String,
    pub reason: Option<String>,
    pub started_at: Timestamp,
    /// An unattended repair counts against `failover.most_per_hour`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_unattended_repair: bool,
    /// This is absent in the summaries of releases that did not keep it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Particulars>,
}

/// What an auditor asks of an operation, in words.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Particulars {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub overrides: String,
    /// One line for each node whose host key has changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fingerprints: Vec<String>,
    /// One line for each backup, with its name and checksum.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// The first reason why it was refused or has stopped.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub stopped_on: String,
    pub tool_version: String,
}

/// Each node's old and new fingerprints. Of keys that were rotated in place, the first stands for all.
fn fingerprints(work: &JobRecord) -> Vec<String> {
    let line = |node: &str, old: Option<&String>, new: &str| match old {
        Some(old) => format!("{node}: {old} to {new}"),
        None => format!("{node}: {new}"),
    };
    let new = work.provisioning.new_fingerprint.iter();
    let replaced = new.map(|new| line(work.node(), work.old.fingerprint.as_ref(), new));
    let first = |keys: &[String]| Some(HostKey::parse(keys.first()?)?.fingerprint);
    let rotated = work.rekeying.hosts.iter().filter(|(_, host)| host.is_switched);
    let rotated = rotated
        .filter_map(|(node, it)| Some(line(node, first(&it.old).as_ref(), &first(&it.new)?)));
    replaced.chain(rotated).collect()
}

impl Particulars {
    pub fn of(operation: &Operation) -> Self {
        let cut = |text: &str| match text.char_indices().nth(MOST_OF_A_LINE) {
            Some((end, _)) => format!("{}...", &text[..end]),
            None => text.to_owned(),
        };
        let file = |(what, it): (&str, &BackupFile)| {
            cut(&format!("{what}: {}, SHA-256 {}", it.name(), it.sha256))
        };
        let jobs = operation.done.iter().chain(&operation.current);
        Self {
            overrides: cut(&operation.overrides.line()),
            fingerprints: jobs.flat_map(fingerprints).collect(),
            files: operation.backup_files().map(file).collect(),
            stopped_on: operation.stopped_by.first().map(|it| cut(&it.message)).unwrap_or_default(),
            tool_version: operation.tool_version.clone(),
        }
    }
}

fn known<'de, D: Deserializer<'de>>(stored: D) -> Result<Option<Goal>, D::Error> {
    Ok(Goal::deserialize(serde_json::Value::deserialize(stored)?).ok())
}

impl Summary {
    pub fn of(operation: &Operation, status: &str) -> Self {
        let short = |text: &str| text.chars().take(MOST_CHARACTERS).collect::<String>();
        Self {
            id: operation.id.clone(),
            goal: Some(operation.goal()),
            title: short(&operation.title()),
            status: status.into(),
            operator: short(&operation.operator),
            reason: operation.reason.as_deref().map(short),
            started_at: operation.started_at,
            is_unattended_repair: operation.failover().is_some_and(|it| !it.overdue.is_empty()),
            evidence: Some(Particulars::of(operation)),
        }
    }
}

impl Operation {
    /// How its last run has ended.
    pub fn ending(&self) -> &'static str {
        match self.stopped_by.is_empty() {
            true if self.is_aborted => "aborted",
            true => "done",
            false if self.rehearsed.is_some() => "failed",
            false if self.has_begun() => "stopped",
            false => "refused",
        }
    }
}
