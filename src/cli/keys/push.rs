//! `keys push`.

use std::process::ExitCode;

use clap::Args;
use serde_json::json;
use swarmctl_core::plan::phases::publish;
use swarmctl_core::plan::record::Overrides;
use swarmctl_core::problem::Problem;
use swarmctl_core::run::{Aim, Request};

use crate::cli::operate::{execute, request};
use crate::cli::{Change, refuse};
use crate::live::{Executor, Target};
use crate::report::{Format, console};

#[derive(Args)]
pub struct Push {
    #[command(flatten)]
    change: Change,
    /// Push even if an environment's secret hides this one
    #[arg(long)]
    ignore_secret_check: bool,
}

impl Push {
    pub fn run(self, target: &Target, format: Format) -> Result<ExitCode, Problem> {
        let Self { change, ignore_secret_check } = self;
        let request = Request {
            overrides: Overrides { ignore_secret_check, ..Overrides::default() },
            ..request(target, Aim::PushKeys, &change)
        };
        let (outcome, executor) =
            execute(Executor::new(target, change.dry_run)?, format, &change, &request)?;
        if !outcome.problems.is_empty() {
            return Ok(refuse(format, &outcome.problems));
        }
        let known_hosts = executor.known_hosts(&publish::published(target, std::iter::empty()))?;
        match format {
            Format::Json => console::json(
                &json!({ "status": if change.dry_run { "planned" } else { "done" }, "known_hosts": known_hosts }),
            ),
            _ if change.dry_run => {
                console::data(known_hosts.trim_end());
                console::note("Dry run: nothing was changed.");
            }
            _ => console::note("The host keys are published."),
        }
        Ok(ExitCode::SUCCESS)
    }
}
