//! `roll`.

use std::fs;
use std::time::Duration;

use rustix::process::Signal;
use swarmctl_lab::{Lab, WORKERS, all_hosts, wait_until};

use crate::support::*;

#[test]
#[ignore = "slow"]
fn every_host_gets_a_newer_docker_and_reboots_with_tolerance_kept_and_no_request_lost() {
    let lab = Lab::bare(3, 2);
    lab.offer_dockerd("forky");
    lab.deploy_stack();
    let versions = || {
        let list = "docker node ls --format '{{.EngineVersion}}' | cut -d. -f1 | sort -u";
        lab.exec(&lab.leader(), list)
    };
    assert_eq!(versions(), "26");
    let before = Before::of(&lab);
    let boots: Vec<_> = all_hosts().map(|host| lab.boot_id(host)).collect();

    let roll = "roll --all --yes --accept-outage shop_db --reboot always --rebalance --run \
                'install /opt/dockerd /opt/docker-proxy /usr/sbin/ && systemctl restart docker'";
    let mut said = String::new();
    let watched = lab.watch_roll(|| said = swarmctl(&lab, roll).exits(0).stderr);

    println!("{watched:?}\n{said}");
    assert_eq!((watched.without_tolerance, &watched.lost[..]), (Duration::ZERO, &[][..]));
    assert!(watched.sent > 500 && watched.samples > 100);
    let seatings = ["promote the stand-in worker-1", "demote worker-1"];
    assert_eq!(seatings.map(|step| said.matches(step).count()), [1, 1]);
    before.assert_cluster(&lab, &[]);
    lab.await_stack();
    assert!(all_hosts().all(|host| !boots.contains(&lab.boot_id(host))));
    assert_eq!(versions(), "28");
}

#[test]
fn a_service_stays_with_its_data_through_kills_and_nothing_happens_twice() {
    let lab = Lab::bare(1, 2);
    place_on(
        &lab,
        "worker-2",
        "db",
        "--mount source=rows,target=/data",
        "app:1 /bin/busybox sh -c 'echo start >>/data/rows; exec /bin/busybox sleep 1d'",
    );
    let boot = lab.boot_id("worker-2");
    let roll = "roll worker-2 --yes --run 'echo ran >>/root/runs; systemctl restart ssh; sleep 3; \
                echo patched; touch /run/reboot-required'";
    let refused = swarmctl(&lab, roll).exits(1).says("--accept-outage db");
    assert!(!refused.stderr.contains("discard"), "{}", refused.stderr);

    let mut next = format!("{roll} --accept-outage db");
    // The second is "to reboot", or "to be up" if the host has gone down at once.
    for step in ["waiting for the command on worker-2", "waiting for worker-2 to "] {
        let mut running = Running::start(command(&lab, &next));
        running.until(step).signal(Signal::KILL);
        running.finish();
        next = "resume --yes".into();
    }
    wait_until("it has rebooted", PATIENCE, || {
        lab.try_exec("worker-2", "test -e /run/booted -a ! -e /run/reboot-required").is_ok()
    });
    let second_boot = lab.boot_id("worker-2");
    swarmctl(&lab, &next).exits(0).says("Rolled worker-2");

    assert!(second_boot != boot && second_boot == lab.boot_id("worker-2"));
    assert_eq!(
        lab.exec("worker-2", "cat /root/runs /var/lib/docker/volumes/rows/_data/rows"),
        "ran\nstart\nstart"
    );
    assert_eq!(
        lab.exec(
            "manager-1",
            "docker service inspect db -f '{{len .Spec.TaskTemplate.Placement.Constraints}}'"
        ),
        "0"
    );
    assert_eq!(lab.node("worker-2").availability, "active");
    let kept = fs::read_dir(lab.dir().join("state/rolls")).unwrap().next().unwrap().unwrap().path();
    assert_eq!(fs::read_to_string(kept.join("worker-2.log")).unwrap(), "patched\n");
    swarmctl(&lab, "history last").exits(0).says("reboot worker-2");
}

pub fn a_failure_stops_the_roll_there_and_host_alone_is_enough(lab: &Lab) {
    let swarm = ByHand::on(lab);
    let before = swarm.nodes();
    let runs = || {
        all_hosts()
            .map(|host| swarm.exec(host, "cat /root/runs 2>/dev/null | wc -l"))
            .collect::<String>()
    };
    let roll = "roll manager-1 manager-2 --yes --run 'echo ran >>/root/runs; ls /root/mended'";
    swarm.on_prod(&format!("{roll} --dry-run")).exits(0).says("EXPOSED");
    swarm
        .on_prod(&format!("{roll} --stand-in worker-1"))
        .exits(1)
        .says("exit status 2")
        .says("cannot access '/root/mended'");
    assert_eq!(managers(&swarm), ["manager-1", "manager-3", "worker-1"]);
    swarm.on_prod("resume --yes").exits(1).says("resume --run-again");
    swarm.on_prod("roll manager-1 manager-2 --yes --run true").exits(1).says("unfinished");
    assert_eq!(runs(), "01000");

    swarm.exec("manager-2", "touch /root/mended");
    swarm
        .on_prod("resume --yes --run-again")
        .exits(1)
        .says("Rolled manager-2")
        .says("on manager-1 has failed");
    swarm.on_prod("abort --yes").exits(0);
    assert_eq!(runs(), "12000");
    let roles = |nodes: Vec<swarmctl_lab::Node>| {
        nodes.into_iter().map(|it| (it.id, it.role, it.availability, it.labels)).collect::<Vec<_>>()
    };
    assert_eq!(roles(swarm.nodes()), roles(before));
}

