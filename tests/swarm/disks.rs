//! What counts as data on a disk, and what a name in `--discard-data` gives up.

use rustix::process::Signal;
use swarmctl_lab::{Lab, WORKERS};

use crate::support::*;

const REPLACE: &str = "replace manager-2 --yes";

fn bind(source: &str, target: &str) -> String {
    format!("--mount type=bind,src={source},dst={target}")
}

/// Installs the lab's plugin once more, under the name that Hetzner's plugin has.
fn install_as_hetzner(lab: &Lab, host: &str) {
    lab.exec(
        host,
        "id=$(docker plugin inspect -f '{{.Id}}' lab-volumes); mkdir /tmp/plugin
         cp /usr/local/lib/lab/plugin/config.json /tmp/plugin
         cp -ax /var/lib/docker/plugins/$id/rootfs /tmp/plugin; touch /tmp/plugin/rootfs/other
         docker plugin create hetzner /tmp/plugin; docker plugin enable hetzner",
    );
}

pub fn a_replacement_destroys_only_what_is_named_or_lives_on_elsewhere(lab: &Lab) {
    let system = ["/", "/var/run/docker.sock", "/var/lib/docker/volumes", "/sys/kernel"];
    let mounts = system.map(|path| bind(path, &format!("/host{path}-"))).join(" ");
    docker(lab, &format!("{CREATE} --name portainer --mode global {mounts} {SLEEP}"));
    install_as_hetzner(lab, "manager-2");
    lab.exec("manager-2", "docker volume create --driver hetzner in-the-cloud");
    await_running(lab, "portainer");
    swarmctl(lab, &format!("{REPLACE} --dry-run")).exits(0);

    let keys = bind("/srv/keys", "/keys") + ",readonly";
    docker(lab, &format!("{CREATE} --name signer --replicas 0 {keys} {SLEEP}"));
    lab.exec("worker-1", "mkdir /srv/keys; echo another >/srv/keys/key");
    lab.exec(
        "manager-2",
        &format!(
            "mkdir /srv/keys; echo secret >/srv/keys/key
             docker volume create --driver lab-volumes on-the-host
             docker volume create db; docker create --name db {SLEEP}"
        ),
    );
    swarmctl(lab, &format!("{REPLACE} --discard-data db"))
        .exits(1)
        .says("local volume on-the-host would be destroyed with manager-2")
        .says("cluster.remote_volume_plugins")
        .says("read-only bind mount /srv/keys (used by signer) would be destroyed")
        .says("--discard-data container:db")
        .says("--discard-data volume:db")
        .says("Nothing was changed");

    lab.exec("worker-2", "mkdir /srv/keys; echo secret >/srv/keys/key");
    configure(lab, "cluster.remote_volume_plugins = ['lab-volumes']");
    let refused = swarmctl(lab, &format!("{REPLACE} --discard-data container:db")).exits(1);
    let flags: Vec<_> = refused.stderr.split("--discard-data ").skip(1).collect();
    assert!(flags.iter().any(|it| it.starts_with("volume:db")), "{}", refused.stderr);
    assert_eq!(refused.stderr.matches("would be destroyed").count(), 1, "{}", refused.stderr);
    let both = "--discard-data container:db --discard-data volume:db";
    swarmctl(lab, &format!("{REPLACE} {both} --dry-run"))
        .exits(0)
        .says("DESTROYED with manager-2: plain container db")
        .says("DESTROYED with manager-2: local volume db");
}

