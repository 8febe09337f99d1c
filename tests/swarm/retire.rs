//! Taking a node out for good, with or without a successor.

use std::fs;

use rustix::fs::{XattrFlags, getxattr, setxattr};
use rustix::process::Signal;
use swarmctl_lab::{Lab, wait_until};

use crate::support::*;

const VOLUME: &str = "/var/lib/docker/volumes/shop_db/_data";
const ERASE: &str = "retire.erase = ['sh', '-c', 'test $(hostname) = {name} && find \
                     /var/lib/docker -xdev -type f -delete']";

/// Starts a service `db` on worker-2. It leaves a mark in its volume if it starts without its data.
fn start_database(lab: &Lab, mebibytes: usize, options: &str) {
    // With none in sight, no erase or canary can touch a disk of the machine that hosts the lab.
    assert_eq!(lab.exec("worker-2", "find /dev -type b"), "");
    lab.exec(
        "worker-2",
        &format!(
            r#"docker volume create --label com.docker.stack.namespace=shop --label 'note=a "b", $c' shop_db
               cd {VOLUME}
               head -c {mebibytes}M /dev/urandom >rows
               mkdir 'a dir' && echo x >"a dir/it's
-odd" && ln rows twin && ln -s nowhere link && mkfifo pipe
               truncate -s 64M sparse
               chown -R 1234:4321 . && chmod 2750 'a dir' && chmod 710 . && touch -d @1000000000 rows"#
        ),
    );
    let program = "app:1 /bin/busybox sh -c '[ -s /data/rows ] || echo >/data/started-empty; exec \
                   /bin/busybox sleep 1d'";
    place_on(lab, "worker-2", "db", &format!("{options} --mount src=shop_db,dst=/data"), program);
}

fn content(lab: &Lab, host: &str) -> String {
    lab.exec(
        host,
        &format!(
            "docker volume inspect -f '{{{{json .Labels}}}}' shop_db; cd {VOLUME}
             find . -printf '%p %y %m %U:%G %T@ %n %l\\n' | sort
             find . -type f -exec sha256sum {{}} + | sort; du -k sparse"
        ),
    )
}

/// The file `rows` as this machine sees it, since the hosts have no tool for attributes.
fn rows_path(lab: &Lab, host: &str) -> String {
    let inspect = ["inspect", "-f", "{{.State.Pid}}", &lab.container(host)];
    let pid = lab.command("docker").args(inspect).output().unwrap().stdout;
    format!("/proc/{}/root{VOLUME}/rows", String::from_utf8_lossy(&pid).trim())
}

fn database_hosts(lab: &Lab) -> String {
    await_running(lab, "db");
    lab.exec("manager-1", "docker service ps db -f desired-state=running --format '{{.Node}}'")
}

fn hostnames(lab: &Lab) -> Vec<String> {
    lab.nodes().into_iter().map(|node| node.hostname).collect()
}

#[track_caller]
fn assert_gone(lab: &Lab, host: &str) {
    assert!(!hostnames(lab).contains(&host.into()));
    let filter = format!("name=^{}$", lab.container(host));
    let servers = lab.command("docker").args(["ps", "-aq", "-f", &filter]).output().unwrap();
    assert!(servers.status.success() && servers.stdout.is_empty(), "{servers:?}");
    assert!(!fs::read_to_string(lab.config_path()).unwrap().contains(host));
    assert_eq!(lab.planned_replacements(), [""; 0]);
    assert_eq!(lock_state(lab), "free");
}

