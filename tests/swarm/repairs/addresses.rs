//! Nodes whose addresses change. The swarm is on the second network, so that SSH still works.

use swarmctl_lab::Options;

use super::*;

fn on_second_network(managers: usize, workers: usize) -> Ward {
    let lab = Lab::start_with(Options { second_network: true, ..Options::bare(managers, workers) });
    lab.hosts().for_each(|host| drop(lab.exec(host, "docker swarm leave --force")));
    let init =
        "docker swarm init --advertise-addr eth1 >/dev/null; docker info -f {{.Swarm.Cluster.ID}}";
    configure(&lab, &format!("cluster.id = '{}'", docker(&lab, init)));
    for host in lab.hosts().skip(1) {
        let role = host.split('-').next().unwrap();
        let join = docker(&lab, &format!("docker swarm join-token {role} | grep -- --token"));
        lab.exec(host, &format!("{join} --advertise-addr eth1"));
    }
    lab.hosts().for_each(|host| {
        drop(docker(&lab, &format!("docker node update --label-add zone=one {host}")))
    });
    wait_until("all are Ready", PATIENCE, || lab.nodes().iter().all(|it| it.state == "ready"));
    Ward::of(lab)
}

fn renumber(ward: &Ward, hosts: &[&str], spare: u8) {
    hosts.iter().for_each(|host| drop(ward.exec(host, STOP)));
    for host in hosts {
        ward.renumber(host, spare);
        ward.exec(host, "systemctl reset-failed; systemctl start --no-block docker");
    }
}

#[test]
#[ignore = "slow"]
fn one_manager_moves_and_then_all_nodes_do() {
    let ward = on_second_network(3, 1);
    renumber(&ward, &["manager-3"], 1);
    ward.assert_agreed("the address of manager-3 has changed", "swarmctl rejoin manager-3");
    assert_eq!(ward.follow_hints(), ["rejoin manager-3"]);
    ward.assert_whole(&[]);

    renumber(&ward, &Vec::from_iter(ward.hosts()), 2);
    ward.await_cause("the address of manager-1 has changed");
    assert_eq!(ward.follow_hints(), ["rejoin manager-1"]);
    ward.assert_whole(&[]);
}

#[test]
#[ignore = "slow"]
fn a_sole_manager_moves_and_its_worker_follows() {
    let ward = on_second_network(1, 1);
    renumber(&ward, &["manager-1"], 1);
    ward.await_cause("the address of manager-1 has changed");
    assert_eq!(ward.follow_hints(), ["rejoin manager-1"]);
    ward.assert_whole(&[]);
}
