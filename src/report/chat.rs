//! The messages that open and close a maintenance window.

use super::outcome;
use crate::config::Config;
use crate::plan::{Goal, Operation};

fn subject(config: &Config, operation: &Operation) -> String {
    format!("`{}` on {}", operation.title(), config.cluster_name())
}

pub fn started(config: &Config, operation: &Operation) -> String {
    if matches!(operation.goal, Goal::Failover | Goal::Recover) {
        return format!(
            "Emergency: {} is running {}. Please hold deploys.",
            operation.operator,
            subject(config, operation)
        );
    }
    let verb = match operation {
        Operation { is_aborted: true, .. } => "is being undone",
        _ if operation.has_begun() => "resumed",
        _ => "started",
    };
    let reason =
        operation.reason.as_ref().map(|reason| format!(" Reason: {reason}")).unwrap_or_default();
    format!(
        "Maintenance {verb}: {}, by {}. Expected to take up to {:#} for each node, until {:.0}. Please hold deploys.{reason}",
        subject(config, operation),
        operation.operator,
        config.window.length,
        operation.window_ends_at,
    )
}

pub fn overrun(config: &Config, operation: &Operation) -> String {
    format!(
        "The maintenance window has run out, and {} is still running.",
        subject(config, operation)
    )
}

pub fn ended(config: &Config, operation: &Operation) -> String {
    let subject = subject(config, operation);
    let mut lines = match operation.stopped_by.first() {
        None if operation.is_aborted => vec![format!("Maintenance aborted: {subject}.")],
        None => vec![format!("Maintenance finished: {subject}.")],
        Some(problem) => vec![format!(
            "Maintenance stopped: {subject}: {}",
            problem.message.lines().next().unwrap_or_default()
        )],
    };
    if !operation.stopped_by.is_empty() {
        lines.extend(outcome::standing(config, operation));
    }
    lines.extend(operation.done.iter().flat_map(outcome::suspect_runs));
    lines.join("\n")
}
