//! `failover --unattended`.

use swarmctl_lab::{Lab, MANAGERS, wait_until};

use crate::support::*;

const UNATTENDED: &str = "failover --unattended --after 3s";

fn assert_silent(ran: Ran) {
    let ran = ran.exits(0);
    assert_eq!(format!("{}{}", ran.stdout, ran.stderr), "");
}

/// Pulls the pins, and lets no power command bring a server back.
fn strand(lab: &Lab) {
    swarmctl(lab, "keys pull").exits(0);
    configure(lab, "power.on = ['false']");
}

#[test]
fn a_lost_managers_seat_is_lent_once_by_two_machines_and_goes_back_when_it_returns() {
    let lab = Lab::bare(3, 1);
    strand(&lab);
    let before = Before::of(&lab);
    configure(&lab, "terraform.command = 'false'");
    assert_silent(swarmctl(&lab, UNATTENDED));

    lab.drop_input("manager-3", "tcp dport 22");
    swarmctl(&lab, UNATTENDED).exits(1).says("nothing is done unattended: cannot see");
    lab.heal("manager-3");

    lab.kill("manager-3");
    await_unreachable(&lab, "manager-3");
    let elsewhere = format!("{UNATTENDED} --config {}", on_another_machine(&lab));
    let runs = [UNATTENDED, &elsewhere].map(|line| Running::start(command(&lab, line)));
    let said = runs.map(|run| run.finish().stderr).concat();
    assert_eq!(said.matches("s promote the stand-in worker-1").count(), 1, "{said}");
    assert_eq!(managers(&lab), ["manager-1", "manager-2", "worker-1"]);
    assert!(
        lab.github().messages().iter().any(|it| it.contains("worker-1 stands in for manager-3"))
    );
    swarmctl(&lab, "quorum")
        .exits(1)
        .says("survives 1 more failure")
        .says("worker-1 stands in for manager-3");
    assert_silent(swarmctl(&lab, UNATTENDED));

    lab.start_host("manager-3");
    wait_until("the seat is back", PATIENCE * 2, || {
        swarmctl(&lab, UNATTENDED).exits(0);
        managers(&lab) == MANAGERS
    });
    before.assert_cluster(&lab, &[]);
    assert_eq!(lock_state(&lab), "free");

    configure(&lab, "failover.most_per_hour = 1");
    lab.kill("manager-3");
    await_unreachable(&lab, "manager-3");
    swarmctl(&lab, UNATTENDED).exits(1).says("`failover.most_per_hour` (1) has been reached");
    assert_eq!(managers(&lab), MANAGERS);
}

pub fn a_seat_is_lent_beside_a_parked_operation_and_goes_to_the_managers_replacement(lab: &Lab) {
    strand(lab);
    let before = Before::of(lab);
    with_config(lab, "checks.after.once = ['mkdir', 'checked']\ntimeouts.command = '2s'", || {
        swarmctl(lab, "roll worker-2 --yes --reboot never --run true").exits(1);
    });
    assert_silent(swarmctl(lab, UNATTENDED));
    lab.kill("manager-3");
    await_unreachable(lab, "manager-3");

    swarmctl(lab, UNATTENDED).exits(0).says("worker-1 stands in for manager-3");
    assert_eq!(lock_state(lab), "parked");
    swarmctl(lab, "resume --yes").exits(0).says("Rolled worker-2");
    swarmctl(lab, "failover --yes").exits(1).says("swarmctl replace manager-3 --dead manager-3");
    swarmctl(lab, "replace manager-3 --dead manager-3 --yes").exits(0);
    before.assert_replaced(lab, &["manager-3"]);
}

pub fn beside_a_parked_roll_another_manager_is_restarted_and_the_one_in_hand_is_named(lab: &Lab) {
    strand(lab);
    let stop = "systemctl stop docker.socket docker";
    swarmctl(lab, "roll manager-2 --yes --reboot never --run false").exits(1);
    lab.exec("manager-2", stop);
    swarmctl(lab, UNATTENDED).exits(1).says("finish `roll manager-2`: swarmctl resume");

    lab.exec("manager-3", stop);
    await_unreachable(lab, "manager-3");
    swarmctl(lab, UNATTENDED).says("s restart Docker on manager-3");
    assert!(is_writable(lab, "manager-3"));
    assert!(lab.try_exec("manager-2", "systemctl is-active docker").is_err());

    lab.exec("manager-2", "systemctl start docker");
    swarmctl(lab, "abort --yes").exits(0);
    assert_eq!(managers(lab), MANAGERS);
}
