//! Restoring data on a node that stays as it is. `phases::restore` does all the work.

use super::definition::Definition;
use super::milestones;

pub const DEFINITION: Definition = Definition {
    assess: |_, _, _, _| Ok(()),
    effects: None,
    steps: |_| Vec::new(),
    run: |_, _| Ok(()),
    undo: |_, _| Ok(()),
    past_undoing: |_| None,
    milestones: milestones::only_step,
    position: |_| None,
};
