//! `drain`, `activate`, `add`, `managers`, and replacing a worker.

use std::fs;

use rustix::process::Signal;
use swarmctl_lab::{Lab, MANAGERS, wait_until};

use crate::support::*;

fn tasks_on(lab: &Lab, host: &str) -> String {
    lab.exec(
        host,
        r#"docker ps --format '{{.Label "com.docker.swarm.service.name"}}' | sort | xargs"#,
    )
}

#[test]
fn a_node_is_drained_activated_added_and_promoted() {
    let lab = Lab::start();
    configure(&lab, "cluster.edge_label = 'edge'");
    lab.exec(
        "manager-1",
        &format!(
            "docker node update --label-add edge=true worker-2
         {CREATE} --name db --constraint node.hostname==worker-2 --label \
             swarmctl.do-not-disrupt=true --mount src=pinned,dst=/rows {SLEEP}"
        ),
    );
    await_running(&lab, "db");
    // Only this one would start elsewhere without its data.
    place_on(&lab, "worker-2", "cache", "--mount src=rows,dst=/rows", SLEEP);
    let before = lab.nodes();
    let lifting =
        ["--accept-outage db", "--disrupt db", "--dns-moved worker-2", "--discard-data rows"];
    let refused = lifting
        .iter()
        .fold(swarmctl(&lab, "drain worker-2 --yes").exits(1), |ran, flag| ran.says(flag));
    refused.says("Nothing was changed");
    assert_eq!(lab.nodes(), before);

    swarmctl(
        &lab,
        &format!("drain worker-2 --yes --reason 'disk swap' --timeout 2m {}", lifting.join(" ")),
    )
    .exits(0)
    .says("worker-2 is drained");
    assert_eq!(tasks_on(&lab, "worker-2"), "");
    assert_eq!(lab.node("worker-2").labels["swarmctl.drain.reason"], "disk swap");
    lab.exec("manager-1", "docker service rm db cache; docker service scale --detach api=8");
    wait_until("api has grown", PATIENCE, || {
        lab.exec("manager-1", "docker service ls -f name=api --format '{{.Replicas}}'") == "8/8"
    });
    lab.exec(
        "manager-1",
        "docker service update --detach --no-resolve-image --update-parallelism 4 api",
    );
    swarmctl(&lab, "activate worker-2 --rebalance --yes").exits(0).says("roll service api");
    assert!(tasks_on(&lab, "worker-2").contains("api"));
    assert_eq!(lab.nodes(), before);

    swarmctl(&lab, "add worker-2 --zone fsn1 --yes").exits(1).says("already in the swarm");
    lab.declare("worker-3");
    swarmctl(&lab, "add worker-3 --yes").exits(1).says("pass --zone");
    swarmctl(&lab, "add worker-3 --zone fsn1 --label disk=ssd --yes")
        .exits(0)
        .says("worker-3 is added");
    let added = lab.node("worker-3");
    assert_eq!(
        (&*added.availability, &*added.labels["zone"], &*added.labels["disk"]),
        ("active", "fsn1", "ssd")
    );
    assert!(!lab.ssh_login("worker-3", &lab.secret()));

    swarmctl(&lab, "managers 5 --yes").exits(1).says("name 2 workers");
    Running::start(command(&lab, "managers 5 worker-1 worker-3 --yes"))
        .until("s promote worker-3")
        .signal(Signal::KILL);
    swarmctl(&lab, "resume --yes").exits(0).says("commit it");
    assert_eq!(managers(&lab).len(), 5);
    assert!(lab.ssh_login("worker-3", &lab.secret()));
    swarmctl(&lab, "quorum").exits(0).says("survives 2 more");
    assert_eq!(lab.planned_replacements(), [""; 0]);
}

pub fn the_managers_shrink_to_one_and_grow_back_in_one_location(lab: &Lab) {
    swarmctl(lab, "managers 3 --yes").exits(0).says("Nothing was changed");
    Running::start(command(lab, "managers 1 --yes"))
        .until("s demote manager-2")
        .signal(Signal::KILL);
    swarmctl(lab, "resume --yes").exits(0);
    assert_eq!(managers(lab), ["manager-1"]);
    assert_eq!(lab.secret().lines().count(), 1);
    assert_eq!(fs::read_to_string(lab.config_path()).unwrap().matches("\"manager\"").count(), 1);

    lab.exec("manager-1", "docker node update --label-add zone=hel1 worker-2");
    swarmctl(lab, "managers 3 manager-2 worker-2 --yes")
        .exits(1)
        .says("--grow-from-one")
        .says("differs from the managers'");
    swarmctl(lab, "managers 3 manager-2 manager-3 --grow-from-one --yes").exits(0);
    assert_eq!(managers(lab), MANAGERS);
    assert!(MANAGERS.iter().all(|host| lab.ssh_login(host, &lab.secret())));
}

pub fn a_worker_is_replaced_alive_or_dead_and_the_secret_is_left_alone(lab: &Lab) {
    let (secret, old, key) = (lab.secret(), lab.node("worker-2"), lab.fingerprint("worker-2"));
    let dispatched = dispatches(lab);
    lab.exec("worker-2", "docker volume create rows");
    swarmctl(lab, "replace worker-2 --yes").exits(1).says("local volume rows");
    swarmctl(lab, "replace worker-2 --yes --discard-data rows").exits(0).says("Replaced worker-2");
    let new = lab.node("worker-2");
    assert_ne!(new.id, old.id);
    assert_eq!((new.role, new.labels), (old.role, old.labels.clone()));
    assert_ne!(lab.fingerprint("worker-2"), key);

    lab.partition("worker-2");
    swarmctl(lab, "replace worker-2 --yes").exits(1).says("--dead worker-2");
    wait_until("it is Down", PATIENCE, || lab.node("worker-2").state == "down");
    swarmctl(lab, "replace worker-2 --dead worker-2 --yes").exits(0).says("power off worker-2");
    assert_eq!(lab.node("worker-2").labels, old.labels);
    assert_eq!((lab.secret(), dispatches(lab)), (secret, dispatched));
}

pub fn an_unready_node_gets_no_work_and_a_slow_drain_can_be_taken_back(lab: &Lab) {
    lab.declare("worker-3");
    lab.terraform(&["apply", "-auto-approve"]);
    lab.drop_input("worker-3", "tcp sport 2377");
    swarmctl(lab, "add worker-3 --zone fsn1 --yes").exits(1).says("--accept-unready ports");
    assert_eq!(lab.nodes().len(), lab.hosts().count());
    swarmctl(lab, "abort --yes").exits(0).says("worker-3 is not in the swarm");
    lab.heal("worker-3");

    let before = lab.nodes();
    let stubborn = "app:1 /bin/busybox sh -c 'trap \"\" TERM; /bin/busybox sleep 1d'";
    place_on(lab, "worker-2", "stubborn", "--stop-grace-period 40s", stubborn);
    swarmctl(lab, "drain worker-2 --timeout 3s --yes")
        .exits(1)
        .says("a task of")
        .says("is unfinished");
    swarmctl(lab, "activate worker-2 --yes").exits(0).says("worker-2 is as it was");
    assert_eq!((lab.nodes(), lock_state(lab)), (before, "free".into()));
}
