//! No node is taken out while a deploy runs.

use crate::plan::protocol::{Context, Inquiry, Phase};
use crate::plan::record::Run;
use crate::problem::{Cause, Override, Problem, hint};

/// The inner error says why CI could not be asked. Waiting does not clear that.
pub fn unfinished(context: &Context) -> Phase<Result<Vec<Problem>, Problem>> {
    if context.overrides().has(Override::IgnoreDeploys) || !context.config.watches_deploys() {
        return Ok(Ok(Vec::new()));
    }
    let running = |run: &Run| {
        Cause::Deploy.problem(
            format!("deploy run {} is {}: {}", run.id, run.status, run.url),
            hint!("let it finish or cancel it; for a repair, pass {}", Override::IgnoreDeploys),
        )
    };
    let runs = context.runs(Inquiry::UnfinishedDeploys)?;
    Ok(runs.map(|runs| runs.iter().map(running).collect()).map_err(Problem::clone))
}
