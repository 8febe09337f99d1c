//! Local data that is not in use, or that changes while an operation is stopped.

use rustix::process::Signal;
use swarmctl_lab::{Lab, wait_until};

use crate::support::*;

const NODE: &str = "worker-2";
const PINNED: &str = "--constraint node.hostname==worker-2";
const RETIRE: &str = "retire worker-2 --move-to worker-1 --yes";
const ROWS: &str = "/var/lib/docker/volumes/shop_data/_data/rows";

/// Starts the stack's database, and a service whose volume is moved after the database's.
fn start_two_databases(lab: &Lab) {
    lab.deploy_stack();
    lab.exec(
        NODE,
        "docker volume create zoo; echo animals >/var/lib/docker/volumes/zoo/_data/list",
    );
    docker(lab, &format!("{CREATE} --name zoo {PINNED} --mount src=zoo,dst=/data {SLEEP}"));
    await_running(lab, "zoo");
}

/// Interrupts the retirement once `shop_data` has arrived, while `zoo` is being archived.
fn interrupt_between_the_volumes(lab: &Lab) {
    lab.exec(
        NODE,
        r#"rm -f /tmp/held /tmp/go
           printf '%s\n' '#!/bin/sh' 'case $* in */zoo/*)' \
             'touch /tmp/held; until [ -e /tmp/go ]; do sleep 0.1; done ;; esac' \
             'exec /usr/bin/tar "$@"' >/usr/local/bin/tar
           chmod +x /usr/local/bin/tar"#,
    );
    let retire = Running::start(command(lab, RETIRE));
    wait_until("zoo is being archived", PATIENCE, || {
        lab.try_exec(NODE, "test -e /tmp/held").is_ok()
    });
    retire.signal(Signal::INT);
    retire.finish().exits(1);
    lab.exec(NODE, "touch /tmp/go");
}

fn rows(lab: &Lab, host: &str) -> String {
    lab.exec(host, &format!("cat {ROWS}"))
}

pub fn what_a_deploy_writes_while_a_move_is_stopped_is_moved_too(lab: &Lab) {
    start_two_databases(lab);
    interrupt_between_the_volumes(lab);
    let moved = rows(lab, "worker-1");

    lab.deploy_stack();
    lab.exec(NODE, &format!("echo after-the-deploy >>{ROWS}"));
    let mut resume = Running::start(command(lab, "resume --yes"));
    resume.until("s drain worker-2").signal(Signal::INT);
    resume.finish().exits(1);
    let source = rows(lab, NODE);
    assert!(source.starts_with(&moved) && source.contains("after-the-deploy"), "{source}");
    assert!(rows(lab, "worker-1").starts_with(&source));
    assert_eq!(hosts_running(lab, "shop_db"), ["worker-1"]);

    // Now that the database writes at the destination, neither copy may replace the other.
    wait_until("the new copy has grown", PATIENCE, || rows(lab, "worker-1") != source);
    lab.exec(NODE, &format!("echo by-hand >>{ROWS}"));
    lab.undeclare(NODE);
    swarmctl(lab, "resume --yes")
        .exits(1)
        .says("shop_data has changed on worker-2 since it was moved to worker-1")
        .says("swarmctl resume --discard-data shop_data");
    assert!(rows(lab, NODE).ends_with("by-hand"));
    swarmctl(lab, "resume --discard-data shop_data --yes").exits(0).says("server    destroyed");
    assert!(rows(lab, "worker-1").starts_with(&source));
}

#[test]
fn when_the_source_dies_what_has_arrived_starts_and_the_rest_is_named() {
    let lab = Lab::bare(1, 2);
    start_two_databases(&lab);
    interrupt_between_the_volumes(&lab);
    let source = rows(&lab, NODE);
    lab.kill(NODE);
    wait_until("it is down", PATIENCE, || lab.node(NODE).state == "down");

    let ran = swarmctl(&lab, "resume --dead worker-2 --yes")
        .exits(0)
        .says("data      shop_data on worker-1")
        .says("LOST      zoo, which had not reached worker-1 when worker-2 died");

    await_running(&lab, "shop_db");
    assert_eq!(hosts_running(&lab, "shop_db"), ["worker-1"]);
    assert!(rows(&lab, "worker-1").starts_with(&source));
    assert_eq!(hosts_running(&lab, "zoo"), [""; 0]);
    let down = ran.stdout.lines().find(|line| line.contains("DOWN      zoo")).expect(&ran.stdout);
    docker(&lab, &down[down.find("docker service update").unwrap()..]);
    assert_eq!(hosts_running(&lab, "zoo"), ["worker-1"]);
}

