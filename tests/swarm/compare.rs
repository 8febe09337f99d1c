//! What worked before an operation works after it, or the operation names it and fails.

use swarmctl_lab::{Lab, MANAGERS, wait_until};

use crate::support::*;

fn plain_containers(lab: &Lab, host: &str) -> String {
    lab.exec(host, "docker ps --format '{{.Names}}' | grep -v '[.]' | sort | xargs")
}

pub fn the_panels_containers_run_again_after_a_roll_of_its_only_manager(lab: &Lab) {
    start_panel(lab);
    docker(
        lab,
        &format!(
            "{RUN} --name no-policy --network none {SLEEP}
             {RUN} --name retired --network none {SLEEP}; docker stop retired
             {RUN} --name fleeting --rm --network none {SLEEP}"
        ),
    );
    let roll = "roll manager-1 --yes --reboot always --grow-from-one --accept-outage postgres \
                --accept-outage panel";
    swarmctl(lab, roll)
        .exits(1)
        .says("fleeting on manager-1 was started with --rm")
        .says("Nothing was changed");
    docker(lab, "docker rm --force fleeting");

    swarmctl(lab, roll).exits(0).says("bring the plain containers on manager-1 back");
    assert_eq!(plain_containers(lab, "manager-1"), "no-policy proxy");
    let policy = "docker inspect --format '{{.HostConfig.RestartPolicy.Name}}' proxy";
    assert_eq!(docker(lab, policy), "always");
    let get = format!("busybox wget -qO- http://{}/", lab.address("manager-1"));
    assert_eq!(lab.exec("worker-2", &get), "up");
    assert_eq!(hosts_running(lab, "postgres"), ["manager-1"]);
}

pub fn a_roll_stops_at_what_it_has_broken_and_its_abort_ends_and_fails(lab: &Lab) {
    let needs = "--mount type=bind,src=/srv/conf,dst=/conf,readonly";
    lab.exec(
        "worker-1",
        &format!("mkdir /srv/conf; {RUN} --name proxy --net none {needs} {SLEEP}"),
    );
    docker(
        lab,
        &format!("{CREATE} --name site --constraint node.hostname==worker-1 {needs} {SLEEP}"),
    );
    docker(lab, &format!("{CREATE} --name lost --constraint node.hostname==nobody {SLEEP}"));
    await_running(lab, "site");
    configure(lab, "timeouts.tasks = '30s'\nchecks.after.old = ['false']");

    let harm = "rmdir /srv/conf; touch /root/ran; systemctl restart docker";
    let roll = format!("roll worker-1 worker-2 --yes --accept-outage site --run '{harm}'");
    swarmctl(lab, &roll)
        .exits(1)
        .says("already broken: service lost runs 0 of 1 replicas")
        .says("`checks.after` fail already: old");
    assert!(lab.try_exec("worker-2", "test -e /root/ran").is_err());

    let aborted = swarmctl(lab, "abort --yes")
        .exits(1)
        .says("error: service site is down: it cannot start on worker-1")
        .says("error: the plain container proxy on worker-1 does not start")
        .says("`checks.after.old` fails, as it did before");
    assert!(!aborted.stderr.contains("error: service lost"), "{}", aborted.stderr);
    assert_eq!(lock_state(lab), "free");
}

pub fn a_container_is_put_back_on_the_overlay_that_its_node_has_left(lab: &Lab) {
    let joined = "--network inner --network-alias front";
    docker(lab, "docker network create --driver overlay --attachable inner");
    docker(lab, &format!("{RUN} --name client --network inner {SLEEP}"));
    lab.exec("worker-2", &format!("{RUN} --name proxy {joined} {SLEEP}"));
    write_script(lab, "refusing", "[ \"$1\" != apply ] && exec terraform \"$@\"");
    with_config(lab, "terraform.command = './refusing'", || {
        swarmctl(lab, "replace worker-2 --yes --discard-data proxy")
            .exits(1)
            .says("leave the swarm on worker-2");
    });
    swarmctl(lab, "abort --yes").exits(0).says("bring the plain containers on worker-2 back");
    wait_until("it is found by its alias", PATIENCE, || {
        lab.try_exec("manager-1", "docker exec client /bin/busybox ping -c 1 -W 1 front").is_ok()
    });
}

#[test]
#[ignore = "slow"]
fn a_restore_supplies_the_images_that_a_worker_has_and_fails_for_what_stays_down() {
    let lab = Lab::bare(3, 1);
    prepare_for_disaster(&lab);
    configure(&lab, "cluster.stand_ins = []\ntimeouts.tasks = '90s'");
    lab.hosts().for_each(|host| build_image(&lab, host, "kept:1"));
    MANAGERS.iter().for_each(|host| build_image(&lab, host, "gone:1"));
    for name in ["kept", "gone"] {
        let program = format!("{name}:1 /bin/busybox sleep 1d");
        docker(&lab, &format!("{CREATE} --name {name} --constraint node.role==manager {program}"));
        await_running(&lab, name);
    }
    swarmctl(&lab, "backup manager-3 --yes").exits(0);
    destroy(&lab, &MANAGERS);

    let lost = "--lost manager-1 --lost manager-2 --lost manager-3 --force-new-cluster manager-3";
    let backup = format!("--from-backup {} --identity operator_key", backups(&lab)[0].display());
    let ran = swarmctl(&lab, &format!("dr --yes {backup} {lost} --stop-when-healthy"))
        .exits(1)
        .says("copy kept:1 from worker-1 to ")
        .says("error: service gone is down")
        .says("does not have the image gone:1");
    assert!(!ran.stdout.contains("The recovery is done"), "{}", ran.stdout);
    assert_eq!(hosts_running(&lab, "kept").len(), 1, "{}", ran.stderr);
    assert_eq!((managers(&lab).len(), lock_state(&lab)), (3, "free".into()));
}
