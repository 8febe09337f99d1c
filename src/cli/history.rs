//! `history`: the operations in this machine's journal, and those that the swarm remembers.

use std::process::ExitCode;

use clap::Args;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, Zoned};
use serde_json::json;
use swarmctl_core::problem::{Cause, Problem, hint, swarmctl};
use swarmctl_core::run::lock::Ledger;
use swarmctl_core::text::one_line;

use super::swarm::Swarm;
use crate::live::inspect::history::Record;
use crate::live::{self, Target};
use crate::report::{Format, console, history};

#[derive(Args)]
pub struct History {
    /// The operation to render for an audit, or `last`
    id: Option<String>,
    /// List only what has started since then, such as 12h, 7d, 2026-03-01 or 2026-03-01T12:00:00Z
    #[arg(long, value_name = "WHEN", value_parser = moment, conflicts_with = "id")]
    since: Option<Timestamp>,
    /// Read only this machine's journal, and do not ask the swarm
    #[arg(long)]
    local: bool,
}

fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let text = text.trim();
    let day =
        || Some(Date::strptime("%F", text).ok()?.to_zoned(TimeZone::system()).ok()?.timestamp());
    let ago = || {
        Some(
            Zoned::now()
                .checked_sub(text.to_lowercase().parse::<Span>().ok()?.abs())
                .ok()?
                .timestamp(),
        )
    };
    text.parse()
        .ok()
        .or_else(day)
        .or_else(ago)
        .ok_or("write it like 12h, 7d, 2026-03-01 or 2026-03-01T12:00:00Z")
}

fn ask_swarm(target: &mut Target) -> Option<Ledger> {
    live::inspect::history::ledger(target).inspect_err(|problem| {
        console::warn(format!(
            "operations from other machines are left out, because the swarm could not be asked: {}",
            problem.message
        ));
    }).ok()
}

impl History {
    pub fn run(self, swarm: &Swarm, format: Format) -> Result<ExitCode, Problem> {
        let mut target = Target::remembered(swarm.read_config()?)?;
        // The journal is filed under the cluster's ID.
        if target.cluster.id.is_empty() {
            target.discover()?;
        }
        let ledger = if self.local { None } else { ask_swarm(&mut target) };
        self.show(&target, ledger, format)
    }

    pub fn show(
        self,
        target: &Target,
        ledger: Option<Ledger>,
        format: Format,
    ) -> Result<ExitCode, Problem> {
        let is_whole = ledger.is_some();
        let mut record = live::inspect::history::gather(target, ledger.unwrap_or_default())?;
        record
            .operations
            .retain(|it| self.since.is_none_or(|since| it.summary.started_at >= since));
        let all = &record.operations;
        let Some(id) = self.id else {
            match format {
                Format::Json => list_as_json(&record)?,
                Format::Markdown => {
                    let all: Vec<_> = all.iter().map(|it| it.summary.clone()).collect();
                    console::data(&history::audit(target, self.since, &all, is_whole))
                }
                _ if all.is_empty() => console::note("No operation is on record."),
                _ => console::data(&history::list(all.iter().map(|it| it.summary.clone()))),
            }
            return Ok(ExitCode::SUCCESS);
        };
        let known =
            all.iter().rfind(|it| id == "last" || it.summary.id == id).ok_or_else(|| {
                Cause::Usage.problem(
                    format!("no operation `{}` is on record", one_line(&id)),
                    hint!("list them: {}", swarmctl!("history")),
                )
            })?;
        for past in record.load(std::slice::from_ref(known))? {
            match format {
                Format::Json => console::json(&json!(past)),
                _ => console::data(&history::markdown(target, &past)),
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn list_as_json(record: &Record) -> Result<(), Problem> {
    const MOST_IN_MEMORY: usize = 200;
    let mut failure = None;
    let batches = record
        .operations
        .chunks(MOST_IN_MEMORY)
        .map_while(|batch| record.load(batch).map_err(|problem| failure = Some(problem)).ok());
    console::json_list("operations", batches.flatten().map(|past| json!(past)));
    failure.map_or(Ok(()), Err)
}
