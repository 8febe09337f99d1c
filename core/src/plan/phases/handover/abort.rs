//! Ending a relocation that is aborted. Neither copy of the data is destroyed.

use super::{Move, User};
use crate::cluster::{Node, NodeState, Task};
use crate::plan::phases::replicas;
use crate::plan::protocol::{Phase, Presence, View};
use crate::plan::record::{JobRecord, LocalKind};

/// Each service that we stopped starts on the node that has its newest data.
pub fn settle(view: &View, work: &JobRecord, from: &Node) -> Phase {
    let Some(it) = Move::of(view, work, from)? else { return Ok(()) };
    it.recall_containers()?;
    for user in it.users()? {
        if it.has_failed_to_arrive(&user)? {
            it.stop(&[&user])?;
        }
        if user.is_stopped_by_us() && user.recorded.replicas > 0 {
            it.await_stopped_at_destination(&user)?;
            let host =
                if it.is_newest_at_destination(&user)? { &it.relocation.to } else { work.node() };
            // With several nodes to choose from, the scheduler might pick one without the data.
            user.reschedule(it.scheduling_on(&user, host))?;
        }
    }
    Ok(())
}

impl<'a> Move<'a> {
    fn tasks_of(&self, user: &User<'a>) -> Phase<Vec<&'a Task>> {
        let tasks = self.view.workloads()??.tasks.iter();
        Ok(tasks.filter(|task| task.service_id == user.service.id).collect())
    }

    /// The move never saw its services run, and nothing has written to the new copy.
    pub(super) fn is_untouched_at_destination(&self, name: &str, kind: LocalKind) -> Phase<bool> {
        Ok(!self.work.handover.is_relocated
            && self.was_received(name)
            && self.view.digest(&self.relocation.to, kind, name)?.ok() == self.handed_over(name))
    }

    /// It was sent to the destination, does not run there, and has written nothing there.
    fn has_failed_to_arrive(&self, user: &User<'a>) -> Phase<bool> {
        let is_sent = user.now.replicas == 1 && user.now.is_pinned_to(&self.relocation.to);
        if !is_sent || self.tasks_of(user)?.iter().any(|task| task.is_serving()) {
            return Ok(false);
        }
        let items = self.relocation.items.iter().filter(|(name, _)| user.service.has_mount(name));
        let mut has_any = false;
        for (name, kind) in items {
            if self.given_up.contains(name) || !self.is_untouched_at_destination(name, *kind)? {
                return Ok(false);
            }
            has_any = true;
        }
        Ok(has_any)
    }

    /// A task that is still stopping there may yet write to the new copy.
    fn await_stopped_at_destination(&self, user: &User<'a>) -> Phase {
        let is_there = |task: &&Task| {
            let node = task.host().and_then(|id| self.view.raft.node(id));
            node.is_some_and(|it| it.hostname == self.relocation.to && it.state != NodeState::Down)
        };
        let tasks = self.tasks_of(user)?;
        match tasks.iter().any(is_there) {
            true => Err(replicas::await_service(user.service, &tasks, "to stop")),
            false => Ok(()),
        }
    }

    fn is_newest_at_destination(&self, user: &User<'a>) -> Phase<bool> {
        let is_given_up = |name: &String| self.given_up.contains(name);
        let mut has_moved = false;
        for (name, kind) in
            self.relocation.items.iter().filter(|(name, _)| user.service.has_mount(name))
        {
            let handed_over = self.handed_over(name);
            if handed_over.is_none() && !self.was_not_compared(name) && !is_given_up(name) {
                continue;
            }
            // A host that cannot be asked does not hold up an abort, which destroys neither copy.
            let copy = self.view.presence(&self.relocation.to, *kind, name)?;
            let at_source = || self.view.digest(self.work.node(), *kind, name);
            let has_changed = !is_given_up(name)
                && self.was_received(name)
                && at_source()?.is_ok_and(|now| Some(now) != handed_over);
            if has_changed
                || copy.is_ok_and(|copy| matches!(copy, Presence::Absent | Presence::Empty))
            {
                return Ok(false);
            }
            has_moved |= is_given_up(name) || !self.is_untouched_at_destination(name, *kind)?;
        }
        Ok(has_moved)
    }
}
