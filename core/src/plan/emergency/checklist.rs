//! Ticking off the items of a recovery's checklist.

use crate::plan::protocol::{Fact, Step};
use crate::plan::record::{Item, Proof};

pub fn checked(item: Item, note: impl Into<String>) -> Step {
    Fact::Ticked(item, Proof::Checked, note.into()).into()
}

/// The recovery goes on without the item. `rest` completes "NOT", as in "taken: no recipient".
pub fn left_open(item: Item, rest: &str) -> Step {
    checked(item, format!("{}{rest}", Item::LEFT_OPEN))
}
