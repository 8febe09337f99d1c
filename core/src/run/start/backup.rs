//! The start of `backup`.

use super::Start;
use crate::plan::emergency::backup;
use crate::plan::record::{Copies, GoalState};
use crate::run::World;
use crate::run::drive::{Driver, Refusal};

impl<W: World> Driver<'_, W> {
    pub(super) fn start_backup(
        &mut self,
        node: Option<&String>,
        rehearses: bool,
    ) -> Result<Start, Refusal> {
        let seen = self.await_idle_ledger()?;
        let (survey, copy) = self.find_out(|context| backup::survey(context, node, rehearses))?;
        self.operation.state = GoalState::Backup(Copies { in_hand: Some(copy), ended: Vec::new() });
        self.present(survey)?;
        Ok(Start::UnderLock(seen.into()))
    }
}
