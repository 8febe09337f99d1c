//! A swarm as Dokploy and CapRover make it, through its life, with nothing but SSH.

use super::*;

const ACCEPT: &str = "--accept-outage postgres --accept-outage panel";

#[track_caller]
fn assert_serves(swarm: &ByHand, host: &str) {
    assert_eq!(
        swarm.exec(host, &format!("busybox wget -qO- http://{}/", swarm.address(host))),
        "up"
    );
    assert_eq!(swarm.exec(host, "cat /var/lib/docker/volumes/rows/_data/table"), "row");
    assert_eq!(hosts_running(swarm, "postgres"), [host]);
}

fn lives_its_life(workers: usize) {
    let lab = Lab::bare(1, workers);
    start_panel(&lab);
    let swarm = ByHand::on(&lab);
    let offer = "use_own_debs; offer_deb kernel 1; install_debs kernel; offer_deb kernel 2";
    with_packages(&lab, "manager-1", offer);
    let patch = format!("roll manager-1 --patch --reboot always {ACCEPT}");
    if workers > 0 {
        swarm.on_prod(&format!("{patch} --yes")).exits(1).says("--no-stand-in");
    }
    swarm.succeeds(&format!("{patch} --no-stand-in"));
    assert_eq!(docker(&lab, "dpkg-query -W -f '${Version}' kernel"), "2");
    assert_serves(&swarm, "manager-1");

    // The lock is away while the only manager reboots.
    let line = format!("--host prod --ssh-config ssh_config {patch} --no-stand-in --yes");
    let mut running = Running::start(swarm.command(env!("CARGO_BIN_EXE_swarmctl"), &line));
    let boot = lab.boot_id("manager-1");
    running.until("s reboot manager-1");
    wait_until("it goes down", PATIENCE, || lab.try_exec("manager-1", "docker node ls").is_err());
    running.signal(rustix::process::Signal::KILL);
    running.finish();
    wait_until("it is up", PATIENCE, || {
        lab.try_exec("manager-1", "test -e /run/booted; docker node ls").is_ok()
    });
    swarm.succeeds("resume");
    assert_ne!(lab.boot_id("manager-1"), boot);
    assert_serves(&swarm, "manager-1");

    let key = lab.dir().join("operator_key.pub");
    swarm
        .succeeds(&format!("backup --recipient {} --rehearse", key.display()))
        .says("panel, postgres");
    assert_serves(&swarm, "manager-1");

    let new = swarm.new_server("manager-2");
    swarm.succeeds(&format!("replace manager-1 --with {new} --grow-from-one {ACCEPT}"));
    assert_serves(&swarm, "manager-2");

    swarm.set_ssh_config(&format!(
        "Host prod\n  HostName {}\n  User deploy",
        lab.address("manager-2")
    ));
    let others = ["worker-1", "worker-2"];
    for host in &others[workers..] {
        swarm.succeeds(&format!("add {}", swarm.new_server(host)));
    }
    swarm.succeeds("managers 3 worker-1 worker-2 --grow-from-one");
    assert_serves(&swarm, "manager-2");
    swarm.on_prod("quorum").exits(0).says("3 of 3 managers live");
}

#[test]
#[ignore = "slow"]
fn with_two_workers_it_is_patched_backed_up_moved_and_grown() {
    lives_its_life(2);
}

#[test]
#[ignore = "slow"]
fn alone_it_is_patched_backed_up_moved_and_grown() {
    lives_its_life(0);
}

#[test]
#[ignore = "slow"]
fn a_plain_container_moves_whole_and_returns_if_it_does_not_start() {
    let lab = Lab::bare(1, 2);
    let (to, from) = ("worker-1", "worker-2");
    docker(&lab, "docker network create --driver overlay --attachable panel");
    lab.exec(
        from,
        &format!(
            "mkdir /srv/conf; echo up >/srv/conf/index.html; docker network create own
             {RUN} --name proxy --restart unless-stopped --network panel --network-alias edge \
               --link db:database \
               -e 'WORD=a b' -p 80:80 -v /srv/conf:/conf:ro -v /anonymous {SERVE}
             docker exec proxy busybox sh -c 'echo layer >/note; echo volume >/anonymous/note'
             {RUN} --name composed --network own {SLEEP}"
        ),
    );
    let retire = format!("retire {from} --move-to {to} --yes");
    swarmctl(&lab, &retire).exits(1).says("its network own exists only on worker-2");
    lab.exec(from, "docker rm -f composed");
    lab.exec(to, &format!("{RUN} --name other -p 80:80 {SLEEP}"));
    swarmctl(&lab, &retire).exits(1).says("has given port 80/tcp to the container other");
    let assert_whole = |host: &str| {
        let inside =
            "docker exec proxy busybox sh -c 'busybox cat /note /anonymous/note; echo $WORD'";
        assert_eq!(lab.exec(host, inside), "layer\nvolume\na b");
        let settings = lab.exec(host, "docker inspect proxy");
        let kept = ["unless-stopped", "edge", "db:database"];
        assert!(kept.iter().all(|it| settings.contains(it)), "{settings}");
        assert_eq!(lab.exec(host, &format!("busybox wget -qO- {}", lab.address(host))), "up");
    };

    // A program of the host has the port, which no container shows.
    lab.exec(to, "docker rm -f other; systemd-run --unit taken busybox httpd -f -p 80");
    swarmctl(&lab, &retire).exits(1).says("the plain container proxy to run on worker-1");
    swarmctl(&lab, "abort --yes").exits(0);
    assert_whole(from);

    lab.exec(to, "systemctl stop taken; docker rm proxy; docker volume prune -f; rm -r /srv/conf");
    let mut running = Running::start(command(&lab, &retire));
    running.until("s copy the plain container").signal(rustix::process::Signal::KILL);
    running.finish();
    swarmctl(&lab, "resume --yes").exits(0).says("container proxy on worker-1");
    assert_whole(to);
    assert_eq!(lab.exec(from, "docker ps -q"), "");
}

#[test]
#[ignore = "slow"]
fn growth_takes_its_own_backup_and_a_tie_by_id_is_offered_the_ways_that_keep_it() {
    let ward = Ward::new(1, 2);
    let id = &ward.ids["manager-1"];
    docker(&ward, &format!("{CREATE} --name captain --constraint node.id=={id} {SLEEP}"));
    await_running(&ward, "captain");
    swarmctl(&ward, "replace manager-1 --yes --grow-from-one")
        .exits(1)
        .says("swarmctl roll manager-1 --patch");
    swarmctl(&ward, "managers 3 worker-1 worker-2 --yes --grow-from-one").exits(0);
    assert_eq!(backups(&ward).len(), 1);

    docker(&ward, "docker node demote worker-2");
    wait_until("two are left", PATIENCE, || managers(&ward).len() == 2);
    configure(&ward, "nodes.worker-2.role = 'worker'");
    swarmctl(&ward, "backup --yes --rehearse").exits(0).says("secrets (1)");
}
