//! A Docker that does not start, and a node that has left or is a clone.

use super::*;
use crate::unloadable::DAMAGE_LOG;

/// bbolt's two first pages pass its checks, and point to pages that make it panic.
const TEAR_CACHE: &str = "size=$(stat -c %s worker/tasks.db); head -c $((size - 8192)) /dev/urandom | \
                          dd of=worker/tasks.db bs=4096 seek=2 conv=notrunc";
/// The last 600 bytes before the log's zeros become garbage.
const TEAR_LOG: &str = r#"python3 -c "
import glob
with open(sorted(glob.glob('raft/wal-v3-encrypted/*.wal'))[-1], 'r+b') as log:
    log.seek(len(log.read().rstrip(b'\0')) - BACK)
    log.write(b'\xa5' * 64)""#;

#[test]
#[ignore = "slow"]
fn a_manager_and_a_worker_come_back_by_the_least_repair() {
    let ward = Ward::new(3, 1);
    ward.spoil("manager-3", TEAR_CACHE);
    ward.assert_agreed("the cache of tasks on manager-3 is damaged", "swarmctl failover");
    assert_eq!(ward.follow_hints(), ["failover"]);
    ward.assert_whole(&[]);

    ward.exec("worker-1", STOP);
    ward.assert_agreed("Docker is stopped on worker-1", "swarmctl failover");
    assert_eq!(ward.follow_hints(), ["failover"]);
    ward.assert_whole(&[]);

    ward.spoil("manager-2", "true >docker-state.json");
    await_unreachable(&ward, "manager-2");
    assert_eq!(ward.follow_hints(), ["rejoin manager-2"]);
    ward.assert_whole(&[]);

    ward.exec("manager-2", "docker swarm leave --force");
    ward.assert_agreed("manager-2 has left the swarm", "swarmctl rejoin manager-2");
    assert_eq!(ward.follow_hints(), ["rejoin manager-2"]);
    ward.assert_whole(&["manager-2"]);
}

#[test]
#[ignore = "slow"]
fn a_manager_whose_log_was_rolled_back_joins_again_after_systemd_has_given_up() {
    let ward = Ward::new(3, 0);
    ward.spoil("manager-3", "cp -a . /root/older");
    wait_until("it is back", PATIENCE, || managers(&ward).len() == 3);
    docker(&ward, "for n in 1 2 3 4 5 6 7 8; do echo $n | docker config create later-$n -; done");
    wait_until("it has them", PATIENCE, || {
        ward.try_exec("manager-3", "docker config inspect later-8").is_ok()
    });
    ward.spoil("manager-3", "cd ..; rm -r swarm; mv /root/older swarm");
    wait_until("systemd gives up", PATIENCE, || {
        ward.try_exec("manager-3", "journalctl -u docker | grep -q 'repeated too quickly'").is_ok()
    });
    ward.await_cause("is out of range");
    await_unreachable(&ward, "manager-3");
    assert_eq!(ward.follow_hints(), ["rejoin manager-3"]);
    docker(&ward, "for n in 1 2 3 4 5 6 7 8; do docker config rm later-$n; done");
    ward.assert_whole(&["manager-3"]);
}

#[test]
#[ignore = "slow"]
fn another_data_root_is_named_until_docker_runs_on_its_own_again() {
    let ward = Ward::new(1, 0);
    let settings = "/etc/docker/daemon.json";
    let change = format!(
        "cp {settings} /root/right; sed -i '1s|{{|{{\"data-root\": \"/srv/docker\",|' {settings}"
    );
    ward.spoil("manager-1", &change);
    ward.assert_agreed("volumes are in /var/lib/docker", "systemctl restart docker");
    docker(&ward, &format!("cp /root/right {settings}"));
    ward.assert_agreed("its swarm state is in /var/lib/docker", "systemctl restart docker");
    docker(&ward, "systemctl restart docker");
    ward.await_cause("1 of 1 manager");
    ward.assert_whole(&[]);
}

#[test]
#[ignore = "slow"]
fn a_clone_gets_an_id_of_its_own_and_a_stale_record_is_named() {
    let ward = Ward::new(1, 2);
    let folder =
        ward.exec("worker-1", "tar -C /var/lib/docker -cz --exclude tasks.db swarm | base64 -w0");
    ward.spoil("worker-2", &format!("cd ..; rm -r swarm; echo {folder} | base64 -d | tar -xz"));
    let cause = format!("both have the node ID {}", ward.ids["worker-1"]);
    ward.assert_agreed(&cause, "swarmctl rejoin worker-2");
    assert_eq!(ward.follow_hints(), ["rejoin worker-2"]);
    ward.assert_whole(&["worker-2"]);

    let join = docker(&ward, "docker swarm join-token worker | grep -- --token");
    ward.exec("worker-1", &format!("docker swarm leave; {join}"));
    let stale = &ward.ids["worker-1"];
    ward.await_cause(&format!("the record {stale} of worker-1 is stale"));
    assert_eq!(ward.follow_hints(), [format!("retire {stale}")]);
    ward.assert_whole(&["worker-1", "worker-2"]);
}

