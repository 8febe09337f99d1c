//! The looks of `health`, and its wait for the end of a deploy.

use std::thread;
use std::time::{Duration, Instant};

use swarmctl_core::cluster::health::{Defect, Deploy, Gap, Health, Kind, Progress, Scope};
use swarmctl_core::plan::displaced;
use swarmctl_core::plan::protocol::{Evidence, Finding, Inquiry, answer};
use swarmctl_core::problem::Problem;

use super::{Inspector, take_inventory};
use crate::report::health::Ending;

const PAUSE: Duration = Duration::from_secs(1);
/// Swarm begins an update a moment after the deploy, and a new task may fail soon after its start.
const STEADY: Duration = Duration::from_secs(5);
/// Once the tasks are steady, programs have this long to listen, and gossip to spread.
const TIME_TO_SERVE: Duration = Duration::from_mins(1);

/// The hosts are asked a moment after the managers, so a task that comes or goes may mislead.
fn is_in_doubt(health: &Health) -> bool {
    let is_probed = |kind: Kind| kind.is_path() || kind.is_route();
    health.defects.iter().any(|defect| is_probed(defect.subject.kind))
        || health
            .open_gaps()
            .any(|gap| gap.node.as_ref().is_some_and(|it| health.containers.contains_key(it)))
}

impl Inspector {
    /// Takes the managers' lists anew, through the first that answers.
    fn list_again(&mut self) -> Result<(), Problem> {
        let (config, fleet) = (&self.executor.config, &self.executor.fleet);
        let take = |via: &str| {
            fleet.on_host(via, async |it| take_inventory(it, via, &config.cluster.id).await)
        };
        let (via, inventory) = match take(&self.via) {
            Ok(inventory) => (self.via.clone(), inventory),
            Err(fault) => {
                config.managers().find_map(|it| Some((it.clone(), take(it).ok()?))).ok_or(fault)?
            }
        };
        (self.via, self.inventory) = (via, inventory);
        Ok(())
    }

    fn displaced(&mut self) -> Result<Vec<Defect>, Problem> {
        if !displaced::may_be_any(&self.inventory.workloads) {
            return Ok(Vec::new());
        }
        let unfinished = self.ledger()?.operations;
        let (Self { executor, inventory, via }, mut evidence) = (self, Evidence::default());
        let config = executor.config.clone();
        evidence.learn(Inquiry::Workloads, Ok(Finding::Workloads(inventory.workloads.clone())));
        let mut has_manager = false;
        let look = |inquiry: &Inquiry| {
            if !std::mem::replace(&mut has_manager, true) {
                executor.fleet.observe([&*via], None);
            }
            executor.look(inquiry).map_err(Problem::from)
        };
        answer(&config, &inventory.snapshot, &mut evidence, look, |context| {
            displaced::find(context, &inventory.nodes, &unfinished)
        })
        .map_err(|mut problems| problems.remove(0))
    }

    fn look_once(&mut self) -> Health {
        let (nodes, workloads) = (&self.inventory.nodes, &self.inventory.workloads);
        let mut health = self.executor.fleet.health_given(nodes, workloads, &Scope::All);
        match self.displaced() {
            Ok(defects) => defects.into_iter().for_each(|defect| health.add(defect)),
            Err(Problem { message: why, hint, .. }) => {
                let what = "whether services run on their data".into();
                health.gaps.push(Gap { node: None, what, why, hint, is_inherent: false });
            }
        }
        let has_broken_path = health.defects.iter().any(|it| it.subject.kind.is_path());
        let found =
            if has_broken_path { super::diagnose(&self.executor) } else { self.diagnoses() };
        found.into_iter().for_each(|it| health.blame(it));
        health
    }

    pub fn health(&mut self) -> Result<Health, Problem> {
        let first = self.look_once();
        if !is_in_doubt(&first) {
            return Ok(first);
        }
        thread::sleep(PAUSE);
        self.list_again()?;
        Ok(self.look_once())
    }

    /// `names` are stacks or services. `tell` is called whenever something else is awaited.
    pub fn await_deploy(
        &mut self,
        names: &[String],
        timeout: Duration,
        tell: impl Fn(&str),
    ) -> Result<(Health, Ending), Problem> {
        let mut deploy = Deploy::find(&self.inventory.workloads, names)?;
        let started = Instant::now();
        let (mut fingerprint, mut steady_since) = (Vec::new(), started);
        let (mut listed, mut told) = (Ok(()), String::new());
        loop {
            let workloads = &self.inventory.workloads;
            deploy.follow(workloads);
            let progress =
                deploy.progress(workloads, &Health::of_services(&self.inventory.nodes, workloads));
            let now = deploy.fingerprint(workloads);
            if now != fingerprint || progress != Progress::Ended || listed.is_err() {
                (fingerprint, steady_since) = (now, Instant::now());
            }
            let is_late = started.elapsed() >= timeout;
            let awaited = match progress {
                _ if listed.is_err() => "a manager to answer".to_owned(),
                Progress::Busy(what) => what,
                Progress::Ended if steady_since.elapsed() < STEADY => "the tasks to stay up".into(),
                Progress::Ended => {
                    let health = self.look_once();
                    let has_time = !is_late && steady_since.elapsed() < TIME_TO_SERVE;
                    match deploy.may_yet_pass(&health).filter(|_| has_time) {
                        Some(defect) => format!("the {}", defect.subject),
                        None => return Ok((health, Ending { deploy, overdue: None })),
                    }
                }
            };
            if is_late {
                listed?;
                return Ok((self.look_once(), Ending { deploy, overdue: Some(awaited) }));
            }
            if awaited != told {
                tell(&awaited);
                told = awaited;
            }
            thread::sleep(PAUSE);
            listed = self.list_again();
        }
    }
}
