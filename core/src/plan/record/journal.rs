//! One entry of the journal.

use jiff::Timestamp;

use super::Operation;

#[derive(Debug)]
pub struct JournalEntry {
    pub at: Timestamp,
    pub operator: String,
    pub event: String,
    pub text: String,
    /// The whole record as it then stood, so that the last entry alone describes an operation.
    pub operation: Option<Operation>,
}

impl JournalEntry {
    /// Whether its process writes no entry after one of this event.
    pub fn ends_run(event: &str) -> bool {
        ["finished", "stopped", "refused"].contains(&event)
    }
}
