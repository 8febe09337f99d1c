//! Promoting a worker of an older engine, once the manager that it joined through is gone.

use swarmctl_lab::{Lab, Options, wait_until};

use crate::support::*;

fn joined_through(lab: &Lab, worker: &str) -> String {
    lab.exec(worker, "cat /var/lib/docker/swarm/docker-state.json")
}

fn docker_pid(lab: &Lab, host: &str) -> String {
    lab.exec(host, "cat /var/run/docker.pid")
}

fn lose_the_first_manager(lab: &Lab) {
    lab.kill("manager-1");
    wait_until("the others have a leader", PATIENCE, || is_writable(lab, "manager-2"));
    await_down(lab, "manager-1");
}

#[test]
#[ignore = "slow"]
fn a_stand_in_enters_raft_although_the_manager_that_it_joined_through_is_gone() {
    let lab = Lab::start_with(Options { suite: "bookworm", ..Options::bare(3, 2) });
    swarmctl(&lab, "keys pull").exits(0);
    configure(&lab, "power.on = ['false']\ncluster.stand_ins = ['worker-2', 'worker-1']");
    for worker in ["worker-1", "worker-2"] {
        assert!(joined_through(&lab, worker).contains(&lab.address("manager-1")));
    }
    place_on(&lab, "worker-2", "db", "--mount type=volume,src=rows,dst=/rows", SLEEP);
    let plan = swarmctl(&lab, "replace manager-2 --dry-run").exits(0);
    assert!(!plan.stdout.contains("is restarted"), "{}", plan.stdout);

    lose_the_first_manager(&lab);
    swarmctl(&lab, "replace manager-1 --dead manager-1 --dry-run")
        .exits(0)
        .says("let db start elsewhere, without its data")
        .says("Docker on worker-1 is restarted before its promotion");

    let untouched = docker_pid(&lab, "worker-2");
    swarmctl(&lab, "failover --unattended --after 3s")
        .exits(0)
        .says("restart Docker on worker-1")
        .says("worker-1 stands in for manager-1");
    assert_eq!(managers(&lab), ["manager-2", "manager-3", "worker-1"]);
    assert_eq!(lab.node("worker-1").state, "ready");
    assert_eq!(docker_pid(&lab, "worker-2"), untouched);
    assert_eq!(hosts_running(&lab, "db"), ["worker-2"]);
}

#[test]
#[ignore = "slow"]
fn a_worker_that_its_promotion_has_thrown_out_of_the_swarm_is_brought_into_raft() {
    let lab = Lab::start_with(Options { suite: "bookworm", ..Options::bare(3, 1) });
    swarmctl(&lab, "keys pull").exits(0);
    configure(&lab, "power.on = ['false']");
    lose_the_first_manager(&lab);

    // The flag skips the restart beforehand, as if the manager had gone just after the look.
    let ran = swarmctl(&lab, "replace manager-1 --dead manager-1 --ignore-engine-bugs --yes");

    let said = ran.exits(0).stderr;
    let at = |step| said.find(step).unwrap_or_else(|| panic!("no {step:?} in:\n{said}"));
    assert!(at("s promote the stand-in worker-1") < at("s restart Docker on worker-1"), "{said}");
    assert!(at("s restart Docker on worker-1") < at("s apply the Terraform plan"), "{said}");
    assert!(!said.contains("going on without a stand-in"), "{said}");
    wait_until("it is a Ready worker again", PATIENCE, || {
        let node = lab.node("worker-1");
        node.state == "ready" && node.reachability.is_none()
    });
}
