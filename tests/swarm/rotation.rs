//! `replace --all`, and its history.

use std::fs;

use rustix::process::Signal;
use swarmctl_lab::{Lab, MANAGERS};

use crate::stack::{STAND_IN_WARNING, rows};
use crate::support::*;

#[test]
#[ignore = "slow"]
fn every_manager_is_rotated_with_the_leader_last_across_an_interruption_and_no_request_is_lost() {
    let lab = Lab::bare(3, 2);
    lab.deploy_stack();
    let (before, rows_before) = (Before::of(&lab), rows(&lab));
    let old_key = lab.fingerprint("manager-1");
    fs::create_dir(lab.dir().join("colleague")).unwrap();
    configure(&lab, "keys.distribute = ['sh', '-c', 'cat >colleague/known_hosts']");

    let traffic = lab.send_requests("worker-2");
    let mut running = Running::start(command(
        &lab,
        "replace --all --yes --ignore-backup --reason 'yearly | <b>rotation'",
    ));
    running.until("s starting to replace manager-2").until("s drain manager-3").signal(Signal::INT);
    let first = running
        .finish()
        .exits(1)
        .says(STAND_IN_WARNING)
        .says("manager-2 is replaced")
        .says("nothing has been done to manager-1 yet");
    swarmctl(&lab, "history").exits(0).says(" stopped ");
    let second = swarmctl(&lab, "replace --all --yes").exits(0);
    let requests = traffic.finish();

    println!("{} requests were sent, and {} lost", requests.sent, requests.lost.len());
    assert_eq!(requests.lost, [], "{}{}", first.stderr, second.stderr);
    assert!(requests.sent > 500, "{requests:?}");
    before.assert_replaced(&lab, &MANAGERS);
    lab.await_stack();
    assert!(rows(&lab) > rows_before);
    let past = swarmctl(&lab, "history last --format json").exits(0).json();
    let done = past["operation"]["done"].as_array().unwrap();
    assert_eq!(
        done.iter().map(|work| &work["approved"]["node"]).collect::<Vec<_>>(),
        ["manager-2", "manager-3", "manager-1"]
    );
    assert_eq!(past["status"], "done");
    swarmctl(&lab, &format!("history {}", past["operation"]["id"]))
        .exits(0)
        .says(r"| Reason | yearly \| \<b\>rotation |")
        .says("| Overrides | --ignore-backup |")
        .says(&format!("| Old fingerprint | {old_key} |"))
        .says(&format!("| New fingerprint | {} |", lab.fingerprint("manager-1")))
        .says(&format!("| New node ID | {} |", lab.node("manager-1").id))
        .says("| Plans applied | sha256:")
        .says(&format!("/runs/{} |", lab.github().runs("verify-host-keys.yml")[0].id));

    // A second machine, with only the distributed pins and Terraform's backend down, still gets in.
    configure(&lab, "state_dir = 'colleague'\nterraform.command = 'false'");
    swarmctl(&lab, "resume --yes").exits(0).says("No operation is unfinished.");
}