pub fn from_cron_only_a_node_that_needs_it_is_drained_and_only_when_allowed(lab: &Lab) {
    let cron = |flags: &str| {
        let ran = swarmctl(lab, &format!("roll --all --yes --quiet {flags}")).exits(0);
        assert_eq!(ran.stdout + &ran.stderr, "");
    };
    let agent = |host| lab.exec(host, "docker ps --quiet --filter name=agent");
    wait_until("the workers run the agent", PATIENCE, || {
        WORKERS.iter().all(|host| !agent(host).is_empty())
    });
    // Not a node's version, which Docker raises when the node reconnects to another manager.
    let spec = |host| {
        lab.exec("manager-1", &format!("docker node inspect {host} -f '{{{{json .Spec}}}}'"))
    };
    let workers = || WORKERS.map(|host| (spec(host), agent(host)));
    let (boots, untouched) =
        (all_hosts().map(|host| lab.boot_id(host)).collect::<Vec<_>>(), workers());
    cron("");
    lab.exec("manager-3", "touch /run/reboot-required");
    let listed = swarmctl(lab, "nodes").exits(0).stdout;
    assert_eq!(
        listed
            .lines()
            .filter(|line| line.contains("needs a reboot"))
            .map(|line| &line[..9])
            .collect::<Vec<_>>(),
        ["manager-3"]
    );

    let hour = jiff::Zoned::now().hour();
    cron(&format!("--hours {}:00-{}:30", (hour + 3) % 24, (hour + 3) % 24));
    cron("--only-if false");
    assert_eq!(
        swarmctl(lab, "roll --all --yes --only-if false --format json").exits(0).json()["status"],
        "deferred"
    );
    assert!(all_hosts().all(|host| boots.contains(&lab.boot_id(host))));

    cron(&format!("--no-stand-in --only-if true --hours {hour}:00-{}:00", (hour + 2) % 24));
    assert_eq!(
        all_hosts().filter(|host| !boots.contains(&lab.boot_id(host))).collect::<Vec<_>>(),
        ["manager-3"]
    );
    assert_eq!(workers(), untouched);
    swarmctl(lab, "quorum").exits(0);
}

pub fn a_manager_that_does_not_come_back_is_replaced_beside_the_roll(lab: &Lab) {
    configure(lab, "timeouts.join = '45s'");
    let before = Before::of(lab);
    let stopped =
        swarmctl(lab, "roll manager-2 manager-3 --yes --run 'systemctl poweroff; sleep 60'")
            .exits(1);
    assert_eq!(lab.node("manager-3").availability, "active");
    stopped.says("swarmctl replace manager-2 --dead manager-2");
    configure(lab, "timeouts.join = '5m'");
    swarmctl(lab, "replace manager-2 --dead manager-2 --yes").exits(0);
    swarmctl(lab, "abort --yes").exits(0);
    before.assert_replaced(lab, &["manager-2"]);
}

pub fn a_managers_service_does_not_follow_the_stand_in_and_a_deploy_that_moves_it_is_noticed(
    lab: &Lab,
) {
    let docker = |arguments: &str| lab.exec("manager-1", &format!("docker {arguments}"));
    docker("node update --label-add edge=yes manager-2");
    docker("node update --label-add edge=yes worker-1");
    docker(
        "service create --quiet --name acme --constraint node.role==manager --constraint \
         node.labels.edge==yes --mount source=certificates,target=/data app:1 /bin/busybox sleep \
         1d",
    );
    let runs_on = |host| !lab.exec(host, "docker ps --quiet --filter name=acme").is_empty();

    let roll = "roll manager-2 --yes --accept-outage acme --run 'ls /root/mended'";
    swarmctl(lab, roll)
        .exits(1)
        .says("scale acme to 0 until manager-2 is back")
        .says("exit status 2");
    assert_eq!(lab.exec("worker-1", "docker volume ls --quiet --filter name=certificates"), "");

    docker("service update --detach --replicas 1 acme");
    wait_until("it has started on the stand-in", PATIENCE, || runs_on("worker-1"));
    swarmctl(lab, "resume --yes --skip-run").exits(1).says("acme has started on another node");
    docker("service update --detach --constraint-add node.hostname==manager-2 acme");
    swarmctl(lab, "resume --yes").exits(0);
    assert!(runs_on("manager-2"));
}
