//! Calls that act on the Swarm as a whole.

use std::time::Duration;

use bollard::models::{SwarmInitRequest, SwarmSpec, SwarmSpecEncryptionConfig};
use http::{Method, StatusCode};
use serde_json::{Value, json};
use swarmctl_core::cluster::addresses::DEFAULT_LISTEN;
use swarmctl_core::cluster::{NodeId, SwarmState};
use swarmctl_core::plan::protocol::SwarmSettings;
use swarmctl_core::problem::{Cause, Fault, hint, swarmctl};

use super::{Docker, SLOW, unless_refused, wire};
use crate::live::process::unlock::{self, UnlockKey};

/// Dockerd refuses a wrong key at once, but confirms the right one only when there is a leader.
const UNLOCK: Duration = Duration::from_secs(10);

impl Docker {
    /// Succeeds once the engine is no longer locked, with a quorum or without.
    pub async fn unlock(&self, key: &UnlockKey) -> Result<(), Fault> {
        let request = json!({ "UnlockKey": key.reveal() });
        let unlock = self.exchange(Method::POST, "/swarm/unlock", request.to_string().into());
        let unlock = async { unless_refused(StatusCode::UNAUTHORIZED, unlock.await) };
        let fault = match self.call(UNLOCK, unlock).await {
            Ok(Some(_)) => return Ok(()),
            Ok(None) => return Err(unlock::wrong_key(&self.host).permanent()),
            Err(fault) => fault,
        };
        match self.info(self.quick).await.map(|info| info.swarm.local_node_state) {
            Ok(SwarmState::Pending | SwarmState::Active) => Ok(()),
            _ => Err(fault),
        }
    }

    /// There is none while autolock is off.
    pub async fn unlock_key(&self) -> Result<Option<UnlockKey>, Fault> {
        let answer: wire::UnlockKey = self.read(SLOW, "/swarm/unlockkey").await?;
        let unknown = || {
            let message = format!("{} gave an unlock key in an unknown format", self.host);
            let hint = "run `docker swarm unlock-key` on it, and store the key by hand";
            Cause::Unlock.problem(message, hint).permanent()
        };
        answer.text.map(|text| UnlockKey::parse(&text).ok_or_else(unknown)).transpose()
    }

    /// Dockerd merges the request's spec into the cluster's, which keeps the settings
    /// that it leaves out, but not autolock. Without a quorum, only the disk tells of that.
    pub async fn force_new_cluster(
        &self,
        advertise_address: Option<&str>,
        deadline: Duration,
    ) -> Result<(), Fault> {
        // The force forgets the node's addresses. Those of a backup's server may not be this
        // host's.
        let networks = self.shell().networks().await?;
        let kept = networks.in_place_of(&networks, |_| false).unwrap_or_default();
        let given = advertise_address.map(String::from).or(kept.advertise.map(|it| it.to_string()));
        let advertise_addr = match given {
            None => self.info(SLOW).await?.swarm.node_addr,
            given => given,
        };
        let auto_lock_managers = Some(self.shell().autolock_to_keep().await?);
        let encryption_config = Some(SwarmSpecEncryptionConfig { auto_lock_managers });
        let request = SwarmInitRequest {
            listen_addr: Some(kept.listen.unwrap_or(DEFAULT_LISTEN).to_string()),
            data_path_addr: kept.data_path.map(|it| it.to_string()),
            advertise_addr,
            force_new_cluster: Some(true),
            spec: Some(SwarmSpec { encryption_config, ..SwarmSpec::default() }),
            ..SwarmInitRequest::default()
        };
        self.call(deadline, self.api().init_swarm(request)).await.map(drop)
    }

    /// What this manager's swarm holds beyond what `docker swarm init` makes, in words.
    pub async fn swarm_contents(&self) -> Result<Vec<String>, Fault> {
        let mut held = Vec::new();
        let mut note = |kind: &str, count: usize, at_first: usize| {
            held.extend((count > at_first).then(|| format!("{kind} ({count})")));
        };
        for (kind, at_first) in [("nodes", 1), ("services", 0), ("secrets", 0), ("configs", 0)] {
            let list: Vec<wire::Counted> = self.read(self.quick, &format!("/{kind}")).await?;
            note(kind, list.len(), at_first);
        }
        let networks: Vec<wire::Network> = self.read(self.quick, "/networks").await?;
        let own = networks.iter().filter(|it| it.scope == "swarm" && !it.ingress);
        note("networks", own.count(), 0);
        let wire::Volumes { volumes, .. } = self.read(SLOW, "/volumes").await?;
        note("cluster volumes", volumes.iter().filter(|it| it.cluster_volume.is_some()).count(), 0);
        Ok(held)
    }

    /// Looks once more, since the leave erases that swarm.
    pub async fn leave_empty_swarm(&self, id: &NodeId) -> Result<(), Fault> {
        if !self.swarm_contents().await?.is_empty() {
            let message = format!("the swarm of {} is no longer empty", self.host);
            let hint = hint!("go on: {}", swarmctl!("resume"));
            return Err(Cause::WrongCluster.problem(message, hint).transient());
        }
        self.leave(id, true).await
    }

    pub async fn swarm_settings(&self) -> Result<SwarmSettings, Fault> {
        Ok(self.read::<wire::Swarm>(self.quick, "/swarm").await?.settings())
    }

    pub async fn rotate_join_tokens(&self) -> Result<(), Fault> {
        self.update_swarm("&rotateWorkerToken=true&rotateManagerToken=true", |_| {}).await
    }

    pub async fn rotate_unlock_key(&self) -> Result<(), Fault> {
        self.update_swarm("&rotateManagerUnlockKey=true", |_| {}).await
    }

    /// A counter that has changed, with no certificate given, makes the Swarm generate a new CA.
    pub async fn rotate_ca(&self, to: u64) -> Result<(), Fault> {
        self.update_swarm("", |spec| {
            let ca = &mut spec["CAConfig"];
            ca["ForceRotate"] = json!(to);
            ca["SigningCACert"] = json!("");
            ca["SigningCAKey"] = json!("");
        })
        .await
    }

    /// An update replaces the whole spec, so this starts from the current one.
    async fn update_swarm(
        &self,
        flags: &str,
        change: impl FnOnce(&mut Value),
    ) -> Result<(), Fault> {
        let mut swarm: Value = self.read(self.quick, "/swarm").await?;
        let version = self.typed::<wire::Swarm>(&swarm)?.version.index;
        change(&mut swarm["Spec"]);
        let path = format!("/swarm/update?version={version}{flags}");
        self.post(&path, &swarm["Spec"]).await
    }
}
