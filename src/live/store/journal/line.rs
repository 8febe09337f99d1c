//! The journal's lines. A run's first and last hold the whole operation, and have format 1. Those
//! between hold what has changed since that run's line before, and have format 2.

use std::collections::HashMap;
use std::process;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use swarmctl_core::plan::record::{JournalEntry, Operation};

use super::change::{self, Change};

const WHOLE: u32 = 1;
const CHANGES: u32 = 2;
const DAMAGED: &str = "it is damaged";

#[derive(Serialize, Deserialize)]
struct Line {
    format: u32,
    at: Timestamp,
    operator: String,
    event: String,
    text: String,
    /// Tells apart the lines of processes that write at once.
    #[serde(default)]
    run: String,
    /// Counts that run's lines, so that a lost one is noticed.
    #[serde(default)]
    number: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    operation: Option<Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    changes: Vec<Change>,
}

pub struct Encoder {
    operator: String,
    run: String,
    number: u64,
    written: Option<Value>,
}

impl Encoder {
    pub fn new(operator: String) -> Self {
        let run = format!("{}-{:x}", process::id(), Timestamp::now().as_nanosecond());
        Self { operator, run, number: 0, written: None }
    }

    /// The next line will not rest on those before it.
    pub fn start_over(&mut self) {
        self.written = None;
    }

    pub fn encode(
        &mut self,
        operation: &Operation,
        event: &str,
        text: String,
    ) -> serde_json::Result<String> {
        let record = serde_json::to_value(operation)?;
        let before =
            self.written.replace(record.clone()).filter(|_| !JournalEntry::ends_run(event));
        let (format, changes, operation) = match before {
            Some(before) => (CHANGES, change::between(&before, &record), None),
            None => (WHOLE, Vec::new(), Some(record)),
        };
        self.number += 1;
        serde_json::to_string(&Line {
            format,
            at: Timestamp::now(),
            operator: self.operator.clone(),
            event: event.into(),
            text,
            run: self.run.clone(),
            number: self.number,
            operation,
            changes,
        })
    }
}

/// A run's record, and the number of the line that it is true for.
struct Run {
    record: Value,
    number: u64,
}

#[derive(Default)]
pub struct Decoder {
    runs: HashMap<String, Run>,
}

impl Decoder {
    /// After a lost line, a run's entries have the last record that is certain.
    pub fn decode(&mut self, bytes: &[u8]) -> Result<JournalEntry, String> {
        let text = String::from_utf8_lossy(bytes);
        let Line { format, at, operator, event, text, run, number, operation, changes } =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).or(Err(DAMAGED))?;
        let record = match format {
            WHOLE => {
                self.runs.remove(&run);
                operation.map(|record| {
                    &self.runs.entry(run.clone()).or_insert(Run { record, number }).record
                })
            }
            CHANGES => {
                let known = self.runs.get_mut(&run).ok_or("the line that it rests on is lost")?;
                if number.checked_sub(1) == Some(known.number) {
                    let record = &mut known.record;
                    changes.into_iter().try_for_each(|it| it.apply(record)).ok_or(DAMAGED)?;
                    known.number = number;
                }
                Some(&known.record)
            }
            _ => return Err(format!("it has format {format}, which needs a newer swarmctl")),
        };
        let operation = record.map(Operation::deserialize).transpose().or(Err(DAMAGED))?;
        if JournalEntry::ends_run(&event) {
            self.runs.remove(&run);
        }
        Ok(JournalEntry { at, operator, event, text, operation })
    }
}
