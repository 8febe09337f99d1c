//! Hazards that need hosts with their own clocks, or the ingress network.

use swarmctl_lab::{Lab, wait_until};

use crate::support::*;

#[test]
#[ignore = "slow"]
fn a_wrong_clock_and_a_full_ingress_network_are_refused() {
    let lab = Lab::bare_mesh(1, 1);
    let roll = "roll worker-1 --reboot always";
    swarmctl(&lab, &format!("{roll} --dry-run")).exits(0);
    lab.exec("worker-1", "date --set '3 hours ago'");
    swarmctl(&lab, &format!("{roll} --yes"))
        .exits(1)
        .says("the clock of worker-1 is 3h behind")
        .says("Nothing was changed");
    lab.exec("worker-1", "date --set '3 hours'");

    docker(&lab, "yes | docker network rm ingress");
    let create = "docker network create --driver overlay --ingress --subnet 10.99.0.0/29 small";
    wait_until("the old one is gone", PATIENCE, || lab.try_exec("manager-1", create).is_ok());
    // Two nodes, the virtual IP and two tasks take all five addresses.
    let create = CREATE.replace("dnsrr", "vip");
    docker(&lab, &format!("{create} --name site --replicas 2 --publish 8080:8080 {SLEEP}"));
    wait_until("it runs on both", PATIENCE, || hosts_running(&lab, "site").len() == 2);
    swarmctl(&lab, "drain worker-1 --yes")
        .exits(1)
        .says("the network small has 0 of 5 addresses free, and the move needs 1");
}
