//! A task as the managers list it.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use ipnet::IpNet;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IntoDeserializer;
use serde_json::{Map, Value};
use swarmctl_core::cluster::{self, NodeId, Service, TaskState, Workloads};

use super::Version;
use super::service::{Ports, TaskSpec};

/// It is converted as soon as it is parsed, since a raw spec takes ten times its text in memory.
#[derive(Deserialize)]
#[serde(try_from = "Listed")]
pub struct Task {
    version: u64,
    task: cluster::Task,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listed {
    version: Version,
    created_at: Timestamp,
    /// It stays raw, because the digest covers the fields that we do not know.
    spec: Map<String, Value>,
    #[serde(rename = "ServiceID", default)]
    service_id: String,
    #[serde(default)]
    slot: u64,
    #[serde(rename = "NodeID")]
    node_id: Option<NodeId>,
    status: Status,
    desired_state: String,
    #[serde(default)]
    networks_attachments: Vec<Attachment>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Attachment {
    network: Network,
    #[serde(default)]
    addresses: Vec<String>,
}

#[derive(Deserialize)]
struct Network {
    #[serde(rename = "ID")]
    id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Status {
    timestamp: Timestamp,
    state: String,
    err: Option<String>,
    #[serde(default)]
    port_status: Ports,
}

fn state_named(name: &str) -> Result<TaskState, String> {
    TaskState::deserialize(name.into_deserializer())
        .map_err(|error: serde::de::value::Error| error.to_string())
}

/// Only a restart limit makes it matter, and most tasks have none.
fn digest(spec: &TaskSpec, raw: &Map<String, Value>) -> u64 {
    let mut hasher = DefaultHasher::new();
    if spec.restart_limit().is_some() {
        raw.iter().filter(|(name, _)| *name != "Placement").for_each(|it| it.hash(&mut hasher));
    }
    hasher.finish()
}

impl TryFrom<Listed> for Task {
    type Error = String;

    fn try_from(task: Listed) -> Result<Self, String> {
        let spec: TaskSpec = serde_path_to_error::deserialize(&task.spec)
            .map_err(|error| format!("in its Spec, {error}"))?;
        let (state, desired) = (task.status.state.as_str(), task.desired_state.as_str());
        if task.service_id.is_empty() && spec.network_attachment_spec.is_none() {
            return Err("missing field `ServiceID`".into());
        }
        if task.node_id.is_none() && state == "running" {
            return Err("missing field `NodeID`".into());
        }
        let is_wanted = state_named(desired)? != TaskState::Ended || desired == "complete";
        // Called off before it reached its node, it keeps this state for ever.
        let will_never_run = !is_wanted && matches!(state, "new" | "allocated" | "pending");
        let mut addresses = BTreeMap::new();
        for Attachment { network, addresses: listed } in task.networks_attachments {
            if let Some(first) = listed.first().filter(|it| !it.is_empty()) {
                let address: IpNet = first.parse().map_err(|why| format!("{first}: {why}"))?;
                addresses.insert(network.id, address.addr());
            }
        }
        let converted = cluster::Task {
            service_id: task.service_id,
            slot: task.slot,
            spec_digest: digest(&spec, &task.spec),
            constraints: spec.constraints(),
            force_updates: spec.force_update,
            created_at: task.created_at,
            status_at: task.status.timestamp,
            has_failed: matches!(state, "failed" | "rejected"),
            has_completed: state == "complete",
            node_id: task.node_id,
            state: if will_never_run { TaskState::Ended } else { state_named(state)? },
            is_wanted,
            error: task.status.err,
            reservations: (&spec.resources.reservations).into(),
            host_ports: task.status.port_status.on_host(),
            addresses,
        };
        Ok(Self { version: task.version.index, task: converted })
    }
}

/// Orders the tasks by their last changes.
pub fn oldest_first(mut tasks: Vec<Task>) -> Vec<cluster::Task> {
    tasks.sort_by_key(|listed| listed.version);
    tasks.into_iter().map(|listed| listed.task).collect()
}

/// A task's status lacks its host ports until it runs, and names only one for each container port.
/// The scheduler counts all that its service publishes.
pub fn workloads(services: Vec<Service>, mut tasks: Vec<cluster::Task>) -> Workloads {
    let published: BTreeMap<_, _> = services.iter().map(|it| (&it.id, &it.host_ports)).collect();
    for task in &mut tasks {
        task.host_ports
            .extend(published.get(&task.service_id).copied().into_iter().flatten().cloned());
        task.host_ports.sort();
        task.host_ports.dedup();
    }
    Workloads { services, tasks }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_task_holds_its_node_until_it_has_stopped_or_can_never_start() {
        for (desired, state, holds) in [
            ("shutdown", "running", true),
            ("shutdown", "preparing", true),
            ("shutdown", "from-a-newer-engine", true),
            ("running", "pending", true),
            ("shutdown", "pending", false),
            ("shutdown", "shutdown", false),
        ] {
            let at = "2026-01-01T00:00:00Z";
            let listed = Task::deserialize(json!({
                "Version": { "Index": 1 }, "CreatedAt": at, "Spec": { "ForceUpdate": 0 },
                "ServiceID": "s", "NodeID": "n", "DesiredState": desired,
                "Status": { "State": state, "Timestamp": at },
            }));
            let task = listed.unwrap().task;
            assert_eq!(task.occupies(&NodeId("n".into())), holds, "{desired} {state}");
        }
    }
}
