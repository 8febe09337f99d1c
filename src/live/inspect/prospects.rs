//! The planner's own check of whether tasks will start, run for `explain`.

use swarmctl_core::cluster::Node;
use swarmctl_core::plan::guards::startup::{self, Prospects, new_server};
use swarmctl_core::plan::protocol::{Context, Evidence, Inquiry, answer};
use swarmctl_core::problem::Problem;

use super::Inspector;

impl Inspector {
    /// Judges the tasks that would leave the node, and those that its new server would get.
    pub fn prospects(&mut self, node: &Node) -> Result<(Prospects, Prospects), Problem> {
        let (nodes, workloads) = (&self.inventory.nodes, &self.inventory.workloads);
        let config = self.executor.config.clone();
        let snapshot = self.executor.fleet.observe([&self.via], None);
        let both = |context: Context| {
            let elsewhere = startup::elsewhere(&context, nodes, workloads, node)?;
            let has_seat = node.seat.is_some();
            Ok((elsewhere, new_server::prospects(&context, nodes, workloads, node, has_seat)?))
        };
        let look = |inquiry: &Inquiry| self.executor.look(inquiry).map_err(Problem::from);
        answer(&config, &snapshot, &mut Evidence::default(), look, both)
            .map_err(|mut problems| problems.remove(0))
    }
}