#[test]
fn a_retired_worker_leaves_its_volume_on_another_node_and_nothing_that_lets_it_back() {
    let lab = Lab::bare(3, 2);
    start_database(&lab, 2, "");
    configure(&lab, &format!("nodes.worker-2.publish = true\n{ERASE}"));
    let (key, data) = (lab.host_key("worker-2"), content(&lab, "worker-2"));
    let token = lab.exec("manager-1", "docker swarm join-token -q worker");
    setxattr(rows_path(&lab, "worker-2"), "user.note", b"kept", XattrFlags::CREATE).unwrap();
    swarmctl(&lab, "keys push --yes").exits(0);
    assert!(lab.secret().contains(&key));

    swarmctl(&lab, "retire manager-3 --yes").exits(1).says("2 managers would be left");
    lab.undeclare("worker-2");
    lab.exec("worker-2", &format!("docker create --name pet {SLEEP}"));
    swarmctl(&lab, "retire worker-2 --yes")
        .exits(1)
        .says("only a plain container that runs is moved")
        .says("Nothing was changed.");
    lab.exec("worker-2", "docker rm pet");

    swarmctl(&lab, "retire worker-2 --yes")
        .exits(0)
        .says("The canary file on worker-2 is gone")
        .says("server    destroyed");
    assert_eq!(database_hosts(&lab), "worker-1");
    assert_eq!(content(&lab, "worker-1"), data);
    let mut note = [0; 4];
    getxattr(rows_path(&lab, "worker-1"), "user.note", &mut note).unwrap();
    assert_eq!(&note, b"kept");
    assert_gone(&lab, "worker-2");
    assert!(!lab.secret().contains(&key) && lab.ssh_login("manager-1", &lab.secret()));
    swarmctl(&lab, "history").exits(0).says("retire worker-2");
    let copies = lab.command("grep").args(["-rla", "it's", "state"]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&copies.stdout), "", "the data is still on this machine");

    let join = format!("docker swarm join --token {token} {}:2377", lab.address("manager-1"));
    let refusal = lab.try_exec("worker-1", &format!("docker swarm leave; {join}")).unwrap_err();
    assert!(refusal.to_string().contains("valid join token is necessary"), "{refusal}");
}

/// Has the host's tar wait for /tmp/go when it restores, after saying so in /tmp/held.
fn hold_restores(lab: &Lab, host: &str) {
    lab.exec(
        host,
        r#"rm -f /tmp/held /tmp/go
           printf '%s\n' '#!/bin/sh' '/usr/bin/tar "$@" || exit' 'touch /tmp/held' \
             'until [ -e /tmp/go ]; do sleep 0.1; done' >/usr/local/bin/tar
           chmod +x /usr/local/bin/tar"#,
    );
}

fn signal_while_held(lab: &Lab, arguments: &str, signal: Signal) -> Ran {
    let mut running = Running::start(command(lab, arguments));
    running.until("s stop service db");
    wait_until("the restore", PATIENCE, || lab.try_exec("worker-1", "rm /tmp/held").is_ok());
    running.signal(signal);
    running.finish()
}

