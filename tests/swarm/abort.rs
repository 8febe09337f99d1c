//! Undoing a replacement.

use rustix::process::Signal;
use swarmctl_lab::{Lab, Node};

use crate::support::*;

fn stop_after(lab: &Lab, step: &str) {
    let mut running = Running::start(command(lab, "replace manager-2 --yes"));
    running.until(step).signal(Signal::INT);
    running.finish().exits(1);
}

pub fn abort_restores_the_node_its_services_and_the_stand_in_while_the_old_server_exists(
    lab: &Lab,
) {
    place_on(lab, "manager-2", "solo", "--update-order start-first --update-monitor 1s", SLEEP);
    let spec = || settings_of(lab, "solo");
    let (before, old_spec, secret) = (Before::of(lab), spec(), lab.secret());
    swarmctl(lab, "abort --yes").exits(0).says("No operation is unfinished.");

    for step in ["s move service solo", "s promote the stand-in"] {
        stop_after(lab, step);
        swarmctl(lab, "abort --dry-run").exits(0).says("Aborting `replace manager-2`");
        let unanswered = swarmctl(lab, "abort").exits(1).says("Nothing was changed.");
        assert!(!unanswered.stderr.contains("swarmctl resume"), "{}", unanswered.stderr);
        assert_eq!(lock_state(lab), "parked");
        swarmctl(lab, "abort --yes").exits(0).says("Aborted: manager-2 keeps its server and key");
        before.assert_replaced(lab, &[]);
        assert_eq!(spec(), old_spec);
    }

    let (old, key) = (lab.node("manager-2"), lab.fingerprint("manager-2"));
    stop_after(lab, "s remove manager-2");
    swarmctl(lab, "abort --yes").exits(0).says("join manager-2 through");
    let rejoined = lab.node("manager-2");
    assert_eq!(Node { id: old.id.clone(), ..rejoined }, old);
    assert_eq!(
        (lab.fingerprint("manager-2"), lab.secret(), lab.node("worker-1").role),
        (key, secret, "worker".into())
    );
    assert_eq!(swarmctl(lab, "history").exits(0).stdout.matches(" aborted ").count(), 3);
}
