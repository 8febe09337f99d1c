//! What users notice besides the replicas: a plain container on an overlay, and the paths between
//! the nodes.

use swarmctl_core::cluster::health::Health;
use swarmctl_core::plan::protocol::Finding;
use swarmctl_core::plan::record::RanBefore;
use swarmctl_core::problem::{Cause, Fault};

use super::model::Model;
use super::process::{Process, reach_leader};
use super::setup::Cut;
use super::truth::{Task, Truth};
use super::{balancer, observed};
use crate::harness::users::PROXY;
use crate::harness::violation::{Verdict, require};
use crate::harness::{problem, users};

impl Model {
    /// A drained node cannot start a container on an overlay, so Docker leaves it stopped.
    pub fn suffer_reboot(&mut self, name: &str) {
        let operation = self.stored.ledger.operations.last().map(|it| it.id.clone());
        let cut = self.setup.cut.take_if(|cut| *cut == Cut::ByReboot);
        let host = self.swarm.hosts.get_mut(name).unwrap();
        host.proxy_stopped_by = operation.clone().filter(|_| host.has_proxy);
        if cut.is_some() {
            (host.is_cut_off, host.cut_off_by) = (true, operation);
        }
    }

    pub fn health(&self) -> Result<Finding, Fault> {
        reach_leader(self)?;
        let nodes = observed::nodes(&self.swarm);
        let mut health = Health::of_services(&nodes, &observed::workloads(&self.swarm));
        let probed = nodes.iter().filter_map(|node| {
            Some((node.hostname.as_str(), self.swarm.host_up(&node.hostname)?.is_cut_off))
        });
        health.ports = balancer::ports(&self.swarm);
        users::add_paths(&mut health, &probed.collect::<Vec<_>>());
        Ok(Finding::Health(health.into()))
    }
}

impl Process<'_> {
    pub fn plain_containers(&self, model: &Model, name: &str) -> Result<Finding, Fault> {
        self.reach(model, name)?;
        let host = &model.swarm.hosts[name];
        Ok(users::proxy(
            host.has_proxy,
            host.proxy_stopped_by.is_none(),
            host.proxy_suspended_by.is_none(),
        ))
    }

    pub fn suspend_proxy(&self, model: &mut Model, name: &str) -> Result<(), Fault> {
        self.reach(model, name)?;
        let operation = model.stored.ledger.operations.last().map(|it| it.id.clone());
        model.swarm.hosts.get_mut(name).unwrap().proxy_suspended_by = operation;
        Ok(())
    }

    pub fn start_proxy(
        &self,
        model: &mut Model,
        name: &str,
        cure: &RanBefore,
    ) -> Result<(), Fault> {
        self.reach(model, name)?;
        if cure.restart_policy.is_some() {
            model.swarm.hosts.get_mut(name).unwrap().proxy_suspended_by = None;
        }
        reach_leader(model)?;
        if model.swarm.named(name).is_none_or(|node| node.is_drained) || model.setup.is_proxy_broken
        {
            return Err(problem(Cause::Docker, "attaching to network failed").uncertain());
        }
        model.swarm.hosts.get_mut(name).unwrap().proxy_stopped_by = None;
        Ok(())
    }
}

/// Call when the operation has exited 0. Like the checkers, this uses none of swarmctl's code.
pub fn success(truth: &Truth, operation: &str) -> Verdict {
    let is_its = |cause: &Option<String>, word: &str| {
        cause.as_deref() == Some(operation) && !truth.accepted.contains(word)
    };
    truth.hosts.iter().filter(|(name, _)| truth.host_up(name).is_some()).try_for_each(
        |(name, host)| {
            require(!is_its(&host.proxy_stopped_by, PROXY), || {
                format!("success while the container that it stopped on {name} is down")
            })?;
            require(host.proxy_suspended_by.as_deref() != Some(operation), || {
                format!("success while the container on {name} lacks its restart policy")
            })?;
            require(!(host.is_cut_off && is_its(&host.cut_off_by, "overlay")), || {
                format!("success while {name} is cut off, which it was not before")
            })
        },
    )
}

/// Call before a node is drained.
pub fn may_drain(truth: &Truth, name: &str) -> Verdict {
    let is_there = |task: &Task| truth.named(name).is_some_and(|it| it.id == task.node);
    let is_trap = |other: &&String| {
        *other != name
            && truth.host_up(other).is_some_and(|host| host.is_cut_off)
            && truth.named(other).is_some_and(|node| !node.is_drained && !node.is_paused)
    };
    let trap = truth.hosts.keys().find(is_trap).filter(|_| truth.tasks.iter().any(is_there));
    require(trap.is_none() || truth.accepted.contains("overlay"), || {
        format!("work may go to a node that is cut off: {trap:?}")
    })
}
