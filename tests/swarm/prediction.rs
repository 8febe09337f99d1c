//! What `explain` predicts for a drain, against what the scheduler does.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::Value;
use swarmctl_lab::{Lab, wait_until};

use crate::inspect::{TARGET, docker, entry, explain, nodes};
use crate::support::*;

const OTHERS: [&str; 4] = ["manager-1", "manager-2", "manager-3", "worker-2"];
const BATCHES: u64 = 5;
const MIXES_IN_A_BATCH: usize = 14;
const UNITS: [(&str, &str, u64); 2] =
    [("cpu", "total_nano_cpus", 50_000_000), ("memory", "total_memory_bytes", 100 << 20)];

fn reserve(resource: &str, amount: u64) -> String {
    match resource {
        "cpu" => format!(" --reserve-cpu {}", amount as f64 / 1e9),
        _ => format!(" --reserve-memory {amount}"),
    }
}

fn publish(mix: usize) -> String {
    format!(" --publish mode=host,published={},target=80", 9000 + mix)
}

/// The options of one service. All let it start on the target.
fn mix(rng: &mut Rng, number: usize, has_port: bool) -> String {
    let mut options = String::new();
    for other in OTHERS {
        match rng.u8(..10) {
            0..3 => options += &format!(" --constraint node.hostname!={other}"),
            3..5 => options += &format!(" --constraint node.labels.rack!=rack-{other}"),
            _ => {}
        }
    }
    if rng.u8(..6) == 0 {
        options += " --constraint node.role==worker";
    }
    for (resource, _, unit) in UNITS {
        if rng.u8(..4) == 0 {
            options += &reserve(resource, unit * rng.u64(1..=3));
        }
    }
    if has_port {
        options += &publish(number);
    }
    if rng.u8(..4) == 0 {
        let (most, more) = (rng.u8(1..=2), rng.u8(0..=2));
        options += &format!(" --replicas-max-per-node {most} --replicas {}", most + more);
    }
    options
}

/// Each service's tasks that the scheduler has found no node for, once all others have one.
fn settle(lab: &Lab, is_done: impl Fn(&[Value]) -> bool) -> BTreeMap<String, usize> {
    let list = "docker service ps --no-trunc --filter desired-state=running --filter desired-state=ready \
                --format '{{json .}}' $(docker service ls --quiet)";
    let (mut tasks, mut last) = (Vec::<Value>::new(), Vec::new());
    let is = |task: &Value, state| task["CurrentState"].as_str().unwrap().starts_with(state);
    let is_refused = |task: &Value| is(task, "Pending") && task["Error"] != "";
    wait_until("the scheduler is done", PATIENCE, || {
        let listed = docker(lab, &format!("sleep 1; {list}"));
        tasks = listed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let mut places: Vec<_> =
            tasks.iter().map(|it| format!("{}{}", it["ID"], it["Node"])).collect();
        places.sort();
        std::mem::replace(&mut last, places) == last
            && tasks.iter().all(|task| is(task, "Running") || is_refused(task))
            && is_done(&tasks)
    });
    let mut pending = BTreeMap::new();
    for task in tasks.iter().filter(|task| is_refused(task)) {
        let service = task["Name"].as_str().unwrap().split('.').next().unwrap();
        *pending.entry(service.to_owned()).or_default() += 1;
    }
    pending
}

fn set_availability(lab: &Lab, hosts: &[&str], availability: &str) {
    let update = |host| format!("docker node update --availability {availability} {host}");
    docker(lab, &hosts.iter().map(update).collect::<Vec<_>>().join(" && "));
}

/// Leaves the other nodes little room and few ports, and starts every mix on the target.
fn populate(lab: &Lab, seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let with_port: Vec<_> = (0..MIXES_IN_A_BATCH).filter(|_| rng.u8(..3) == 0).collect();
    let rows = nodes(lab).0;
    let mut script = "set -e; docker service rm $(docker service ls --quiet)\n".to_owned();
    for other in OTHERS {
        let mut options =
            format!("--name ballast-{seed}-{other} --constraint node.hostname=={other}");
        for (resource, field, unit) in UNITS {
            let total = entry(&rows, "name", other)[field].as_u64().unwrap();
            options += &reserve(resource, total - unit * rng.u64(0..=5));
        }
        options.extend(with_port.iter().filter(|_| rng.bool()).map(|mix| publish(*mix)));
        script += &format!("{CREATE} {options} {SLEEP}\n");
    }
    docker(lab, &script);
    settle(lab, |tasks| tasks.iter().all(|task| task["Node"] != ""));

    set_availability(lab, &OTHERS, "pause");
    set_availability(lab, &[TARGET], "active");
    let create = |number| {
        let options = mix(&mut rng, number, with_port.contains(&number));
        format!("{CREATE} --name mix-{seed}-{number} {options} {SLEEP}")
    };
    docker(lab, &(0..MIXES_IN_A_BATCH).map(create).collect::<Vec<_>>().join(" && "));
    settle(lab, |_| true);
    set_availability(lab, &OTHERS, "active");
}

#[test]
#[ignore = "slow"]
fn the_prediction_agrees_with_the_scheduler_on_seeded_mixes() {
    let lab = Lab::start();
    swarmctl(&lab, "quorum").exits(0);
    let mut tally = BTreeMap::<(&str, bool), usize>::new();
    let mut kinds = String::new();
    for seed in 0..BATCHES {
        populate(&lab, seed);
        let before = settle(&lab, |_| true);
        let report = explain(&lab, TARGET);
        set_availability(&lab, &[TARGET], "drain");
        let after = settle(&lab, |tasks| tasks.iter().all(|task| task["Node"] != TARGET));
        for number in 0..MIXES_IN_A_BATCH {
            let name = format!("mix-{seed}-{number}");
            let is_pending = after.get(&name) > before.get(&name);
            let predicted = match entry(&report["services"], "name", &name)["effect"].as_str() {
                Some("stranded") => "stranded",
                Some("contested") => "contested",
                _ => "placed",
            };
            assert!(
                predicted == "contested" || is_pending == (predicted == "stranded"),
                "{name} was to be {predicted}; pending: {before:?}, then {after:?}\n{report:#}"
            );
            *tally.entry((predicted, is_pending)).or_default() += 1;
        }
        kinds.extend(
            report["blockers"].as_array().unwrap().iter().map(|it| it["kinds"].to_string()),
        );
        println!("(prediction, was left Pending): {tally:?}");
    }
    let count = |outcome| tally.get(&outcome).copied().unwrap_or(0);
    let (placed, stranded) = (count(("placed", false)), count(("stranded", true)));
    assert!(placed >= 15 && stranded >= 15 && placed + stranded >= 50, "{tally:?}");
    assert!(count(("contested", true)) > 0, "{tally:?}");
    for kind in ["constraint", "capacity", "port", "max-replicas"] {
        assert!(kinds.contains(kind), "no mix was blocked by {kind}");
    }
}