pub fn what_would_stop_a_move_half_way_is_known_beforehand_and_the_erase_covers_every_folder(
    lab: &Lab,
) {
    let [to, from] = WORKERS;
    assert_eq!(lab.exec(from, "find /dev -type b"), "");
    lab.exec(
        from,
        &format!(
            "mkdir -p /etc/panel/traefik /var/lib/swarmctl; head -c 2M /dev/urandom >/etc/panel/db
             echo secrets >/var/lib/swarmctl/copy.tar.gz
             docker run -d --name proxy --net none -v /etc/panel/traefik:/conf {SLEEP}"
        ),
    );
    let pinned = format!("--constraint node.hostname=={from}");
    docker(lab, &format!("{CREATE} --name panel {pinned} {} {SLEEP}", bind("/etc/panel", "/p")));
    await_running(lab, "panel");
    let retire = format!("retire {from} --move-to {to} --discard-data proxy --yes");
    let refuses = |why: &str| {
        swarmctl(lab, &retire).exits(1).says(why).says("Nothing was changed");
        assert_eq!(hosts_running(lab, "panel"), [from]);
    };
    refuses("run `docker stop proxy` on worker-2");
    lab.exec(from, "docker stop -t 0 proxy");
    lab.exec(to, "mkdir /etc/panel; mount -t tmpfs none /etc/panel");
    refuses("worker-1 has a mount point at /etc/panel");
    lab.exec(to, "umount /etc/panel");

    configure(lab, "retire.erase = ['find', '/var/lib/docker', '-xdev', '-type', 'f', '-delete']");
    let ran = swarmctl(lab, &retire)
        .exits(1)
        .says("DESTROYED with worker-2: plain container proxy")
        .says("the canary /etc/panel/db is still there")
        .says("make `retire.erase` erase /var/lib/docker, /etc/panel,");
    assert!(!ran.stderr.contains("DESTROYED with worker-2: writable"), "{}", ran.stderr);
    assert_eq!(hosts_running(lab, "panel"), [to]);
    let held = "cd /etc/panel; ls; sha256sum db";
    assert_eq!(lab.exec(to, held), lab.exec(from, held));

    docker(lab, "docker service rm panel");
    swarmctl(lab, "resume --yes").exits(1).says("the canary /etc/panel/db is still there");
    let erase = "find /var/lib/docker /etc/panel -xdev -type f -delete";
    configure(lab, &format!("retire.erase = ['sh', '-c', '{erase}']"));
    swarmctl(lab, "resume --yes").exits(0).says("disk      erased");
    assert_eq!(lab.exec(from, "grep -rl secrets /var/lib/swarmctl || true"), "");
}

pub fn links_are_followed_and_an_abort_takes_back_a_service_that_did_not_start(lab: &Lab) {
    let [to, from] = WORKERS;
    lab.exec(
        from,
        "mkdir -p /srv/app /mnt/big /data/x; date | tee /srv/app/a /mnt/big/b >/data/x/c
         ln -s /mnt/big /srv/app/uploads; ln -s /srv/app /srv/link; ln -s /data/x /run/x",
    );
    let pinned = format!("--constraint node.hostname=={from}");
    for (name, source) in [("alias", "/srv/link"), ("below-run", "/run/x")] {
        let mount = bind(source, "/data");
        docker(lab, &format!("{CREATE} --name {name} --replicas 0 {pinned} {mount} {SLEEP}"));
    }
    // Its program is missing on the other node, which nothing shows beforehand.
    lab.exec(from, "mkdir /opt/tools; cp /bin/busybox /opt/tools");
    lab.exec(to, "mkdir /opt/tools");
    configure(lab, "cluster.ignore_data = ['/opt/tools']");
    let mounts = ["/opt/tools", "/srv/app", "/srv/app/uploads"];
    let mounts = mounts.map(|path| bind(path, &format!("/{}", path.replace('/', "")))).join(" ");
    let program = "app:1 /opttools/busybox sleep 1d";
    docker(lab, &format!("{CREATE} --init=false --name app {pinned} {mounts} {program}"));
    await_running(lab, "app");
    swarmctl(lab, &format!("replace {from} --dry-run")).exits(1).says("--discard-data /run/x");
    let retire = format!("retire {from} --move-to {to} --yes");
    swarmctl(lab, &retire).exits(1).says("its files are also those of /srv/app");

    docker(lab, "docker service rm alias below-run");
    let mut running = Running::start(command(lab, &retire));
    running.until("waiting for service app to run").signal(Signal::INT);
    running.finish().exits(1);
    assert_eq!(lab.exec(to, "cat /srv/app/uploads/b"), lab.exec(from, "cat /mnt/big/b"));
    swarmctl(lab, "abort --yes").exits(0);
    await_running(lab, "app");
    assert_eq!(hosts_running(lab, "app"), [from]);
}
