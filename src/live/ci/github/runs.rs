//! Workflow runs, as GitHub lists them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use swarmctl_core::plan::record::Run;

/// octocrab's model lacks `run_started_at` and `run_attempt`. It also rejects the null name, branch
/// and status that GitHub's schema allows, so one such run would hide a whole list.
#[derive(Deserialize)]
pub struct ListedRun {
    pub id: u64,
    html_url: String,
    event: Option<String>,
    head_branch: Option<String>,
    status: Option<String>,
    conclusion: Option<String>,
    created_at: Timestamp,
    run_started_at: Option<Timestamp>,
    run_attempt: Option<u32>,
    updated_at: Timestamp,
}

impl ListedRun {
    pub fn was_dispatched_on(&self, branch: &str) -> bool {
        self.event.as_deref() == Some("workflow_dispatch")
            && self.head_branch.as_deref() == Some(branch)
    }
}

impl From<ListedRun> for Run {
    fn from(run: ListedRun) -> Self {
        let started_at = run.run_started_at.unwrap_or(run.created_at);
        Self {
            id: run.id,
            url: run.html_url,
            status: run.status.unwrap_or("unknown".into()),
            conclusion: run.conclusion,
            // A re-run keeps its first date, but reads the secrets anew.
            created_at: if run.run_attempt > Some(1) { started_at } else { run.created_at },
            started_at,
            updated_at: run.updated_at,
        }
    }
}

/// Each run once, newest first, as it was last updated. Within one second, the later mention wins.
pub fn merged(mentions: impl IntoIterator<Item = ListedRun>) -> Vec<ListedRun> {
    let mut by_id = BTreeMap::<u64, ListedRun>::new();
    for run in mentions {
        if by_id.get(&run.id).is_none_or(|known| known.updated_at <= run.updated_at) {
            by_id.insert(run.id, run);
        }
    }
    by_id.into_values().rev().collect()
}
