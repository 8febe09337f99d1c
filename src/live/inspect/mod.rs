//! The read-only looks behind `nodes`, `explain`, `risks`, `doctor` and `history`.

#[cfg(test)]
mod benchmark;
pub mod doctor;
mod health;
pub mod history;
mod prospects;
mod risks;

use std::collections::BTreeMap;

use futures_util::future::join_all;
use jiff::Timestamp;
use swarmctl_core::cluster::diagnosis::Diagnosis;
use swarmctl_core::cluster::{HostStatus, Inventory, KeyCheck, KeyState, Node, Snapshot};
use swarmctl_core::config::Config;
use swarmctl_core::plan::protocol::LocalItem;
use swarmctl_core::problem::{Cause, Fault, Problem, hint, swarmctl};
use swarmctl_core::run::lock::Ledger;

use super::Executor;
use super::swarm::docker::Docker;
use super::swarm::second_look;
use crate::live::Target;

pub struct Inspector {
    executor: Executor,
    /// The manager that answered.
    via: String,
    pub inventory: Inventory,
}

/// It takes four calls, whatever the size of the swarm.
async fn take_inventory(docker: &Docker, via: &str, cluster_id: &str) -> Result<Inventory, Fault> {
    let engine = docker.engine().await?;
    let nodes =
        engine.nodes.clone().map_err(|why| Cause::Membership.problem(why, swarmctl!("quorum")))?;
    if engine.cluster_id.as_deref() != Some(cluster_id) && !cluster_id.is_empty() {
        let message = format!("it does not report the cluster ID {cluster_id}");
        let hint = "check `cluster.id` and the nodes' hosts";
        return Err(Cause::WrongCluster.problem(message, hint).into());
    }
    let workloads = docker.workloads().await?;
    let now = Timestamp::now();
    let snapshot = Snapshot { now, hosts: [(via.to_owned(), HostStatus::Up(engine))].into() };
    Ok(Inventory { now, nodes, workloads, keys: BTreeMap::new(), snapshot })
}

/// A configured node that the list lacks may be there under another name, so its host is asked.
fn take_checked_inventory(executor: &Executor, via: &str) -> Result<Inventory, Fault> {
    let (config, fleet) = (&executor.config, &executor.fleet);
    let take = async |docker: &Docker| take_inventory(docker, via, &config.cluster.id).await;
    let mut inventory = fleet.on_host(via, take)?;
    let unlisted = config.nodes.keys().filter(|name| !inventory.lists(name)).collect();
    inventory.snapshot.hosts.extend(executor.fleet.runtime.block_on(fleet.ask(unlisted)).hosts);
    Ok(inventory)
}

/// Logs in to all at once, and calls Docker on none.
fn check_keys(executor: &Executor, names: &[&String]) -> BTreeMap<String, KeyCheck> {
    let checks = names.iter().map(async |name| {
        if executor.config.has_terraform_key(name) && !executor.pins.contains_key(*name) {
            return None;
        }
        Some(((*name).clone(), KeyCheck::of(executor.fleet.link(name).docker().await.err())))
    });
    executor.fleet.runtime.block_on(join_all(checks)).into_iter().flatten().collect()
}

fn diagnose(Executor { fleet, .. }: &Executor) -> Vec<Diagnosis> {
    let (snapshot, peer_report) = fleet.survey();
    fleet.diagnose(snapshot, &peer_report)
}

