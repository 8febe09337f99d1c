//! Recoveries and replacements that could leave the operator with no next step.

use swarmctl_lab::{Lab, MANAGERS, Shape, WORKERS, wait_until};

use crate::support::*;

#[test]
#[ignore = "slow"]
fn a_survivor_keeps_its_data_and_the_owed_rotations_block_nothing() {
    let lab = Lab::start();
    prepare_for_disaster(&lab);
    configure(&lab, "cluster.stand_ins = ['worker-1', 'worker-2']");
    let disaster = Disaster::ahead(&lab);
    let (id, key) = (lab.node("manager-1").id, lab.fingerprint("manager-1"));
    lab.exec("manager-1", "docker volume create precious");
    destroy(&lab, &["manager-2", "manager-3"]);

    swarmctl(&lab, &format!("{LOST_TWO} {FORCE} --dry-run"))
        .exits(0)
        .says("keep these servers and their data, and give them new host keys: manager-1");
    let mut running =
        Running::start(command(&lab, &format!("{LOST_TWO} {FORCE} --stop-when-healthy")));
    running.until("starting to rebuild");
    assert_eq!(managers(&lab), ["manager-1", "worker-1", "worker-2"]);
    running.finish().exits(0).says("are not rotated yet");
    assert_eq!(
        (managers(&lab), lock_state(&lab)),
        (MANAGERS.map(String::from).into(), "free".into())
    );
    assert!(MANAGERS.iter().all(|host| lab.ssh_login(host, &lab.secret())));
    for other in ["keys push --yes", "backup --yes"] {
        swarmctl(&lab, other).exits(0);
    }
    swarmctl(&lab, "quorum")
        .exits(1)
        .says("the recovery has yet to: rotate the join tokens")
        .says("hint: swarmctl dr");

    swarmctl(&lab, "dr --yes")
        .exits(1)
        .says("add upload to `ignore_changes`")
        .says("block nothing");
    assert_eq!(lock_state(&lab), "free");
    ignore_changes_to_the_key(&lab);
    swarmctl(&lab, "dr --yes").exits(0).says("Rotated the host keys of manager-1");
    disaster.assert_state_kept_and_trust_renewed(&lab);
    assert!(lab.node("manager-1").id == id && lab.fingerprint("manager-1") != key);
    assert!(lab.ssh_login("manager-1", &lab.secret()));
    lab.exec("manager-1", "docker volume inspect precious");
    swarmctl(&lab, "dr --yes").exits(1).says("the cluster has quorum");
}

#[test]
#[ignore = "slow"]
fn neither_a_node_that_was_just_demoted_nor_a_stale_token_stops_a_recovery() {
    let lab = Lab::bare(3, 1);
    prepare_for_disaster(&lab);
    lab.exec("manager-1", "docker swarm ca --rotate --quiet >/dev/null");
    // The force sets off another rotation of the CA, whose end changes the tokens at such a moment.
    let rotate = format!(
        "docker exec {} docker swarm join-token --rotate --quiet worker >/dev/null",
        lab.container("manager-1")
    );
    write_script(
        &lab,
        "late",
        &format!("if [ \"$1\" = apply ]; then {rotate}; fi\nexec terraform \"$@\""),
    );
    configure(&lab, "terraform.command = './late'");

    let seat = || lab.node("worker-1").reachability;
    lab.exec("manager-1", "docker node update --role manager --label-add disk=fast worker-1");
    wait_until("worker-1 is in Raft", PATIENCE, || seat().as_deref() == Some("reachable"));
    // Docker writes a new key under this name first, so the node keeps its manager's certificate.
    let obstacle = "/var/lib/docker/swarm/certificates/.swarm-node.key";
    lab.exec("worker-1", &format!("mkdir {obstacle}"));
    lab.exec("manager-1", "docker node demote worker-1");
    wait_until("worker-1 has left Raft", PATIENCE, || seat().is_none());
    destroy(&lab, &["manager-2", "manager-3"]);
    await_no_leader(&lab, "manager-1");
    lab.exec("worker-1", &format!("rmdir {obstacle}"));

    let recover = format!("{LOST_TWO} {FORCE} --stop-when-healthy");
    swarmctl(&lab, &recover).exits(1).says("caught in a change of role").says("--lost worker-1");
    swarmctl(&lab, &format!("{recover} --lost worker-1"))
        .exits(0)
        .says("join manager-2 through manager-1")
        .says("join manager-3 through");
    assert_eq!(managers(&lab), MANAGERS);
    let worker = lab.node("worker-1");
    assert_eq!((worker.state.as_str(), worker.labels["disk"].as_str()), ("ready", "fast"));
}

