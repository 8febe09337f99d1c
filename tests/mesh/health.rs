//! `health` against faults that only Docker's default networking can have.

use serde_json::{Value, json};
use swarmctl_lab::{Lab, wait_until};

use crate::support::*;

/// It is drained, so it has no task, and is on the ingress network alone.
const IDLE: &str = "worker-2";
const BUSY: &str = "worker-1";

/// Uses `--host` alone.
fn health(lab: &Lab, flags: &str) -> Ran {
    let mut command =
        command(lab, &format!("health --host manager-1 --ssh-config ssh_config {flags}"));
    command.env_remove("SWARMCTL_CONFIG");
    Running::start(command).finish()
}

fn await_healthy(lab: &Lab) {
    wait_until("the swarm is healthy", PATIENCE, || health(lab, "").code == Some(0));
}

/// Returns the message of the one fault, which must be of this kind and at these nodes.
#[track_caller]
fn only_fault(lab: &Lab, kind: &str, nodes: &[&str]) -> String {
    let report = health(lab, "--format json").exits(2).json();
    let faults = report["faults"].as_array().unwrap();
    let subjects: Value = faults.iter().map(|it| json!([it["kind"], it["nodes"]])).collect();
    assert_eq!(subjects, json!([[kind, nodes]]), "{faults:#?}");
    faults[0]["message"].as_str().unwrap().to_owned()
}

/// Runs `check` while one of Docker's iptables rules is missing, in the namespace that `enter` enters.
fn without_rule(lab: &Lab, enter: &str, table: &str, pattern: &str, check: impl FnOnce()) {
    let iptables = format!("{enter} iptables -t {table}");
    let rule = lab.exec(BUSY, &format!("{iptables} -S | grep -e '{pattern}'"));
    lab.exec(BUSY, &format!("{iptables} {}", rule.replacen("-A", "-D", 1)));
    check();
    lab.exec(BUSY, &format!("{iptables} {}", rule.replacen("-A", "-I", 1)));
}

fn a_healthy_swarm_passes_on_every_path(lab: &Lab) {
    let report = health(lab, "--format json").exits(0).json();
    assert_eq!(report["not_checked"], json!([]));
    assert_eq!(report["ports"][BUSY], json!(["80/tcp", "8080/tcp", "8082/tcp"]));
    assert_eq!(report["ports"][IDLE], json!(["8080/tcp", "8082/tcp"]));
    // Three nodes are on ingress, and two on each of the stack's overlays.
    assert_eq!(report["crossings"].as_array().unwrap().len(), 6 + 2 + 2);
}

fn dropped_overlay_traffic_is_blamed_on_its_node(lab: &Lab) {
    lab.drop_input(IDLE, "udp dport 4789");
    assert!(only_fault(lab, "overlay", &[IDLE]).ends_with("on ingress"));
    lab.heal(IDLE);

    lab.drop_input(BUSY, "meta l4proto esp");
    health(lab, "").exits(2).says("and worker-1 on shop_back").says("open IP protocol 50");
    lab.heal(BUSY);
}

fn lost_full_size_packets_and_a_small_interface_are_seen(lab: &Lab) {
    lab.drop_input(IDLE, "udp dport 4789 meta length gt 1490");
    assert!(only_fault(lab, "packet-size", &[IDLE]).contains("worker-1 to worker-2 on ingress"));
    lab.heal(IDLE);

    lab.exec(BUSY, "ip link set eth0 mtu 1450");
    let said = health(lab, "").says("eth0 on worker-1 has an MTU of 1450").says("mtu=1450");
    assert_ne!(said.code, Some(0));
    lab.exec(BUSY, "ip link set eth0 mtu 1500");
}

fn a_port_that_only_dockerd_holds_is_broken(lab: &Lab) {
    without_rule(lab, "", "nat", "--dport 8080 -j DNAT --to-destination .*:8080", || {
        lab.exec(BUSY, &format!("busybox nc {} 8080 -e true", lab.address(BUSY)));
        assert!(only_fault(lab, "port", &[BUSY]).contains("port 8080/tcp of shop_web"));
    });
}

fn a_virtual_ip_and_a_name_server_that_do_nothing_are_broken(lab: &Lab) {
    let network = docker(lab, "docker network inspect --format '{{.Id}}' shop_default");
    let address = inspected(lab, "shop_api", "/Endpoint/VirtualIPs/0/Addr");
    let address = address.as_str().unwrap().split('/').next().unwrap();
    let balancer = format!("nsenter --net=/var/run/docker/netns/lb_{network:.9}");
    without_rule(lab, &balancer, "mangle", &format!("-d {address}/"), || {
        assert!(only_fault(lab, "virtual-ip", &[BUSY]).contains("of shop_api"));
    });

    let in_each = |change: &str| {
        let script = format!(
            "for pid in $(docker inspect --format '{{{{.State.Pid}}}}' $(docker ps -q)); do
               nsenter -t $pid -n iptables {change} OUTPUT -d 127.0.0.11 -j DROP
             done"
        );
        lab.exec(BUSY, &script);
    };
    in_each("-I");
    assert!(only_fault(lab, "dns", &[BUSY]).contains("shop_agent, shop_api, shop_web"));
    in_each("-D");
}

fn blocked_gossip_is_seen_on_a_node_without_a_task(lab: &Lab) {
    lab.drop_input(IDLE, "tcp dport 7946");
    assert!(only_fault(lab, "gossip", &[IDLE]).contains("7946/tcp"));
    lab.heal(IDLE);

    lab.drop_input(IDLE, "udp dport 7946");
    wait_until("Docker has logged it", PATIENCE, || health(lab, "").code != Some(0));
    assert!(only_fault(lab, "gossip", &[IDLE]).contains("7946/udp"));
    lab.heal(IDLE);
}

fn a_container_that_docker_has_given_a_services_address_is_named(lab: &Lab) {
    let set = |to: &str| docker(lab, &format!("docker node update --availability {to} {BUSY}"));
    set("drain");
    lab.exec(BUSY, "docker stop proxy");
    wait_until("its tasks have stopped", PATIENCE, || lab.exec(BUSY, "docker ps -q").is_empty());
    lab.try_exec(BUSY, "docker start proxy").unwrap_err();
    set("active");
    wait_until("it has a task", PATIENCE, || hosts_running(lab, "shop_agent").len() == 2);
    health(lab, "").exits(2).says("docker start proxy; docker restart proxy");
    lab.exec(BUSY, "docker start proxy");
    health(lab, "").exits(2).says("proxy on worker-1 has an address on shop_default that Swarm");
    lab.exec(BUSY, "docker restart proxy");
}

#[test]
#[ignore = "slow"]
fn health_names_each_broken_path() {
    let lab = Lab::mesh(1, 2);
    docker(&lab, &format!("docker node update --availability drain {IDLE}"));
    lab.start_proxy(BUSY);
    wait_until("its tasks have stopped", PATIENCE, || lab.exec(IDLE, "docker ps -q").is_empty());
    health(&lab, "--wait shop").exits(0);
    let cases = cases![
        a_healthy_swarm_passes_on_every_path,
        dropped_overlay_traffic_is_blamed_on_its_node,
        a_port_that_only_dockerd_holds_is_broken,
        a_virtual_ip_and_a_name_server_that_do_nothing_are_broken,
        blocked_gossip_is_seen_on_a_node_without_a_task,
        lost_full_size_packets_and_a_small_interface_are_seen,
        a_container_that_docker_has_given_a_services_address_is_named,
    ];
    in_turn(&lab, cases, || await_healthy(&lab));
    await_healthy(&lab);
}
