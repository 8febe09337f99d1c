//! A broken invariant ends the run at once, and is reported with the trace that led to it.

use std::cell::RefCell;
use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::Simulation;

pub type Verdict = Result<(), String>;

struct Violation(String);

pub fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise()) }
}

/// Unwinds through swarmctl's code, up to [`supervise`].
pub fn violate(why: impl Into<String>) -> ! {
    resume_unwind(Box::new(Violation(why.into())))
}

pub fn uphold(verdict: Verdict) {
    verdict.unwrap_or_else(|why| violate(why));
}

/// Runs `script` on the model. The report of a failure ends with a line that names the seed.
pub fn supervise<M: Simulation, T>(
    seed: u64,
    model: M,
    script: impl FnOnce(&RefCell<M>) -> T,
) -> Result<(T, M), String> {
    let cell = RefCell::new(model);
    let ended = catch_unwind(AssertUnwindSafe(|| script(&cell)));
    let mut model = cell.into_inner();
    let why = match ended.map_err(|payload| payload.downcast::<Violation>()) {
        Ok(value) => return Ok((value, model)),
        Err(Ok(violation)) => format!("violation: {}", violation.0),
        Err(Err(_)) => "a panic".into(),
    };
    let mut report = String::new();
    for (at, text) in &model.harness().trace {
        writeln!(report, "{at:>7} {text}").unwrap();
    }
    Err(format!("{report}seed {seed}: {why}"))
}
