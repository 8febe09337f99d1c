//! Examining several hosts at once for hazards.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use pinned_ssh::known_hosts::fingerprint;
use swarmctl_core::cluster::hazards::{AllHostFacts, HostFacts};
use swarmctl_core::problem::Fault;

use super::fleet::Fleet;

impl Fleet {
    pub async fn host_facts(&self, names: &BTreeSet<String>) -> AllHostFacts {
        let snapshot = self.last_snapshot();
        let ask = async |name: &String| {
            // A Docker that is down would only let the call time out.
            let is_up = snapshot.hosts.get(name).is_none_or(|status| status.engine().is_ok());
            let facts = match self.facts_of(name, is_up).await {
                Err(fault) if fault.retry_after.is_some() => self.facts_of(name, is_up).await,
                facts => facts,
            };
            (name.clone(), facts.map_err(|fault| fault.problem.message))
        };
        join_all(names.iter().map(ask)).await.into_iter().collect()
    }

    async fn facts_of(&self, name: &str, is_up: bool) -> Result<HostFacts, Fault> {
        let docker = self.docker(name).await?;
        let shell = docker.shell();
        let setup = async { if is_up { docker.setup().await.ok() } else { None } };
        let (facts, setup) = tokio::join!(shell.facts(), setup);
        let mut facts = facts?;
        if let Some((running, identity)) = setup {
            facts.daemon.running = Some(running);
            (facts.identity.engine_id, facts.identity.node_id) =
                (identity.engine_id, identity.node_id);
        }
        facts.identity.host_key = Some(fingerprint(shell.session.host_key()));
        Ok(facts)
    }
}
