//! Resuming an operation that has destroyed the way to the managers, and so to its own record.

use crate::plan;
use crate::plan::phases::way_in;
use crate::plan::record::{Goal, Operation};
use crate::problem::Problem;
use crate::run::drive::Driver;
use crate::run::{Event, Request, World};

impl<W: World> Driver<'_, W> {
    /// Returns the operation in this machine's journal, if no manager answers because of it.
    fn cut_off_operation(&mut self) -> Option<Operation> {
        if !self.config.may_use_jump_host() {
            return None;
        }
        let snapshot = self.observe();
        if self.config.managers().filter(|name| snapshot.answers(name)).count() > 1 {
            return None;
        }
        let operation = self.world.last_operation(Goal::must_be_finished)?;
        let context = plan::protocol::Context { operation: &operation, ..self.context(&snapshot) };
        way_in::is_cut_off(&context, operation.current.as_ref()?).then_some(operation)
    }

    /// Makes the jump host again, if an operation has destroyed it. Returns that operation's record.
    pub(super) fn regain_way_in(
        &mut self,
        request: &Request,
    ) -> Result<Option<Operation>, Vec<Problem>> {
        let Some(operation) = self.cut_off_operation() else { return Ok(None) };
        let asked = std::mem::replace(&mut self.operation, operation);
        self.reopen(request)?;
        self.report(Event::Found);
        if !request.is_dry_run {
            self.world.confirm()?;
            self.has_acted_locally = true;
            self.drive(&request.holder, plan::next_while_cut_off)?;
        }
        Ok(Some(std::mem::replace(&mut self.operation, asked)))
    }

    /// The ledger knows nothing of what was done meanwhile. Says whether `local` is its operation.
    pub(super) fn catch_up_with(&mut self, local: Operation) -> bool {
        let (Some(stored), Some(newer)) = (&mut self.operation.current, local.current) else {
            return false;
        };
        let is_same = self.operation.id == local.id
            && stored.node() == newer.node()
            && stored.provisioning.new_fingerprint.is_none();
        if is_same {
            *stored = newer;
        }
        is_same
    }
}
