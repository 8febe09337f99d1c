//! Each verdict of `quorum`, from a real fault.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use swarmctl_lab::github_stand_in::Fault;
use swarmctl_lab::{Lab, MANAGERS, wait_until};

use crate::support::*;

const MONITORING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/monitoring");

/// Repeats the check until it reports `state`. Fails if any run on the way says OK.
#[track_caller]
fn await_fault(state: &str, mut check: impl FnMut() -> Ran) -> Ran {
    let start = Instant::now();
    loop {
        let ran = check();
        assert_ne!(ran.code, Some(0), "{}", ran.stdout);
        if ran.json()["state"] == state {
            return ran;
        }
        assert!(start.elapsed() < PATIENCE, "never {state}: {}", ran.stdout);
    }
}

fn check(lab: &Lab) -> Ran {
    swarmctl(lab, "quorum --format json")
}

fn await_healthy(lab: &Lab) {
    wait_until("the check says OK", PATIENCE, || check(lab).code == Some(0));
}

/// Lists the managers, with the leader first.
fn roles(lab: &Lab) -> [&'static str; 3] {
    let (mut managers, leader) = (MANAGERS, lab.leader());
    managers.sort_by_key(|name| *name != leader);
    managers
}

#[track_caller]
fn metrics(lab: &Lab, code: i32) -> String {
    let ran = swarmctl(lab, "quorum --quiet --format prometheus --output q.prom").exits(code);
    assert_eq!(ran.stdout, "");
    let path = lab.dir().join("q.prom");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o644);
    let mut promtool = Command::new("promtool");
    promtool.args(["check", "metrics"]).stdin(fs::File::open(&path).unwrap());
    let output = promtool.output().expect("`make install` provides promtool");
    assert!(output.status.success(), "{output:?}");
    fs::read_to_string(path).unwrap()
}

fn assert_monitoring_fits(metrics: &str) {
    let read = |file| fs::read_to_string(Path::new(MONITORING).join(file)).unwrap();
    let dashboard: Value = serde_json::from_str(&read("swarm-raft-health.json")).unwrap();
    assert_eq!(dashboard["title"], "Swarm Raft Health");
    let panels = dashboard["panels"].as_array().unwrap().iter();
    let targets = panels.flat_map(|panel| panel["targets"].as_array().unwrap());
    let rules = read("alerts.yml");
    let queries = targets
        .map(|target| target["expr"].as_str().unwrap())
        .chain(dashboard["templating"]["list"][1]["query"].as_str())
        .chain(rules.lines().filter(|line| line.contains("expr:")));
    for query in queries {
        let words = query.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let names: Vec<_> = words.filter(|word| word.starts_with("swarmctl_")).collect();
        let is_emitted = |name: &&str| metrics.contains(&format!("\n{name}{{"));
        assert!(!names.is_empty() && names.iter().all(is_emitted), "{query}\n{metrics}");
    }
}

