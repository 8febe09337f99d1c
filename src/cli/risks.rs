//! `risks`: what the loss of each node and zone would cost.

use std::process::ExitCode;

use clap::Args;
use jiff::Timestamp;
use swarmctl_core::config::Config;
use swarmctl_core::plan::risks;
use swarmctl_core::problem::Problem;

use crate::live::Target;
use crate::live::inspect::Inspector;
use crate::report::risks::Report;
use crate::report::{Format, console};

#[derive(Args)]
#[command(
    after_help = "Exit codes: 0 answered, whatever the risks; 1 the swarm could not be asked; \
                        2 bad usage.\n\nExamples:\n  swarmctl risks\n  swarmctl risks worker-1\n  \
                        swarmctl risks --format markdown > audit.md"
)]
pub struct Risks {
    /// A node or a zone to show in full [default: the worst of all, on one screen]
    #[arg(value_name = "NODE|ZONE")]
    name: Option<String>,
}

impl Risks {
    pub fn run(self, target: Target, format: Format) -> Result<ExitCode, Problem> {
        let (now, risks) = Inspector::open(&target, target.nodes.keys())?.risks()?;
        self.show(&target, now, risks, format)?;
        Ok(ExitCode::SUCCESS)
    }

    pub fn show(
        &self,
        config: &Config,
        checked_at: Timestamp,
        risks: risks::Risks,
        format: Format,
    ) -> Result<(), Problem> {
        let risks = match &self.name {
            Some(name) => risks.only(name)?,
            None => risks,
        };
        let report = Report { config, checked_at, risks: &risks };
        match format {
            Format::Json => console::json(&report.json()),
            Format::Markdown => console::data(&report.markdown()),
            _ if self.name.is_some() => console::data(&report.in_full()),
            _ => console::data(&report.screen()),
        }
        Ok(())
    }
}
