//! The maintenance window, and interruptions.

use rustix::process::Signal;
use swarmctl_lab::{Lab, wait_until};

use crate::support::*;

#[test]
#[ignore = "slow"]
fn no_demotion_starts_late_and_the_same_command_goes_on_after_each_stop() {
    let lab = Lab::start();
    let before = Before::of(&lab);

    with_config(&lab, "window = { length = '20ms', reserve = '10ms' }", || {
        swarmctl(&lab, "replace manager-2 --yes")
            .exits(1)
            .says("warning: The maintenance window has run out")
            .says("too little to take a node out");
    });
    assert_eq!(lab.node("manager-2").role, "manager");
    wait_until("the overrun is posted", PATIENCE, || {
        lab.github().messages().iter().any(|message| message.contains("has run out"))
    });

    let mut running = Running::start(command(&lab, "replace manager-2 --yes"));
    running.until("s remove manager-2").signal(Signal::INT);
    running.finish().exits(1).says("error: interrupted").says("`replace manager-2` is unfinished");
    assert_eq!(lock_state(&lab), "parked");

    swarmctl(&lab, "replace manager-2 --yes").exits(0);
    before.assert_replaced(&lab, &["manager-2"]);
}
