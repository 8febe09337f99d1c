//! What an operation answers for.

use std::collections::BTreeSet;

use crate::cluster::Availability;
use crate::plan::protocol::View;
use crate::plan::record::{Before, JobRecord};

pub struct Stakes<'a> {
    pub work: Option<&'a JobRecord>,
    pub before: Option<&'a Before>,
    /// Whether the operation can stop here, and be resumed once the fault is mended or accepted.
    pub can_stop: bool,
    /// The job's node, if the job is meant to leave it without work.
    pub left_out: Option<&'a String>,
    /// The nodes that the operation has worked on.
    touched: BTreeSet<&'a String>,
    /// Nobody saw the swarm before its disaster, so all of it has to work.
    pub is_recovery: bool,
}

impl<'a> Stakes<'a> {
    pub fn of(view: &View<'a>) -> Self {
        let operation = view.operation;
        let work = operation.current.as_ref();
        let is_at_work = |name: &&String| {
            let mut nodes = view.raft.nodes.iter();
            nodes.any(|it| it.hostname == **name && it.availability == Availability::Active)
        };
        let in_hand = work.into_iter().flat_map(|work| work.approved.nodes());
        let copied = operation.copies().all().map(|copy| &copy.node);
        Self {
            work,
            before: operation.checkup.before.as_ref(),
            can_stop: work.is_some() && !operation.is_aborted,
            left_out: work.map(JobRecord::node).filter(|name| !is_at_work(name)),
            touched: in_hand.chain(copied).chain(operation.checkup.stopped.keys()).collect(),
            is_recovery: operation.recovery().is_some(),
        }
    }

    pub fn has_touched(&self, node: &String) -> bool {
        self.touched.contains(node)
    }
}
