//! How a command ends.

use std::fmt::Display;

pub enum Outcome {
    Passed,
    Failed,
    /// Part of the check could not be made, and the user has been told why.
    Incomplete,
}

/// The check could not be made.
pub struct Unusable {
    pub problem: String,
    pub hint: &'static str,
}

impl Unusable {
    pub fn new(problem: impl Display, hint: &'static str) -> Self {
        Self { problem: problem.to_string(), hint }
    }

    /// For `map_err`: the problem reads "cannot WHAT: ERROR".
    pub fn cannot<E: Display>(what: impl Display, hint: &'static str) -> impl FnOnce(E) -> Self {
        move |error| Self::new(format!("cannot {what}: {error}"), hint)
    }
}
