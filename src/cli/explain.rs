//! `explain`: one node in full.

use std::process::ExitCode;

use clap::Args;
use swarmctl_core::problem::Problem;

use crate::live::Target;
use crate::live::inspect::Inspector;
use crate::report::explain::Explanation;
use crate::report::{Format, console};

#[derive(Args)]
#[command(after_help = "Examples:\n  swarmctl explain worker-1\n  swarmctl explain worker-1 \
                        --format markdown > hand-off.md")]
pub struct Explain {
    /// A host name or a node ID
    pub node: String,
}

impl Explain {
    pub fn run(self, target: Target, format: Format) -> Result<ExitCode, Problem> {
        let mut inspector =
            Inspector::open(&target, target.nodes.keys().filter(|name| **name == self.node))?;
        let name = inspector.inventory.find(target.nodes.keys(), &self.node)?.0.to_owned();
        inspector.ask_host(&name);
        let prospects = match inspector.inventory.find(target.nodes.keys(), &self.node)?.1.cloned()
        {
            Some(node) => inspector.prospects(&node)?,
            None => Default::default(),
        };
        let inventory = &inspector.inventory;
        let found = inventory.find(target.nodes.keys(), &self.node)?;
        let items = inspector.local_items(&name, found.1);
        let explanation =
            Explanation::of(&target, inventory, found, items, inspector.ledger(), prospects);
        show(&explanation, format);
        Ok(ExitCode::SUCCESS)
    }
}

pub fn show(explanation: &Explanation, format: Format) {
    match format {
        Format::Json => console::json(&serde_json::json!(explanation)),
        Format::Markdown => console::data(&explanation.markdown()),
        _ => console::report(explanation.text()),
    }
}
