//! Staged rolls of several managers, through which the stand-in keeps its seat.

use swarmctl_simulation::maintenance::errand::Errand;
use swarmctl_simulation::maintenance::model::Model;
use swarmctl_simulation::maintenance::operator::{self, command, supervise};
use swarmctl_simulation::maintenance::setup::Setup;
use swarmctl_simulation::maintenance::truth::STAND_IN;

use crate::scenarios::{completed, times};

fn all_managers() -> Setup {
    Setup {
        errand: Errand::Roll,
        targets: ["m1", "m2", "m3"].map(String::from).into(),
        ..Setup::calm(0)
    }
}

/// How often the stand-in was promoted and demoted, and whether it is a manager now.
fn seat(model: &Model) -> (usize, usize, bool) {
    let is_manager = model.swarm.named(STAND_IN).unwrap().wants_seat;
    (times(model, "promote the stand-in").len(), times(model, "demote w1").len(), is_manager)
}

fn after(setup: &Setup, line: &str) -> Model {
    let (problems, model) = supervise(setup, |cell| command(cell, line).unwrap()).unwrap();
    assert!(problems.is_empty() && model.stored.ledger.operations.is_empty(), "{problems:?}");
    model
}

#[test]
fn it_is_promoted_once_and_demoted_after_the_last_manager() {
    let model = completed(&all_managers());
    assert_eq!(seat(&model), (1, 1, false));
    assert!(times(&model, "demote w1")[0] > times(&model, "promote m1")[0]);
}

#[test]
fn it_keeps_its_seat_past_a_manager_that_has_nothing_to_do() {
    let model = after(&all_managers(), "roll m1 m2 m3 --patch");
    assert_eq!(seat(&model), (1, 1, false));
    assert_eq!((times(&model, "drain").len(), times(&model, "drain m2").len()), (2, 0));
}

#[test]
fn a_deferral_gives_the_seat_back() {
    let model = after(&Setup { defers_after: Some(1), ..all_managers() }, "roll m1 m2 m3");
    assert_eq!((seat(&model), times(&model, "drain").len()), ((1, 1, false), 1));
}

#[test]
fn the_seat_is_given_back_after_a_crash_at_each_point_in_turn() {
    let deferred = Setup { defers_after: Some(1), ..all_managers() };
    for setup in [all_managers(), Setup { aborts: true, ..all_managers() }, deferred] {
        let crashes_at = |point: &usize| {
            let run = operator::run(&Setup { crashes: vec![*point], ..setup.clone() });
            let (_, model) = run.unwrap_or_else(|report| panic!("{report}"));
            assert!(!seat(&model).2);
            model.harness.crashes.is_empty()
        };
        assert!((0..).take_while(crashes_at).count() > 100);
    }
}

/// Its demotion would stop the one replica, if the drain had put that there.
#[test]
fn it_is_no_manager_while_the_only_replica_of_a_service_for_managers_moves() {
    let (problems, model) = supervise(&all_managers(), |cell| {
        cell.borrow_mut().checker.expects_kept_seat = false;
        cell.borrow_mut().swarm.web.spec.constraints.push("node.role==manager".into());
        command(cell, "roll m1 m2 m3").unwrap()
    })
    .unwrap();
    assert!(problems.is_empty(), "{problems:?}");
    let moved_at = *times(&model, "move").last().unwrap();
    let before_move = |verb| times(&model, verb).iter().filter(|at| **at <= moved_at).count();
    assert!(before_move("demote w1") > 0);
    assert_eq!(before_move("promote the stand-in"), before_move("demote w1"));
}
