//! A service with one replica and a local volume, and what Swarm's scheduler does with it.

use super::truth::{Cluster, Log, Record, Truth};

pub const SERVICE: &str = "db";
pub const VOLUME: &str = "rows";
/// How long a new leader waits for a node before it gives its task to another.
pub const GRACE: i64 = 8000;

#[derive(Clone, Default)]
pub struct Database {
    pub version: u64,
    pub constraints: Vec<String>,
    /// The node that its task is assigned to.
    pub node: Option<u32>,
}

impl Database {
    fn allows(&self, node: &Record) -> bool {
        self.constraints.iter().all(|text| match text.strip_prefix("node.hostname==") {
            Some(name) => name == node.name,
            None => text.strip_prefix("node.hostname!=").expect("it is simulated") != node.name,
        })
    }
}

impl Truth {
    /// The node that the task goes to, if that is another than it has.
    pub fn reschedule(&self, cluster: &Cluster, log: &Log) -> Option<Option<u32>> {
        let database = log.database.as_ref()?;
        let fits = |node: &&Record| !node.is_drained && database.allows(node);
        let is_given_up = |node: &Record| self.is_missed(node) && cluster.since + GRACE < self.now;
        let mut nodes = log.records.iter().filter(fits);
        if nodes.clone().any(|node| Some(node.id) == database.node && !is_given_up(node)) {
            return None;
        }
        let next = nodes.find(|node| self.is_present(node, log.lineage, cluster.is_cut_off));
        Some(next.map(|node| node.id)).filter(|next| *next != database.node)
    }

    /// Docker makes the volume, empty, where it is missing.
    pub fn start_database(&mut self, node: Option<u32>) {
        for (name, host) in &mut self.hosts {
            host.runs_database = node.is_some() && host.node == node;
            if host.runs_database && !host.has_rows {
                host.has_rows = true;
                self.empty_starts.push(name.clone());
            }
        }
    }
}
