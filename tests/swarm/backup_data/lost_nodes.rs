//! Restoring when some nodes are lost, some survive, and the members have changed.

use super::*;

#[test]
#[ignore = "slow"]
fn newer_data_on_a_worker_is_kept_and_a_service_without_data_stays_stopped() {
    let lab = Lab::bare(1, 2);
    let hosts = [("manager-1", "panel"), ("worker-1", "survivor"), ("worker-2", "unsaved")];
    hosts.into_iter().for_each(|(host, name)| keep_note(&lab, host, name));
    let swarm = ByHand::on(&lab);
    swarm.succeeds(&format!("{} --exclude unsaved", backup_to_the_safe(&lab))).says("is excluded");
    write_note(&lab, "worker-1", "survivor", "newer");
    let new = swarm.new_server("manager-2");
    destroy(&lab, &["manager-1", "worker-2"]);
    swarm.forget();

    let line = format!(
        "--host {new} --ssh-config ssh_config dr {} --yes --lost manager-1 --fenced manager-1 --lost worker-2 \
         --force-new-cluster manager-2",
        from_backup(&lab, &lab.dir().join("safe"))
    );
    shown(swarm.swarmctl(&line)).exits(1).says("unsaved");
    assert_eq!(note(&lab, "manager-2", "panel"), "saved");
    assert_eq!(note(&lab, "worker-1", "survivor"), "newer");
    for host in ["manager-2", "worker-1"] {
        assert_eq!(lab.exec(host, "docker volume ls -qf name=unsaved"), "");
    }
}

#[test]
#[ignore = "slow"]
fn a_provisioners_new_addresses_are_followed() {
    let swarm = Theirs::adopt(Shape::Commands, &format!("{COMMANDS}\n{FROM_CONSOLE}\n{POWER}"));
    keep_note(&swarm, "manager-2", "notes");
    shown(swarm.run(&format!("{} manager-3 --yes", backup_to_the_safe(&swarm)))).exits(0);
    let before = MANAGERS.map(|host| swarm.current_address(host));
    destroy(&swarm, &MANAGERS);

    let line = format!(
        "dr {} --yes --lost manager-1 --lost manager-2 --lost manager-3 --force-new-cluster \
         manager-3 --plaintext",
        from_backup(&swarm, &swarm.dir().join("safe"))
    );
    shown(swarm.run(&line)).exits(0);
    swarm.assert_healthy(0);
    assert!(MANAGERS.iter().all(|host| !before.contains(&swarm.current_address(host))));
    assert_eq!(note(&swarm, "manager-2", "notes"), "saved");
}

#[test]
#[ignore = "slow"]
fn a_dead_nodes_data_comes_from_the_backup() {
    let lab = Lab::bare(3, 2);
    encrypt_backups_to_the_operator(&lab);
    for (host, name) in [("worker-1", "replaced"), ("worker-2", "retired")] {
        let pin = format!("--constraint node.hostname=={host} --mount src={name},dst=/data");
        docker(&lab, &format!("{CREATE} --name {name} {pin} {SLEEP}"));
        await_running(&lab, name);
        write_note(&lab, host, name, "saved");
    }
    swarmctl(&lab, "backup --data --yes").exits(0);
    let backup = from_usual_backup(&lab);
    let kill = |host| {
        lab.kill(host);
        wait_until("it is Down", PATIENCE, || lab.node(host).state == "down");
    };

    kill("worker-1");
    shown(swarmctl(&lab, &format!("replace worker-1 --dead worker-1 --yes {backup}"))).exits(0);
    assert_eq!(note(&lab, "worker-1", "replaced"), "saved");

    kill("worker-2");
    shown(swarmctl(
        &lab,
        &format!("retire worker-2 --dead worker-2 --move-to worker-1 --yes {backup}"),
    ))
    .exits(0);
    assert_eq!(note(&lab, "worker-1", "retired"), "saved");
}

#[test]
#[ignore = "slow"]
fn a_workers_successor_gets_its_labels_its_data_and_its_services() {
    let lab = Lab::bare(1, 1);
    let pins = "--constraint node.hostname==worker-1 --constraint node.labels.disk==fast";
    docker(&lab, "docker node update --label-add disk=fast worker-1");
    docker(&lab, &format!("{CREATE} --name notes {pins} --mount src=notes,dst=/data {SLEEP}"));
    await_running(&lab, "notes");
    write_note(&lab, "worker-1", "notes", "saved");
    let old = ByHand::on(&lab);
    old.succeeds(&backup_to_the_safe(&lab));
    let [manager, worker] = ["manager-2", "worker-2"].map(|host| old.new_server(host));
    destroy(&lab, &["manager-1", "worker-1"]);

    let home = ByHand::empty(&lab, &(old.pin("manager-2") + &old.pin("worker-2")));
    let line = format!(
        "--host {manager} --ssh-config ssh_config dr {} --successor worker-1={worker} --yes \
         --lost manager-1 --fenced manager-1 --lost worker-1 --force-new-cluster manager-2",
        from_backup(&lab, &lab.dir().join("safe"))
    );
    shown(home.swarmctl(&line)).exits(0);
    assert_eq!(note(&lab, "worker-2", "notes"), "saved");
    let names = lab.exec("manager-2", "docker node ls --format '{{.Hostname}} {{.Status}}'");
    assert_eq!(names, "manager-2 Ready\nworker-2 Ready");
}

#[test]
#[ignore = "slow"]
fn data_is_given_up_by_name_and_an_item_goes_to_another_node() {
    let lab = Lab::bare(1, 1);
    keep_note(&lab, "manager-1", "unsaved");
    keep_note(&lab, "worker-1", "notes");
    let swarm = ByHand::on(&lab);
    swarm.succeeds(&format!("{} --exclude unsaved", backup_to_the_safe(&lab)));
    let new = swarm.new_server("manager-2");
    destroy(&lab, &["manager-1", "worker-1"]);
    swarm.forget();
    let backup = from_backup(&lab, &lab.dir().join("safe"));
    let run = |line: &str| {
        shown(
            swarm.swarmctl(&format!("--host {new} --ssh-config ssh_config {line} {backup} --yes")),
        )
    };

    run("dr --lost manager-1 --fenced manager-1 --lost worker-1 --force-new-cluster manager-2 \
         --discard-data unsaved")
    .exits(1)
    .says("service notes stays stopped");
    assert_eq!(lab.exec("manager-2", "docker ps -qf name=unsaved.1 | wc -l"), "1");
    run("restore --node worker-1 --to manager-2").exits(0);
    assert_eq!(note(&lab, "manager-2", "notes"), "saved");
}