pub fn from_healthy_to_a_lost_quorum(lab: &Lab) {
    let [leader, second, third] = roles(lab);
    await_healthy(lab);
    swarmctl(lab, "quorum").exits(0).says("OK lab: healthy: 3 of 3 managers live, survives 1 more");
    let quiet = swarmctl(lab, "quorum --quiet").exits(0);
    assert_eq!(quiet.stdout + &quiet.stderr, "");
    swarmctl(lab, "quorum --nonsense").exits(3);
    swarmctl(lab, "quorum --config absent.toml").exits(3).says("UNKNOWN");
    swarmctl(lab, "quorum --output absent/q.prom").exits(3).says("cannot write");

    with_config(lab, "cluster.id = 'anotheranotheranotheranot'", || {
        swarmctl(lab, "quorum").exits(3).says("check `cluster.id`");
    });
    // The rules for `health` need a fault, and a node that cannot be asked.
    let mut health = String::new();
    docker(lab, &format!("{RUN} --name paused --net none {SLEEP}; docker pause paused"));
    with_config(lab, "nodes.manager-3.port = 1", || {
        health = swarmctl(lab, "health --format prometheus").stdout;
    });
    docker(lab, "docker rm -f paused");
    with_config(lab, "cluster.location_label = 'rack'\ncluster.name = 'a \"b\" \\'", || {
        swarmctl(lab, "quorum --quiet").exits(1).says("several locations");
        assert_monitoring_fits(&(metrics(lab, 1) + &health));
    });

    let wrong = format!("{} {}\r\n", lab.address(second), lab.host_key(third));
    fs::write(lab.dir().join("wrong"), wrong).unwrap();
    with_config(lab, "terraform.command = 'false'", || {
        let ran = swarmctl(lab, "quorum --known-hosts wrong").exits(1);
        ran.says(&format!("wrong host key: {second}")).says("not refreshed from Terraform");
    });

    lab.kill(third);
    let degraded = await_fault("degraded", || check(lab)).exits(1);
    assert_eq!(degraded.json()["tolerance"], 0);
    degraded.says(&format!("swarmctl replace {third} --dead {third}"));

    lab.kill(second);
    let lost = check(lab).exits(2).json();
    assert_eq!((&lost["state"], &lost["has_quorum"]), (&"quorum-lost".into(), &false.into()));
    wait_until("the leader steps down", PATIENCE, || {
        lab.try_exec(leader, "timeout 2 docker node ls").is_err()
    });
    let ran = swarmctl(lab, "quorum").exits(2).says("Running tasks carry on");
    assert!(ran.stdout.starts_with("CRITICAL lab: quorum lost: 1 of 3"), "{}", ran.stdout);
    ran.says("hint: try to bring the managers back: swarmctl failover");
    assert!(metrics(lab, 2).contains(r#"swarmctl_quorum_confirmed{swarm="lab"} 0"#));
}

fn local(lab: &Lab, host: &str, options: &str) -> Ran {
    let mut docker = lab.command("docker");
    docker.args(["exec", &lab.container(host), "swarmctl", "quorum", "--local", "--format=json"]);
    docker.args(options.split_whitespace());
    Running::start(docker).finish()
}

pub fn a_leader_that_still_lists_frozen_managers_as_reachable_is_not_believed(lab: &Lab) {
    let [leader, second, third] = roles(lab);
    [leader, "worker-1"].into_iter().for_each(|host| install_swarmctl(lab, host));
    await_healthy(lab);
    local(lab, leader, "").exits(0).says("3 of 3 managers live");
    local(lab, "worker-1", "").exits(3).says("is a worker");

    lab.pause(second);
    lab.pause(third);
    let remote = Running::start(command(lab, "quorum --format json"));
    let listing = lab.exec(leader, "docker node ls --format '{{.ManagerStatus}}'");
    let at_once = local(lab, leader, "");
    assert_eq!(listing.matches("Reachable").count(), 2, "the leader no longer lies: {listing}");
    for ran in [at_once, remote.finish()] {
        assert_eq!(ran.exits(2).json()["state"], "quorum-lost");
    }
    await_no_leader(lab, leader);
    local(lab, leader, "--state-dir /tmp/first-run").exits(2).says("quorum lost: 1 of 3");
    swarmctl(lab, "quorum --state-dir first-run").exits(2).says("quorum lost: 1 of 3");

    lab.unpause(second);
    await_fault("degraded", || local(lab, leader, "")).exits(1);
    await_fault("degraded", || check(lab)).exits(1);
    lab.unpause(third);
    await_healthy(lab);
}

pub fn an_election_turns_critical_after_two_minutes(lab: &Lab) {
    await_healthy(lab);
    MANAGERS.iter().for_each(|host| cut_from_managers(lab, host));
    let election = await_fault("election", || check(lab)).exits(1).json();

    // The check is made to remember an earlier start, so that only the last seconds are waited out.
    let path = lab.dir().join("state/quorum.json");
    let mut memory: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    assert!(memory["leaderless_since"].is_string());
    assert_eq!(memory["leaderless_since"], election["leaderless_since"]);
    let start = Timestamp::now() - SignedDuration::from_secs(110);
    memory["leaderless_since"] = start.to_string().into();
    fs::write(path, memory.to_string()).unwrap();
    wait_until("it is critical", PATIENCE / 2, || {
        let ran = check(lab);
        assert_eq!(ran.json()["state"], "election", "{}", ran.stdout);
        ran.code == Some(2)
    });
    assert!(Timestamp::now().duration_since(start) >= SignedDuration::from_secs(120));
    swarmctl(lab, "quorum").exits(2).says("no leader for 2m");

    MANAGERS.iter().for_each(|host| lab.heal(host));
    // After a partition, the managers can take two minutes to find each other again.
    wait_until("the check says OK", PATIENCE * 3, || check(lab).code == Some(0));
    assert_eq!(check(lab).json()["leaderless_since"], Value::Null);
}

pub fn being_cut_off_is_not_a_loss_and_a_partitioned_manager_is_one(lab: &Lab) {
    await_healthy(lab);
    MANAGERS.iter().for_each(|host| lab.drop_input(host, "tcp dport 22"));
    swarmctl(lab, "quorum").exits(3).says("cannot see").says("the Raft port answers on 3");
    lab.partition("worker-1");
    lab.partition("worker-2");
    swarmctl(lab, "quorum").exits(3).says("cannot see").says("restart nothing");
    MANAGERS.iter().chain(&["worker-1", "worker-2"]).for_each(|host| lab.heal(host));
    await_healthy(lab);

    let [leader, second, third] = roles(lab);
    lab.partition(leader);
    await_fault("degraded", || check(lab)).exits(1).says(&format!("{leader} is not live"));
    lab.partition(second);
    lab.kill(third);
    // Only the workers are left to tell.
    check(lab).exits(2).says("quorum lost: 0 of 3");
}

pub fn autolocked_managers_are_named_with_and_without_a_quorum(lab: &Lab) {
    let [leader, second, third] = roles(lab);
    lab.exec(leader, "docker swarm update --autolock >/dev/null");
    await_healthy(lab);
    await_encrypted_keys(lab, &[second, third]);
    lab.exec(third, "systemctl restart docker");
    await_fault("autolocked", || check(lab)).exits(1).says("swarmctl failover");
    lab.exec(second, "systemctl restart docker");
    await_fault("autolocked", || check(lab)).exits(2).says("quorum lost");
}

pub fn a_forced_second_cluster_is_a_split(lab: &Lab) {
    let [_, _, third] = roles(lab);
    await_healthy(lab);
    force_split(lab, third);
    await_fault("split", || check(lab)).exits(2).says("swarmctl dr --survivor");

    let address = lab.address(third);
    lab.exec(
        third,
        &format!("docker swarm leave -f; docker swarm init --advertise-addr {address}"),
    );
    await_fault("split", || check(lab)).exits(2).says("leads another cluster");
}

pub fn each_change_is_posted_once_and_a_failed_post_is_tried_again(lab: &Lab) {
    let [leader, _, third] = roles(lab);
    let together = |code| {
        let runs = [(); 3].map(|()| Running::start(command(lab, "quorum --quiet")));
        runs.into_iter().for_each(|run| drop(run.finish().exits(code)));
    };
    swarmctl(lab, "keys pull").exits(0);
    together(0);
    assert_eq!(lab.github().messages(), [""; 0]);

    lab.exec(third, "systemctl stop docker.socket docker");
    lab.github().inject("POST", "/webhook", Fault::Status(500), 1);
    swarmctl(lab, "quorum").exits(1).says("the webhook did not take this message");
    together(1);
    together(1);
    let mut unset = command(lab, "quorum");
    unset.env_remove("SWARMCTL_WEBHOOK");
    Running::start(unset).finish().exits(1).says("degraded").says("nothing is posted");

    lab.exec(third, "systemctl start docker");
    wait_until("it is back", PATIENCE, || {
        let node = lab.node(third);
        node.state == "ready" && node.reachability.as_deref() == Some("reachable")
    });
    await_healthy(lab);
    together(0);
    let messages = lab.github().messages();
    assert_eq!(messages.len(), 2, "{messages:?}");
    assert!(messages[0].starts_with("WARNING lab: degraded"), "{messages:?}");
    assert!(messages[1].starts_with("OK lab: healthy"), "{messages:?}");

    lab.exec(leader, "docker node promote worker-1");
    wait_until("it is promoted", PATIENCE, || check(lab).stdout.contains("4 of 4"));
    swarmctl(lab, "quorum").exits(1).says("4 managers survive no more failures than 3");
    lab.exec(leader, "docker node demote worker-1");
}
