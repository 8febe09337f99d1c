//! `nodes`: one line for each node.

use std::collections::BTreeMap;
use std::process::ExitCode;

use clap::Args;
use swarmctl_core::cluster::Inventory;
use swarmctl_core::cluster::diagnosis::Diagnosis;
use swarmctl_core::config::Config;
use swarmctl_core::problem::Problem;

use crate::live::Target;
use crate::live::inspect::Inspector;
use crate::report::{Format, console, nodes, problems};

#[derive(Args)]
#[command(after_help = "Examples:\n  swarmctl nodes\n  swarmctl nodes --by-zone")]
pub struct Nodes {
    /// Group the nodes by zone, with each zone's totals
    #[arg(long)]
    by_zone: bool,
}

impl Nodes {
    pub fn run(self, target: Target, format: Format) -> Result<ExitCode, Problem> {
        let inspector = Inspector::open(&target, target.nodes.keys())?;
        self.show(
            &target,
            &inspector.inventory,
            &inspector.pending_reboots(),
            &inspector.diagnoses(),
            format,
        );
        Ok(ExitCode::SUCCESS)
    }

    pub fn show(
        &self,
        config: &Config,
        inventory: &Inventory,
        reboots: &BTreeMap<String, bool>,
        diagnoses: &[Diagnosis],
        format: Format,
    ) {
        let mut rows = nodes::rows(config, inventory);
        for row in &mut rows {
            row.needs_reboot = reboots.get(&row.name).copied();
            row.take_in(diagnoses);
        }
        match format {
            Format::Json => console::json(&nodes::json(&rows, self.by_zone)),
            _ => {
                console::data(&nodes::text(&rows, self.by_zone, format));
                let concerns: Vec<_> = rows.iter().filter_map(nodes::Row::concern).collect();
                for problem in problems::merged(&Vec::from_iter(config.nodes.keys()), &concerns) {
                    console::warn(&problem.message);
                    console::hint(problem.hint.render(&config.swarm_flags));
                }
            }
        }
    }
}
