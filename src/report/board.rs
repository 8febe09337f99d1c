//! The checklist that a terminal shows below the progress lines.

use swarmctl_core::plan::jobs::{Milestone, milestones};
use swarmctl_core::plan::record::{Item, Operation, Tick};

/// Lists the steps of the recovery, or else of the node in hand, and marks the next with `[>]`.
pub fn checklist(operation: &Operation) -> Vec<String> {
    let (heading, steps) = match (operation.recovery(), &operation.current) {
        _ if operation.is_aborted => (format!("Undoing `{}`", operation.title()), Vec::new()),
        (Some(recovery), _) => {
            let is_due = |item: &Item| *item <= Item::Pins || !recovery.stops_when_healthy;
            let step =
                |item: Item| Milestone { text: item.to_string(), is_done: recovery.has(item) };
            // A tick beside it would say that it was done.
            let is_kept =
                |item: &Item| !recovery.checklist.get(item).is_some_and(Tick::is_left_open);
            (
                "Disaster recovery".into(),
                Item::ALL.into_iter().filter(is_due).filter(is_kept).map(step).collect(),
            )
        }
        (None, Some(work)) => {
            let (number, all) = (operation.done.len() + 1, operation.proposals().count());
            let position =
                if all > 1 { format!(" (node {number} of {all})") } else { String::new() };
            (format!("Steps to {}{position}", work.approved.title()), milestones(work))
        }
        (None, None) => (format!("Running `{}`", operation.title()), Vec::new()),
    };
    let in_hand = steps.iter().position(|step| !step.is_done);
    let line = |(index, step): (usize, &Milestone)| {
        let mark = if step.is_done {
            'x'
        } else if Some(index) == in_hand {
            '>'
        } else {
            ' '
        };
        format!("  [{mark}] {}", step.text)
    };
    [heading].into_iter().chain(steps.iter().enumerate().map(line)).collect()
}

pub fn tolerance(managers: Option<usize>) -> String {
    match managers {
        None => "No leader is confirmed at the moment. Running tasks carry on.".into(),
        Some(0) => "The swarm cannot lose a manager now without losing its quorum.".into(),
        Some(1) => "The swarm can lose 1 manager now.".into(),
        Some(count) => format!("The swarm can lose {count} managers now."),
    }
}

#[cfg(test)]
mod tests {
    use swarmctl_core::plan::record::{GoalState, Job, JobRecord, JobRequest, Proof, Recovery};

    use super::*;

    #[test]
    fn a_step_that_the_recovery_has_left_undone_gets_no_tick() {
        let mut recovery = Recovery::default();
        recovery.tick(Item::Cleaned, Proof::Checked, "", jiff::Timestamp::UNIX_EPOCH);
        recovery.tick(Item::Regrown, Proof::Checked, "NOT done", jiff::Timestamp::UNIX_EPOCH);
        let state =
            GoalState::Recovery { recovery: Some(recovery.into()), copies: Default::default() };
        let lines = checklist(&Operation { state, ..Operation::default() });
        let ticked: Vec<_> = lines.iter().filter(|line| line.contains("[x]")).collect();
        assert_eq!(ticked, ["  [x] remove the lost managers from the node list"]);
    }

    #[test]
    fn the_steps_before_the_last_recorded_one_are_ticked_and_the_next_is_marked() {
        let mut work = JobRecord::new(JobRequest::new(Job::Replace, "m2", false).into());
        work.provisioning.is_applied = true;
        let queue = vec![JobRequest::new(Job::Replace, "m3", false).into()];
        let lines = checklist(&Operation { current: Some(work), queue, ..Operation::default() });
        assert_eq!(
            lines[..6],
            [
                "Steps to replace m2 (node 1 of 2)",
                "  [x] drain m2",
                "  [x] take m2 out of the swarm",
                "  [x] make the new server of m2",
                "  [>] check the host key of the new m2",
                "  [ ] join m2 to the swarm",
            ]
        );
    }
}
