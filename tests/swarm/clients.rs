//! The balancer, and services with replicas on several nodes.

use std::fs;

use rustix::process::Signal;
use swarmctl_lab::{Lab, wait_until};

use crate::support::*;

const HOSTS: [&str; 3] = ["manager-1", "worker-1", "worker-2"];

/// Each command notes whether the node's port answers at that moment, and fails while `broken`
/// exists.
fn add_balancer(lab: &Lab) {
    write_script(
        lab,
        "balancer",
        "if [ -e broken ]; then echo 'no route to the balancer' >&2; exit 1; fi\n\
         if curl -s -m 2 -o /dev/null --noproxy '*' \"http://$3:8081/\"; then port=answers; else port=silent; fi\n\
         echo \"$1 $2 $3 $port\" >>balancer.log",
    );
    configure(
        lab,
        "balancer.leave = ['./balancer', 'leave', '{name}', '{swarm_address}']\n\
         balancer.join = ['./balancer', 'join', '{name}', '{address}']\n\
         balancer.wait = '2s'",
    );
}

/// Asserts which commands have run since the last call, each while the port answered.
#[track_caller]
fn assert_told(lab: &Lab, host: &str, verbs: &[&str]) {
    let path = lab.dir().join("balancer.log");
    let log = fs::read_to_string(&path).unwrap_or_default();
    let line = |verb| format!("{verb} {host} {} answers\n", lab.address(host));
    assert_eq!(log, verbs.iter().map(line).collect::<String>());
    fs::write(path, "").unwrap();
}

fn await_hosts(lab: &Lab, service: &str, hosts: &[&str]) {
    wait_until(&format!("{service} runs on {hosts:?}"), PATIENCE, || {
        let mut running = hosts_running(lab, service);
        running.sort();
        running == hosts
    });
}

pub fn a_node_leaves_the_balancer_while_it_serves_and_returns_once_it_does(lab: &Lab) {
    // It listens only some seconds after it has started.
    docker(
        lab,
        &format!(
            "{CREATE} --name proxy --mode global --publish mode=host,published=8081,target=80 app:1 \
             /bin/busybox sh -c '/bin/busybox sleep 4; exec /bin/busybox httpd -f -h /'"
        ),
    );
    lab.exec(
        "worker-2",
        &format!("docker run -d --init --restart always --name panel -p 8082:80 {SLEEP}"),
    );
    await_hosts(lab, "proxy", &HOSTS);
    let roll = "roll worker-2 --reboot always --yes";
    swarmctl(lab, &format!("{roll} --dry-run"))
        .exits(0)
        .says("8081/tcp (host mode of proxy), 8082/tcp (plain container panel)")
        .says("no `[balancer]` is configured");
    lab.exec("worker-2", "docker rm --force panel");
    wait_until("the proxy listens", PATIENCE, || {
        lab.exec("worker-2", "docker top $(docker ps -qf name=proxy)")
            .lines()
            .any(|it| it.ends_with("httpd -f -h /") && !it.contains("sleep"))
    });
    add_balancer(lab);

    let broken = lab.dir().join("broken");
    fs::write(&broken, "").unwrap();
    swarmctl(lab, roll).exits(1).says("no route to the balancer").says("--skip-balancer");
    assert_eq!(lab.node("worker-2").availability, "active");
    fs::remove_file(broken).unwrap();
    let mut running = Running::start(command(lab, "resume --yes"));
    running.until("waiting for worker-2 to ");
    running.signal(Signal::KILL);
    running.finish();
    assert_told(lab, "worker-2", &["leave"]);
    swarmctl(lab, "resume --yes").exits(0);
    assert_told(lab, "worker-2", &["join"]);

    swarmctl(lab, "drain worker-1 --yes").exits(0).says("swarmctl activate worker-1");
    assert_told(lab, "worker-1", &["leave"]);
    swarmctl(lab, "activate worker-1 --yes").exits(0);
    assert_told(lab, "worker-1", &["join"]);

    swarmctl(lab, "roll worker-1 --run false --yes").exits(1).says("is out of the balancer");
    swarmctl(lab, "abort --yes").exits(0);
    assert_told(lab, "worker-1", &["leave", "join"]);
}

pub fn a_store_loses_one_replica_at_a_time_and_each_stays_with_its_data(lab: &Lab) {
    // Nothing in its spec keeps it from manager-1, or two replicas from one volume.
    docker(
        lab,
        &format!(
            "docker node update --availability pause manager-1 && {CREATE} --name store --replicas \
             2 --restart-delay 1s --mount source=rows,target=/data app:1 /bin/busybox sh -c '[ ! -e \
             /data/ill ] && echo start >>/data/rows && exec /bin/busybox sleep 1d'"
        ),
    );
    await_hosts(lab, "store", &HOSTS[1..]);
    docker(lab, "docker node update --availability active manager-1");
    let data = "/var/lib/docker/volumes/rows/_data";
    let starts = || ["worker-1", "worker-2"].map(|it| lab.exec(it, &format!("wc -l <{data}/rows")));

    let roll = "roll worker-1 worker-2 --run true --reboot never --yes";
    swarmctl(lab, roll).exits(0).says("node.hostname!=manager-1");
    await_hosts(lab, "store", &HOSTS[1..]);
    assert_eq!(starts(), ["2", "2"]);

    swarmctl(lab, "drain worker-1 --yes").exits(0);
    swarmctl(lab, "drain worker-2 --yes").exits(1).says("cannot spare its replica on worker-2");
    swarmctl(lab, "activate worker-1 --yes").exits(0);
    await_hosts(lab, "store", &HOSTS[1..]);

    lab.exec("worker-1", &format!("touch {data}/ill; docker kill $(docker ps -qf name=store)"));
    wait_until("the replica has failed", PATIENCE, || {
        docker(lab, "docker service ps store").contains("non-zero exit (1)")
    });
    swarmctl(lab, "roll worker-2 --run true --reboot never --yes")
        .exits(1)
        .says("cannot spare its replica on worker-2");
    assert_eq!(starts(), ["3", "2"]);
    assert_eq!(docker(lab, "docker volume ls --quiet --filter name=rows"), "");
}

pub fn replicas_that_share_a_node_do_not_all_stop_at_once(lab: &Lab) {
    place_on(lab, "worker-1", "crowd", "--replicas 2 --update-monitor 1s", SLEEP);
    await_hosts(lab, "crowd", &["worker-1"; 2]);
    let drained = swarmctl(lab, "drain worker-1 --yes").exits(0).says("move service crowd off");
    assert!(!drained.stderr.contains("OUTAGE"), "{}", drained.stderr);
    let times = |state: &str| {
        let tasks = format!("docker service ps -q --filter desired-state={state} crowd");
        let listed =
            docker(lab, &format!("docker inspect -f '{{{{json .Status.Timestamp}}}}' $({tasks})"));
        let times = listed.lines().map(|it| serde_json::from_str::<jiff::Timestamp>(it).unwrap());
        times.collect::<Vec<_>>()
    };
    let (started, stopped) = (times("running"), times("shutdown"));
    assert_eq!((started.len(), stopped.len()), (2, 2));
    assert!(started.iter().min() < stopped.iter().max(), "{started:?} {stopped:?}");
}
