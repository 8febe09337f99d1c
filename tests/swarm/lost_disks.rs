//! What a disaster recovery does with the data on the nodes that are left.

use std::collections::BTreeSet;

use swarmctl_lab::{Lab, MANAGERS, WORKERS, wait_until};

use crate::support::*;

const ROWS: &str = "/var/lib/docker/volumes/rows/_data";

/// Starts a service `db` that is free to move, with its volume on `host`.
fn start_database(lab: &Lab, host: &str) {
    lab.exec(host, &format!("docker volume create rows; echo precious >{ROWS}/table"));
    place_on(lab, host, "db", "--mount src=rows,dst=/data", SLEEP);
}

/// Looks for the volume on the other nodes, since Docker makes it wherever a task starts.
#[track_caller]
fn assert_never_left(lab: &Lab, home: &str) {
    await_running(lab, "db");
    assert_eq!(hosts_running(lab, "db"), [home]);
    assert_eq!(lab.exec(home, &format!("cat {ROWS}/table")), "precious");
    for node in lab.nodes().iter().filter(|node| node.hostname != home) {
        let volumes = lab.exec(&node.hostname, "docker volume ls -q --filter name=rows");
        assert_eq!(volumes, "", "db has started on {}", node.hostname);
    }
}

#[test]
fn a_manager_whose_docker_is_stopped_keeps_its_server_and_its_database() {
    let lab = Lab::bare(3, 1);
    prepare_for_disaster(&lab);
    start_database(&lab, "manager-2");
    let key = lab.fingerprint("manager-2");
    lab.exec("manager-2", "systemctl stop docker.socket docker");
    destroy(&lab, &["manager-3"]);
    let recover = format!("{LOST_TWO} {FORCE} --stop-when-healthy");

    swarmctl(&lab, &format!("{recover} --dead manager-2 --dry-run"))
        .exits(0)
        .says("DESTROY these servers and make new ones, one at a time: manager-2, manager-3");
    swarmctl(&lab, &recover)
        .exits(0)
        .says("keep the server of manager-2")
        .says("node.hostname==manager-2");
    assert_eq!(managers(&lab), MANAGERS);
    assert_eq!(lab.fingerprint("manager-2"), key);
    assert_never_left(&lab, "manager-2");
}

#[test]
#[ignore = "slow"]
fn a_database_stays_on_its_worker_when_a_backup_with_an_older_ca_is_restored() {
    let lab = Lab::bare(3, 2);
    prepare_for_disaster(&lab);
    start_database(&lab, "worker-2");
    let on_workers = "--replicas 2 --constraint node.role==worker --mount src=shards,dst=/data";
    docker(&lab, &format!("{CREATE} --name store {on_workers} {SLEEP}"));
    let stores = || BTreeSet::from_iter(hosts_running(&lab, "store"));
    wait_until("each worker has a replica", PATIENCE, || stores().len() == 2);
    docker(
        &lab,
        "docker service update -d --no-resolve-image --constraint-rm node.role==worker store",
    );
    swarmctl(&lab, "backup manager-3 --yes").exits(0);
    docker(&lab, "docker swarm ca --rotate --quiet >/dev/null");
    destroy(&lab, &MANAGERS);

    let lost = "--lost manager-1 --lost manager-2 --lost manager-3 --force-new-cluster manager-3";
    let file = backups(&lab).remove(0);
    let backup = format!("--from-backup {} --identity operator_key", file.display());
    swarmctl(&lab, &format!("dr --yes {backup} {lost} --stop-when-healthy"))
        .exits(0)
        .says("db (worker-2)")
        .says("node.hostname==worker-2");
    assert_never_left(&lab, "worker-2");
    assert_eq!(Vec::from_iter(stores()), WORKERS);
    assert!(MANAGERS.iter().all(|host| lab.exec(host, "docker volume ls -q").is_empty()));
}

pub fn what_cannot_be_read_is_taken_neither_for_a_worker_nor_for_an_empty_disk(lab: &Lab) {
    prepare_for_disaster(lab);
    configure(lab, "cluster.stand_ins = []");
    let certificate = "/var/lib/docker/swarm/certificates/swarm-node.crt";
    lab.exec("worker-2", &format!("mv {certificate} /tmp"));
    lab.exec("manager-2", "systemctl stop docker.socket docker; rm /root/.ssh/authorized_keys");
    destroy(lab, &["manager-3"]);

    let recover = format!("{LOST_TWO} {FORCE} --dry-run");
    let refused = swarmctl(lab, &recover)
        .exits(1)
        .says("worker-2 may hold a manager's certificate")
        .says("--is-worker worker-2")
        .says("the data on manager-2 cannot be inspected")
        .says("--dead manager-2");
    assert!(!refused.stderr.contains("worker-1 may hold"), "{}", refused.stderr);
    swarmctl(lab, &format!("{recover} --is-worker worker-2 --dead manager-2")).exits(0);
}
