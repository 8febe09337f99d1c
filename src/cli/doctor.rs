//! `doctor`: checks everything, and changes nothing.

use std::process::ExitCode;

use serde_json::json;
use swarmctl_core::config::Config;
use swarmctl_core::plan::guards::assessment::Assessment;
use swarmctl_core::problem::{Problem, quoted};

use super::refuse;
use crate::live::inspect::doctor::Doctor;
use crate::live::{Executor, Target};
use crate::report::{Format, checks, console};

pub fn run(target: Target, format: Format) -> Result<ExitCode, Problem> {
    Ok(match (Doctor { executor: Executor::new(&target, true)? }).examine() {
        Ok(assessment) => show(&target, &assessment, format),
        Err(problems) => refuse(format, &problems),
    })
}

pub fn show(config: &Config, assessment: &Assessment, format: Format) -> ExitCode {
    let problems = assessment.problems();
    if format == Format::Json {
        let status = if problems.is_empty() { "passed" } else { "failed" };
        console::json(
            &json!({ "status": status, "checks": assessment.checks, "problems": problems }),
        );
    } else {
        console::data(&checks::text(assessment));
        console::note("A check that is not configured is optional.");
    }
    problems.iter().for_each(console::problem);
    if !problems.is_empty() {
        return ExitCode::FAILURE;
    }
    if let Some((_, workflow)) = config.verify_workflow() {
        console::note(&format!(
            "Only a workflow run proves that CI can log in; start one: gh workflow run {}",
            quoted(workflow)
        ));
    }
    let first = config.managers().next().cloned().unwrap_or_default();
    console::hint(&match config.provisions(&first) {
        true => format!("see what a replacement would do: swarmctl replace {first} --dry-run"),
        false => format!("see what a drain would do: swarmctl drain {first} --dry-run"),
    });
    ExitCode::SUCCESS
}
