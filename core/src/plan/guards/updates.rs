//! What an update of a host's packages will do, written into its job's plan.

use crate::plan::protocol::{Context, PendingUpdates, Phase, some_of};
use crate::plan::record::{Patch, Proposal, Updates};
use crate::problem::{Problem, listed};

/// Returns why the host cannot be patched, if it cannot.
pub fn forecast(
    context: &Context,
    patch: Patch,
    proposal: &mut Proposal,
) -> Phase<Option<Problem>> {
    Ok(match context.pending_updates(&proposal.node, patch)? {
        Ok(pending) => {
            proposal.forecast.updates = Some(pending.updates.clone());
            proposal.forecast.warnings.extend(left_out(pending));
            None
        }
        Err(problem) => Some(problem.clone()),
    })
}

/// The updates that are on offer and will not be installed, in words.
pub fn left_out(pending: &PendingUpdates) -> impl Iterator<Item = String> {
    let majors = (!pending.new_majors.is_empty()).then(|| {
        format!(
            "a new major version is held back: {}; --allow-docker-major installs it",
            listed(&pending.new_majors)
        )
    });
    let kept = (!pending.kept_back.is_empty()).then(|| {
        format!(
            "the update leaves out what is on hold, or cannot be updated without a removal: {}",
            some_of(&pending.kept_back.iter().collect::<Vec<_>>())
        )
    });
    majors.into_iter().chain(kept)
}

/// The step of the plan, with a line below it for each detail.
pub fn step(updates: &Updates) -> String {
    let count = match updates.packages {
        0 => "no update is on offer".to_owned(),
        1 => "1 package".to_owned(),
        count => format!("{count} packages"),
    };
    let details = (updates.is_interrupted.then(|| "finish an interrupted dpkg".to_owned()))
        .into_iter()
        .chain([count])
        .chain(updates.docker.iter().map(|change| format!("Docker {change}")));
    details.fold("update the packages:".into(), |text, detail| format!("{text}\n       {detail}"))
}
