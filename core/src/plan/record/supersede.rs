//! What a recovery keeps of the operations that the disaster cut short.

use super::{JobRecord, Membership, NodeRecord, Operation, Recovery};

impl Recovery {
    /// A node in the middle of a replacement is drained or gone, so its labels come from there.
    pub fn supersede(&mut self, operations: &[Operation]) {
        for operation in operations {
            self.records.extend(
                operation.recovery().into_iter().flat_map(|earlier| earlier.records.clone()),
            );
            // A record brings its node back into the swarm.
            let belongs = |work: &&JobRecord| match work.approved.needs().membership {
                Membership::Leaves => !work.departure.has_left && work.approved.stale.is_none(),
                Membership::Joins => work.admission.is_admitted,
                Membership::Same
                | Membership::OtherId
                | Membership::Activated
                | Membership::OtherRole => true,
            };
            if let Some(work) = operation.current.as_ref().filter(belongs) {
                let record = NodeRecord {
                    node_id: work.old.node_id.clone(),
                    labels: work.labels.clone(),
                    availability: work.availability,
                    joined_with: work
                        .networks
                        .as_ref()
                        .map(|it| it.joined_with)
                        .unwrap_or_default(),
                };
                self.records.insert(work.node().clone(), record);
            }
        }
        self.superseded = Some(
            operations.iter().filter(|it| !self.is_own_backup(it)).map(Operation::title).collect(),
        );
    }

    /// A backup holds the record of the operation that took it.
    fn is_own_backup(&self, operation: &Operation) -> bool {
        self.is_from_backup() && operation.copies().in_hand.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::record::{Job, JobRequest};

    #[test]
    fn a_node_that_was_meant_to_be_outside_is_not_brought_back() {
        let is_recorded = |job, has_left, is_admitted| {
            let mut work = JobRecord::new(JobRequest::new(job, "w1", true).into());
            work.departure.has_left = has_left;
            work.admission.is_admitted = is_admitted;
            let mut recovery = Recovery::default();
            recovery.supersede(&[Operation { current: Some(work), ..Operation::default() }]);
            recovery.records.contains_key("w1")
        };
        assert!(is_recorded(Job::Replace, true, false));
        assert!(is_recorded(Job::Retire, false, false) && !is_recorded(Job::Retire, true, false));
        assert!(is_recorded(Job::Add, false, true) && !is_recorded(Job::Add, false, false));
    }
}
