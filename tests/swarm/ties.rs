//! Services with local data, when a job gives them further nodes to choose from.

use swarmctl_lab::{Lab, wait_until};

use crate::support::*;

pub fn a_service_is_tied_to_its_data_before_another_node_may_take_it(lab: &Lab) {
    let create = |name: &str, constraint: &str| {
        let volume = format!("--mount source={name},target=/data --constraint {constraint}");
        docker(lab, &format!("{CREATE} --name {name} {volume} {SLEEP}"));
        await_running(lab, name);
        hosts_running(lab, name).remove(0)
    };
    let home = create("postgres", "node.role==manager");
    let pin = format!("node.hostname=={home}");
    docker(lab, "docker node update --availability drain worker-2");
    assert_eq!(create("queue", "node.role==worker"), "worker-1");
    let task = || docker(lab, "docker service ps -q postgres queue");
    let tasks = task();

    // As a manager, worker-1 would lose `queue`.
    let grow = "managers 5 worker-1 worker-2 --yes";
    swarmctl(lab, grow).exits(1).says("would start elsewhere without its data");
    swarmctl(lab, "activate worker-2 --yes")
        .exits(0)
        .says("1. tie queue to its data on worker-1")
        .says("Service queue is tied to its data on worker-1");
    assert_eq!(constraints_of(lab, "postgres"), ["node.role==manager"]);
    docker(
        lab,
        "docker service update -d --no-resolve-image --constraint-rm node.role==worker queue",
    );
    swarmctl(lab, grow).exits(0).says(&format!("in its stack file: {pin}"));
    docker(lab, "docker service rollback --detach postgres");
    assert_eq!(constraints_of(lab, "postgres"), ["node.role==manager", &pin]);
    assert_eq!(task(), tasks);

    // Someone drains a node by hand, and its service starts on an empty volume.
    docker(
        lab,
        "docker service update -d --no-resolve-image --constraint-rm node.hostname==worker-1 queue",
    );
    docker(lab, "docker node update --availability drain worker-1");
    wait_until("it has moved", PATIENCE, || {
        hosts_running(lab, "queue").iter().any(|it| it != "worker-1")
    });
    swarmctl(lab, "activate worker-1 --yes").exits(1).says("without its data on worker-1");
    swarmctl(lab, "resume --yes --discard-data volume:queue").exits(0);
}

pub fn a_lent_seat_draws_no_service_away_from_its_data(lab: &Lab) {
    swarmctl(lab, "keys pull").exits(0);
    configure(lab, "power.on = ['false']");
    for (name, host) in [("postgres", "manager-1"), ("orphan", "manager-3")] {
        let options = format!("--mount source={name},target=/data --constraint node.role==manager");
        place_on(lab, host, name, &options, SLEEP);
    }
    lab.kill("manager-3");
    await_down(lab, "manager-3");

    swarmctl(lab, "failover --unattended --after 3s")
        .exits(0)
        .says("worker-1 stands in for manager-3")
        .says("Service postgres is tied to its data on manager-1");
    assert_eq!(constraints_of(lab, "postgres")[1..], ["node.hostname==manager-1"]);
    assert_eq!(constraints_of(lab, "orphan")[1..], ["node.hostname!=worker-1"]);
}
