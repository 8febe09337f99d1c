//! How a restore has ended: how long it took, how old the data is, and how each service stands.

use jiff::{SignedDuration, Timestamp};
use swarmctl_core::plan::record::Operation;

use super::table;

fn between(start: Timestamp, end: Timestamp) -> String {
    format!("{:#}", SignedDuration::from_secs(end.duration_since(start).as_secs().max(0)))
}

pub fn ending(operation: &Operation) -> Option<String> {
    let restore = operation.restore.as_ref().filter(|_| !operation.is_aborted)?;
    let (ended_at, backup) = (restore.ended_at?, &restore.backup);
    let line = format!(
        "The restore has taken {}. It has brought back {}, taken at {:.0}, which is {} ago.",
        between(operation.started_at, ended_at),
        swarmctl_core::text::one_line(&backup.name()),
        backup.taken_at,
        between(backup.taken_at, ended_at)
    );
    let rows: Vec<_> =
        restore.health.iter().map(|(name, state)| [name.clone(), state.clone()]).collect();
    Some(if rows.is_empty() {
        line
    } else {
        format!("{line}\n{}", table(["SERVICE", "STATE"], &rows))
    })
}
