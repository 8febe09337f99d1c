//! Known bugs of Docker's engine that an operation would set off.

use swarmctl_lab::{Lab, wait_until};

use crate::support::*;

pub fn finished_jobs_that_still_count_against_a_node_are_named(lab: &Lab) {
    let memory = entry(&nodes(lab).0, "name", "worker-2")["total_memory_bytes"].as_u64().unwrap();
    let most = format!("--constraint node.hostname==worker-2 --reserve-memory {}", memory / 3 * 2);
    docker(
        lab,
        &format!("{CREATE} --name import --mode replicated-job {most} app:1 /bin/busybox true"),
    );
    wait_until("the job is done", PATIENCE, || {
        docker(lab, "docker service ps import --format '{{.CurrentState}}'").starts_with("Complete")
    });
    let plan = || swarmctl(lab, "replace manager-1 --dry-run").exits(0);
    assert!(!plan().stdout.contains("may evict"));

    docker(lab, &format!("{CREATE} --name big {most} {SLEEP}"));
    await_running(lab, "big");
    plan().says("may evict running tasks from worker-2").says("docker service rm import");
    docker(lab, "docker service rm import");
    assert!(!plan().stdout.contains("may evict"));
}

/// No affected engine is packaged, so a manager's dockerd is edited to report such a version.
pub fn no_manager_is_promoted_while_the_snapshot_would_crash_a_leader(lab: &Lab) {
    lab.exec(
        "manager-3",
        r#"version=$(docker version --format '{{.Server.Version}}')
           LC_ALL=C sed -i "s/$version/29.2.1+${version#*+}/g" "$(command -v dockerd)"
           systemctl restart docker"#,
    );
    wait_until("it is back", PATIENCE, || {
        let version = entry(&nodes(lab).0, "name", "manager-3")["engine_version"].to_string();
        version.contains("29.2.1") && swarmctl(lab, "quorum").code == Some(0)
    });
    let plan = |flags| swarmctl(lab, &format!("replace manager-2 --dry-run {flags}"));
    plan("").exits(0);

    docker(
        lab,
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
    swarmctl(lab, "drain worker-1 --dry-run").exits(0);
}

pub fn no_drain_begins_that_the_scheduler_or_a_refused_pull_would_strand(lab: &Lab) {
    let plan = |flags| swarmctl(lab, &format!("drain worker-1 --dry-run {flags}"));
    let on_worker = "--constraint node.hostname==worker-1";
    let spread =
        "--placement-pref spread=node.labels.zone --placement-pref spread=node.labels.rack";
    docker(lab, &format!("{CREATE} --name spread --replicas 2 {on_worker} {spread} {SLEEP}"));
    wait_until("both run", PATIENCE, || hosts_running(lab, "spread").len() == 2);
    let update = "docker service update --detach --no-resolve-image";
    docker(lab, &format!("{update} --constraint-rm node.hostname==worker-1 spread"));
    wait_until("the update has ended", PATIENCE, || plan("--ignore-engine-bugs").code == Some(0));
    plan("").exits(1).says("could keep every new task in the swarm Pending");
    docker(lab, "docker service rm spread");

    // No affected engine is packaged, so a worker's dockerd is edited to report such a version.
    lab.exec(
        "worker-2",
        r#"version=$(docker version --format '{{.Server.Version}}')
           LC_ALL=C sed -i "s/$version/29.6.1+${version#*+}/g" "$(command -v dockerd)"
           systemctl restart docker"#,
    );
    wait_until("it is back", PATIENCE, || {
        entry(&nodes(lab).0, "name", "worker-2")["engine_version"].to_string().contains("29.6.1")
            && lab.node("worker-2").state == "ready"
    });
    let image = lab.push_image("private:1");
    lab.login("worker-2");
    lab.exec("worker-2", &format!("docker pull -q {image}"));
    lab.login("manager-1");
    let program = format!("{image} /bin/busybox sleep 1d");
    let options = "--with-registry-auth --constraint node.role==worker";
    docker(lab, &format!("{CREATE} --name private {options} {on_worker} {program}"));
    await_running(lab, "private");
    docker(lab, &format!("{update} --constraint-rm node.hostname==worker-1 private"));
    wait_until("the update has ended", PATIENCE, || plan("").code == Some(0));

    lab.revoke_login();
    plan("").exits(1).says("even if it has that image").says("--with-registry-auth private");
    plan("--ignore-engine-bugs").exits(0);
}

pub fn a_copy_that_makes_no_container_stops_the_drain_and_is_not_left_behind(lab: &Lab) {
    build_image(lab, "worker-1", "built:1");
    let workers = "--constraint node.role==worker";
    place_on(lab, "worker-1", "built", workers, "built:1 /bin/busybox sleep 1d");
    // It loads without an error, but its working directory is a file.
    let import = "tar -C /usr -c bin/busybox | docker import --change 'WORKDIR /bin/busybox' -";
    lab.exec("worker-1", &format!("{import} built:1"));
    let left = || lab.exec("worker-2", "docker images -q built; docker ps -aq -f name=swarmctl");

    swarmctl(lab, "drain worker-1 --yes")
        .exits(1)
        .says("worker-2 could not get the image built:1")
        .says("cannot make a container of it");
    assert_eq!(hosts_running(lab, "built"), ["worker-1"]);
    assert_eq!(left(), "");

    build_image(lab, "worker-1", "built:1");
    swarmctl(lab, "resume --yes").exits(0);
    assert_eq!(hosts_running(lab, "built"), ["worker-2"]);
    assert_eq!(left().lines().count(), 1);
}