pub fn data_that_no_container_mounts_is_found_from_the_specs_and_moved(lab: &Lab) {
    let holding = ["idle", "job", "slot-1", "earlier", "behind-a-volume"];
    for folder in holding {
        lab.exec(NODE, &format!("mkdir /srv/{folder}; echo {folder} >/srv/{folder}/file"));
    }
    lab.exec(NODE, "mkdir /srv/empty /srv/conf; date >/srv/conf/file");
    let bind = |source| format!("--mount type=bind,src={source},dst=/data");
    for (name, options) in [
        ("idle", bind("/srv/idle/")),
        ("job", bind("/srv/job") + " --mode replicated-job"),
        ("slots", bind("/srv/slot-{{.Task.Slot}}")),
        ("updated", bind("/srv/earlier")),
        ("empty", bind("/srv/empty")),
        ("conf", bind("/srv/conf") + ",readonly"),
        (
            "bound",
            "--mount src=bound,dst=/data,volume-opt=type=none,volume-opt=o=bind,\
             volume-opt=device=/srv/behind-a-volume"
                .into(),
        ),
    ] {
        docker(lab, &format!("{CREATE} --name {name} --replicas 0 {PINNED} {options} {SLEEP}"));
    }
    docker(lab, "docker service update --detach --no-resolve-image --mount-rm /data updated");

    let mut refused = swarmctl(lab, "replace worker-2 --yes").exits(1).says("Nothing was changed");
    for folder in holding.into_iter().chain(["conf"]) {
        refused = refused.says(&format!("--discard-data /srv/{folder}"));
    }
    assert!(!refused.stderr.contains("/srv/empty"));

    // A login without root must see into closed folders too, and `/` hides no other path.
    lab.exec(NODE, "mkdir -p /srv/closed/a /root/b; date | tee /srv/closed/a/file >/root/b/file");
    lab.exec(NODE, "chmod 700 /srv/closed /root; ln -s /root/b /srv/link");
    for (name, source) in [("closed", "/srv/{{.Service.Name}}/a"), ("link", "/srv/link")] {
        docker(lab, &format!("{CREATE} --name {name} --replicas 0 {} {SLEEP}", bind(source)));
    }
    with_config(lab, "ssh.user = 'deploy'\nssh.sudo = true\ncluster.ignore_data = ['/']", || {
        swarmctl(lab, "replace worker-2 --yes")
            .exits(1)
            .says("--discard-data /srv/closed/a")
            .says("--discard-data /srv/link");
    });

    docker(lab, "docker service rm job slots updated bound closed link conf");
    docker(lab, &format!("{CREATE} --name clock --replicas 0 {} {SLEEP}", bind("/var/log")));
    swarmctl(lab, RETIRE).exits(0).says("data      /srv/idle on worker-1");
    swarmctl(lab, "retire worker-2 --discard-data worker-2 --skip-erase --dry-run").exits(0);
    assert_eq!(lab.exec("worker-1", "cat /srv/idle/file"), "idle");
    docker(lab, "docker service scale idle=1");
    assert_eq!(hosts_running(lab, "idle"), ["worker-1"]);
}

pub fn a_database_that_is_down_after_a_drain_moves_with_its_image_to_a_node_that_can_start_it(
    lab: &Lab,
) {
    build_image(lab, NODE, "homemade:1");
    lab.exec(NODE, "mkdir /srv/conf /srv/db /srv/db/logs; date >/srv/db/rows");
    let mounts = "--mount type=bind,src=/srv/conf,dst=/conf,readonly --mount \
                  type=bind,src=/srv/db/,dst=/data";
    docker(lab, &format!("{CREATE} --name db {PINNED} {mounts} homemade:1 /bin/busybox sleep 1d"));
    let logs = "--mount type=bind,src=/srv/db/logs,dst=/logs,readonly";
    docker(lab, &format!("{CREATE} --name shipper {PINNED} {logs} {SLEEP}"));
    ["db", "shipper"].into_iter().for_each(|service| await_running(lab, service));
    swarmctl(lab, RETIRE)
        .exits(1)
        .says("service shipper mounts it too")
        .says("Nothing was changed");
    docker(lab, "docker service rm shipper");

    swarmctl(lab, "drain worker-2 --accept-outage db --yes").exits(0).says("Service db is down");
    swarmctl(lab, RETIRE)
        .exits(1)
        .says("worker-1 does not have the path /srv/conf, for service db");
    lab.exec("worker-1", "mkdir /srv/conf");
    swarmctl(lab, RETIRE).exits(0).says("copy homemade:1 from worker-2 to worker-1");
    assert_eq!(hosts_running(lab, "db"), ["worker-1"]);
}

pub fn a_database_that_a_deploy_has_started_on_its_new_copy_is_not_stopped_again(lab: &Lab) {
    start_two_databases(lab);
    interrupt_between_the_volumes(lab);
    let pin = "--constraint-rm node.hostname==worker-2 --constraint-add node.hostname==worker-1";
    docker(lab, &format!("docker service update --detach {pin} --replicas 1 shop_db"));
    wait_until("the new copy has grown", PATIENCE, || rows(lab, "worker-1") != rows(lab, NODE));
    let written = rows(lab, "worker-1");

    let ran = swarmctl(lab, "resume --yes").exits(1).says("resume --discard-data shop_data");
    assert!(!ran.stderr.contains("s stop service shop_db"), "{}", ran.stderr);
    swarmctl(lab, "resume --discard-data shop_data --yes").exits(0);
    assert!(rows(lab, "worker-1").starts_with(&written));
}
