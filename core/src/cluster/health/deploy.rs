//! The services of the latest deploy, and whether that has ended.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::{Defect, Health, Kind};
use crate::cluster::quorum::Level;
use crate::cluster::{Mode, Service, TaskState, Workloads};
use crate::problem::{Cause, Problem, hint, shell};

/// One `docker stack deploy` changes its services within this time.
const SPAN: SignedDuration = SignedDuration::from_mins(1);

pub struct Deploy {
    pub services: BTreeSet<String>,
    /// The versions of those that it has not changed. Their last update was another deploy's.
    untouched: BTreeMap<String, u64>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Progress {
    /// It says what is awaited.
    Busy(String),
    /// Swarm does nothing more by itself, whether or not all went well.
    Ended,
}

/// The orchestrator changes a service's record too, so the record's own time may be later.
fn deployed_at(service: &Service) -> Timestamp {
    service.last_update.as_ref().and_then(|update| update.started_at).unwrap_or(service.updated_at)
}

/// Whether waiting cannot mend it. A job has no count of replicas, and its defect is its failure.
fn is_final(defect: &Defect, health: &Health) -> bool {
    match defect.subject.kind {
        Kind::Update | Kind::Data => true,
        Kind::Replicas => {
            defect.is_given_up
                || defect.services.iter().any(|name| !health.services.contains_key(name))
        }
        _ => false,
    }
}

impl Deploy {
    /// The services of these stacks or names. Without any, it takes the service that was deployed
    /// last, its stack, and whatever was being updated at that moment.
    pub fn find(workloads: &Workloads, names: &[String]) -> Result<Self, Problem> {
        let all = &workloads.services;
        let is_named = |it: &Service, name: &String| it.name == *name || it.stack() == Some(name);
        if let Some(name) = names.iter().find(|name| !all.iter().any(|it| is_named(it, name))) {
            let message = format!("the swarm has no stack or service named {name}");
            let hint = hint!("list them; on a manager: {}", shell!("docker service ls"));
            return Err(Cause::Usage.problem(message, hint));
        }
        let is_asked = |it: &&Service| names.iter().any(|name| is_named(it, name));
        let last = all
            .iter()
            .filter(|it| names.is_empty() || is_asked(it))
            .max_by_key(|it| deployed_at(it));
        let goes_with_last = |it: &&Service| {
            last.filter(|_| names.is_empty()).is_some_and(|last| {
                let overlaps = (it.is_updating() || it.updated_at >= deployed_at(last))
                    && deployed_at(last).duration_since(deployed_at(it)) < SPAN;
                overlaps || (it.stack().is_some() && it.stack() == last.stack())
            })
        };
        let services: Vec<_> = all.iter().filter(|it| is_asked(it) || goes_with_last(it)).collect();
        let mut newest = BTreeMap::new();
        for service in &services {
            let at = newest.entry(service.stack()).or_insert(Timestamp::MIN);
            *at = deployed_at(service).max(*at);
        }
        let is_untouched = |it: &&&Service| {
            !names.contains(&it.name) && newest[&it.stack()].duration_since(it.updated_at) > SPAN
        };
        Ok(Self {
            untouched: services
                .iter()
                .filter(is_untouched)
                .map(|it| (it.name.clone(), it.version))
                .collect(),
            services: services.iter().map(|it| it.name.clone()).collect(),
        })
    }

    /// Forgets that a service was left alone, once it has changed.
    pub fn follow(&mut self, workloads: &Workloads) {
        for service in &workloads.services {
            if self.untouched.get(&service.name).is_some_and(|version| *version != service.version)
            {
                self.untouched.remove(&service.name);
            }
        }
    }

    /// Whether the deploy has failed for as long as this defect lasts.
    pub fn is_spoilt_by(&self, defect: &Defect) -> bool {
        let mut own = defect.services.iter().filter(|name| self.services.contains(*name));
        match defect.subject.kind {
            Kind::Update => own.any(|name| !self.untouched.contains_key(name)),
            Kind::Node | Kind::Container => false,
            Kind::Replicas | Kind::Data => own.next().is_some(),
            _ if defect.level < Level::Critical => false,
            // A port without a service is a plain container's. The others then concern every service.
            kind => own.next().is_some() || (kind != Kind::Port && defect.services.is_empty()),
        }
    }

    /// A defect that is worth waiting out, unless another has already decided the outcome.
    pub fn may_yet_pass<'h>(&self, health: &'h Health) -> Option<&'h Defect> {
        let spoilers = || health.defects.iter().filter(|defect| self.is_spoilt_by(defect));
        spoilers().next().filter(|_| !spoilers().any(|defect| is_final(defect, health)))
    }

    /// Equal from one look to the next only if no spec has changed, and no task has come or gone.
    pub fn fingerprint(&self, workloads: &Workloads) -> Vec<(u64, BTreeSet<Timestamp>)> {
        let own = workloads.by_service().filter(|(it, _)| self.services.contains(&it.name));
        own.map(|(service, tasks)| {
            let serving = tasks.iter().filter(|task| task.is_serving());
            (service.version, serving.map(|task| task.created_at).collect())
        })
        .collect()
    }

    /// `health` need hold only what the managers' lists show.
    pub fn progress(&self, workloads: &Workloads, health: &Health) -> Progress {
        let own = || workloads.by_service().filter(|(it, _)| self.services.contains(&it.name));
        if let Some((service, _)) = own().find(|(service, _)| service.is_updating()) {
            return Progress::Busy(format!("the update of {}", service.name));
        }
        let mut spoilers = health.defects.iter().filter(|defect| self.is_spoilt_by(defect));
        if spoilers.clone().any(|defect| is_final(defect, health)) {
            return Progress::Ended;
        }
        let running_job = own().find(|(service, tasks)| {
            service.mode == Mode::Job
                && tasks.iter().any(|it| it.is_wanted && it.state != TaskState::Ended)
        });
        match (spoilers.next(), running_job) {
            (Some(defect), _) => Progress::Busy(format!("the {}", defect.subject)),
            (_, Some((job, _))) => Progress::Busy(format!("the job {}", job.name)),
            _ => Progress::Ended,
        }
    }
}
