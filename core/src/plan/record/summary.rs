//! What the swarm itself remembers of an operation, so that every machine can see who did what.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Goal, Operation};

/// The ledger is written at every step, so it stays small.
const MOST_CHARACTERS: usize = 120;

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
        }
    }
}

impl Operation {
    /// How its last run has ended.
    pub fn ending(&self) -> &'static str {
        match self.stopped_by.is_empty() {
            true if self.is_aborted => "aborted",
            true => "done",
            false if self.has_begun() => "stopped",
            false => "refused",
        }
    }
}
