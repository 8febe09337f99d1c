//! A copy of the swarm's state does not outlive the run that took it.

use super::drive::Driver;
use super::lock::Holder;
use super::{Event, World};
use crate::plan::protocol::Action;
use crate::plan::record::ColdCopy;

impl<W: World> Driver<'_, W> {
    /// This runs however the run has ended. A backup with no copy in hand is not parked.
    pub(super) fn drop_copies(&mut self, me: &Holder) {
        let operation = &self.operation;
        let is_called_off = operation.recovery().is_some_and(|it| it.is_abandoned);
        let in_hand =
            operation.copies().in_hand.iter().filter(|copy| is_called_off || !copy.stays_on_host);
        let kept =
            operation.copies().ended.iter().filter(|copy| is_called_off && copy.stays_on_host);
        let started = in_hand.chain(kept).filter(|copy| copy.started_at.is_some());
        for ColdCopy { node, id, .. } in started.cloned().collect::<Vec<_>>() {
            let discard = Action::DiscardCopy { node: node.clone(), id };
            if let Err(fault) = self.act(&discard, me, false) {
                self.report(Event::Warned(&format!(
                    "the copy on {node} was not deleted, which the next backup does: {}",
                    fault.problem.message
                )));
            }
        }
        self.operation.update_copies(|copies| {
            if let Some(mut copy) = copies.in_hand.take_if(|copy| !copy.stays_on_host) {
                if !copy.is_fetched {
                    copy.failure.get_or_insert("it was not stored".into());
                }
                copies.ended.push(copy);
            }
        });
    }
}
