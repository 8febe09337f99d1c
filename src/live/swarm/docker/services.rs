//! Changing a service's spec, and reading the version before it.

use serde_json::{Value, json};
use swarmctl_core::plan::protocol::{ServiceRef, SpecEdit};
use swarmctl_core::plan::record::{FormerVersion, Scheduling};
use swarmctl_core::problem::Fault;

use super::{Docker, SLOW, former_version, wire};

fn constraints(spec: &Value) -> Vec<Value> {
    spec["TaskTemplate"]["Placement"]["Constraints"].as_array().cloned().unwrap_or_default()
}

/// Before 29.7, the managers crash when the owner sends a spec without `Placement` again, and a
/// task differs from it only in having one (moby#37883). So a spec that gets its first `Placement`
/// from us gets another `ForceUpdate` count too.
fn placement(spec: &mut Value) -> &mut Value {
    let template = &mut spec["TaskTemplate"];
    if template["Placement"].is_null() {
        template["ForceUpdate"] = json!(template["ForceUpdate"].as_u64().unwrap_or(0) + 1);
    }
    &mut template["Placement"]
}

fn set_constraints(spec: &mut Value, wanted: Vec<Value>) {
    if constraints(spec) != wanted {
        placement(spec)["Constraints"] = wanted.into();
    }
}

fn apply(spec: &mut Value, edit: &SpecEdit) {
    if let Some(replicas) = edit.replicas {
        spec["Mode"]["Replicated"]["Replicas"] = json!(replicas);
    }
    if let Some(count) = edit.force_updates {
        spec["TaskTemplate"]["ForceUpdate"] = json!(count);
    }
    let mut wanted = constraints(spec);
    wanted.retain(|it| !it.as_str().is_some_and(|it| edit.removed_constraints.contains(it)));
    for constraint in edit.added_constraints.iter().map(|it| json!(it)) {
        if !wanted.contains(&constraint) {
            wanted.push(constraint);
        }
    }
    set_constraints(spec, wanted);
    if let Some(most) = edit.max_replicas_per_node {
        placement(spec)["MaxReplicas"] = json!(most);
    }
}

impl Docker {
    /// Goes through plain JSON, so that fields that we do not know are kept.
    async fn update_service(
        &self,
        service: &ServiceRef,
        change: impl FnOnce(&mut Value),
    ) -> Result<(), Fault> {
        let ServiceRef { id, version, .. } = service;
        let mut current = self.current(&format!("/services/{id}"), *version).await?;
        self.typed::<wire::Service>(&current)?;
        change(&mut current["Spec"]);
        self.post(&format!("/services/{id}/update?version={version}"), &current["Spec"]).await
    }

    pub async fn edit_service(&self, service: &ServiceRef, edit: &SpecEdit) -> Result<(), Fault> {
        self.update_service(service, |spec| apply(spec, edit)).await
    }

    pub async fn reschedule(
        &self,
        service: &ServiceRef,
        scheduling: &Scheduling,
    ) -> Result<(), Fault> {
        self.update_service(service, |spec| {
            apply(spec, &SpecEdit::scaling(scheduling.replicas));
            set_constraints(spec, scheduling.constraints.iter().map(|it| json!(it)).collect());
        })
        .await
    }

    pub async fn former_version(&self, id: &str) -> Result<Option<FormerVersion>, Fault> {
        let (service, tasks) =
            (format!("/services/{id}"), super::tasks_path(&json!({ "service": [id] })));
        let (service, tasks): (Value, Vec<Value>) =
            tokio::try_join!(self.read(SLOW, &service), self.read(SLOW, &tasks))?;
        Ok(former_version::of(&service, &tasks))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(mut spec: Value, edit: SpecEdit) -> Value {
        apply(&mut spec, &edit);
        spec
    }

    #[test]
    fn a_spec_gets_a_placement_only_for_a_constraint_and_then_with_another_count() {
        let bare = json!({ "TaskTemplate": { "ForceUpdate": 0 } });
        let pin = || SpecEdit { added_constraints: ["a==b".into()].into(), ..SpecEdit::default() };
        assert_eq!(edited(bare.clone(), SpecEdit::default()), bare);
        assert_eq!(
            edited(bare.clone(), SpecEdit::forcing(1)),
            json!({ "TaskTemplate": { "ForceUpdate": 1 } })
        );
        let pinned = |count| json!({ "TaskTemplate": { "ForceUpdate": count, "Placement": { "Constraints": ["a==b"] } } });
        assert_eq!(edited(bare, pin()), pinned(1));
        let placed = json!({ "TaskTemplate": { "ForceUpdate": 0, "Placement": {} } });
        assert_eq!(edited(placed, pin()), pinned(0));
        assert_eq!(edited(pinned(0), pin()), pinned(0));
    }
}
