//! What an operation remembers of the services that it changes.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::cluster::NodeId;
use crate::problem::listed;

/// The changes that a job makes only for a while. Services are keyed by name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Detours {
    /// False in a job that release 0.1 began, which steered tasks with temporary constraints.
    pub adds_no_constraints: bool,
    /// The `ForceUpdate` count that moves each service off the paused node.
    pub moved: BTreeMap<String, u64>,
    /// The replicas that each stopped service gets back.
    pub held: BTreeMap<String, usize>,
    /// The other nodes that are paused, so that tasks go to the job's node.
    pub paused: BTreeSet<NodeId>,
    pub paused_since: Option<Timestamp>,
}

/// Constraints that keep a service with its data for good.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tie {
    /// The hosts that have its data.
    pub hosts: BTreeSet<String>,
    pub constraints: BTreeSet<String>,
    /// The spec had no `Placement`, and giving it one safely restarts its tasks.
    pub restarts: bool,
    /// Without this limit, a replica whose host is away would share another's volume.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub one_per_node: bool,
}

impl Tie {
    /// Puts it as a step of the plan.
    pub fn describe(&self, service: &str) -> String {
        let restart = if self.restarts { ", which restarts it once" } else { "" };
        format!(
            "tie {service} to its data on {}{restart}; {}",
            listed(&self.hosts),
            self.for_stack_file()
        )
    }

    pub fn for_stack_file(&self) -> String {
        if self.constraints.is_empty() {
            return "add this to `deploy.placement` in its stack file: max_replicas_per_node: 1"
                .into();
        }
        let limit = if self.one_per_node { "; and set `max_replicas_per_node: 1`" } else { "" };
        format!(
            "add this to `deploy.placement.constraints` in its stack file: {}{limit}",
            listed(&self.constraints)
        )
    }
}

/// What `docker service rollback` would have returned to, before we updated the service.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct FormerVersion {
    pub image: String,
    /// The names of the settings in which it differs from the current version.
    pub differences: BTreeSet<String>,
    /// The command that returns to it, if all of the differences can be put into one.
    pub command: Option<String>,
    /// A stopped task of that version, whose spec Docker still has.
    pub task: Option<String>,
}

impl FormerVersion {
    pub const CONSTRAINTS: &str = "Constraints";
    pub const REPLICAS: &str = "Replicas";
    pub const MAX_REPLICAS: &str = "MaxReplicas";

    /// Whether it differs in more than what swarmctl itself changes.
    pub fn is_another_deploy(&self) -> bool {
        let ours = [Self::CONSTRAINTS, Self::REPLICAS, Self::MAX_REPLICAS];
        self.differences.iter().any(|it| !ours.contains(&it.as_str()))
    }
}
