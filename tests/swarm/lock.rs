//! One operation at a time.

use rustix::process::Signal;
use swarmctl_lab::Lab;

use crate::support::*;

#[test]
#[ignore = "slow"]
fn of_two_operators_who_race_one_wins_and_the_other_changes_nothing() {
    let lab = Lab::start();
    let before = Before::of(&lab);
    let targets = ["manager-2", "manager-3"];

    let racers =
        targets.map(|target| Running::start(command(&lab, &format!("replace {target} --yes"))));
    let [first, second] = racers.map(Running::finish);

    let (winner, loser) =
        if first.code == Some(0) { (targets[0], second) } else { (targets[1], first) };
    loser
        .exits(1)
        .says(&format!("has been running `replace {winner}` since"))
        .says("Nothing was changed.");
    before.assert_replaced(&lab, &[winner]);
}

#[test]
#[ignore = "slow"]
fn a_live_holder_is_not_displaced_and_a_stalled_one_is_and_then_stops() {
    let lab = Lab::start();
    let before = Before::of(&lab);
    // The first operator is held up in a check of their own, so that the lock is only renewed.
    let holder = hold_in_check(&lab, "replace manager-2 --yes");

    for rival in ["resume --yes", "abort --yes", "replace manager-3 --yes", "keys push --yes"] {
        swarmctl(&lab, rival)
            .exits(1)
            .says("the cluster is locked")
            .says("has been running `replace manager-2` since");
    }

    holder.signal(Signal::STOP);
    lab.edit_config(|config| drop(config.remove("checks")));
    swarmctl(&lab, "resume --yes").exits(0).says("waiting for the lock to be renewed or to expire");
    holder.signal(Signal::CONT);
    holder.finish().exits(1).says("this process has lost the lock");
    before.assert_replaced(&lab, &["manager-2"]);
    assert_eq!(dispatches(&lab), 1);
}