pub fn a_move_survives_an_abort_and_a_kill_and_overwrites_nothing(lab: &Lab) {
    let binds = r#"cd /srv; find "it's here" file -printf '%p %m %U %T@\n'; cat file it*/*"#;
    lab.exec("worker-2", r#"cd /srv; mkdir "it's here"; date >"it's here/a"; date >file"#);
    start_database(
        lab,
        40,
        r#"--mount type=bind,src=/srv/file,dst=/b --mount "type=bind,src=/srv/it's here,dst=/a""#,
    );
    let (data, bound) = (content(lab, "worker-2"), lab.exec("worker-2", binds));
    let retire = "retire worker-2 --move-to worker-1 --yes";
    lab.exec("worker-1", "docker volume create shop_db; echo theirs >/srv/file");
    swarmctl(lab, retire).exits(1).says("already has /srv/file, shop_db");
    lab.exec("worker-1", r#"docker volume rm shop_db; rm /srv/file; mkdir "/srv/it's here""#);

    hold_restores(lab, "worker-1");
    signal_while_held(lab, retire, Signal::INT).exits(1).says("db may be stopped");
    swarmctl(lab, "abort --yes").exits(0).says("Aborted");
    assert_eq!(database_hosts(lab), "worker-2");
    assert_eq!(lab.node("worker-2").availability, "active");
    // The restore that was held now finds its place taken.
    lab.exec("worker-1", "echo theirs >/srv/file; touch /tmp/go");
    lab.exec("worker-1", "flock /var/lib/swarmctl/move.lock true");
    assert_eq!(
        lab.exec("worker-1", "cat /srv/file; rm /srv/file; ls -A /srv"),
        "theirs\nit's here"
    );

    hold_restores(lab, "worker-1");
    signal_while_held(lab, retire, Signal::KILL);
    lab.exec("worker-1", "docker volume create shop_db; touch /tmp/go");
    lab.exec("worker-1", &format!("echo theirs >{VOLUME}/rows"));
    swarmctl(lab, "resume --yes").exits(1).says("there already, with other content");
    assert_eq!(lab.exec("worker-1", &format!("cat {VOLUME}/*")), "theirs");
    lab.exec("worker-1", "docker volume rm shop_db");
    lab.exec(
        "worker-2",
        &format!("docker run -d --rm --name pet --net none -v shop_db:/data {SLEEP}"),
    );
    swarmctl(lab, "resume --yes").exits(1).says("still mounted by pet");
    lab.exec("worker-2", "docker rm -f pet");

    let mut running = Running::start(command(lab, "resume --yes"));
    running.until("s drain worker-2").signal(Signal::INT);
    running.finish().exits(1);
    swarmctl(lab, "activate worker-2 --yes").exits(0);
    assert_eq!(lab.node("worker-2").availability, "active");
    assert_eq!(database_hosts(lab), "worker-1");
    assert_eq!((content(lab, "worker-1"), lab.exec("worker-1", binds)), (data, bound));
    assert_eq!(lock_state(lab), "free");
}

/// A plain file stands in for the device, with the canary's bytes at block 3.
const FAKE_DEVICE: &str = r#"cd /usr/local/bin
    printf '%s\n' '#!/bin/sh' 'echo /var/lib/docker/disk' >findmnt
    printf '%s\n' '#!/bin/sh' 'dd if="$3" of=/var/lib/docker/disk bs=4096 seek=3 conv=fsync' \
      'echo " ext:     logical_offset:        physical_offset: length:   expected: flags:"' \
      'echo "   0:        0..       0:          3..         3:      1:             last,eof"' >filefrag
    chmod +x findmnt filefrag"#;

pub fn an_erase_must_kill_the_canary_and_a_declared_server_waits_for_a_second_run(lab: &Lab) {
    assert_eq!(lab.exec("worker-2", "find /dev -type b"), "");
    configure(lab, "retire.erase = ['true']");
    swarmctl(lab, "retire worker-2 --yes")
        .exits(1)
        .says("swarmctl-canary is still there")
        .says("swarmctl resume --skip-erase");
    swarmctl(lab, "abort --yes").exits(1).says("too late to abort");

    lab.exec("worker-2", FAKE_DEVICE);
    configure(lab, "retire.erase = ['rm', '/var/lib/docker/swarmctl-canary']");
    swarmctl(lab, "resume --yes").exits(1).says("its bytes are still on /var/lib/docker/disk");
    swarmctl(lab, "resume --skip-erase --yes")
        .exits(0)
        .says("NOT erased")
        .says("still declared; delete module.swarm.docker_container.worker[1]");
    assert_eq!(lab.exec("worker-2", "hostname"), "worker-2");

    lab.undeclare("worker-2");
    configure(
        lab,
        "retire.erase = ['sh', '-c', 'cd /var/lib/docker && rm swarmctl-canary && shred disk']",
    );
    swarmctl(lab, "retire worker-2 --yes").exits(1).says("cannot be inspected");
    swarmctl(lab, "retire worker-2 --discard-data worker-2 --yes")
        .exits(0)
        .says("and so are its bytes");
    assert_gone(lab, "worker-2");
}

pub fn a_lost_worker_is_retired_only_by_name_and_after_it_is_fenced(lab: &Lab) {
    configure(lab, ERASE);
    lab.undeclare("worker-2");
    lab.partition("worker-2");
    wait_until("it is down", PATIENCE, || lab.node("worker-2").state == "down");
    swarmctl(lab, "retire worker-2 --yes").exits(1).says("--dead worker-2");
    swarmctl(lab, "retire worker-2 --dead worker-2 --yes")
        .exits(0)
        .says("s power off worker-2")
        .says("NOT erased");
    assert_gone(lab, "worker-2");
}

pub fn a_successor_takes_over_a_manager_and_its_edge_label_after_a_pause_for_dns(lab: &Lab) {
    configure(lab, "cluster.edge_label = 'edge'");
    lab.exec("manager-1", "docker node update --label-add edge=true manager-3");
    let (old_key, stayers) = (lab.host_key("manager-3"), ["manager-1", "manager-2", "manager-4"]);
    lab.declare("manager-4");
    lab.github().set_runner_hosts(stayers.map(|host| lab.address(host)).into());

    swarmctl(lab, "replace manager-3 --with manager-4 --yes")
        .exits(1)
        .says("swarmctl resume --dns-moved manager-3");
    assert_eq!(lab.node("manager-4").labels["edge"], "true");
    assert_eq!(lab.node("manager-3").availability, "active");
    assert!(lab.secret().contains(&old_key));

    swarmctl(lab, "resume --dns-moved manager-3 --yes").exits(0).says("Retired manager-3");
    let seats =
        lab.nodes().into_iter().filter_map(|node| Some((node.hostname, node.reachability?)));
    assert_eq!(seats.collect::<Vec<_>>(), stayers.map(|host| (host.into(), "reachable".into())));
    assert!(!hostnames(lab).contains(&"manager-3".into()));
    assert!(!lab.secret().contains(&old_key));
    assert!(stayers.iter().all(|host| lab.ssh_login(host, &lab.secret())));
    swarmctl(lab, "replace manager-2 --dry-run").exits(0);
}

/// Makes a host's tools describe another machine, and keeps it from the gossip port.
const UNREADY: &str = r#"until [ -e /run/booted ]; do sleep 0.1; done
    cd /usr/local/bin
    printf '%s\n' '#!/bin/sh' 'echo 1000000000' >date
    printf '%s\n' '#!/bin/sh' 'echo; echo disk 9 8 1' >df
    printf '%s\n' '#!/bin/sh' 'case $* in *.Architecture*) echo riscv64 ;;' \
      '*.ServerVersion*) echo 19.03.15 ;; *) exec /usr/bin/docker "$@" ;; esac' >docker
    chmod +x date df docker
    echo 'table inet wall { chain out { type filter hook output priority 0; tcp dport 7946 drop; }; }' | nft -f -"#;

pub fn an_unready_successor_is_told_every_failure_and_the_old_node_keeps_its_work(lab: &Lab) {
    lab.declare("worker-3");
    lab.terraform(&["apply", "-auto-approve"]);
    lab.exec("worker-3", UNREADY);
    start_database(lab, 1, "");
    let data = content(lab, "worker-2");
    let refused = swarmctl(lab, "replace worker-2 --with worker-3 --yes").exits(1);
    ["architecture", "engine", "clock", "disk", "ports"]
        .iter()
        .fold(refused, |ran, check| ran.says(&format!("--accept-unready {check}")))
        .says("it is riscv64")
        .says("port 7946/tcp");
    assert!(!hostnames(lab).contains(&"worker-3".into()));
    assert_eq!(database_hosts(lab), "worker-2");

    lab.exec("worker-3", "cd /usr/local/bin; rm df docker; nft delete table inet wall");
    swarmctl(lab, "resume --accept-unready clock --yes").exits(0).says("Retired worker-2");
    assert_eq!(database_hosts(lab), "worker-3");
    assert_eq!(content(lab, "worker-3"), data);
}
