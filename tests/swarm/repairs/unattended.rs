//! What a timer must leave alone, and what the commands must not claim.

use super::*;

const TIMER: &str = "failover --unattended --after 1s";

#[test]
#[ignore = "slow"]
fn a_timer_leaves_a_node_that_is_set_aside_and_returns_no_seat_behind_a_closed_port() {
    let ward = Ward::new(3, 1);
    let aside = "docker node update --availability drain --label-add swarmctl.do-not-disrupt=true";
    docker(&ward, &format!("{aside} manager-3"));
    ward.exec("manager-3", STOP);
    await_down(&ward, "manager-3");
    swarmctl(&ward, TIMER).exits(1).says("may have been stopped on purpose");
    ward.exec("manager-3", "! systemctl is-active docker");
    assert_eq!(managers(&ward), ward.managers());
    swarmctl(&ward, "failover --yes").exits(0);
    docker(
        &ward,
        "docker node update --availability active --label-rm swarmctl.do-not-disrupt manager-3",
    );

    ward.drop_input("manager-3", "iifname eth0 tcp dport 2377");
    await_unreachable(&ward, "manager-3");
    ward.await_cause("no other node reaches its port 2377").says("open 2377/tcp");
    swarmctl(&ward, TIMER).says("worker-1 stands in");
    await_worker_certificate(&ward, "manager-3");
    swarmctl(&ward, TIMER);
    swarmctl(&ward, "failover --yes").exits(1).says("open 2377/tcp");
    assert_eq!(ward.node("manager-3").role, "worker");
    ward.heal("manager-3");
    assert_eq!(ward.follow_hints(), ["failover"]);
    ward.assert_whole(&[]);
}

#[test]
#[ignore = "slow"]
fn counts_and_names_are_true_and_the_managers_are_remembered() {
    let ward = Ward::new(3, 2);
    swarmctl(&ward, "managers 5").exits(1).says("swarmctl does not choose them");
    let swarm = ByHand::on(&ward);
    swarm.on_prod("init").exits(0);
    ward.kill("manager-1");
    swarm.swarmctl("quorum").says("manager-2").says("manager-3");
    ward.start_host("manager-1");
    wait_until("it is back", PATIENCE, || swarm.swarmctl("quorum").code == Some(0));

    docker(&ward, "docker node promote worker-1");
    wait_until("it has a seat", PATIENCE, || managers(&ward).len() == 4);
    swarm.swarmctl("quorum").says("4 of 4 managers live");
    docker(&ward, "docker node demote worker-1");
    ward.exec("manager-3", "hostname renamed");
    wait_until("it has lost the seat", PATIENCE, || managers(&ward).len() == 3);
    wait_until("the verdict is healthy", PATIENCE, || {
        swarm.swarmctl("quorum").has("healthy: 3 of 3")
    });
}
