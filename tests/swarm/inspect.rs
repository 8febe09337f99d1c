//! `nodes`, `explain` and the age of drains.

use std::fs;

use serde_json::{Value, json};
use swarmctl_lab::{Lab, wait_until};

use crate::support::*;

const TARGET: &str = "worker-1";

fn forget(lab: &Lab, node: &str) {
    lab.edit_config(|config| drop(config["nodes"].as_table_like_mut().unwrap().remove(node)));
}

/// Starts a service on the target that has many blockers, and ignores the signal to stop.
fn start_stubborn(lab: &Lab) {
    docker(
        lab,
        &format!(
            "{CREATE} --name stubborn --constraint node.hostname=={TARGET} --stop-grace-period 1h \
             --reserve-cpu 0.5 --reserve-memory 64M --mount source=ledger,target=/data --publish \
             mode=host,published=8099,target=80 --label swarmctl.do-not-disrupt=true app:1 \
             /bin/busybox sh -c 'trap \"\" TERM; while :; do /bin/busybox sleep 9; done'"
        ),
    );
    await_running(lab, "stubborn");
}

pub fn nodes_explain_and_a_drain_that_does_not_end(lab: &Lab) {
    start_stubborn(lab);
    lab.exec(TARGET, &format!("docker volume create unused; docker create --name by-hand {SLEEP}"));
    let healthy = swarmctl(lab, "quorum -vv").exits(0);
    assert!(healthy.stderr.contains("/nodes") && !healthy.stderr.contains("/tasks"));

    let (rows, calls) = nodes(lab);
    assert_eq!((rows.as_array().unwrap().len(), calls), (5, 4));
    let row = entry(&rows, "name", TARGET);
    assert_eq!(row["reserved_nano_cpus"], 500_000_000);
    assert_eq!(row["reserved_memory_bytes"], 64 << 20);
    assert_eq!(row["host_key"]["state"], "matches");
    swarmctl(lab, "nodes --by-zone").exits(0).says("Zone fsn1: tasks ").says("leader");

    let report = explain(lab, row["id"].as_str().unwrap());
    let service = entry(&report["services"], "name", "stubborn");
    assert_eq!(service["effect"], "stranded");
    assert_eq!(service["host_ports"], json!(["8099/tcp"]));
    for (flag, kind) in [("--accept-outage", "constraint"), ("--disrupt", "do-not-disrupt")] {
        assert_eq!(entry(&report["blockers"], "flag", flag)["kinds"], json!([kind]));
    }
    assert_eq!(entry(&report["local_data"], "name", "ledger")["users"], json!(["stubborn"]));
    let removal = report["removal_blockers"].as_array().unwrap().iter();
    assert_eq!(
        removal.map(|it| &it["subject"]).collect::<Vec<_>>(),
        ["by-hand", "ledger", "unused"]
    );
    swarmctl(lab, "explain worker-1").exits(0).says("or pass: --discard-data ledger");
    swarmctl(lab, "explain wroker-1").exits(2).says("did you mean `worker-1`?");

    drain_raises_the_check(lab);

    forget(lab, "worker-2");
    let (rows, calls_for_fewer) = nodes(lab);
    assert_eq!(calls_for_fewer, calls);
    assert_eq!(entry(&rows, "name", "worker-2")["host_key"]["state"], "not-pinned");
    let report = explain(lab, "worker-2");
    assert_eq!(report["local_data"], Value::Null);
    assert_eq!(entry(&report["blockers"], "subject", "worker-2")["kinds"][0], "not-inspected");
}

