//! A swarmctl that is suspended as it acts, and wakes after another has taken the lock.

use rustix::process::Signal;
use swarmctl_lab::{Lab, MANAGERS, wait_until};

use crate::support::*;

/// Suspends a replacement as it announces `step`, and aborts it from another process.
fn abort_behind_its_back(lab: &Lab, step: &str) -> Running {
    let mut suspended = Running::start(command(lab, "replace manager-2 --yes"));
    suspended.until(step).signal(Signal::STOP);
    swarmctl(lab, "abort --yes").exits(0).says("Aborted: manager-2 keeps its server and key");
    suspended
}

pub fn no_step_takes_effect_after_an_abort(lab: &Lab) {
    place_on(lab, "manager-2", "solo", "--update-order start-first --update-monitor 1s", SLEEP);
    let specs = || {
        let show = "docker service inspect --format '{{json .Spec}}' solo
                    docker node inspect --format '{{.ID}} {{json .Spec}}' $(docker node ls -q | \
                    sort)";
        lab.exec("manager-1", show)
    };
    for step in [
        "s move service solo",
        "s drain manager-2",
        "s promote the stand-in",
        "s demote manager-2",
        "s remove manager-2",
    ] {
        let suspended = abort_behind_its_back(lab, step);
        let restored = specs();
        suspended.signal(Signal::CONT);
        suspended.finish().exits(1).says("this process has lost the lock");
        assert_eq!(specs(), restored, "{step}");
        assert_eq!(managers(lab), MANAGERS, "{step}");
        assert_eq!(lock_state(lab), "free");
    }
}

pub fn a_late_leave_does_not_take_a_restored_manager_out_of_a_degraded_cluster(lab: &Lab) {
    let suspended = abort_behind_its_back(lab, "s leave the swarm on manager-2");
    lab.kill("manager-3");

    suspended.signal(Signal::CONT);
    suspended.finish().exits(1);

    let role = "docker info --format '{{.Swarm.LocalNodeState}} {{.Swarm.ControlAvailable}}'";
    assert_eq!(lab.exec("manager-2", role), "active true");
    wait_until("Raft commits a write", PATIENCE, || is_writable(lab, "manager-2"));
}
