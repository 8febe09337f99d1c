//! Known bugs of Docker's engine that an operation would set off.

use swarmctl_lab::{Lab, wait_until};

use crate::support::*;

#[test]
#[ignore = "slow"]
fn finished_jobs_that_still_count_against_a_node_are_named() {
    let lab = Lab::start();
    let memory = entry(&nodes(&lab).0, "name", "worker-2")["total_memory_bytes"].as_u64().unwrap();
    let most = format!("--constraint node.hostname==worker-2 --reserve-memory {}", memory / 3 * 2);
    docker(
        &lab,
        &format!("{CREATE} --name import --mode replicated-job {most} app:1 /bin/busybox true"),
    );
    wait_until("the job is done", PATIENCE, || {
        docker(&lab, "docker service ps import --format '{{.CurrentState}}'")
            .starts_with("Complete")
    });
    let plan = || swarmctl(&lab, "replace manager-1 --dry-run").exits(0);
    assert!(!plan().stdout.contains("may evict"));

    docker(&lab, &format!("{CREATE} --name big {most} {SLEEP}"));
    await_running(&lab, "big");
    plan().says("may evict running tasks from worker-2").says("docker service rm import");
    docker(&lab, "docker service rm import");
    assert!(!plan().stdout.contains("may evict"));
}

/// No affected engine is packaged, so a manager's dockerd is edited to report such a version.
#[test]
#[ignore = "slow"]
fn no_manager_is_promoted_while_the_snapshot_would_crash_a_leader() {
    let lab = Lab::start();
    lab.exec(
        "manager-3",
        r#"version=$(docker version --format '{{.Server.Version}}')
           LC_ALL=C sed -i "s/$version/29.2.1+${version#*+}/g" "$(command -v dockerd)"
           systemctl restart docker"#,
    );
    wait_until("it is back", PATIENCE, || {
        let version = entry(&nodes(&lab).0, "name", "manager-3")["engine_version"].to_string();
        version.contains("29.2.1") && swarmctl(&lab, "quorum").code == Some(0)
    });
    let plan = |flags| swarmctl(&lab, &format!("replace manager-2 --dry-run {flags}"));
    plan("").exits(0);

    docker(
        &lab,
        "for n in $(seq 10); do head -c 490000 /dev/urandom | docker config create big-$n -; done
         docker swarm update --snapshot-interval 1
         docker node update --label-add snapshot=now worker-1",
    );
    wait_until("a large snapshot is written", PATIENCE, || {
        !lab.exec("manager-3", "find /var/lib/docker/swarm/raft -name '*.snap' -size +4M")
            .is_empty()
    });
    plan("").exits(1).says("promoting a manager could crash manager-3").says("29.5.0 or later");
    plan("--ignore-engine-bugs").exits(0);
    swarmctl(&lab, "drain worker-1 --dry-run").exits(0);
}
