//! `health` on hosts without iptables or IPVS. tests/mesh has Docker's default networking.

use serde_json::json;
use swarmctl_lab::{Lab, wait_until};

use crate::support::*;

const HTTPD: &str = "app:1 /bin/busybox httpd -f -p 8080";

fn await_healthy(lab: &Lab) {
    wait_until("the swarm is healthy", PATIENCE, || swarmctl(lab, "health").code == Some(0));
}

pub fn ordinary_shapes_raise_no_alarm_and_real_faults_are_named(lab: &Lab) {
    docker(
        lab,
        &format!(
            "docker network create --driver overlay --internal inner
             {CREATE} --name everywhere --mode global --network inner --network lab \
               --publish mode=host,published=81,target=8080 {HTTPD}
             {CREATE} --name idle --replicas 0 {SLEEP}
             {CREATE} --name job --mode replicated-job app:1 /bin/busybox true
             {CREATE} --name once --restart-condition on-failure app:1 /bin/busybox true"
        ),
    );
    let run = "docker run --detach --init --restart always";
    lab.exec(
        "worker-1",
        &format!(
            "{run} --name proxy --publish 80:8080 --publish 53:53/udp {HTTPD}
             {run} --name parked {SLEEP} && docker stop parked"
        ),
    );
    await_healthy(lab);
    let report = swarmctl(lab, "health --format json").exits(0).json();
    assert_eq!(report["ports"]["worker-1"], json!(["80/tcp", "81/tcp"]));
    assert_eq!(report["services"]["everywhere"], json!({ "serving": 3, "wanted": 3 }));
    assert_eq!(report["not_checked"][0]["what"], "port 53/udp");
    let crossings = report["crossings"].as_array().unwrap();
    assert_eq!(crossings.iter().filter(|it| it["network"] == "inner").count(), 6);

    // docker-proxy accepts a connection to `deaf` all the same.
    lab.exec(
        "worker-1",
        &format!(
            "{run} --name deaf --publish 82:8080 {SLEEP}
             {run} --name clashing --publish 80:8080 {SLEEP} || true"
        ),
    );
    docker(lab, &format!("{CREATE} --name homeless --constraint node.labels.no==such {SLEEP}"));
    swarmctl(lab, "health")
        .exits(2)
        .says("3 faults")
        .says("service homeless runs 0 of 1 replicas: no suitable node")
        .says("container clashing on worker-1 should run, and does not")
        .says("port 82/tcp leads to port 8080 of deaf, where nothing listens on worker-1");
    lab.exec("worker-1", "docker rm --force deaf clashing");
    docker(lab, "docker service rm homeless");

    lab.drop_input("worker-2", "udp dport 4789");
    swarmctl(lab, "health")
        .exits(2)
        .says("1 fault")
        .says("no traffic passes between worker-2 and manager-1, worker-1 on ingress, inner, lab");
    lab.heal("worker-2");

    without_tools(lab);
    lab.exec("worker-1", "docker rm --force proxy parked");
    docker(lab, "docker service rm everywhere idle job once");
}

/// BusyBox can stand in for bash, and a host that has neither is not called healthy.
fn without_tools(lab: &Lab) {
    let tools = "nc ping nslookup";
    // The login's shell keeps working under another name.
    lab.exec(
        "worker-1",
        "cp /usr/bin/bash /opt/bash; sed -i '/^root:/s|:[^:]*$|:/opt/bash|' /etc/passwd
         mv /usr/bin/bash /opt/hidden",
    );
    swarmctl(lab, "health").exits(3).says("on worker-1: neither bash nor ping is installed");
    lab.exec(
        "worker-1",
        &format!("for it in {tools}; do ln -s /bin/busybox /usr/local/bin/$it; done"),
    );
    swarmctl(lab, "health").exits(0);
    lab.exec(
        "worker-1",
        &format!(
            "mv /opt/hidden /usr/bin/bash; sed -i 's|/opt/bash|/bin/bash|' /etc/passwd
             cd /usr/local/bin && rm {tools}"
        ),
    );
}

pub fn a_wait_ends_a_deploy_and_fails_only_for_its_own_rollback(lab: &Lab) {
    let update = "docker service update --detach --no-resolve-image";
    let rolls_back = "--update-failure-action rollback --update-monitor 3s --rollback-monitor 1s";
    docker(lab, &format!("{CREATE} --name site {rolls_back} {SLEEP}"));
    swarmctl(lab, "health --wait").exits(0).says("the deploy of site has ended, and works");

    docker(lab, &format!("{update} --args '/bin/busybox false' site"));
    swarmctl(lab, "health --wait")
        .exits(2)
        .says("the deploy of site has failed")
        .says("the last update of service site was rolled back: task: non-zero exit (1)");
    swarmctl(lab, "health").exits(1).says("was rolled back");

    docker(lab, &format!("{update} --force web"));
    swarmctl(lab, "health --wait").exits(0).says("apart from this deploy: the last update of");
    swarmctl(lab, "health --wait site").exits(2);
    swarmctl(lab, "health --wait sight").exits(3).says("no stack or service named sight");

    docker(lab, &format!("{update} --constraint-add node.labels.no==such site"));
    swarmctl(lab, "health --wait --timeout 3s").exits(2).says("has not ended in time");
    docker(lab, "docker service rm site");
}

pub fn a_service_that_has_left_its_volume_is_named_until_it_is_back(lab: &Lab) {
    let writes = "app:1 /bin/busybox sh -c 'echo row >/rows/one; exec /bin/busybox sleep 1d'";
    place_on(lab, "worker-2", "db", "--mount source=rows,target=/rows", writes);
    await_healthy(lab);
    docker(lab, "docker node update --availability drain worker-2");
    swarmctl(lab, "health --wait db").exits(2).says("and left its data on worker-2 (rows)");

    docker(
        lab,
        "docker node update --availability active worker-2
         docker service update --detach --no-resolve-image --constraint-add node.hostname==worker-2 db",
    );
    swarmctl(lab, "health --wait db").exits(0);
}

#[test]
#[ignore = "slow"]
fn an_operation_waits_for_gossip_that_a_node_has_missed() {
    let lab = &Lab::sized(1, 2);
    let peers = |host: &str, network: &str| {
        lab.exec(host, &format!("docker network inspect {network} --format '{{{{len .Peers}}}}'"))
    };
    docker(lab, &format!("{CREATE} --name spread --network lab --replicas 3 {SLEEP}"));
    await_healthy(lab);
    // A full exchange of state may come in between by chance, and leave nothing to wait for.
    let has_waited = (0..5).any(|round| {
        let name = format!("missed{round}");
        let run = format!("docker run --detach --name {name} --network {name} {SLEEP}");
        docker(lab, &format!("docker network create --driver overlay --attachable {name}"));
        lab.exec("worker-1", &run);
        lab.drop_input("worker-1", "udp dport 7946");
        lab.exec("worker-2", &format!("{run} && sleep 1.5"));
        lab.heal("worker-1");

        let ran = swarmctl(lab, "drain manager-1 --dry-run").exits(0);
        assert_eq!(peers("worker-1", &name), "2");
        ran.stderr.contains("waiting for the nodes to hear of each other by gossip")
    });
    assert!(has_waited);
}
