//! The checks that ask CI.

use crate::config::GitHub;
use crate::plan::guards::assessment::Assessment;
use crate::plan::guards::deploys;
use crate::plan::phases::publish;
use crate::plan::protocol::{Context, Inquiry, Phase};
use crate::plan::record::JobRequest;
use crate::problem::{Cause, Override, Problem, hint, shell};

fn stale_backup(context: &Context, github: &GitHub) -> Phase<Vec<Problem>> {
    let workflow = github.backup_workflow.as_deref().unwrap_or_default();
    let newest = match context.runs(Inquiry::Backup)? {
        Ok(runs) => runs.iter().filter(|run| run.has_succeeded()).map(|run| run.updated_at).max(),
        Err(problem) => return Ok(vec![problem.clone()]),
    };
    let message = match newest {
        Some(at) if context.since(at) <= github.backup_max_age => {
            return Ok(Vec::new());
        }
        Some(at) => format!(
            "{workflow} last succeeded at {at:.0}, more than {:#} ago",
            github.backup_max_age
        ),
        None => format!("{workflow} has never succeeded"),
    };
    Ok(vec![Cause::Backup.problem(
        message,
        hint!(
            "run it: {}; for a repair, pass {}",
            shell!("gh workflow run {workflow} --repo {}", github.repository),
            Override::IgnoreBackup
        ),
    )])
}

pub fn assess(context: &Context, targets: &[JobRequest], assessment: &mut Assessment) -> Phase {
    let pushing = || targets.iter().filter(|target| publish::is_due(context.config, target));
    let (config, lifted) = (context.config, context.overrides());
    let Some(github) = &config.github else { return Ok(()) };
    if targets.iter().any(|target| target.needs().ci_backup.applies()) {
        assessment.judge_unless(
            "backup",
            github.backup_workflow.is_some(),
            (lifted, Override::IgnoreBackup),
            || stale_backup(context, github),
        )?;
    }
    if pushing().next().is_some() {
        assessment.judge_unless(
            "secret",
            github.publish,
            (lifted, Override::IgnoreSecretCheck),
            || context.check(Inquiry::Secret),
        )?;
    }
    if pushing().any(|target| target.needs().ci_verification.applies()) {
        assessment.judge_unless(
            "verify-workflow",
            config.verify_workflow().is_some(),
            (lifted, Override::SkipVerifyRun),
            || context.check(Inquiry::VerifyWorkflow),
        )?;
    }
    if !targets.is_empty() && !targets.iter().any(|target| target.needs().no_deploys.applies()) {
        return Ok(());
    }
    assessment.judge_unless(
        "deploys",
        config.watches_deploys(),
        (lifted, Override::IgnoreDeploys),
        || Ok(deploys::unfinished(context)?.unwrap_or_else(|problem| vec![problem])),
    )
}
