//! What moves and holds leave in a service's spec, in the spec before it, and in its tasks.

use serde_json::{Value, json};
use swarmctl_lab::{Lab, wait_until};

use crate::support::*;

/// A spec as Ansible sends it: with no `Placement`.
fn bare_spec(name: &str, replicas: usize, mounts: Value) -> Value {
    json!({
        "Name": name,
        "Mode": { "Replicated": { "Replicas": replicas } },
        "UpdateConfig": { "Order": "start-first", "Parallelism": 1, "Monitor": 1_000_000_000 },
        "EndpointSpec": { "Mode": "dnsrr" },
        "TaskTemplate": { "ContainerSpec": {
            "Image": "app:1", "Args": ["/bin/busybox", "sleep", "1d"], "Init": true, "Mounts": mounts,
        } },
    })
}

/// Creates the service through the API, or replaces its spec.
fn send(lab: &Lab, spec: &Value) {
    let name = spec["Name"].as_str().unwrap();
    let version = format!("docker service inspect {name} -f '{{{{.Version.Index}}}}'");
    let path = match lab.try_exec("manager-1", &version) {
        Ok(version) => format!("/services/{name}/update?version={version}"),
        Err(_) => "/services/create".into(),
    };
    call_api(lab, &format!("POST {path}"), &spec.to_string());
}

fn await_replicas(lab: &Lab, service: &str, count: usize) -> Vec<String> {
    wait_until("the service has settled", PATIENCE, || {
        let state = inspected(lab, service, "/UpdateStatus/State");
        state.as_str().is_none_or(|it| it.ends_with("completed"))
            && hosts_running(lab, service).len() == count
    });
    hosts_running(lab, service)
}

fn constraints_of_tasks(lab: &Lab, service: &str) -> String {
    let tasks = format!("docker service ps -q --filter desired-state=running {service}");
    let show = "{{with .Spec.Placement}}{{range .Constraints}}{{.}}{{end}}{{end}}";
    docker(lab, &format!("docker inspect -f '{show}' $({tasks})"))
}

fn engine_pids(lab: &Lab) -> Vec<String> {
    lab.managers().iter().map(|host| lab.exec(host, "systemctl show docker -p MainPID")).collect()
}

pub fn a_move_arms_no_crash_and_a_rollback_brings_nothing_back(lab: &Lab) {
    let pids = engine_pids(lab);
    send(lab, &bare_spec("bare", 1, json!([])));
    let host = await_replicas(lab, "bare", 1).remove(0);
    let quick = "--update-order start-first --update-monitor 1s --rollback-monitor 1s";
    place_on(lab, &host, "shop", &format!("{quick} --env V=first-value"), SLEEP);
    // The second version must start on the same node.
    let update = "docker service update --quiet --no-resolve-image";
    let others = lab.nodes().into_iter().filter(|it| it.hostname != host);
    let others: Vec<_> = others.map(|it| it.hostname).collect();
    let set_others = |availability: &str| {
        let each = format!("docker node update --availability {availability} $node");
        docker(lab, &format!("for node in {}; do {each}; done", others.join(" ")));
    };
    set_others("pause");
    docker(lab, &format!("{update} --env-add V=second-value shop"));
    set_others("active");
    let settings = settings_of(lab, "shop");

    let drained = swarmctl(lab, &format!("drain {host} --yes"))
        .exits(0)
        .says("s move service bare off")
        .says("`docker service rollback shop` no longer returns to the version before");
    swarmctl(lab, &format!("activate {host} --yes")).exits(0);
    assert_eq!(inspected(lab, "bare", "/Spec/TaskTemplate/Placement"), Value::Null);
    assert_eq!(constraints_of_tasks(lab, "bare"), "");
    send(lab, &bare_spec("bare", 2, json!([])));
    await_replicas(lab, "bare", 2);
    assert_eq!(engine_pids(lab), pids);

    docker(lab, "docker service rollback --detach shop");
    await_replicas(lab, "shop", 1);
    assert_eq!(settings_of(lab, "shop"), settings);
    let said = drained.stdout + &drained.stderr;
    assert!(!said.contains("first-value"), "{said}");
    let way_back = said.lines().find_map(|it| it.trim().strip_prefix("to return to it: ")).unwrap();
    docker(lab, way_back);
    let env = inspected(lab, "shop", "/Spec/TaskTemplate/ContainerSpec/Env");
    assert_eq!(env, json!(["V=first-value"]));
}