#[test]
#[ignore = "slow"]
fn a_sole_manager_is_mended_on_its_own_host() {
    let ward = Ward::new(1, 1);
    ward.spoil("manager-1", TEAR_CACHE);
    ward.assert_agreed("the cache of tasks on manager-1 is damaged", "swarmctl failover");
    assert_eq!(ward.follow_hints(), ["failover"]);

    ward.spoil("manager-1", "true >docker-state.json; true >state.json");
    assert_eq!(ward.follow_hints(), ["rejoin manager-1"]);
    ward.assert_whole(&[]);

    // The damage is in the first of these, which is long.
    docker(
        &ward,
        "head -c 9000 /dev/urandom | docker config create torn -; echo a | docker secret create late -",
    );
    ward.spoil("manager-1", &TEAR_LOG.replace("BACK", "6000"));
    ward.await_cause("swarmctl rejoin manager-1");
    let log = || docker(&ward, "cat /var/lib/docker/swarm/raft/wal-v3-encrypted/*.wal | sha256sum");
    let before = log();
    swarmctl(&ward, "rejoin manager-1 --yes")
        .exits(1)
        .says("the later changes to secret late")
        .says("--cut-log");
    assert_eq!(log(), before);
    swarmctl(&ward, "rejoin manager-1 --yes --cut-log").exits(0);
    ward.assert_whole(&[]);

    // Nothing is left of a log without its first entries, so the hint is the backup.
    swarmctl(&ward, "backup --yes").exits(0);
    ward.spoil("manager-1", &DAMAGE_LOG.replace("2048", "256"));
    ward.await_cause("swarmctl rejoin manager-1");
    swarmctl(&ward, "rejoin manager-1 --yes").exits(1).says("swarmctl dr --from-backup");
}

#[test]
#[ignore = "slow"]
fn a_full_disk_is_shown_and_only_what_docker_can_make_again_is_freed() {
    let ward = Ward::new(1, 0);
    let pulled = ward.push_public_image("unused:1");
    let root = "/var/lib/docker";
    docker(
        &ward,
        &format!(
            "{STOP}; cd /; cp -a {root} /root/disk; mount -t tmpfs -o size=600m small {root}
             cp -a /root/disk/. {root}; {START}; docker pull {pulled}"
        ),
    );
    build_image(&ward, "manager-1", "only-here:1");
    let write = "busybox dd if=/dev/zero of=/junk bs=1M count=50";
    docker(&ward, &format!("docker run --name hog --net none app:1 /bin/{write}"));
    let rows = format!("{root}/volumes/kept/_data/rows");
    ward.spoil(
        "manager-1",
        &format!("fallocate -l 100M ../tmp/download; cat /dev/zero >{rows} || true"),
    );
    ward.await_cause("MiB free").says("swarmctl rejoin manager-1");

    let ran = swarmctl(&ward, "rejoin manager-1 --yes");
    println!("{}{}", ran.stdout, ran.stderr);
    ran.says(&format!("MiB {root}/volumes/kept"));
    docker(
        &ward,
        &format!(
            "test -s {rows}; docker image inspect only-here:1; ! docker image inspect {pulled}"
        ),
    );
    swarmctl(&ward, "rejoin manager-1 --yes")
        .exits(1)
        .says("free some of the rest yourself")
        .says("container hog has written");
    docker(&ward, &format!("rm {rows}"));
    swarmctl(&ward, "quorum").exits(0);
    ward.assert_whole(&[]);
}

#[test]
#[ignore = "slow"]
fn an_unknown_cause_is_said_to_be_unknown_with_the_log() {
    let ward = Ward::new(3, 0);
    ward.spoil("manager-3", "cd ..; mv image image.away; touch image");
    ward.await_cause("/var/lib/docker/image").says("the cause is unknown");
    ward.spoil("manager-3", "cd ..; rm image; mv image.away image");
    wait_until("it is back", PATIENCE, || swarmctl(&ward, "quorum").code == Some(0));
    ward.assert_whole(&[]);
}

#[test]
#[ignore = "slow"]
fn a_recovery_that_is_killed_in_its_first_rejoin_brings_every_manager_back() {
    let ward = Ward::new(3, 0);
    let swarm = ByHand::on(&ward);
    swarm.on_prod("quorum").exits(0);
    ["manager-2", "manager-3"].into_iter().for_each(|host| ward.spoil(host, DAMAGE_LOG));
    await_no_leader(&ward, "manager-1");
    let recover = format!("{LOST_TWO} {FORCE} --stop-when-healthy");
    let line = format!("--host prod --ssh-config ssh_config {recover}");
    let mut running = Running::start(swarm.command(env!("CARGO_BIN_EXE_swarmctl"), &line));
    running.until("s join manager-").signal(rustix::process::Signal::KILL);
    running.finish();
    swarm.on_prod(&recover).exits(0);
    assert_eq!(managers(&ward), ward.managers());
    assert_eq!(stored(&ward), ward.stored);
}
