//! `replace`.

use clap::Args;
use swarmctl_core::plan::record::{Goal, Job, JobRequest};
use swarmctl_core::problem::{Cause, Problem};
use swarmctl_core::run::RequestKind;

use super::arguments::{Labelling, job_for, other_node};
use super::order::{Change, Order};
use super::overrides;
use super::restore::FromBackup;
use crate::live::Target;

#[derive(Args)]
#[command(args = overrides::of(overrides::REPLACE))]
#[command(mut_arg("from_backup", |it| it.requires("dead").conflicts_with_all(["all", "with"])))]
pub struct Replace {
    /// The node's name
    #[arg(required_unless_present = "all")]
    node: Option<String>,
    /// Replace every manager, one at a time, the leader last
    #[arg(long, conflicts_with = "node")]
    all: bool,
    /// Admit this server or declared node first, hand over to it, and retire the old one
    #[arg(long, value_name = "NEW", conflicts_with_all = ["all", "dead"])]
    with: Option<String>,
    #[command(flatten)]
    labelling: Labelling,
    #[command(flatten)]
    source: FromBackup,
    #[command(flatten)]
    change: Change,
}

impl Replace {
    pub fn order(self, mut target: Target) -> Result<Order, Problem> {
        let labels = self.labelling.labels(&target);
        if self.with.is_none() && !labels.is_empty() {
            return Err(Cause::Usage.problem(
                "a node that is replaced in place keeps its labels",
                "leave out --zone and --label, or add --with NEW",
            ));
        }
        let (goal, jobs) = match (self.node.clone(), self.with) {
            (None, _) => (
                Goal::Replace,
                target.managers().map(|name| JobRequest::new(Job::Replace, name, false)).collect(),
            ),
            (Some(name), None) => (Goal::Replace, vec![job_for(&target, Job::Replace, &name)?]),
            (Some(old), Some(new)) => {
                let role = target.node(&old)?.role;
                let (new, destination) = target.meet(&new, role)?;
                other_node(&target, &old, &new)?;
                let retire = JobRequest {
                    move_to: Some(new.clone()),
                    ..job_for(&target, Job::Retire, &old)?
                };
                let add = JobRequest {
                    succeeds: Some(old),
                    destination,
                    labels,
                    ..JobRequest::new(Job::Add, &new, retire.is_worker)
                };
                (Goal::ReplaceWith, vec![add, retire])
            }
        };
        self.change.overrides.check_nodes(&target, None)?;
        let node = self.node.unwrap_or_default();
        self.source.add_to(
            Order::new(target, RequestKind::Nodes(goal, jobs), self.change),
            &node,
            &node,
        )
    }
}