fn drain_raises_the_check(lab: &Lab) {
    let update = |options: &str| docker(lab, &format!("docker node update {options} {TARGET}"));
    let check = |code| swarmctl(lab, "quorum --format json").exits(code).json();
    update("--availability drain");
    let first = check(0);
    assert_eq!((&first["notices"], &first["drains"][0]["node"]), (&json!([]), &json!(TARGET)));
    for (level, code) in [("notice", 0), ("warning", 1), ("critical", 2)] {
        update(&format!("--label-add swarmctl.drain.{level}-after=0s"));
        let said = format!("{level}: worker-1 has been draining for");
        swarmctl(lab, "quorum --quiet").exits(code).says(&said).says("swarmctl explain worker-1");
    }
    assert_eq!(check(2)["drains"][0]["since"], first["drains"][0]["since"]);
    swarmctl(lab, "quorum --format prometheus")
        .exits(2)
        .says(r#"kind="slow-drain",level="critical",node="worker-1"} 1"#)
        .says(r#"swarmctl_quorum_drain_seconds{swarm="lab",node="worker-1"}"#);

    update(
        "--label-add swarmctl.drain.since=$(date -u +%FT%TZ) --label-add swarmctl.drain.by=ops \
         --label-add 'swarmctl.drain.reason=<b>disk</b> | swap'",
    );
    swarmctl(lab, "explain worker-1 --format markdown")
        .exits(0)
        .says("at the request of ops")
        .says(r"reason: \<b\>disk\</b\> \| swap")
        .says("| stubborn | 1 (1 stopping) |");

    lab.exec(TARGET, "docker kill $(docker ps --quiet --filter name=stubborn)");
    wait_until("the drain has ended", PATIENCE, || swarmctl(lab, "quorum").code == Some(0));
}

pub fn a_drain_seen_locally_and_lost_doubled_and_absent_nodes(lab: &Lab) {
    swarmctl(lab, "quorum").exits(0);
    start_stubborn(lab);
    let limit = "--label-add swarmctl.drain.critical-after=0s";
    docker(lab, &format!("docker node update --availability drain {limit} {TARGET}"));
    install_swarmctl(lab, "manager-1");
    let said = docker(lab, "swarmctl quorum --local || echo $?");
    assert!(said.contains("critical: worker-1 has been draining") && said.ends_with('2'), "{said}");
    lab.exec(TARGET, "docker kill $(docker ps --quiet --filter name=stubborn)");

    // Only a node that is missed makes it ask the hosts for the cause.
    assert_eq!(nodes(lab).1, 4);
    let old = lab.node("worker-2").id;
    let join = docker(lab, "docker swarm join-token worker | grep -- --token");
    lab.exec("worker-2", &format!("docker swarm leave && {join}"));
    wait_until("the old node is Down", PATIENCE, || {
        entry(&nodes(lab).0, "id", &old)["state"] == "down"
    });
    assert_eq!(entry(&nodes(lab).0, "id", &old)["is_lost"], false);
    configure(lab, "cluster.lost_after = '1ms'");
    let rows = nodes(lab).0;
    assert_eq!(rows.as_array().unwrap().len(), 6);
    assert_eq!(entry(&rows, "id", &old)["is_lost"], true);
    swarmctl(lab, "explain worker-2").exits(1).says("2 nodes are named").says(&old);
    swarmctl(lab, &format!("explain {old}")).exits(0).says("was not inspected");

    lab.exec(TARGET, "docker swarm leave");
    docker(lab, &format!("docker node rm --force {TARGET}"));
    swarmctl(lab, "nodes").exits(0).says("not in the swarm");
    assert_eq!(explain(lab, TARGET)["node"]["id"], Value::Null);

    let pins = lab.dir().join("state/known_hosts");
    let swapped = fs::read_to_string(&pins).unwrap();
    let key = |host| lab.host_key(host).split(' ').nth(1).unwrap().to_owned();
    fs::write(pins, swapped.replace(&key(TARGET), &key("manager-1"))).unwrap();
    configure(lab, "terraform.command = 'false'");
    assert_eq!(entry(&nodes(lab).0, "name", TARGET)["host_key"]["state"], "wrong");
    assert_eq!(explain(lab, TARGET)["local_data"], Value::Null);
}
