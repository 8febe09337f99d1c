//! Real engines' answers, whole and with each part in turn missing, of a wrong type or cut off.

use serde_json::json;
use swarmctl_core::cluster::{self as ours, Availability, Mode, NodeState, Role, SwarmState};

use super::*;

/// Each holds one engine's answers, by path.
const ENGINES: [&str; 2] =
    [include_str!("samples/docker-20.10.json"), include_str!("samples/docker-28.json")];

/// What Docker's own types leave out when it is empty, so that its absence is an answer.
const OMITTED_WHEN_EMPTY: &str = "Addr Architecture Cluster Constraints Delay DriverConfig EndpointSpec \
    EngineVersion Err Hostname Labels Leader Limits ManagerStatus MaxAttempts MaxReplicas \
    MemoryBytes Mounts Name NanoCPUs Networks NodeID OS Placement Platforms Plugins PortStatus \
    PluginReference Ports Preferences PublishedPort Reservations Resources RestartPolicy \
    Slot Source Subnet UpdateConfig VolumeOptions Window \
    Addresses NetworksAttachments TargetPort";
/// Of those names, the places where Docker always sends them.
const ALWAYS_SENT: [(&str, &str); 9] = [
    ("/info", "/Name"),
    ("/info", "/Swarm/NodeID"),
    ("/nodes", "/0/Spec/Labels"),
    ("/nodes", "/0/ManagerStatus/Addr"),
    ("/services", "/0/Spec/Name"),
    ("/services", "/0/Spec/Labels"),
    ("/tasks", "/0/NodeID"),
    ("/containers/json", "/0/Labels"),
    ("/volumes", "/Volumes/0/Name"),
];

fn samples() -> impl Iterator<Item = serde_json::Map<String, Value>> {
    ENGINES.into_iter().map(|text| serde_json::from_str(text).unwrap())
}

fn bytes(answer: &Value) -> Vec<u8> {
    answer.to_string().into_bytes()
}

fn nodes(body: &[u8]) -> Result<Vec<ours::Node>, Unreadable> {
    Ok(parse::<Vec<Node>>(body)?.into_iter().map(Into::into).collect())
}

fn services(body: &[u8]) -> Result<Vec<ours::Service>, Unreadable> {
    Ok(parse::<Vec<Service>>(body)?.into_iter().map(|it| it.0).collect())
}

/// All that is made of an answer, as text that can be compared.
fn reading(path: &str, body: &[u8]) -> Result<String, Unreadable> {
    Ok(match path {
        "/info" => format!("{:?}", parse::<Info>(body)?),
        "/nodes" => format!("{:?}", nodes(body)?),
        "/services" => format!("{:?}", services(body)?),
        "/tasks" => {
            // The digest covers the fields that are not read, too.
            let tasks = oldest_first(parse(body)?).into_iter();
            let tasks: Vec<_> = tasks.map(|task| ours::Task { spec_digest: 0, ..task }).collect();
            format!("{tasks:?}")
        }
        "/swarm" => {
            let swarm: Swarm = parse(body)?;
            let secrets = (&swarm.join_tokens.worker, &swarm.tls.trust_root);
            format!("{:?} {:?} {secrets:?}", swarm.settings(), swarm.version)
        }
        "/containers/json" => format!("{:?}", parse::<Vec<Container>>(body)?),
        "/volumes" => format!("{:?}", parse::<Volumes>(body)?),
        "/plugins" => format!("{:?}", parse::<Vec<Plugin>>(body)?),
        "/networks" => format!("{:?}", parse::<Vec<Network>>(body)?),
        "/networks/lab" => format!("{:?}", parse::<LocalNetwork>(body)?.address_of("lb-lab")),
        _ => panic!("{path} has no reader"),
    })
}

fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(name, it)| (name.clone(), it)).collect(),
        Value::Array(items) => (0..).map(|at: usize| at.to_string()).zip(items).collect(),
        _ => Vec::new(),
    };
    for (name, child) in children {
        pointers(child, format!("{at}/{}", name.replace('~', "~0").replace('/', "~1")), all);
    }
    all.push(at);
}

/// Calls `check` with each answer's path, the answer and each pointer into it.
fn for_each_part(check: impl Fn(&str, &Value, &str)) {
    for (path, answer) in samples().flatten() {
        let mut all = Vec::new();
        pointers(&answer, String::new(), &mut all);
        all.iter().for_each(|pointer| check(&path, &answer, pointer));
    }
}

fn is_error_or_unread(path: &str, whole: &Value, changed: &Value) -> bool {
    reading(path, &bytes(changed)).ok().is_none_or(|it| it == reading(path, &bytes(whole)).unwrap())
}

