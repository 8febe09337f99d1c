//! From the managers' lists and the hosts' sightings to the probes, and from their answers to a
//! [`Health`].

use std::collections::BTreeMap;

use super::probe::{Answer, Trial};
use super::services::up_nodes;
use super::survey::{Survey, Untried};
use super::{Gap, Health, Scope, Sighting, containers, discovery, paths, ports, routes};
use crate::cluster::{Node, Workloads};
use crate::problem::{Problem, listed};

/// By node: what its host has said, or why it could not be asked.
pub type Sightings = BTreeMap<String, Result<Sighting, Problem>>;

impl Health {
    /// `probe` is called once at most, and answers each trial, in their order.
    pub fn of(
        nodes: &[Node],
        workloads: &Workloads,
        sightings: &Sightings,
        scope: &Scope,
        probe: impl FnOnce(&[&Trial]) -> Vec<Answer>,
    ) -> Self {
        let mut health = Self::of_services(nodes, workloads);
        let mut seen = BTreeMap::new();
        for (name, sighting) in sightings {
            match sighting {
                Ok(sighting) => drop(seen.insert(name.as_str(), sighting)),
                Err(Problem { message, hint, .. }) => {
                    health.gaps.push(Gap::at(
                        name,
                        "containers, ports and networks",
                        message,
                        hint,
                    ));
                }
            }
        }
        let services = workloads.by_service().collect();
        let survey = Survey { up: up_nodes(nodes), services, workloads, seen, scope };
        ports::note_untestable(&mut health, &survey);
        health.probe(&survey, probe);
        health.sort();
        health
    }

    fn probe(&mut self, survey: &Survey, probe: impl FnOnce(&[&Trial]) -> Vec<Answer>) {
        let (stops, paths) = (containers::plan(survey), paths::plan(survey));
        let (ports, names) = (ports::plan(survey), discovery::plan(survey));
        let all = stops.trials().chain(paths.trials()).chain(ports.trials()).chain(names.trials());
        let answers = &mut probe(&Vec::from_iter(all)).into_iter();

        let mut untried = Untried::new();
        containers::judge(
            self,
            survey,
            stops.answered("stopped containers", answers, &mut untried),
        );
        paths::judge(self, survey, paths.answered("paths to other nodes", answers, &mut untried));
        let mut misses = routes::Misses::default();
        ports::judge(self, &mut misses, ports.answered("ports", answers, &mut untried));
        let names = names.answered("service DNS and virtual IPs", answers, &mut untried);
        discovery::judge(&mut misses, survey, names);
        misses.report(self, survey);
        for ((node, why), (problem, checks)) in untried {
            self.gaps.push(Gap::at(&node, &listed(checks), why, problem.hint));
        }
    }
}
