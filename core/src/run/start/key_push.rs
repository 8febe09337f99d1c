//! The start of `keys push`.

use super::Start;
use crate::cluster::Raft;
use crate::plan::push_keys;
use crate::plan::record::Goal;
use crate::problem::Cause;
use crate::run::drive::{Driver, Refusal};
use crate::run::{Event, Request, World};

impl<W: World> Driver<'_, W> {
    pub(super) fn start_key_push(&mut self, request: &Request) -> Result<Start, Refusal> {
        if self.config.publishers().is_empty() && self.config.keys.distribute.is_none() {
            return Err(vec![Cause::Config.problem(
                "there is nowhere to push the host keys to",
                "add `[github]` or `[[publishers]]` to swarmctl.toml; docs/publishers.md has \
                 examples",
            )]);
        }
        self.read_keys();
        // Without a leader there is no lock to take, and nobody else can hold it.
        let mut start = Start::WithoutLock;
        if Raft::of(&self.observe().with_own_names(), &self.config.cluster.id).is_ok() {
            let mut seen = self.await_ledger(self.config.timeouts.retry)?;
            self.park_unfinished(&mut seen);
            if self.take_up_goal(Goal::PushKeys, &seen, request)? {
                return self.go_on(seen);
            }
            start = Start::UnderLock(seen.into());
        }
        let plan = self.find_out(push_keys::plan)?;
        plan.warnings.iter().for_each(|warning| self.report(Event::Warned(warning)));
        self.report(Event::Outlined(&plan.steps));
        Ok(start)
    }
}
