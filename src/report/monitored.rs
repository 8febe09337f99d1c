//! What the checks for monitoring have in common.

use serde_json::Value;

use super::metrics;
use super::quorum::{Check, Status};

pub trait Monitored {
    fn status(&self) -> Status;
    /// Whether `--quiet` has nothing to print.
    fn is_quiet(&self) -> bool;
    fn text(&self) -> String;
    fn json(&self) -> Value;
    fn metrics(&self) -> String;
}

impl Monitored for Check {
    fn status(&self) -> Status {
        Check::status(self)
    }

    fn is_quiet(&self) -> bool {
        Check::is_quiet(self)
    }

    fn text(&self) -> String {
        Check::text(self)
    }

    fn json(&self) -> Value {
        Check::json(self)
    }

    fn metrics(&self) -> String {
        metrics::render(self)
    }
}
