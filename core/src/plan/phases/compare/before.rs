//! Noting how things stand before anything is changed.

use jiff::SignedDuration;

use super::checks;
use crate::cluster::health::Scope;
use crate::plan::phases::replicas;
use crate::plan::protocol::{Fact, Phase, View};
use crate::plan::record::Before;

/// For this long, the end of one job or the first preflight stands for the start of the next job.
const FRESH_FOR: SignedDuration = SignedDuration::from_mins(1);

/// An even number of managers is no place to look for faults, or to forget the first ones.
fn is_midway(view: &View) -> bool {
    view.operation.rules().is_indivisible && view.operation.has_begun()
}

/// What was last noted, if the next job needs no further probe. A broken path does need one, since
/// it may lie in that job's way.
pub fn still_valid<'a>(view: &View<'a>) -> Option<&'a Before> {
    view.operation.checkup.before.as_ref().filter(|before| {
        let age = view.since(before.taken_at);
        let has_broken_path = before.baseline.defects.iter().any(|it| it.0.kind.cuts_tasks_off());
        is_midway(view) || (!age.is_negative() && age < FRESH_FOR && !has_broken_path)
    })
}

/// Adds the commands in `checks.after` that fail already, and records the whole.
pub fn note(view: &View, before: Option<Before>, node: &str) -> Phase {
    let before = match before {
        Some(it) => Some(Before { failing_checks: checks::failing(view, node)?, ..it }),
        None => None,
    };
    if before == view.operation.checkup.before {
        return Ok(());
    }
    Err(Fact::Before(node.to_owned(), before.map(Box::new)).into())
}

/// The same for a goal that has neither jobs nor their preflight.
pub fn take(view: &View, node: &str) -> Phase {
    if view.operation.checkup.before.is_some() || view.operation.rules().is_emergency {
        return Ok(());
    }
    let before = Before {
        service_counts: replicas::counts(view.workloads()??, None),
        ..Before::of(view.health(Scope::All)??, view.snapshot.now)
    };
    note(view, Some(before), node)
}
