//! `doctor`: checks swarmctl's own set-up, and changes nothing.

use std::process::ExitCode;

use serde_json::json;
use swarmctl_core::config::Config;
use swarmctl_core::plan::guards::assessment::Assessment;
use swarmctl_core::problem::{Problem, hint, quoted, shell, swarmctl};

use super::refuse;
use crate::live::inspect::doctor::Doctor;
use crate::live::{Executor, Target};
use crate::report::{self, Format, checks, console, rendered};

pub fn run(target: Target, format: Format) -> Result<ExitCode, Problem> {
    Ok(match (Doctor { executor: Executor::new(&target, true)? }).examine() {
        Ok(assessment) => show(&target, &assessment, format),
        Err(problems) => refuse(format, &problems, &target.swarm_flags),
    })
}

pub fn show(config: &Config, assessment: &Assessment, format: Format) -> ExitCode {
    let (problems, flags) = (assessment.problems(), &config.swarm_flags);
    if format == Format::Json {
        let status = if problems.is_empty() { "passed" } else { "failed" };
        let (checks, problems) = (checks::json(assessment, flags), rendered(&problems, flags));
        console::json(&json!({ "status": status, "checks": checks, "problems": problems }));
    } else {
        console::data(&checks::text(assessment));
        console::note("A check that is not configured is optional.");
        console::note(hint!("Whether the services work: {}", swarmctl!("health")).render(flags));
        console::note(hint!("What a lost node would cost: {}", swarmctl!("risks")).render(flags));
    }
    report::problems::show(config, &problems);
    if !problems.is_empty() {
        return ExitCode::FAILURE;
    }
    if let Some((_, workflow)) = config.verify_workflow() {
        let run = shell!("gh workflow run {}", quoted(workflow));
        let hint = hint!("Only a workflow run proves that CI can log in; start one: {}", run);
        console::note(hint.render(flags));
    }
    let first = &config.managers().next().cloned().unwrap_or_default();
    let (what, command) = match config.provisions(first) {
        true => ("replacement", swarmctl!("replace", first, "--dry-run")),
        false => ("drain", swarmctl!("drain", first, "--dry-run")),
    };
    console::hint(hint!("see what a {what} would do: {}", command).render(flags));
    ExitCode::SUCCESS
}
