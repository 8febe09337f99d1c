//! Services that have their only replica on the target.

use swarmctl_lab::{Lab, all_hosts, wait_until};

use crate::support::*;

/// Takes a second to start serving, and says so through its health check, as real services do.
const SERVER: &str =
    "shell:1 sh -c 'busybox sleep 1; echo ok >/index.html; exec busybox httpd -f -p 8080 -h /'";
const OPTIONS: &str = "--network lab --update-order start-first --update-monitor 1s";

/// One line for each try: whether any replica that DNS lists answered.
const PROBE: &str = r#"while :; do
  result=down
  for address in $(busybox nslookup -type=a tasks.shop 127.0.0.11 | busybox awk "/^Address: / { print \$2 }"); do
    if busybox timeout 4  busybox wget -q -O /dev/null "http://$address:8080/"; then result=up; break; fi
  done
  echo $result
  busybox usleep 50000
done"#;

/// How many of the probe's tries found no replica while `change` ran.
fn misses_during(lab: &Lab, change: impl FnOnce()) -> usize {
    let log = || lab.exec("worker-2", "docker logs probe 2>/dev/null");
    let await_service = || {
        let seen = log().lines().count();
        wait_until("the probe is served", PATIENCE, || {
            log().lines().count() > seen + 10 && log().ends_with("up\nup\nup\nup\nup")
        });
        log().matches("down").count()
    };
    let before = await_service();
    change();
    await_service() - before
}

pub fn a_start_first_service_keeps_serving_where_a_plain_drain_stops_it(lab: &Lab) {
    configure(lab, "cluster.remote_volume_plugins = ['lab-volumes']");
    let healthy = "--health-cmd 'busybox wget -q -O /dev/null http://127.0.0.1:8080/' \
                   --health-interval 300ms --health-start-period 30s";
    // The health check needs a shell, which the lab's image lacks.
    for host in all_hosts() {
        lab.exec(
            host,
            "mkdir -p /tmp/image/bin; cd /tmp/image; cp /usr/bin/busybox bin; ln -s busybox \
             bin/sh; tar -c bin | docker import - shell:1",
        );
    }
    place_on(lab, "manager-2", "shop", &format!("{OPTIONS} {healthy}"), SERVER);
    place_on(lab, "manager-2", "queue", "", SLEEP);
    place_on(
        lab,
        "manager-2",
        "db",
        "--update-order start-first --mount src=db,dst=/data,volume-driver=lab-volumes",
        SLEEP,
    );
    lab.exec(
        "worker-2",
        &format!("docker run -d --name probe --network lab shell:1 sh -c '{PROBE}'"),
    );
    let spec = || settings_of(lab, "shop");
    let old_spec = spec();

    let misses = misses_during(lab, || {
        swarmctl(lab, "replace manager-2 --yes")
            .exits(0)
            .says(
                "OUTAGE of queue: down until it has started elsewhere: its update order is \
                 stop-first",
            )
            .says("OUTAGE of db: down until it has started elsewhere: its volume must detach first")
            .says("s move service shop off manager-2");
    });
    assert_eq!(misses, 0);
    assert_eq!(spec(), old_spec);

    let host = lab.exec(
        "manager-1",
        "docker service ps shop --filter desired-state=running --format '{{.Node}}'",
    );
    let misses = misses_during(lab, || {
        lab.exec("manager-1", &format!("docker node update --availability drain {host}"));
        wait_until("its task has stopped", PATIENCE, || {
            lab.exec(&host, "docker ps -q --filter name=shop").is_empty()
        });
    });
    assert!(misses > 0);
}
