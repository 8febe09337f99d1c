//! Hosts that would not come back, and tasks that would not start.

use swarmctl_core::problem::Cause;
use swarmctl_simulation::maintenance::errand::Errand;
use swarmctl_simulation::maintenance::hazards::Hazard;
use swarmctl_simulation::maintenance::operator::{command, supervise};
use swarmctl_simulation::maintenance::setup::Setup;

use crate::scenarios::{completed, times};

fn rolling(hazard: Hazard) -> Setup {
    Setup { errand: Errand::Roll, hazard: Some(hazard), ..Setup::calm(0) }
}

#[test]
fn a_manager_whose_clock_is_hours_behind_is_left_alone() {
    let setup = rolling(Hazard::ClockBehind);
    let (problems, model) = supervise(&setup, |cell| command(cell, "roll m1").unwrap()).unwrap();
    assert!(problems[0].message.contains("the clock of m1 is 3h behind"), "{problems:?}");
    assert!(times(&model, "").is_empty(), "{:#?}", model.harness.trace);
}

#[test]
fn a_wrong_clock_on_the_operators_machine_stops_nothing() {
    assert_eq!(times(&completed(&rolling(Hazard::OwnClockBehind)), "reboot").len(), 1);
}

#[test]
fn a_host_that_the_command_has_spoiled_is_not_rebooted_wherever_the_run_is_killed() {
    let crashes_at = |point: &usize| {
        let setup = Setup { crashes: vec![*point], ..rolling(Hazard::LiveRestoreByCommand) };
        let (is_refused, model) = supervise(&setup, |cell| {
            let mut outcomes = (0..3).filter_map(|_| command(cell, "roll m1"));
            outcomes.any(|problems| problems.iter().any(|it| it.cause == Cause::Hazard))
        })
        .unwrap();
        assert!(is_refused && times(&model, "reboot").is_empty(), "{:#?}", model.harness.trace);
        model.harness.crashes.is_empty()
    };
    assert!((0..).take_while(crashes_at).count() > 10);
}
