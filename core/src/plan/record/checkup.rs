//! What an operation remembers in order to tell whether it leaves anything worse than it found it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::OverlayCheck;
use crate::cluster::health::{Baseline, Health, PlainContainer};
use crate::problem::Problem;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checkup {
    /// A repair has none, since no probe may delay it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Before>,
    /// The plain containers that ran on each node whose Docker may have been stopped since. They
    /// are unknown where Docker did not answer.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub stopped: BTreeMap<String, Option<Vec<RanBefore>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_containers_at: Option<Timestamp>,
    /// The comparison is over. A later run makes it again, so this is not stored.
    #[serde(skip)]
    pub is_compared: bool,
    /// The operation has ended with these worse than they were.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub worse: Vec<Problem>,
    /// What else did not work at the last comparison, or could not be checked, in words.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also_wrong: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Before {
    pub taken_at: Timestamp,
    #[serde(flatten)]
    pub baseline: Baseline,
    /// The names of the commands in `checks.after` that failed.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub failing_checks: BTreeSet<String>,
    /// As `JobRecord::service_counts`, for a goal that has no jobs.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub service_counts: BTreeMap<String, usize>,
}

/// A plain container that is to run again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RanBefore {
    pub id: String,
    pub name: String,
    /// Its aliases on each network. A node that leaves the swarm takes it off the overlays.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub networks: BTreeMap<String, BTreeSet<String>>,
    /// The restart policy that we have switched off, and owe it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restart_policy: Option<String>,
}

/// How a comparison has come out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Compared {
    /// It serves as the next job's `before`.
    pub after: Option<Before>,
    pub worse: Vec<Problem>,
    pub also_wrong: Vec<String>,
    pub services_down: BTreeSet<String>,
    /// This is about the node that the job has brought into service.
    pub overlay: Option<OverlayCheck>,
    pub has_passed_checks: bool,
    /// Each service's replicas, for the report of a restore.
    pub replicas: BTreeMap<String, String>,
}

impl Checkup {
    pub fn is_blank(&self) -> bool {
        *self == Self::default()
    }

    /// Keeps the restart policies of these containers of the node.
    pub fn owe_policies(&mut self, node: &str, containers: &[RanBefore]) {
        let ran = self.stopped.entry(node.to_owned()).or_default().get_or_insert_default();
        for container in containers {
            // A roll's command may have made it anew.
            match ran.iter_mut().find(|it| it.name == container.name) {
                Some(noted) if noted.id == container.id => {
                    noted.restart_policy.clone_from(&container.restart_policy)
                }
                Some(noted) => *noted = container.clone(),
                None => ran.push(container.clone()),
            }
        }
    }

    /// The container is to run on `to` from now on, and no longer on `from`.
    pub fn reassign(&mut self, container: RanBefore, from: &str, to: &str) {
        if let Some(Some(ran)) = self.stopped.get_mut(from) {
            ran.retain(|it| it.name != container.name);
        }
        self.owe_policies(to, &[container]);
    }

    /// The job has been compared, so what it had stopped is no concern of the next.
    pub fn end_job(&mut self) {
        if std::mem::take(&mut self.is_compared) {
            (self.stopped, self.started_containers_at) = Default::default();
        }
    }
}

impl Before {
    pub fn of(health: &Health, taken_at: Timestamp) -> Self {
        Self { taken_at, baseline: health.baseline(), ..Self::default() }
    }
}

impl From<&PlainContainer> for RanBefore {
    fn from(PlainContainer { id, name, networks, .. }: &PlainContainer) -> Self {
        Self {
            id: id.clone(),
            name: name.clone(),
            networks: networks.clone(),
            restart_policy: None,
        }
    }
}
