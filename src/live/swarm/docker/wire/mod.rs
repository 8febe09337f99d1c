//! Docker's JSON as our own types. bollard's models reject states that a newer engine may add.

mod needs;

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use swarmctl_core::cluster::SwarmState;
use swarmctl_core::cluster::{
    Engine, Labels, Mode, Node, NodeId, Resources, Seat, Service, Task, TaskState, Workloads,
};
use swarmctl_core::secrecy;

use crate::live::items;
pub use needs::{is_bound, is_file_server};
use needs::{needs, restart_limit, spec_digest};

pub const TASK_LABEL: &str = "com.docker.swarm.task.id";
const SERVICE_LABEL: &str = "com.docker.swarm.service.name";

/// Docker leaves out whatever is empty, and the defaults of our types are the cautious values.
pub fn read<T: DeserializeOwned + Default>(value: &Value) -> T {
    T::deserialize(value).unwrap_or_default()
}

pub fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// Converted as soon as it is parsed: a whole list of `Value`s takes ten times its text in memory.
pub struct Item<T>(pub T);

pub trait FromWire {
    fn from_wire(value: &Value) -> Self;
}

impl<'de, T: FromWire> Deserialize<'de> for Item<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(|value| Self(T::from_wire(&value)))
    }
}

impl FromWire for Node {
    fn from_wire(value: &Value) -> Self {
        node(value)
    }
}

impl FromWire for Service {
    fn from_wire(value: &Value) -> Self {
        service(value)
    }
}

/// With its place in the order of changes.
impl FromWire for (u64, Task) {
    fn from_wire(value: &Value) -> Self {
        (read(&value["Version"]["Index"]), task(value))
    }
}

pub fn engine(info: &Value, nodes: Result<Vec<Node>, String>) -> Engine {
    let swarm = &info["Swarm"];
    let state = read(&swarm["LocalNodeState"]);
    let nodes = match text(&swarm["Error"]).filter(|_| state == SwarmState::Error) {
        Some(why) => Err(format!("Docker cannot load its swarm state: {}", secrecy::redact(&why))),
        None => nodes,
    };
    Engine {
        hostname: read(&info["Name"]),
        state,
        node_id: text(&swarm["NodeID"]).map(NodeId),
        is_manager: read(&swarm["ControlAvailable"]),
        address: text(&swarm["NodeAddr"]),
        known_managers: items(&swarm["RemoteManagers"])
            .filter_map(|peer| Some((read(&peer["NodeID"]), text(&peer["Addr"])?)))
            .collect(),
        cluster_id: text(&swarm["Cluster"]["ID"]),
        nodes,
    }
}

fn node(node: &Value) -> Node {
    let (spec, description, manager) =
        (&node["Spec"], &node["Description"], &node["ManagerStatus"]);
    Node {
        id: read(&node["ID"]),
        version: read(&node["Version"]["Index"]),
        hostname: read(&description["Hostname"]),
        address: read(&node["Status"]["Addr"]),
        created_at: read(&node["CreatedAt"]),
        updated_at: read(&node["UpdatedAt"]),
        engine_version: read(&description["Engine"]["EngineVersion"]),
        role: read(&spec["Role"]),
        seat: manager.is_object().then(|| Seat {
            is_leader: read(&manager["Leader"]),
            is_reachable: manager["Reachability"] == "reachable",
            address: read(&manager["Addr"]),
        }),
        state: read(&node["Status"]["State"]),
        availability: read(&spec["Availability"]),
        labels: read(&spec["Labels"]),
        engine_labels: read(&description["Engine"]["Labels"]),
        platform: read(&description["Platform"]),
        resources: resources(&description["Resources"]),
        plugins: items(&description["Engine"]["Plugins"])
            .map(|plugin| (read(&plugin["Type"]), read(&plugin["Name"])))
            .collect(),
    }
}

fn resources(resources: &Value) -> Resources {
    let mut generic = BTreeMap::new();
    for resource in items(&resources["GenericResources"]) {
        let (kind, count) = match &resource["DiscreteResourceSpec"] {
            Value::Null => (&resource["NamedResourceSpec"]["Kind"], 1),
            discrete => (&discrete["Kind"], read(&discrete["Value"])),
        };
        *generic.entry(read(kind)).or_default() += count;
    }
    Resources {
        nano_cpus: read(&resources["NanoCPUs"]),
        memory_bytes: read(&resources["MemoryBytes"]),
        generic,
    }
}

fn host_ports(ports: &Value) -> Vec<String> {
    items(ports)
        .filter(|port| port["PublishMode"] == "host" && port["PublishedPort"].is_u64())
        .map(|port| {
            format!("{}/{}", port["PublishedPort"], port["Protocol"].as_str().unwrap_or("tcp"))
        })
        .collect()
}

/// An external volume's driver is not in the spec, so any named volume may be a plugin's.
fn may_attach_once(mount: &Value) -> bool {
    let is_named = mount["Type"] == "volume" && text(&mount["Source"]).is_some();
    mount["Type"] == "cluster"
        || (is_named && mount["VolumeOptions"]["DriverConfig"]["Name"] != "local")
}

