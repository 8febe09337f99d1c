//! Taking the picture of the swarm's health, on all hosts at once.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use swarmctl_core::cluster::health::{Answer, Health, Scope, Sighting, Trial};
use swarmctl_core::cluster::{Node, NodeState, Workloads};
use swarmctl_core::problem::{Cause, Fault, Problem, hint, swarmctl};

use super::fleet::Fleet;

impl Fleet {
    pub fn health(&self, scope: &Scope) -> Result<Health, Fault> {
        let (nodes, workloads) =
            self.on_manager(async |docker| tokio::try_join!(docker.nodes(), docker.workloads()))?;
        Ok(self.health_given(&nodes, &workloads, scope))
    }

    pub fn health_given(&self, nodes: &[Node], workloads: &Workloads, scope: &Scope) -> Health {
        let is_up = |node: &&Node| node.state != NodeState::Down && !node.hostname.is_empty();
        let names: BTreeSet<_> = nodes.iter().filter(is_up).map(|node| &node.hostname).collect();
        let ask = async |name: &String| (name.clone(), self.sighting(name, nodes).await);
        let sightings = self.runtime.block_on(join_all(names.into_iter().map(ask)));
        let sightings = sightings.into_iter().collect();
        Health::of(nodes, workloads, &sightings, scope, |all| {
            self.runtime.block_on(self.answer(all))
        })
    }

    /// The host must be the node that has its name in `nodes`.
    async fn sighting(&self, name: &str, nodes: &[Node]) -> Result<Sighting, Problem> {
        if !self.config.nodes.contains_key(name) {
            return Err(Cause::Config
                .problem("it is not in swarmctl.toml", format!("add {name} to its `[nodes]`")));
        }
        let (id, sighting) = self.docker(name).await?.sighting().await?;
        let is_it = |node: &Node| node.hostname == name && Some(&node.id) == id.as_ref();
        if !nodes.iter().any(is_it) {
            let message = "its host is not the node that the swarm lists under that name";
            return Err(
                Cause::Membership.problem(message, hint!("compare them: {}", swarmctl!("nodes")))
            );
        }
        Ok(sighting)
    }

    async fn answer(&self, trials: &[&Trial]) -> Vec<Answer> {
        let mut by_host = BTreeMap::<_, Vec<_>>::new();
        for trial in trials {
            by_host.entry(trial.node.as_str()).or_default().push(*trial);
        }
        let run = by_host.iter().map(async |(host, own)| {
            let answers = match self.docker(host).await {
                Ok(docker) => docker.shell().probe(own).await,
                Err(fault) => vec![Answer::NotTried(fault.problem); own.len()],
            };
            (*host, answers.into_iter())
        });
        let mut answers: BTreeMap<_, _> = join_all(run).await.into_iter().collect();
        trials.iter().filter_map(|trial| answers.get_mut(trial.node.as_str())?.next()).collect()
    }
}
