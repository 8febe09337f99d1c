//! Hosts that would not come back, full networks, shared folders, and what Swarm leaves unfinished.

use swarmctl_lab::{Lab, Options, wait_until};

use crate::support::*;

const NODE: &str = "worker-2";
const ROLL: &str = "roll worker-2 --reboot always";
const CONFIG: &str = "/etc/docker/daemon.json";
const DROP_IN: &str = "/etc/systemd/system/docker.service.d/zz.conf";
const SSHD_EDIT: &str = "/etc/ssh/sshd_config.d/00-edit.conf";

fn setting(line: &str) -> String {
    format!("sed -i.old '1a {line},' {CONFIG}")
}

fn take_setting_back() -> String {
    format!("mv {CONFIG}.old {CONFIG}")
}

/// With the edit, the roll is refused in these words. The edit is then taken back.
#[track_caller]
fn assert_refused(lab: &Lab, edit: &str, undo: &str, words: &str) {
    lab.exec(NODE, edit);
    let refused = swarmctl(lab, &format!("{ROLL} --yes"));
    lab.exec(NODE, undo);
    refused.exits(1).says(words).says("--accept-hazard").says("Nothing was changed");
}

#[track_caller]
fn assert_no_alarm(lab: &Lab) {
    let plan = swarmctl(lab, &format!("{ROLL} --dry-run")).exits(0).stdout;
    assert!(!plan.contains("WARNING"), "{plan}");
}

