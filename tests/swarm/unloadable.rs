//! Managers whose swarm state Docker cannot load, and the warnings that come before that.

use swarmctl_lab::{Lab, MANAGERS, wait_until};

use crate::support::*;

const QUOTE: &str = "Docker cannot load its swarm state: ";
pub const DAMAGE_LOG: &str = "head -c 64 /dev/urandom | dd of=$(ls raft/wal-v3-encrypted/*.wal | \
                              tail -n 1) bs=1 seek=2048 conv=notrunc";

pub fn damage(lab: &Lab, host: &str, how: &str) {
    lab.exec(
        host,
        &format!(
            "docker volume create kept; systemctl stop docker.socket docker; cd \
             /var/lib/docker/swarm; {how}; systemctl reset-failed; systemctl start docker || true"
        ),
    );
    wait_until("Docker gives up on it", PATIENCE, || {
        swarmctl(lab, "quorum")
            .stdout
            .lines()
            .any(|line| line.starts_with(host) && line.contains(QUOTE))
    });
}

fn assert_kept(lab: &Lab, host: &str) {
    assert_eq!(managers(lab), MANAGERS);
    assert_eq!(lab.node(host).labels["rack"], format!("rack-{host}"));
    lab.exec(host, "docker volume inspect kept && test ! -e /var/lib/docker/swarm.set-aside");
    assert!(is_writable(lab, host));
}

pub fn a_damaged_log_is_quoted_everywhere_and_one_command_mends_it(lab: &Lab) {
    prepare_for_disaster(lab);
    swarmctl(lab, "rejoin manager-3 --yes").exits(1).says("Docker has loaded its swarm state");
    damage(lab, "manager-3", DAMAGE_LOG);
    await_down(lab, "manager-3");
    let (engine, key) =
        (lab.exec("manager-3", "cat /run/docker.pid"), lab.fingerprint("manager-3"));

    for line in [
        "quorum",
        "failover --yes",
        "replace manager-3 --yes",
        "replace manager-3 --dead manager-3 --yes",
    ] {
        swarmctl(lab, line).exits(1).says(QUOTE).says("swarmctl rejoin manager-3");
    }
    assert_eq!(lab.exec("manager-3", "cat /run/docker.pid"), engine);

    swarmctl(lab, "rejoin manager-3 --yes").exits(0).says("manager-3 is back in the swarm");
    assert_kept(lab, "manager-3");
    assert_eq!(lab.fingerprint("manager-3"), key);
    swarmctl(lab, "quorum").exits(0);
}

pub fn dr_takes_neither_of_two_damaged_managers_for_the_survivor_and_keeps_their_servers(
    lab: &Lab,
) {
    prepare_for_disaster(lab);
    let held = stored(lab);
    damage(lab, "manager-2", DAMAGE_LOG);
    // As a full disk leaves it. Docker then does not start at all.
    damage(lab, "manager-3", "true >docker-state.json");

    let wrong = "dr --yes --survivor manager-2 --lost manager-1 --lost manager-3 \
                 --force-new-cluster manager-2";
    swarmctl(lab, wrong)
        .exits(1)
        .says("manager-2 cannot be the survivor")
        .says(QUOTE)
        .says("Nothing was changed");
    let offer = swarmctl(lab, "dr --yes").exits(1).says("--survivor manager-1").stderr;
    assert_eq!(offer.matches("--survivor").count(), 1, "{offer}");

    swarmctl(lab, &format!("{LOST_TWO} {FORCE} --stop-when-healthy")).exits(0);
    assert_eq!(stored(lab), held);
    assert_eq!(lab.exec("manager-1", "ls /var/lib/swarmctl"), "recovery.json");
    assert_kept(lab, "manager-2");
    assert_kept(lab, "manager-3");
}

pub fn quorum_warns_of_a_filling_disk_and_of_a_certificate_that_was_not_renewed(lab: &Lab) {
    prepare_for_disaster(lab);
    // Docker has the real files open, so this small disk only shows in their place.
    let folder = "/var/lib/docker/swarm";
    let old = "openssl req -x509 -newkey ed25519 -nodes -keyout /dev/null -subj /CN=old \
               -not_before 20200101000000Z -days 1";
    lab.exec(
        "manager-3",
        &format!(
            "mount -t tmpfs -o size=100m small {folder}; mkdir {folder}/certificates; {old} -out \
             {folder}/certificates/swarm-node.crt"
        ),
    );
    swarmctl(lab, "quorum")
        .exits(2)
        .says("on manager-3 has 99 of 100 MiB free")
        .says("the swarm certificate of manager-3 is valid only until");
    lab.exec("manager-3", &format!("umount {folder}"));
    swarmctl(lab, "quorum").exits(0);
}

pub fn a_manager_with_a_bad_certificate_lends_its_seat_and_gets_it_back_when_it_rejoins(lab: &Lab) {
    prepare_for_disaster(lab);
    damage(lab, "manager-3", "echo nonsense >certificates/swarm-node.crt");
    await_down(lab, "manager-3");
    swarmctl(lab, "failover --unattended --after 1s").exits(0).says("worker-1 stands in");
    swarmctl(lab, "quorum").exits(1).says("TLS certificate").says("swarmctl rejoin manager-3");
    swarmctl(lab, "rejoin manager-3 --yes").exits(0);
    assert_kept(lab, "manager-3");
    swarmctl(lab, "quorum").exits(0);
}
