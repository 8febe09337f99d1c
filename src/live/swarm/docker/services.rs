//! Changing a service's spec.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use swarmctl_core::plan::protocol::ServiceRef;
use swarmctl_core::plan::record::Scheduling;
use swarmctl_core::problem::Fault;

use super::{Docker, SLOW};
use crate::live::items;

impl Docker {
    /// Goes through plain JSON, so that fields that bollard does not know are kept.
    async fn update_service(
        &self,
        service: &ServiceRef,
        change: impl FnOnce(&mut Value),
    ) -> Result<(), Fault> {
        let ServiceRef { id, version, .. } = service;
        let mut current = self.current(&format!("/services/{id}"), *version).await?;
        change(&mut current["Spec"]);
        self.post(SLOW, &format!("/services/{id}/update?version={version}"), &current["Spec"]).await
    }

    pub async fn set_constraint(
        &self,
        service: &ServiceRef,
        constraint: &str,
        is_wanted: bool,
    ) -> Result<(), Fault> {
        self.update_service(service, |spec| {
            let constraints = &mut spec["TaskTemplate"]["Placement"]["Constraints"];
            let others =
                items(constraints).filter_map(Value::as_str).filter(|other| *other != constraint);
            *constraints = json!(others.chain(is_wanted.then_some(constraint)).collect::<Vec<_>>());
        })
        .await
    }

    pub async fn steer(
        &self,
        service: &ServiceRef,
        added: &BTreeSet<String>,
        force_updates: u64,
    ) -> Result<(), Fault> {
        self.update_service(service, |spec| {
            spec["TaskTemplate"]["ForceUpdate"] = json!(force_updates);
            let constraints = &mut spec["TaskTemplate"]["Placement"]["Constraints"];
            let all = items(constraints).cloned().chain(added.iter().map(|it| json!(it)));
            *constraints = all.collect();
        })
        .await
    }

    pub async fn remove_constraints(
        &self,
        service: &ServiceRef,
        removed: &BTreeSet<String>,
    ) -> Result<(), Fault> {
        self.update_service(service, |spec| {
            let constraints = &mut spec["TaskTemplate"]["Placement"]["Constraints"];
            let kept =
                items(constraints).filter(|it| !it.as_str().is_some_and(|it| removed.contains(it)));
            *constraints = kept.cloned().collect();
        })
        .await
    }

    pub async fn reschedule(
        &self,
        service: &ServiceRef,
        scheduling: &Scheduling,
    ) -> Result<(), Fault> {
        self.update_service(service, |spec| {
            spec["Mode"]["Replicated"]["Replicas"] = json!(scheduling.replicas);
            spec["TaskTemplate"]["Placement"]["Constraints"] = json!(scheduling.constraints);
        })
        .await
    }

    pub async fn force_update(&self, service: &ServiceRef, count: u64) -> Result<(), Fault> {
        self.update_service(service, |spec| spec["TaskTemplate"]["ForceUpdate"] = json!(count))
            .await
    }
}
