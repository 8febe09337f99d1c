//! Workers that may hold a manager's certificate, since the quorum was lost just as they were
//! demoted or promoted.
//!
//! Such a node joins the forced cluster by itself. If it then learns that it is a worker, it stops
//! without leaving Raft, and the survivor is one of two.

use std::collections::{BTreeMap, BTreeSet};

use super::survey;
use crate::cluster::{HostStatus, SwarmState};
use crate::plan::protocol::{Context, Phase};
use crate::problem::{Cause, Override, Problem, hint};

#[derive(Default)]
pub struct Certificates {
    pub of_a_manager: BTreeSet<String>,
    /// The workers whose certificates could not be read, with the reason.
    unread: BTreeMap<String, String>,
}

impl Certificates {
    pub fn of_workers(context: &Context) -> Phase<Self> {
        let managers = survey::last_known_managers(context, context.peer_report()??);
        let mut found = Self::default();
        for (name, status) in context.snapshot.hosts.iter().filter(|it| !managers.contains(it.0)) {
            let is_workers = match status {
                HostStatus::Up(engine) if engine.state == SwarmState::Inactive => continue,
                HostStatus::Unreachable(_) => continue,
                HostStatus::Up(_) | HostStatus::EngineDown(_) => {
                    context.has_worker_certificate(name)?.map_err(|problem| &problem.message)
                }
                HostStatus::WrongKey { why, .. }
                | HostStatus::Unpinned(why)
                | HostStatus::Unknown(why) => Err(why),
            };
            match is_workers {
                Ok(true) => {}
                Ok(false) => drop(found.of_a_manager.insert(name.clone())),
                Err(why) => drop(found.unread.insert(name.clone(), why.clone())),
            }
        }
        Ok(found)
    }

    /// Objects to each worker with an unread certificate, unless it is fenced or vouched for.
    pub fn problems(&self, context: &Context, lost: &BTreeSet<&str>) -> Vec<Problem> {
        let is_open = |(name, _): &(&String, &String)| {
            !lost.contains(name.as_str()) && !context.overrides().names(Override::IsWorker, name)
        };
        let problem = |(name, why): (&String, &String)| {
            Cause::Recovery.problem(
                format!(
                    "{name} may hold a manager's certificate, with which it could cost the new \
                     cluster its quorum: {why}"
                ),
                hint!(
                    "correct that; or run `openssl x509 -noout -subject -in \
                     /var/lib/docker/swarm/certificates/swarm-node.crt` as root on {name}, and \
                     unless that says swarm-worker, `docker swarm leave --force`; then pass {}",
                    Override::IsWorker.of(name)
                ),
            )
        };
        self.unread.iter().filter(is_open).map(problem).collect()
    }
}
