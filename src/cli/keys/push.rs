//! `keys push`.

use std::collections::BTreeSet;
use std::process::ExitCode;

use clap::Args;
use serde_json::json;
use swarmctl_core::plan::phases::publish;
use swarmctl_core::problem::Problem;
use swarmctl_core::run::{Outcome, RequestKind};

use crate::cli::order::{Change, Order};
use crate::cli::overrides;
use crate::cli::refuse;
use crate::live::Target;
use crate::report::{Format, console};

#[derive(Args)]
#[command(args = overrides::of(overrides::KEYS_PUSH))]
pub struct Push {
    #[command(flatten)]
    change: Change,
}

impl Push {
    pub fn order(self, target: Target) -> Order {
        Order::new(target, RequestKind::PushKeys, self.change)
    }
}

pub fn show_push(
    target: &Target,
    outcome: &Outcome,
    format: Format,
    is_dry_run: bool,
    known_hosts: impl FnOnce(&BTreeSet<String>) -> Result<String, Problem>,
) -> Result<ExitCode, Problem> {
    if !outcome.problems.is_empty() {
        return Ok(refuse(format, &outcome.problems, &target.swarm_flags));
    }
    let known_hosts = known_hosts(&publish::published(target, std::iter::empty()))?;
    let status = if is_dry_run { "planned" } else { "done" };
    match format {
        Format::Json => console::json(&json!({ "status": status, "known_hosts": known_hosts })),
        _ if is_dry_run => {
            console::data(known_hosts.trim_end());
            console::note("Dry run: nothing was changed.");
        }
        _ => console::note("The host keys are published."),
    }
    Ok(ExitCode::SUCCESS)
}
