//! The look-ups behind `risks`, which are those of the preflight.

use std::thread;

use jiff::Timestamp;
use swarmctl_core::plan::protocol::{Evidence, Finding, Inquiry, answer};
use swarmctl_core::plan::risks::{self, Risks};
use swarmctl_core::problem::Problem;

use super::Inspector;
use crate::live::swarm::docker::Docker;
use crate::report::checklist::Contents;
use crate::report::console;

/// Each inspection also takes a session on every other host, and sshd allows ten.
const DISKS_AT_ONCE: usize = 4;

impl Inspector {
    pub fn risks(mut self) -> Result<(Timestamp, Risks), Problem> {
        let config = self.executor.config.clone();
        let snapshot = self.executor.fleet.observe(config.nodes.keys(), None);
        let (mut evidence, backup) = (Evidence::default(), self.ledger()?.last_data_backup);
        let hosts: Vec<_> = snapshot.engines().map(|(name, _)| name).collect();
        self.inspect_disks(&hosts, &mut evidence)?;
        evidence.learn(Inquiry::Workloads, Ok(Finding::Workloads(self.inventory.workloads)));
        let look = |inquiry: &Inquiry| {
            console::status(&inquiry.to_string());
            self.executor.look(inquiry).map_err(Problem::from)
        };
        let risks = answer(&config, &snapshot, &mut evidence, look, |context| {
            risks::assess(context, backup.as_ref())
        });
        Ok((snapshot.now, risks.map_err(|mut problems| problems.remove(0))?))
    }

    /// What the recovery checklist lists.
    pub fn contents(self) -> Result<Contents, Problem> {
        let (config, mut evidence) = (self.executor.config.clone(), Evidence::default());
        let hosts: Vec<_> = config.nodes.keys().filter(|name| self.inventory.lists(name)).collect();
        self.executor.fleet.observe(config.managers(), None);
        self.inspect_disks(&hosts, &mut evidence)?;
        let data = self.inventory.nodes.iter().map(|node| {
            let items = match evidence.found(&Inquiry::LocalData(node.hostname.clone())) {
                Some(Ok(Finding::LocalData(items))) => Ok(items.clone()),
                Some(Err(problem)) => Err(problem.message.clone()),
                _ => Err("it is not in swarmctl.toml".into()),
            };
            (node.hostname.clone(), items)
        });
        let (data, last_backup) = (data.collect(), self.ledger()?.last_data_backup);
        Ok(Contents {
            data,
            last_backup,
            nodes: self.inventory.nodes,
            workloads: self.inventory.workloads,
        })
    }

    /// The planner would ask for one disk after another, and read the services anew for each.
    fn inspect_disks(&self, hosts: &[&String], evidence: &mut Evidence) -> Result<(), Problem> {
        console::status("looking for local data");
        let fleet = &self.executor.fleet;
        let specs = &fleet.on_host(&self.via, Docker::spec_mounts)?;
        for batch in hosts.chunks(DISKS_AT_ONCE) {
            thread::scope(|scope| {
                let inspect = |host| scope.spawn(move || fleet.local_items_given(host, specs));
                let running: Vec<_> = batch.iter().map(|host| inspect(host.as_str())).collect();
                for (host, thread) in batch.iter().zip(running) {
                    let items = thread.join().unwrap_or_else(|it| std::panic::resume_unwind(it));
                    let found = items.map(Finding::LocalData).map_err(Problem::from);
                    evidence.learn(Inquiry::LocalData((*host).clone()), found);
                }
            });
        }
        Ok(())
    }
}