impl Inspector {
    /// Checks the keys of the managers and of `others`. Terraform is asked only if a pin does not
    /// fit.
    pub fn open<'a>(
        target: &'a Target,
        others: impl IntoIterator<Item = &'a String>,
    ) -> Result<Self, Problem> {
        let config: &Config = target;
        let mut executor = Executor::with_known_hosts(target, None, true)?;
        let mut names: Vec<_> = config.managers().chain(others).collect();
        names.sort();
        names.dedup();
        let mut keys = check_keys(&executor, &names);
        let is_refused = keys.values().any(|key| key.state == KeyState::Wrong);
        if (is_refused || executor.lacks_a_pin()) && executor.refresh_pins() {
            keys = check_keys(&executor, &names);
        }
        let mut message = "no manager lists the nodes".to_owned();
        let mut last =
            Cause::Membership.problem("", hint!("find out why: {}", swarmctl!("quorum")));
        for name in config.managers() {
            let take = || take_checked_inventory(&executor, name);
            let is_in_doubt = |taken: &Result<Inventory, _>| {
                taken.as_ref().is_ok_and(|it| it.mislistings().any(|it| it.is_dockers_mistake()))
            };
            match second_look::while_in_doubt(take(), is_in_doubt, take) {
                Ok(inventory) => {
                    let inventory = Inventory { keys, ..inventory };
                    return Ok(Self { executor, via: name.clone(), inventory });
                }
                Err(Fault { problem, .. }) => {
                    message += &format!("\n{name}: {}", problem.message);
                    if problem.cause == Cause::WrongCluster {
                        last = problem;
                    }
                }
            }
        }
        if last.cause != Cause::WrongCluster {
            let found = diagnose(&executor);
            message.extend(found.iter().map(|it| format!("\n{}", it.message)));
            let curable = found.into_iter().find(|it| it.cause.is_of_host());
            last.hint = curable.map_or(last.hint, |it| it.hint);
        }
        Err(Problem { message, ..last })
    }

    /// It costs nothing while the swarm misses no node.
    pub fn diagnoses(&self) -> Vec<Diagnosis> {
        let Inventory { nodes, snapshot, .. } = &self.inventory;
        // A clone is listed under its twin's name half of the time.
        let is_unlisted =
            |name: &String| !self.inventory.lists(name) && snapshot.own_id(name).is_some();
        let is_due = nodes.iter().any(Node::is_lost_to_peers)
            || snapshot.hosts.keys().any(is_unlisted)
            || snapshot.has_manager_at_two_addresses();
        if is_due { diagnose(&self.executor) } else { Vec::new() }
    }

    /// Checks the host's key, and asks it which node it is.
    pub fn ask_host(&mut self, name: &String) {
        let fleet = &self.executor.fleet;
        self.inventory.snapshot.hosts.extend([fleet.runtime.block_on(fleet.status(name))]);
        if !self.inventory.keys.contains_key(name) && self.executor.config.nodes.contains_key(name)
        {
            self.inventory.keys.extend(check_keys(&self.executor, &[name]));
        }
    }

    /// Only the hosts that let us in, and can tell, are listed.
    pub fn pending_reboots(&self) -> BTreeMap<String, bool> {
        let Executor { fleet, config, .. } = &self.executor;
        let command = config.roll.reboot_required.as_deref().unwrap_or_default();
        let answering =
            self.inventory.keys.iter().filter(|(_, key)| key.state == KeyState::Matches);
        let asked = answering.map(async |(name, _)| {
            let docker = fleet.docker(name).await.ok()?;
            Some((name.clone(), docker.shell().is_reboot_required(command).await.ok()?))
        });
        fleet.runtime.block_on(join_all(asked)).into_iter().flatten().collect()
    }

    pub fn ledger(&self) -> Result<Ledger, Problem> {
        Ok(self.executor.fleet.on_host(&self.via, Docker::read_ledger)?.ledger)
    }

    /// The node's volumes, bind mounts and plain containers, or why they could not be listed.
    pub fn local_items(&self, name: &str, node: Option<&Node>) -> Result<Vec<LocalItem>, String> {
        if !self.executor.config.nodes.contains_key(name) {
            return Err("it is not in swarmctl.toml".into());
        }
        let fleet = &self.executor.fleet;
        let look = || {
            let specs = fleet.on_host(&self.via, Docker::spec_mounts)?;
            Ok((fleet.on_host(name, Docker::engine)?, fleet.local_items_given(name, &specs)?))
        };
        let (engine, items) = look().map_err(|fault: Fault| fault.problem.message)?;
        match node.filter(|node| engine.node_id.as_ref() != Some(&node.id)) {
            Some(node) => Err(format!("the host configured as {name} is not node {}", node.id)),
            None => Ok(items),
        }
    }
}
