//! Arguments that several commands take, and the checks of the nodes that they name.

use std::collections::BTreeSet;

use clap::Args;
use jiff::SignedDuration;
use swarmctl_core::cluster::{Labels, Role};
use swarmctl_core::config::Config;
use swarmctl_core::plan::record::{Job, JobRequest};
use swarmctl_core::problem::{Cause, Problem, hint, swarmctl};

/// The node keeps the role that swarmctl.toml gives it.
pub fn job_for(config: &Config, job: Job, name: &str) -> Result<JobRequest, Problem> {
    Ok(JobRequest::new(job, name, config.node(name)?.role == Role::Worker))
}

#[derive(Args)]
pub struct Chosen {
    /// The nodes' names
    #[arg(required_unless_present = "all")]
    nodes: Vec<String>,
    /// Every node: the workers first, and the leader last
    #[arg(long, conflicts_with = "nodes")]
    all: bool,
}

impl Chosen {
    /// Makes one job for each node, and puts the workers first.
    pub fn jobs(self, config: &Config, job: Job) -> Result<Vec<JobRequest>, Problem> {
        let names: BTreeSet<_> =
            if self.all { config.nodes.keys().collect() } else { self.nodes.iter().collect() };
        let mut jobs = names
            .into_iter()
            .map(|name| job_for(config, job, name))
            .collect::<Result<Vec<_>, _>>()?;
        jobs.sort_by_key(|job| !job.is_worker);
        Ok(jobs)
    }
}

#[derive(Args)]
pub struct Labelling {
    /// The new node's value for `cluster.location_label`
    #[arg(long, value_name = "ZONE")]
    zone: Option<String>,
    /// A further label for the new node
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = label)]
    labels: Vec<(String, String)>,
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) =
        text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("write it as KEY=VALUE")?;
    Ok((key.into(), value.into()))
}

impl Labelling {
    pub fn labels(self, config: &Config) -> Labels {
        let key = config.zone_label().to_owned();
        self.labels.into_iter().chain(self.zone.map(|zone| (key, zone))).collect()
    }
}

pub fn duration(text: &str) -> Result<SignedDuration, String> {
    let duration: SignedDuration = text.parse().map_err(|_| "write it like 90s, 5m or 2h")?;
    Some(duration)
        .filter(|it| it.is_positive() && it.as_hours() < 24 * 366)
        .ok_or("it must be above zero and under a year".into())
}

pub fn other_node(config: &Config, name: &str, other: &str) -> Result<(), Problem> {
    config.node(other)?;
    if name == other {
        return Err(Cause::Usage
            .problem(format!("{name} cannot take over from itself"), "name another node"));
    }
    Ok(())
}

pub fn cannot_stand_in(manager: &str) -> Problem {
    Cause::Usage.problem(
        format!("{manager} is a manager, so it cannot stand in"),
        hint!("name a worker; see: {}", swarmctl!("nodes")),
    )
}
