//! Things that fail in the middle of a replacement.

use swarmctl_lab::github_stand_in::Fault as Outage;
use swarmctl_lab::{Fault, Lab};

use crate::support::*;

pub fn a_second_manager_killed_mid_window_leaves_the_cluster_writable_and_repairable(lab: &Lab) {
    let before = Before::of(lab);
    configure(lab, "timeouts.raft = '30s'");

    let mut running = Running::start(command(lab, "replace manager-2 --yes"));
    running.until("s apply the Terraform plan");
    lab.kill("manager-3");
    assert!(is_writable(lab, "manager-1"));
    running.finish().exits(1).says("swarmctl replace manager-3 --dead manager-3");

    assert_eq!(
        managers(lab),
        ["manager-1", "manager-3", "worker-1"],
        "a fourth member would put the majority at risk"
    );
    assert!(is_writable(lab, "manager-1"));
    swarmctl(lab, "replace manager-3 --dead manager-3 --yes").exits(0);
    swarmctl(lab, "resume --yes").exits(0);
    before.assert_replaced(lab, &["manager-2", "manager-3"]);
}

pub fn a_stand_in_that_hangs_on_joining_does_not_cost_a_degraded_cluster_its_quorum(lab: &Lab) {
    let before = Before::of(lab);
    configure(lab, "timeouts.raft = '24s'");
    lab.drop_input("worker-1", "tcp dport 2377");
    lab.kill("manager-3");
    await_unreachable(lab, "manager-3");

    let mut running = Running::start(command(lab, "replace manager-3 --dead manager-3 --yes"));
    running
        .until("s remove manager-3")
        .until("s promote the stand-in")
        .until("going on without a stand-in");
    assert!(is_writable(lab, "manager-1"));
    running
        .finish()
        .exits(1)
        .says("worker-1 is promoted but not yet in Raft")
        .says("stop Docker on worker-1");

    assert_eq!(managers(lab), ["manager-1", "manager-2"]);
    assert!(is_writable(lab, "manager-1"));
    lab.exec("worker-1", "systemctl stop docker.socket docker");
    lab.heal("worker-1");
    lab.exec("worker-1", "systemctl start docker");
    configure(lab, "timeouts.raft = '2m'");
    swarmctl(lab, "resume --yes").exits(0);
    before.assert_replaced(lab, &["manager-3"]);
}

pub fn a_create_that_fails_is_explained_and_resumed_even_if_the_lock_is_then_deleted(lab: &Lab) {
    let (before, secret) = (Before::of(lab), lab.secret());
    log_applies(lab);
    lab.set_fault(Fault::CreationFails);

    swarmctl(lab, "replace manager-2 --yes --no-stand-in")
        .exits(1)
        .says("sold-out")
        .says("one more failed manager would cost the quorum");

    assert_eq!((lab.secret(), lock_state(lab)), (secret, "parked".into()));
    swarmctl(lab, "abort --yes").exits(1).says("it is too late to abort");
    lab.clear_fault();
    let mut running = Running::start(command(lab, "resume --yes"));
    running.until("s apply the Terraform plan");
    lab.exec("manager-1", "docker config rm swarmctl-lock");
    running
        .finish()
        .exits(1)
        .says("create module.swarm.docker_container.manager[1]")
        .says("has been deleted")
        .says("on this machine: swarmctl resume");
    swarmctl(lab, "resume --yes").exits(0).says("Replaced manager-2");
    before.assert_replaced(lab, &["manager-2"]);
    assert_eq!(keys_made(lab), 1);
}

pub fn github_down_at_the_push_delays_no_promotion_and_no_dispatch_is_repeated(lab: &Lab) {
    let (before, secret, github) = (Before::of(lab), lab.secret(), lab.github());
    let dispatched = dispatches(lab);

    with_config(lab, "timeouts.retry = '8s'", || {
        let mut replace = Running::start(command(lab, "replace manager-2 --yes"));
        replace.until("s drain manager-2");
        github.inject_until_cleared("PUT", "/secrets/", Outage::Status(503));
        replace
            .finish()
            .exits(1)
            .says("503")
            .says("until the new key is pushed")
            .says("swarmctl resume");
    });

    before.assert_cluster(lab, &["manager-2"]);
    assert_eq!((lab.secret(), lock_state(lab)), (secret, "parked".into()));
    github.clear_faults();
    github.inject("PUT", "/secrets/", Outage::RetryAfter { status: 429, seconds: 2 }, 2);
    github.inject("PUT", "/secrets/", Outage::RateLimit { status: 403, reset_in_seconds: 3 }, 1);
    github.inject("GET", "/runs", Outage::Status(502), 2);
    github.inject("POST", "/dispatches", Outage::LostReply, 1);
    // Too short for the minute that swarmctl waits when it finds no reset time.
    configure(lab, "timeouts.retry = '55s'");
    swarmctl(lab, "resume --yes").exits(0).says("trying again").says("403 API rate limit exceeded");
    before.assert_replaced(lab, &["manager-2"]);
    assert_eq!(dispatches(lab), dispatched + 1);
}