#[test]
fn old_and_new_engines_are_read_alike() {
    for answers in samples() {
        let info: Info = parse(&bytes(&answers["/info"])).unwrap();
        let engine = info.into_engine(Ok(nodes(&bytes(&answers["/nodes"])).unwrap()));
        assert!(engine.is_manager && engine.state == SwarmState::Active);
        let leader = &engine.nodes.unwrap()[0];
        assert_eq!((Some(&leader.id), leader.role), (engine.node_id.as_ref(), Role::Manager));
        assert!(leader.is_leader() && leader.is_reachable_member());

        let db = &services(&bytes(&answers["/services"])).unwrap()[0];
        assert_eq!((db.name.as_str(), db.mode, db.preferences), ("db", Mode::Replicated(1), 1));
        assert_eq!(db.host_ports, ["8099/tcp"]);
        assert!(db.has_mount("rows") && db.has_mount("/srv") && db.starts_first && db.may_finish);
        assert_eq!(db.restart_limit.unwrap().attempts, 3);
        assert_eq!(db.reservations.memory_bytes, 8 << 20);

        let tasks = oldest_first(parse(&bytes(&answers["/tasks"])).unwrap());
        let (rejected, serving): (Vec<_>, Vec<_>) = tasks.iter().partition(|task| task.has_failed);
        assert!(serving[0].is_serving() && serving[0].occupies(&leader.id));
        assert!(rejected[0].service_id == db.id && rejected[0].error.is_some());
        assert_eq!(rejected[0].host(), None);
    }
}

#[test]
fn an_answer_that_is_cut_short_or_runs_on_is_an_error() {
    for (path, answer) in samples().flatten() {
        let body = bytes(&answer);
        for length in (0..body.len()).step_by(53).chain([body.len() - 1]) {
            assert!(reading(&path, &body[..length]).is_err(), "{path} at {length}");
        }
        assert!(reading(&path, &[&body[..], b"Goodbye"].concat()).is_err(), "{path}");
        assert!(reading(&path, b"null").is_err() && reading(&path, b"{}").is_err(), "{path}");
    }
}

#[test]
fn a_value_of_the_wrong_type_is_an_error_wherever_it_is_read() {
    for_each_part(|path, whole, pointer| {
        let mut changed = whole.clone();
        let part = changed.pointer_mut(pointer).unwrap();
        *part = if part.is_string() || part.is_null() { json!(7) } else { json!("seven") };
        assert!(is_error_or_unread(path, whole, &changed), "{path} {pointer}");
    });
}

#[test]
fn a_missing_field_is_an_error_unless_docker_leaves_it_out_when_it_is_empty() {
    for_each_part(|path, whole, pointer| {
        let Some((parent, name)) = pointer.rsplit_once('/') else { return };
        let is_entry = ["/Labels", "/Options", "/Networks", "/Containers"]
            .iter()
            .any(|map| parent.ends_with(map));
        let mut changed = whole.clone();
        let Some(fields) = changed.pointer_mut(parent).unwrap().as_object_mut() else { return };
        fields.remove(name);
        if ALWAYS_SENT.contains(&(path, pointer)) {
            assert!(reading(path, &bytes(&changed)).is_err(), "{path} {pointer}");
        } else if !is_entry && !OMITTED_WHEN_EMPTY.split(' ').any(|it| it == name) {
            assert!(is_error_or_unread(path, whole, &changed), "{path} {pointer}");
        }
    });
}

#[test]
fn a_newer_engines_states_count_as_the_cautious_ones_and_its_roles_are_not_guessed() {
    let mut listed = samples().next().unwrap()["/nodes"].clone();
    listed[0]["Spec"]["Availability"] = json!("cordoned");
    listed[0]["Status"]["State"] = json!("hibernating");
    listed[0]["ManagerStatus"]["Reachability"] = json!("slow");
    listed[0]["Mood"] = json!({ "Good": true });
    let node = &nodes(&bytes(&listed)).unwrap()[0];
    assert_eq!((node.availability, node.state), (Availability::Pause, NodeState::Unknown));
    assert!(!node.is_reachable_member());

    listed[0]["Spec"]["Role"] = json!("witness");
    assert!(nodes(&bytes(&listed)).unwrap_err().to_string().contains("[0].Spec.Role"));
}

#[test]
fn a_node_that_has_yet_to_describe_itself_is_read() {
    let mut listed = samples().next().unwrap()["/nodes"].clone();
    listed[1]["Description"] =
        json!({ "Platform": {}, "Resources": {}, "Engine": {}, "TLSInfo": {} });
    listed[1]["Status"] = json!({ "State": "unknown" });
    assert_eq!(nodes(&bytes(&listed)).unwrap()[1].hostname, "");
}

#[test]
fn a_plugin_that_does_not_list_its_volumes_is_named() {
    let warnings = ["list disks:latest: connection refused", "The swarm does not have a leader."];
    let volumes: Volumes = read(&json!({ "Volumes": [], "Warnings": warnings })).unwrap();
    assert_eq!(Vec::from_iter(volumes.silent_plugins()), ["disks:latest"]);
}