fn service(service: &Value) -> Service {
    let (spec, template) = (&service["Spec"], &service["Spec"]["TaskTemplate"]);
    let mounts = || items(&template["ContainerSpec"]["Mounts"]);
    let volume_drivers: Vec<_> = mounts()
        .filter_map(|mount| text(&mount["VolumeOptions"]["DriverConfig"]["Name"]))
        .filter(|name| name != "local")
        .collect();
    let log_driver = text(&template["LogDriver"]["Name"]).filter(|name| name != "none");
    let mode = &spec["Mode"];
    Service {
        id: read(&service["ID"]),
        version: read(&service["Version"]["Index"]),
        name: read(&spec["Name"]),
        mode: match (&mode["Replicated"], &mode["Global"]) {
            (Value::Null, Value::Null) => Mode::Job,
            (Value::Null, _) => Mode::Global,
            (replicated, _) => Mode::Replicated(read(&replicated["Replicas"])),
        },
        unfinished_update: text(&service["UpdateStatus"]["State"])
            .filter(|state| !state.ends_with("completed")),
        has_update_status: service["UpdateStatus"].is_object(),
        force_updates: read(&template["ForceUpdate"]),
        update_parallelism: Some(if spec["UpdateConfig"].is_null() {
            1
        } else {
            read(&spec["UpdateConfig"]["Parallelism"])
        })
        .filter(|batch| *batch > 0),
        labels: [&template["ContainerSpec"], spec]
            .into_iter()
            .flat_map(|part| read::<Labels>(&part["Labels"]))
            .collect(),
        mounts: mounts()
            .filter(|mount| {
                mount["Type"] == "volume" || (mount["Type"] == "bind" && mount["ReadOnly"] != true)
            })
            .filter_map(|mount| text(&mount["Source"]))
            .collect(),
        starts_first: spec["UpdateConfig"]["Order"] == "start-first",
        never_restarts: template["RestartPolicy"]["Condition"] == "none",
        may_finish: matches!(
            template["RestartPolicy"]["Condition"].as_str(),
            Some("none" | "on-failure")
        ),
        restart_limit: restart_limit(&template["RestartPolicy"]),
        needs: needs(spec),
        constraints: read(&template["Placement"]["Constraints"]),
        platforms: read(&template["Placement"]["Platforms"]),
        max_replicas_per_node: Some(read(&template["Placement"]["MaxReplicas"]))
            .filter(|most| *most > 0),
        reservations: resources(&template["Resources"]["Reservations"]),
        host_ports: host_ports(&spec["EndpointSpec"]["Ports"]),
        has_attached_volume: mounts().any(may_attach_once),
        plugins: volume_drivers
            .into_iter()
            .map(|name| ("Volume".into(), name))
            .chain(log_driver.map(|name| ("Log".into(), name)))
            .collect(),
    }
}

fn task(task: &Value) -> Task {
    let (state, desired) = (&task["Status"]["State"], &task["DesiredState"]);
    let is_wanted = read::<TaskState>(desired) != TaskState::Ended || desired == "complete";
    // Called off before it reached its node, it keeps this state for ever.
    let will_never_run =
        !is_wanted && matches!(state.as_str(), Some("new" | "allocated" | "pending"));
    Task {
        service_id: read(&task["ServiceID"]),
        slot: read(&task["Slot"]),
        spec_digest: spec_digest(&task["Spec"]),
        created_at: read(&task["CreatedAt"]),
        status_at: read(&task["Status"]["Timestamp"]),
        has_failed: state == "failed" || state == "rejected",
        has_completed: state == "complete",
        node_id: text(&task["NodeID"]).map(NodeId),
        state: if will_never_run { TaskState::Ended } else { read(state) },
        is_wanted,
        error: text(&task["Status"]["Err"]),
        reservations: resources(&task["Spec"]["Resources"]["Reservations"]),
        host_ports: host_ports(&task["Status"]["PortStatus"]["Ports"]),
    }
}

/// A task's status lacks its host ports until it runs, and names only one for each container port.
/// The scheduler counts all that its service publishes.
pub fn workloads(services: Vec<Service>, mut tasks: Vec<Task>) -> Workloads {
    let published: BTreeMap<_, _> = services.iter().map(|it| (&it.id, &it.host_ports)).collect();
    for task in &mut tasks {
        task.host_ports
            .extend(published.get(&task.service_id).copied().into_iter().flatten().cloned());
        task.host_ports.sort();
        task.host_ports.dedup();
    }
    Workloads { services, tasks }
}

pub fn container_name(container: &Value) -> String {
    container["Names"][0].as_str().unwrap_or_default().trim_start_matches('/').to_owned()
}

/// Its service, or else its own name.
pub fn container_user(container: &Value) -> String {
    text(&container["Labels"][SERVICE_LABEL]).unwrap_or_else(|| container_name(container))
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
            let task = task(
                &json!({ "ServiceID": "s", "NodeID": "n", "DesiredState": desired, "Status": { "State": state } }),
            );
            assert_eq!(task.occupies(&NodeId("n".into())), holds, "{desired} {state}");
        }
    }
}
