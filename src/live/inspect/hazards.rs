//! The planner's own search for hazards, run on every node.

use swarmctl_core::cluster::hazards::Hazards;
use swarmctl_core::plan::guards::hazards;
use swarmctl_core::plan::protocol::{Context, Evidence, Inquiry, answer};
use swarmctl_core::problem::Problem;

use super::Inspector;

impl Inspector {
    #[expect(dead_code, reason = "`risks` is its reader")]
    pub fn hazards(&mut self) -> Hazards {
        let (nodes, workloads) = (&self.inventory.nodes, &self.inventory.workloads);
        let config = self.executor.config.clone();
        let snapshot = self.executor.fleet.observe(config.nodes.keys(), None);
        let search = |context: Context| hazards::everywhere(&context, nodes, workloads);
        let look = |inquiry: &Inquiry| self.executor.look(inquiry).map_err(Problem::from);
        answer(&config, &snapshot, &mut Evidence::default(), look, search).unwrap_or_else(
            |problems| {
                let each =
                    nodes.iter().map(|node| (node.hostname.clone(), problems[0].message.clone()));
                Hazards::new(Vec::new(), each.collect())
            },
        )
    }
}