#[test]
#[ignore = "slow"]
fn a_backup_restores_on_new_addresses() {
    let swarm = Theirs::adopt(Shape::Commands, &format!("{COMMANDS}\n{FROM_CONSOLE}\n{POWER}"));
    // Both a snapshot and the log then hold the old address.
    swarm.exec(
        "manager-1",
        "docker swarm update --snapshot-interval 5; for n in 1 2 3 4 5 6 7; do echo $n | docker \
         config create c$n -; done",
    );
    let (held, old) = (stored(&swarm), MANAGERS.map(|host| swarm.current_address(host)));
    swarm.run("backup manager-3 --yes --plaintext --dir backups").exits(0);
    let file = std::fs::read_dir(swarm.checkout().join("backups"))
        .unwrap()
        .map(|it| it.unwrap().path())
        .min()
        .unwrap();
    MANAGERS.iter().for_each(|host| swarm.kill(host));

    let lost = "--lost manager-1 --lost manager-2 --lost manager-3";
    swarm
        .run(&format!(
            "dr --yes --from-backup {} {lost} --force-new-cluster manager-3",
            file.display()
        ))
        .exits(0)
        .says("manager-3 gets the Raft address");
    swarm.assert_healthy(0);
    assert_eq!(stored(&swarm), held);
    let listed = swarm.exec(
        "manager-1",
        "docker node inspect --format '{{.ManagerStatus.Addr}}' manager-1 manager-2 manager-3",
    );
    assert!(old.iter().all(|address| !listed.contains(&format!("{address}:"))), "{listed}");
    swarm.kill("manager-1");
    wait_until("the restored manager votes", PATIENCE, || is_writable(&swarm, "manager-2"));
}

pub fn without_a_provisioner_the_spare_workers_hold_the_seats(lab: &Lab) {
    let swarm = ByHand::on(lab);
    swarm.on_prod("quorum").exits(0);
    destroy(&swarm, &["manager-2", "manager-3"]);
    let words = "--fenced manager-2 --fenced manager-3 --stand-in worker-1 --stand-in worker-2";
    swarm
        .on_prod(&format!("{LOST_TWO} {FORCE} {words}"))
        .exits(0)
        .says("Never start its old server again");
    assert_eq!(managers(&swarm), ["manager-1", "worker-1", "worker-2"]);
    swarm.on_prod("failover --yes").exits(0);
    swarm.on_prod("quorum").exits(0);
}

pub fn a_machine_that_never_saw_the_swarm_recovers_it_by_the_managers_addresses(lab: &Lab) {
    let swarm = ByHand::on(lab);
    let lost = ["manager-2", "manager-3"].map(|name| swarm.address(name));
    destroy(&swarm, &["manager-2", "manager-3"]);
    await_no_leader(&swarm, "manager-1");
    swarm.on_prod("dr --stand-in worker-1").exits(2).says("has never seen the swarm with a leader");

    let named = lost.map(|address| format!("--lost {address} --fenced {address}")).join(" ");
    swarm
        .on_prod(&format!("dr --yes --survivor manager-1 {named} {FORCE} --stop-when-healthy"))
        .exits(0)
        .says("add USER@ADDRESS --manager")
        .says("manager-1 is now the only manager")
        .says("[ ] add managers again");
    wait_until("the workers have found the leader", PATIENCE, || {
        WORKERS.iter().all(|name| swarm.node(name).state == "ready")
    });
    swarm
        .on_prod("history last")
        .exits(0)
        .says("Steps taken from this machine")
        .says("--fenced")
        .says("add managers again, one at a time | not done");
    let grown = swarm.on_prod("managers 3 worker-1 worker-2 --grow-from-one --yes").exits(0).stderr;
    let second = grown.lines().find(|line| line.contains("promote worker-2 (")).unwrap();
    assert!(second.contains("the swarm cannot lose a manager now"), "{grown}");
    assert_eq!(managers(&swarm), ["manager-1", "worker-1", "worker-2"]);
}

pub fn a_survivor_that_is_powered_off_during_the_force_is_said_to_be_off(lab: &Lab) {
    prepare_for_disaster(lab);
    destroy(lab, &["manager-2", "manager-3"]);
    let line = format!("{LOST_TWO} {FORCE} --stop-when-healthy --no-new-servers");
    let mut running = Running::start(command(lab, &line));
    running.until("s force a new cluster on");
    lab.kill("manager-1");
    running.finish().exits(1).says("the survivor manager-1 is powered off");

    lab.start_host("manager-1");
    swarmctl(lab, &format!("{line} --force-again"))
        .exits(0)
        .says("swarmctl replace manager-2 --dead manager-2");
    assert!(is_writable(lab, "manager-1"));
}

pub fn a_replacement_ends_although_its_stand_in_dies_during_the_apply(lab: &Lab) {
    prepare_for_disaster(lab);
    let mut running = Running::start(command(lab, "replace manager-2 --yes"));
    running.until("s apply the Terraform plan");
    lab.kill("worker-1");
    running.finish().exits(0).says("Replaced manager-2");
    assert_eq!(managers(lab), MANAGERS);
}
