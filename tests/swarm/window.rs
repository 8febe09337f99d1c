//! The maintenance window, and interruptions.

use std::fs;

use rustix::process::Signal;
use swarmctl_lab::{Lab, wait_until};

use crate::support::*;

pub fn no_demotion_starts_late_and_the_same_command_goes_on_while_a_second_machine_watches(
    lab: &Lab,
) {
    let before = Before::of(lab);
    let second = |options: &str| swarmctl(lab, &format!("quorum --state-dir second {options}"));
    second("").exits(0);
    let stale = fs::read(lab.dir().join("second/known_hosts")).unwrap();

    with_config(lab, "window = { length = '20ms', reserve = '10ms' }", || {
        swarmctl(lab, "replace manager-2 --yes")
            .exits(1)
            .says("warning: The maintenance window has run out")
            .says("too little to take a node out");
    });
    assert_eq!(lab.node("manager-2").role, "manager");
    wait_until("the overrun is posted", PATIENCE, || {
        lab.github().messages().iter().any(|message| message.contains("has run out"))
    });

    let mut running = Running::start(command(lab, "replace manager-2 --yes"));
    running.until("s remove manager-2").signal(Signal::INT);
    running.finish().exits(1).says("error: interrupted").says("`replace manager-2` is unfinished");
    assert_eq!(lock_state(lab), "parked");

    add_slow_check(lab);
    let holder = Running::start(command(lab, "replace manager-2 --yes"));
    await_slow_check(lab);
    second("--quiet").exits(0).says("has been running `replace manager-2` since");
    holder.signal(Signal::INT);
    holder.finish().exits(1);
    second("--quiet").exits(1).says("`replace manager-2` is unfinished").says("swarmctl resume");
    fs::write(lab.dir().join("go"), "").unwrap();
    swarmctl(lab, "replace manager-2 --yes").exits(0);
    before.assert_replaced(lab, &["manager-2"]);

    fs::write(lab.dir().join("second/known_hosts"), stale).unwrap();
    write_script(lab, "hangs", "exec sleep 100");
    configure(lab, "terraform.command = './hangs'");
    second("").exits(1).says("wrong host key: manager-2").says("--known-hosts FILE");
    fs::write(lab.dir().join("secret"), lab.secret()).unwrap();
    second("--known-hosts secret").exits(0);
    fs::write(lab.dir().join("other"), format!("other {}", lab.host_key("worker-1"))).unwrap();
    second("--known-hosts other").exits(3).says("no line has a node's name");
}

pub fn an_approved_roll_is_parked_once_a_later_nodes_plan_costs_more(lab: &Lab) {
    let digest = |line: &str| {
        let plan = swarmctl(lab, &format!("{line} --dry-run --format json")).exits(0).json();
        plan["plan_digest"].as_str().unwrap().to_owned()
    };
    let roll = "roll worker-1 worker-2 --accept-outage late --run \
                'touch /run/begun; until [ -e /run/go ]; do sleep 0.2; done'";
    lab.exec("worker-2", "touch /run/go");
    let approved = digest(roll);
    let mut running = Running::start(command(lab, &format!("{roll} --expect-plan {approved}")));
    running.until("waiting for the command on worker-1");
    docker(lab, &format!("{CREATE} --name late --constraint node.hostname==worker-2 {SLEEP}"));
    await_running(lab, "late");
    lab.exec("worker-1", "touch /run/go");

    running.finish().exits(1).says("the plan for worker-2 has changed since it was approved");
    assert_eq!(lock_state(lab), "parked");
    swarmctl(lab, &format!("resume --expect-plan {approved}")).exits(1).says("no longer");
    assert!(lab.try_exec("worker-2", "test -e /run/begun").is_err());
    swarmctl(lab, &format!("resume --expect-plan {}", digest("resume"))).exits(0);
    lab.exec("worker-2", "test -e /run/begun");
}
