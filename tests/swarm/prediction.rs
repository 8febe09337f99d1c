//! What `explain` predicts for a drain, against what the scheduler does.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::Value;
use swarmctl_lab::{Lab, wait_until};

use crate::support::*;

const TARGET: &str = "worker-1";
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
    let list = "docker service ps --no-trunc --filter desired-state=running --filter \
                desired-state=ready --format '{{json .}}' $(docker service ls --quiet)";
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
    let mut script = "set -e; docker service ls -q | xargs -r docker service rm\n".to_owned();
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
    let lab = Lab::bare(3, 2);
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

const START_BATCHES: u64 = 4;
const START_MIXES: usize = 12;

/// One service on the target, whose image, restart policy and mount are left to chance.
fn start_mix(lab: &Lab, rng: &mut Rng, name: &str) -> String {
    let mut some_others = || OTHERS.into_iter().filter(|_| rng.u8(..4) > 0).collect::<Vec<_>>();
    let (image_holders, path_holders) = (some_others(), some_others());
    let (image, mut options) = match rng.u8(..6) {
        0 => ("app:1".to_owned(), "--no-resolve-image".to_owned()),
        1 => {
            let image = format!("{name}:1");
            image_holders.iter().chain([&TARGET]).for_each(|host| build_image(lab, host, &image));
            (image, "--no-resolve-image".into())
        }
        2 => (lab.push_public_image(&format!("{name}:1")), String::new()),
        3 => {
            (lab.push_image(&format!("{name}:1")), "--with-registry-auth --no-resolve-image".into())
        }
        _ => (lab.push_image(&format!("{name}:1")), "--with-registry-auth".into()),
    };
    options += [
        "",
        "",
        " --restart-condition on-failure",
        " --restart-condition none",
        " --restart-max-attempts 1",
        " --restart-max-attempts 1",
        " --restart-max-attempts 2",
        " --restart-max-attempts 1 --restart-window 1h",
    ][rng.usize(..8)];
    match rng.u8(..8) {
        0 | 1 => {
            for host in path_holders.iter().chain([&TARGET]) {
                lab.exec(host, &format!("mkdir /srv/{name}"));
            }
            options += &format!(" --mount type=bind,src=/srv/{name},dst=/conf,readonly");
        }
        2 => options += &format!(" --mount src={name},dst=/data,volume-driver=lab-volumes"),
        3 => options += " --mount type=tmpfs,dst=/scratch",
        _ => {}
    }
    if rng.u8(..3) == 0 {
        options += " --update-order start-first";
    }
    // One node to go to makes the outcome certain, and several leave the choice to the scheduler.
    let kept = OTHERS[rng.usize(..OTHERS.len())];
    for other in OTHERS.iter().filter(|other| **other != kept && rng.u8(..4) > 0) {
        options += &format!(" --constraint node.hostname!={other}");
    }
    let create = CREATE.replace("--no-resolve-image", "--restart-delay 1s --update-monitor 1s");
    format!("{create} --name {name} {options} {image} /bin/busybox sleep 1d")
}

/// Starts every mix on the target, and kills the task of some that Swarm will restart.
fn populate_starts(lab: &Lab, seed: u64) -> Vec<String> {
    let mut rng = Rng::with_seed(seed);
    let names: Vec<_> = (0..START_MIXES).map(|number| format!("start-{seed}-{number}")).collect();
    docker(lab, "docker service ls -q | xargs -r docker service rm");
    set_availability(lab, &OTHERS, "pause");
    set_availability(lab, &[TARGET], "active");
    lab.start_registry();
    lab.restore_login();
    lab.login("manager-1");
    let creates: Vec<_> = names.iter().map(|name| start_mix(lab, &mut rng, name)).collect();
    docker(lab, &creates.join("\n"));
    let task_of = |name| lab.exec(TARGET, &format!("docker ps --quiet --filter name=^{name}[.]"));
    for (name, create) in names.iter().zip(creates) {
        await_running(lab, name);
        if !create.contains("none") && rng.bool() {
            let old = task_of(name);
            lab.exec(TARGET, &format!("docker kill {old}"));
            wait_until("it has been restarted", PATIENCE, || {
                ![old.as_str(), ""].contains(&task_of(name).as_str())
                    && hosts_running(lab, name) == [TARGET]
            });
        }
    }
    set_availability(lab, &OTHERS, "active");
    if seed % 2 == 1 {
        lab.revoke_login();
    }
    names
}

#[test]
#[ignore = "slow"]
fn no_service_that_was_predicted_to_come_back_stays_down_on_seeded_mixes() {
    let lab = Lab::bare(3, 2);
    configure(&lab, "cluster.remote_volume_plugins = ['lab-volumes']");
    let mut tally = BTreeMap::<(String, bool), usize>::new();
    let (mut kinds, mut fetches) = (String::new(), String::new());
    for seed in 0..START_BATCHES {
        let names = populate_starts(&lab, seed);
        let report = explain(&lab, TARGET);
        let blockers = report["blockers"].as_array().unwrap();
        let accepted = blockers.iter().map(|it| format!(" --accept-outage {}", it["subject"]));
        swarmctl(&lab, &format!("drain {TARGET} --yes{}", accepted.collect::<String>())).exits(0);
        for name in &names {
            let service = entry(&report["services"], "name", name);
            let effect = service["effect"].as_str().unwrap();
            let runs = !hosts_running(&lab, name).is_empty();
            match effect {
                "gap" | "moves-first" | "keeps-serving" => assert!(runs, "{name}\n{report:#}"),
                "not-replaced" => assert!(!runs, "{name}\n{report:#}"),
                // The scheduler may have chosen a node that can start it.
                other => assert_eq!(other, "cannot-start", "{name}\n{report:#}"),
            }
            *tally.entry((effect.to_owned(), runs)).or_default() += 1;
            fetches += &service["images"].to_string();
        }
        kinds.extend(blockers.iter().map(|it| it["kinds"].to_string()));
        println!("(prediction, runs after the drain): {tally:?}");
    }
    for (effect, runs, least) in [
        ("gap", true, 10),
        ("moves-first", true, 3),
        ("not-replaced", false, 5),
        ("cannot-start", false, 3),
    ] {
        assert!(
            tally.get(&(effect.into(), runs)).is_some_and(|count| *count >= least),
            "{tally:?}"
        );
    }
    for kind in ["image", "path", "restart-attempts", "no-restart"] {
        assert!(kinds.contains(kind), "no mix was blocked by {kind}");
    }
    assert!(fetches.contains("pull ") && fetches.contains("copy "), "{fetches}");
}
