//! `drain`, `activate`, `add`, `managers` and `retire`.

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::SignedDuration;
use swarmctl_core::cluster::Role;
use swarmctl_core::plan::record::{Goal, Job, JobRequest};
use swarmctl_core::problem::{Cause, Problem};
use swarmctl_core::run::RequestKind;

use super::arguments::{Labelling, duration, job_for, other_node};
use super::order::{Change, Order};
use super::overrides;
use super::restore::FromBackup;
use crate::live::Target;

#[derive(Args)]
#[command(args = overrides::of(overrides::DRAIN))]
pub struct Drain {
    /// The node's name
    node: String,
    /// How long to wait for tasks to stop and start, such as 90s or 2h [default: `timeouts.tasks`]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<SignedDuration>,
    #[command(flatten)]
    change: Change,
}

impl Drain {
    pub fn order(self, mut target: Target) -> Result<Order, Problem> {
        target.timeouts.tasks = self.timeout.unwrap_or(target.timeouts.tasks);
        let jobs = vec![job_for(&target, Job::Drain, &self.node)?];
        Ok(Order::new(target, RequestKind::Nodes(Goal::Drain, jobs), self.change))
    }
}

#[derive(Args)]
#[command(args = overrides::of(overrides::ACTIVATE))]
pub struct Activate {
    /// The node's name
    node: String,
    /// Roll the stateless services that double up elsewhere, so that they spread onto it
    #[arg(long)]
    rebalance: bool,
    #[command(flatten)]
    change: Change,
}

impl Activate {
    pub fn order(self, target: Target) -> Result<Order, Problem> {
        let job = JobRequest {
            rebalances: self.rebalance,
            ..job_for(&target, Job::Activate, &self.node)?
        };
        Ok(Order::new(target, RequestKind::Nodes(Goal::Activate, vec![job]), self.change))
    }
}

#[derive(Args)]
#[command(args = overrides::of(overrides::ADD))]
pub struct Add {
    /// The server, as [USER@]HOST[:PORT] or an ssh alias; or its name in swarmctl.toml, which gives
    /// its role
    name: String,
    /// Make it a manager
    #[arg(long)]
    manager: bool,
    #[command(flatten)]
    labelling: Labelling,
    #[command(flatten)]
    change: Change,
}

impl Add {
    pub fn order(self, mut target: Target) -> Result<Order, Problem> {
        let role = if self.manager { Role::Manager } else { Role::Worker };
        let (name, destination) = target.meet(&self.name, role)?;
        if self.manager && target.lists(&name) && !target.is_manager(&name) {
            let message = format!("swarmctl.toml lists {name} as a worker");
            return Err(
                Cause::Usage.problem(message, "change its role there, or leave out --manager")
            );
        }
        let job = JobRequest {
            labels: self.labelling.labels(&target),
            destination,
            ..job_for(&target, Job::Add, &name)?
        };
        Ok(Order::new(target, RequestKind::Nodes(Goal::Add, vec![job]), self.change))
    }
}

#[derive(Args)]
#[command(args = overrides::of(overrides::MANAGERS))]
pub struct Managers {
    /// How many managers there are to be
    #[arg(value_parser = PossibleValuesParser::new(["1", "3", "5"]).try_map(|count| count.parse::<usize>()))]
    count: usize,
    /// The nodes to promote or demote [default: those that swarmctl.toml allows]
    nodes: Vec<String>,
    #[command(flatten)]
    change: Change,
}

impl Managers {
    pub fn order(mut self, target: Target) -> Result<Order, Problem> {
        self.nodes.iter().try_for_each(|name| target.node(name).map(drop))?;
        self.nodes.sort();
        Ok(Order::new(target, RequestKind::Managers(self.count, self.nodes), self.change))
    }
}

#[derive(Args)]
#[command(args = overrides::of(overrides::RETIRE))]
#[command(mut_arg("from_backup", |it| it.requires_all(["dead", "move_to"])))]
pub struct Retire {
    /// The node's name, or the ID of a stale record that is Down
    node: String,
    /// Where its local data goes [default: the first node that suits its services]
    #[arg(long, value_name = "NODE")]
    move_to: Option<String>,
    #[command(flatten)]
    source: FromBackup,
    #[command(flatten)]
    change: Change,
}

impl Retire {
    pub fn order(self, target: Target) -> Result<Order, Problem> {
        self.move_to.iter().try_for_each(|other| other_node(&target, &self.node, other))?;
        // The swarm may hold a stale record under a name or an ID that the config lacks.
        let is_worker = !target.is_manager(&self.node);
        let job = JobRequest {
            move_to: self.move_to.clone(),
            ..JobRequest::new(Job::Retire, &self.node, is_worker)
        };
        self.change.overrides.check_nodes(&target, Some(&self.node))?;
        let order = Order::new(target, RequestKind::Nodes(Goal::Retire, vec![job]), self.change);
        self.source.add_to(order, &self.node, &self.move_to.unwrap_or_default())
    }
}
