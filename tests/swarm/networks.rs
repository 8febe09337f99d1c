//! A node that comes back: on the networks that it had, and with a working overlay.

use serde_json::{Value, json};
use swarmctl_lab::{Lab, wait_until};

use crate::support::*;

const NODE: &str = "worker-2";

fn joined_with(lab: &Lab) -> Value {
    let state = lab.exec(NODE, "cat /var/lib/docker/swarm/docker-state.json");
    let state: Value = serde_json::from_str(&state).unwrap();
    json!([state["AdvertiseAddr"], state["ListenAddr"], state["DataPathAddr"]])
}

pub fn a_node_keeps_the_addresses_that_it_joined_with(lab: &Lab) {
    let join = docker(lab, "docker swarm join-token worker | grep -- --token");
    let (old, second) = (lab.node(NODE).id, lab.second_address(NODE));
    lab.exec(NODE, "docker swarm leave");
    docker(lab, &format!("docker node rm --force {old}"));
    // Overlay traffic is dropped unless all nodes' data paths are on one network.
    lab.exec(
        NODE,
        &format!("{join} --advertise-addr eth1 --listen-addr 0.0.0.0:2400 --data-path-addr eth0"),
    );
    wait_until("it is Ready", PATIENCE, || {
        lab.nodes().iter().any(|node| node.hostname == NODE && node.state == "ready")
    });
    let flags = json!([format!("{second}:2400"), "0.0.0.0:2400", lab.address(NODE)]);
    assert_eq!(joined_with(lab), flags);

    // It is stopped once it has left, by a Terraform that will not apply.
    write_script(lab, "refusing", "[ \"$1\" != apply ] && exec terraform \"$@\"");
    with_config(lab, "terraform.command = './refusing'", || {
        swarmctl(lab, "replace worker-2 --yes").exits(1).says("leave the swarm on worker-2");
    });
    swarmctl(lab, "abort --yes").exits(0).says("join worker-2 through");
    assert_eq!(joined_with(lab), flags);

    // The new server joins by itself, with Docker's defaults.
    swarmctl(lab, "replace worker-2 --yes")
        .exits(0)
        .says(&format!("the old one used --advertise-addr {second}:2400"))
        .says("worker-2 has joined by itself on other networks")
        .says("overlay   traffic crosses ");
    assert_eq!(joined_with(lab), flags);
    assert_eq!(lab.node(NODE).availability, "active");
}

pub fn an_overlay_that_passes_nothing_stops_the_job_until_it_does(lab: &Lab) {
    configure(lab, "timeouts.plugins = '20s'");
    let cut = format!("ip saddr {} udp dport 4789", lab.address(NODE));
    let mut replace = Running::start(command(lab, "replace worker-2 --yes"));
    replace.until("s apply the Terraform plan");
    lab.drop_input("worker-1", &cut);
    replace.finish().exits(1).says("4789/udp").says("swarmctl resume --accept-unready overlay");
    lab.heal("worker-1");
    swarmctl(lab, "resume --yes").exits(0).says("to manager-1, worker-1");
}
