//! The plain containers of a relocation. The one on the source is only stopped, never removed.

use super::Move;
use crate::cluster::health::{ContainerState, PlainContainer};
use crate::plan::guards::consent::Names;
use crate::plan::phases::containers;
use crate::plan::protocol::{Action, Phase, WaitKind};
use crate::plan::record::{LocalKind, MovingContainer};
use crate::problem::{Override, hint, quoted, shell, swarmctl};

impl<'a> Move<'a> {
    pub(super) fn has_moved(&self, container: &MovingContainer) -> bool {
        self.work.handover.moved_containers.contains(&container.ran.name)
    }

    fn find(&self, node: &str, it: &MovingContainer) -> Phase<Option<&'a PlainContainer>> {
        Ok(self.view.plain_containers(node)??.iter().find(|now| now.name == it.ran.name))
    }

    fn stop_on(node: &str, it: &MovingContainer) -> Phase {
        Err(Action::StopContainer { node: node.into(), container: it.ran.clone() }.into())
    }

    /// None may run, on either node, while its data is copied.
    pub(super) fn stop_containers(&self, pending: &[(&String, LocalKind)]) -> Phase {
        let from = self.work.node();
        let may_run = |now: &PlainContainer| {
            now.state != ContainerState::Stopped || now.restart_policy.is_some()
        };
        for it in &self.containers {
            if !self.has_moved(it) {
                if self.find(from, it)?.is_some_and(may_run) {
                    return Self::stop_on(from, it);
                }
            } else if pending.iter().any(|(name, _)| it.items.contains(*name)) {
                return Self::stop_on(&self.relocation.to, it);
            }
        }
        Ok(())
    }

    pub(super) fn move_containers(&self) -> Phase {
        let (from, to) = (self.work.node(), &self.relocation.to);
        for it in &self.containers {
            let has_arrived = self.has_moved(it) && self.find(to, it)?.is_some();
            if has_arrived || self.find(from, it)?.is_none() {
                continue;
            }
            let mut items = self.items().filter(|(name, _)| it.items.contains(*name));
            items.try_for_each(|(name, kind)| self.verify(name, kind))?;
            let (container, operation) = (it.ran.clone(), self.view.operation.id.clone());
            let (from, to) = (from.clone(), to.clone());
            return Err(Action::MoveContainer { from, to, container, operation }.into());
        }
        Ok(())
    }

    fn runs_at_destination(&self, it: &MovingContainer) -> Phase<bool> {
        let is_up = |now: &PlainContainer| now.state == ContainerState::Running;
        Ok(self.find(&self.relocation.to, it)?.is_some_and(is_up))
    }

    pub(super) fn await_containers(&self) -> Phase {
        let to = &self.relocation.to;
        for it in self.containers.iter().filter(|it| self.has_moved(it)) {
            containers::start_on(self.view, to)?;
            if self.runs_at_destination(it)? && !containers::are_on_probation(self.view) {
                continue;
            }
            let (name, error) = (&it.ran.name, self.find(to, it)?.and_then(|it| it.error.as_ref()));
            let label = Names::in_operation(self.view, &[]).label(LocalKind::Container, name);
            let hint = hint!(
                "on {to}, read `{}`, mend the cause and resume; or go back to {}: {}; or go on \
                 without it: {}",
                shell!("docker logs {}", quoted(name)),
                self.work.node(),
                swarmctl!("abort"),
                swarmctl!("resume", Override::DiscardData.of(&label))
            );
            let what = format!("the plain container {name} to run on {to}");
            return Err(WaitKind::Overlay.wait_because(what, error, hint));
        }
        Ok(())
    }

    /// After an abort, one that does not run at the destination, and has written nothing to its
    /// data there, returns to the source.
    pub(super) fn recall_containers(&self) -> Phase {
        let to = &self.relocation.to;
        if self.work.handover.is_relocated || self.view.snapshot.engine(to).is_err() {
            return Ok(());
        }
        for it in self.containers.iter().filter(|it| self.has_moved(it)) {
            let mut may_return = !self.runs_at_destination(it)?;
            for (name, kind) in self.items().filter(|(name, _)| it.items.contains(*name)) {
                may_return = may_return && self.is_untouched_at_destination(name, kind)?;
            }
            if may_return {
                return Self::stop_on(to, it);
            }
        }
        Ok(())
    }
}
