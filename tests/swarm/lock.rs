//! One operation at a time.

use rustix::process::Signal;
use swarmctl_lab::{Lab, wait_until};

use crate::support::*;

pub fn of_two_operators_who_race_one_wins_and_is_displaced_only_once_it_stalls(lab: &Lab) {
    let (before, dispatched) = (Before::of(lab), dispatches(lab));
    // The winner is held up in a check of their own, so that the lock is only renewed.
    add_slow_check(lab);
    std::fs::write(lab.dir().join("before"), "").unwrap();
    let mut racers = ["manager-2", "manager-3"]
        .map(|target| (target, Running::start(command(lab, &format!("replace {target} --yes")))));
    await_slow_check(lab);
    wait_until("one has given up", PATIENCE, || racers.iter_mut().any(|(_, run)| run.has_ended()));
    if racers[0].1.has_ended() {
        racers.reverse();
    }
    let [(replaced, holder), (spared, loser)] = racers;
    let held = format!("has been running `replace {replaced}` since");
    loser.finish().exits(1).says(&held).says("Nothing was changed.");

    let other = format!("replace {spared} --yes");
    for rival in ["resume --yes", "abort --yes", &other, "keys push --yes"] {
        swarmctl(lab, rival).exits(1).says("the cluster is locked").says(&held);
    }

    holder.signal(Signal::STOP);
    lab.edit_config(|config| drop(config.remove("checks")));
    swarmctl(lab, "resume --yes").exits(0).says("waiting for the lock to be renewed or to expire");
    holder.signal(Signal::CONT);
    holder.finish().exits(1).says("this process has lost the lock");
    before.assert_replaced(lab, &[replaced]);
    assert_eq!(dispatches(lab), dispatched + 1);
}
