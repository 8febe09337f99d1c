//! Recording the deploy runs that overlapped a replacement, and which of them are suspect.

use jiff::Timestamp;

use crate::plan::protocol::{Fact, Inquiry, Phase, View};
use crate::plan::record::{JobRecord, Overlap, Run};
use crate::problem::Override;

pub fn run(view: &View, work: &JobRecord) -> Phase {
    if work.verification.overlapping_deploys.is_some() || !view.config.watches_deploys() {
        return Ok(());
    }
    let runs = match view.runs(Inquiry::DeploysSince(work.started_at))? {
        Ok(runs) => runs,
        Err(_) if view.overrides().has(Override::IgnoreDeploys) => return Ok(()),
        Err(problem) => return Err(problem.into()),
    };
    let is_environment_secret =
        view.config.github.as_ref().is_some_and(|it| it.environment.is_some());
    let overlaps = runs
        .iter()
        .filter(|run| {
            !run.is_finished() || run.updated_at.as_second() >= work.started_at.as_second()
        })
        .map(|run| Overlap {
            run: run.clone(),
            is_suspect: is_suspect(run, work, is_environment_secret),
        });
    Err(Fact::Audited(overlaps.collect()).into())
}

/// It started after the old server went, with the old pins, and still succeeded.
///
/// A repository secret is read when the run is queued, an environment's when the job starts.
/// GitHub gives whole seconds, and a tie is flagged.
fn is_suspect(run: &Run, work: &JobRecord, is_environment_secret: bool) -> bool {
    let (Some(destroyed), Some(published)) =
        (work.provisioning.apply_started_at, work.publication.published_at)
    else {
        return false;
    };
    let read_secret = if is_environment_secret { run.started_at } else { run.created_at };
    let not_after = |earlier: Timestamp, later: Timestamp| earlier.as_second() <= later.as_second();
    run.has_succeeded() && not_after(destroyed, run.started_at) && not_after(read_secret, published)
}
