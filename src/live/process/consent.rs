//! Asking the operator.

use swarmctl_core::problem::{Cause, Problem};
use tokio::runtime::Runtime;

use super::interrupt::Interrupt;
use crate::report::{console, terminal};

/// How the question before a change is answered.
pub struct Consent {
    pub is_given: bool,
    pub interrupt: Interrupt,
}

impl Consent {
    pub fn ask(&self) -> Result<(), Problem> {
        let declined = |why| {
            Cause::Declined.problem(why, "run it again on a terminal and answer yes, or pass --yes")
        };
        if self.is_given {
            return Ok(());
        }
        if !terminal::has_keyboard() {
            return Err(declined(
                "swarmctl needs your confirmation, and there is no terminal to ask on",
            ));
        }
        match self.read_answer("Go ahead? [y/N] ").unwrap_or_default().to_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => Err(declined("not approved")),
        }
    }

    pub fn read_answer(&self, question: &str) -> Option<String> {
        if !terminal::has_keyboard() {
            return None;
        }
        console::prompt(question);
        Some(self.interrupt.unless_raised(terminal::read_line)??.trim().to_owned())
    }
}

/// Asks a question outside an operation. Ctrl-C ends it.
pub fn read_answer(question: &str) -> Option<String> {
    let runtime = Runtime::new().ok()?;
    Consent { is_given: false, interrupt: Interrupt::on_signals(&runtime).ok()? }
        .read_answer(question)
}
