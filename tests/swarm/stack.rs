//! Replacements under a stack of the usual kind, while its web service is in use.

use rustix::process::Signal;
use swarmctl_lab::Lab;

use crate::support::*;

pub const STAND_IN_WARNING: &str = "WARNING: while worker-1 is a manager, service shop_proxy runs \
                                there too, with the Docker socket, host port 443/tcp";

/// The database numbers its rows, so a gap or a fresh start would show.
pub fn rows(lab: &Lab) -> usize {
    let rows = lab.exec("worker-2", "cat /var/lib/docker/volumes/shop_data/_data/rows");
    assert!(rows.lines().zip(1..).all(|(row, number)| row == number.to_string()), "{rows}");
    rows.lines().count()
}

#[test]
fn the_leader_is_replaced_through_a_kill_and_a_resume() {
    let lab = Lab::bare(3, 2);
    lab.deploy_stack();
    let (before, leader, rows_before) = (Before::of(&lab), lab.leader(), rows(&lab));

    let mut replace = Running::start(command(&lab, &format!("replace {leader} --yes")));
    replace.until("apply the Terraform plan").signal(Signal::KILL);
    replace.finish().says(STAND_IN_WARNING);
    swarmctl(&lab, "resume --yes").exits(0).says("overlay   traffic crosses ");

    before.assert_replaced(&lab, &[&leader]);
    lab.await_stack();
    assert!(rows(&lab) > rows_before);
}