/// The commands in the hints of `doctor`'s check for leftovers.
fn cures(lab: &Lab) -> Vec<String> {
    let report = swarmctl(lab, "doctor --format json").json();
    let problems = entry(&report["checks"], "name", "leftovers")["problems"].as_array().cloned();
    let cure = |it: &Value| it["hint"].as_str().unwrap().split_once(": ").unwrap().1.to_owned();
    problems.iter().flatten().map(cure).collect()
}

pub fn doctor_finds_what_temporary_constraints_have_left_and_its_cure_works(lab: &Lab) {
    let pids = engine_pids(lab);
    let update = "docker service update --detach --no-resolve-image";
    for name in ["moved", "held"] {
        send(lab, &bare_spec(name, 1, json!([])));
    }
    // The updates of release 0.1: a move, and a hold that was aborted before the drain.
    let off = format!("node.id!={}", lab.node(&await_replicas(lab, "moved", 1)[0]).id);
    let on = format!("node.hostname=={}", await_replicas(lab, "held", 1)[0]);
    for (name, constraint) in [("moved", &off), ("held", &on)] {
        let mut spec = inspected(lab, name, "/Spec");
        for constraints in [json!([constraint]), json!([])] {
            spec["TaskTemplate"]["Placement"] = json!({ "Constraints": constraints });
            send(lab, &spec);
            await_replicas(lab, name, 1);
        }
    }
    assert_eq!(constraints_of_tasks(lab, "moved"), off);
    place_on(lab, "worker-2", "db", "--mount source=rows,target=/data", SLEEP);
    docker(lab, &format!("{update} --label-add a=b db"));

    let found = cures(lab);
    assert_eq!(found.len(), 3, "{found:?}");
    found.iter().for_each(|cure| drop(docker(lab, cure)));
    assert_eq!(cures(lab), [""; 0]);
    assert_eq!(hosts_running(lab, "db"), ["worker-2"]);
    send(lab, &bare_spec("moved", 2, json!([])));
    await_replicas(lab, "moved", 2);
    assert_eq!(engine_pids(lab), pids);
}

pub fn a_hold_leaves_nothing_behind_keeps_the_operators_pin_and_sees_a_stray(lab: &Lab) {
    let spec = bare_spec("db", 1, json!([{ "Type": "volume", "Source": "rows", "Target": "/d" }]));
    // It starts on a worker, since the lab's only manager cannot be rolled.
    docker(lab, "docker node update --availability pause manager-1");
    send(lab, &spec);
    let host = await_replicas(lab, "db", 1).remove(0);
    docker(lab, "docker node update --availability active manager-1");
    let first = inspected(lab, "db", "/Spec");
    let roll =
        |command| format!("roll {host} --yes --accept-outage db --reboot never --run {command}");
    let with_volume = || {
        let has_it = |it: &&str| !lab.exec(it, "docker volume ls -q -f name=rows").is_empty();
        lab.hosts().filter(has_it).collect::<Vec<_>>()
    };

    swarmctl(lab, &roll("true")).exits(0);
    swarmctl(lab, &roll("false")).exits(1);
    swarmctl(lab, "abort --yes").exits(0);
    assert_eq!((hosts_running(lab, "db"), with_volume()), (vec![host.clone()], vec![&*host]));
    assert_eq!(
        [inspected(lab, "db", "/Spec"), inspected(lab, "db", "/PreviousSpec")],
        [first.clone(), first]
    );
    assert_eq!(constraints_of_tasks(lab, "db"), "");
    assert!(lab.nodes().iter().all(|node| node.availability == "active"));

    let pin = format!("node.hostname=={host}");
    let mut pinned = spec.clone();
    pinned["TaskTemplate"]["Placement"] = json!({ "Constraints": [pin] });
    swarmctl(lab, &roll("false")).exits(1);
    send(lab, &pinned);
    swarmctl(lab, "resume --yes --skip-run").exits(0);
    assert_eq!(constraints_of(lab, "db"), [&*pin]);

    pinned["TaskTemplate"]["Placement"] = json!({});
    send(lab, &pinned);
    swarmctl(lab, &roll("false")).exits(1);
    send(lab, &pinned);
    await_replicas(lab, "db", 1);
    let aborted = swarmctl(lab, "abort --yes").exits(1).says("db has started on another node");
    assert!(!aborted.stderr.contains("no service is down"), "{}", aborted.stderr);
    docker(lab, &format!("docker service update --quiet --constraint-add {pin} db"));
    swarmctl(lab, "resume --yes").exits(0);
    assert_eq!(hosts_running(lab, "db"), [host]);
}