fn refuses_settings_that_wait(lab: &Lab) {
    assert_no_alarm(lab);
    for (line, words) in [
        (r#""live-restore": true"#, "`live-restore` is incompatible with swarm mode"),
        (r#""debug": tru"#, "daemon.json is not valid JSON"),
        (r#""debugg": true"#, "debugg"),
        (r#""hosts": ["unix:///var/run/docker.sock"]"#, "both as a flag and in the"),
        (r#""data-root": "/srv/docker""#, "its data root is set to /srv/docker"),
    ] {
        assert_refused(lab, &setting(line), &take_setting_back(), words);
    }
}

#[test]
#[ignore = "slow"]
fn an_engine_that_cannot_validate_its_settings_is_checked_all_the_same() {
    refuses_settings_that_wait(&Lab::start_with(Options {
        suite: "bookworm",
        ..Options::bare(1, 2)
    }));
}

pub fn what_would_keep_a_host_from_coming_back_is_refused_beforehand(lab: &Lab) {
    refuses_settings_that_wait(lab);
    let (remove_drop_in, remove_edit) = (format!("rm {DROP_IN}"), format!("rm {SSHD_EDIT}"));
    let second_command = format!(r"printf '[Service]\nExecStart=/usr/sbin/dockerd\n' >{DROP_IN}");
    let flag = "echo 'DOCKER_OPTS=\"--live-restore\"' >>/etc/default/docker";
    let full = "mount -t tmpfs -o size=10m small /srv; echo 'DOCKER_OPTS=--data-root=/srv' \
                >>/etc/default/docker";
    for (edit, undo, words) in [
        (flag, "sed -i '$d' /etc/default/docker", "`live-restore`"),
        (full, "sed -i '$d' /etc/default/docker; umount /srv", "has 10 of 10 MiB free"),
        (&second_command, &remove_drop_in, "several ExecStart lines"),
        (
            "systemctl disable docker.service",
            "systemctl enable docker",
            "systemctl enable docker.service",
        ),
        (
            "systemctl mask docker.service",
            "systemctl unmask docker",
            "systemctl unmask docker.service",
        ),
        ("systemctl disable ssh.service", "systemctl enable ssh", "ssh.service is not enabled"),
        (&format!("echo 'Prot 22' >{SSHD_EDIT}"), &remove_edit, "sshd on worker-2 would not start"),
        (&format!("echo 'AllowUsers ops' >{SSHD_EDIT}"), &remove_edit, "AllowUsers would lock"),
        (
            "echo 'UUID=0000-0000 /data ext4 defaults 0 2' >>/etc/fstab",
            "sed -i '$d' /etc/fstab",
            "worker-2 cannot mount /data",
        ),
    ] {
        assert_refused(lab, edit, undo, words);
    }

    let ordinary = "systemctl disable ssh.service; systemctl enable ssh.socket
                    echo 'UUID=0000-0000 /data ext4 nofail 0 2' >>/etc/fstab";
    lab.exec(NODE, ordinary);
    assert_no_alarm(lab);
    lab.exec(NODE, "systemctl disable ssh.socket; systemctl enable ssh; sed -i '$d' /etc/fstab");
}

pub fn a_command_that_spoils_the_host_stops_the_reboot_and_a_failed_start_is_explained(lab: &Lab) {
    let (boot, spoil) = (lab.boot_id(NODE), setting(r#""live-restore": true"#));
    swarmctl(lab, &format!("{ROLL} --yes --run {}", shlex::try_quote(&spoil).unwrap()))
        .exits(1)
        .says("Docker on worker-2 cannot come back")
        .says("swarmctl abort");
    assert_eq!(lab.boot_id(NODE), boot);

    let failed = swarmctl(lab, "resume --accept-hazard daemon-config --yes").exits(1);
    let said = failed.says("on worker-2, remove `live-restore`").stderr;
    assert!(!said.contains("rejoin") && !said.contains("gave up"), "{said}");
    assert_ne!(lab.boot_id(NODE), boot);

    let mend = format!("{}; systemctl reset-failed; systemctl restart docker", take_setting_back());
    lab.exec(NODE, &mend);
    swarmctl(lab, "resume --yes").exits(0);
}

pub fn a_full_overlay_blocks_a_move_until_it_has_room(lab: &Lab) {
    docker(lab, "docker network create --driver overlay --attachable --subnet 10.99.0.0/29 tiny");
    place_on(lab, NODE, "only", "--network tiny", SLEEP);
    let attach = |name: &str| format!("docker run --detach --name {name} --network tiny {SLEEP}");
    // With the task and the node, these leave one of the five addresses.
    lab.exec(NODE, &format!("{}; {}", attach("first"), attach("second")));
    for line in ["drain worker-2", ROLL] {
        swarmctl(lab, &format!("{line} --yes"))
            .exits(1)
            .says("the network tiny has 1 of 5 addresses free, and the move needs 2")
            .says("Nothing was changed");
    }
    lab.exec(NODE, "docker rm --force second");
    swarmctl(lab, "drain worker-2 --yes").exits(0);
    assert_eq!(hosts_running(lab, "only").len(), 1);
}

pub fn a_shared_folder_is_no_local_data_and_a_node_without_it_gets_no_task(lab: &Lab) {
    lab.exec("worker-1", "mkdir /srv/shared");
    ["manager-1", NODE].iter().for_each(|host| lab.mount_empty_share(host, "/srv/shared"));
    place_on(lab, NODE, "files", "--mount type=bind,src=/srv/shared,dst=/files", SLEEP);
    assert_eq!(explain(lab, NODE)["local_data"], serde_json::json!([]));
    swarmctl(lab, "drain worker-2 --yes")
        .exits(1)
        .says("worker-1 does not have files:/shared mounted for /srv/shared");

    swarmctl(lab, "drain worker-1 --yes").exits(0);
    swarmctl(lab, "activate worker-1 --yes").exits(1).says("files would not find the data there");
    lab.mount_empty_share("worker-1", "/srv/shared");
    swarmctl(lab, "activate worker-1 --yes").exits(0).says("is not in its fstab");
    swarmctl(lab, "drain worker-2 --yes").exits(0);
    assert_eq!(hosts_running(lab, "files").len(), 1);
    lab.hosts().for_each(|host| drop(lab.exec(host, "umount --lazy /srv/shared")));
}

pub fn a_manager_that_cannot_start_is_not_restarted_and_the_hint_is_the_cure(lab: &Lab) {
    let stop = "systemctl stop docker.socket docker";
    lab.exec("manager-3", &format!("{}; {stop}", setting(r#""live-restore": true"#)));
    await_unreachable(lab, "manager-3");
    for line in ["quorum", "failover --yes"] {
        let ran = swarmctl(lab, line).exits(1).says("hint: on manager-3, remove `live-restore`");
        assert!(!format!("{}{}", ran.stdout, ran.stderr).contains("rejoin"));
    }
    lab.exec("manager-3", "! journalctl -u docker | grep 'incompatible with swarm mode'");

    // Only Docker's own last words show what is wrong with this one.
    lab.exec("manager-3", &format!("{}; {}", take_setting_back(), setting(r#""fixed-cidr": "x""#)));
    lab.try_exec("manager-3", "systemctl start docker").unwrap_err();
    swarmctl(lab, "quorum").exits(1).says("Docker on manager-3 has failed to start");
    lab.exec("manager-3", &format!("{stop}; {}", take_setting_back()));
    swarmctl(lab, "failover --yes").exits(0);
}

pub fn a_stuck_promotion_and_a_stuck_rotation_are_reported(lab: &Lab) {
    lab.drop_input("worker-1", "tcp dport 2377");
    docker(lab, "docker node promote worker-1");
    let stuck = "worker-1 is promoted but not yet in Raft";
    swarmctl(lab, "quorum").exits(1).says(stuck).says("port 2377");
    wait_until("its Docker has noticed", PATIENCE, || {
        lab.exec("worker-1", "docker info -f '{{.Swarm.LocalNodeState}}'") != "active"
    });
    let doctor = swarmctl(lab, "doctor").exits(1).says(stuck);
    assert!(!format!("{}{}", doctor.stdout, doctor.stderr).contains("swarmctl add"));

    lab.kill("worker-1");
    docker(lab, "docker swarm ca --rotate --detach");
    wait_until("it is listed as Down", PATIENCE, || lab.node("worker-1").state == "down");
    swarmctl(lab, "quorum").exits(1).says("CA is unfinished, and waits for worker-1");
}

#[test]
#[ignore = "slow"]
fn hosts_with_one_key_are_reported() {
    let lab = Lab::bare(3, 0);
    let swarm = ByHand::on(&lab);
    swarm.on_prod("quorum").exits(0);
    let keys = swarm.exec("manager-2", "cd /etc/ssh; tar -c ssh_host_* | base64");
    swarm.exec(
        "manager-3",
        &format!("echo '{keys}' | base64 -d | tar -xC /etc/ssh; systemctl reload ssh"),
    );
    let (clone, pins) = (swarm.address("manager-3"), swarm.host_keys_of("manager-2"));
    let lines = pins.iter().map(|key| format!("{clone} {key}\n"));
    swarm.write("known_hosts", &lines.fold(swarm.read("known_hosts"), |all, line| all + &line));
    swarm.on_prod("quorum").exits(1).says("manager-2 and manager-3 have the same host key");
}
