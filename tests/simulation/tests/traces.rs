//! Staged cases of services: what a job leaves in their specs, and what release 0.1 has left there.

use std::cell::RefCell;

use swarmctl_core::plan::record::Detours;

use super::scenarios::{completed, times};
use super::sequels::{after_kill, run_for_a_while};
use swarmctl_simulation::harness::violation::uphold;
use swarmctl_simulation::maintenance::data_checker;
use swarmctl_simulation::maintenance::errand::Errand;
use swarmctl_simulation::maintenance::model::Model;
use swarmctl_simulation::maintenance::operator::{command, supervise};
use swarmctl_simulation::maintenance::setup::{MANAGERS_ONLY, Setup};

const PIN: &str = "node.hostname==w2";

fn rolling_a_database() -> Setup {
    Setup { errand: Errand::Roll, targets: vec!["w2".into()], has_data: true, ..Setup::calm(0) }
}

fn constraints(model: &Model) -> &[String] {
    &model.swarm.database.as_ref().unwrap().service.spec.constraints
}

fn assert_no_trace(cell: &RefCell<Model>) {
    run_for_a_while(cell);
    let model = cell.borrow();
    uphold(data_checker::end(&model.swarm, &model.announced, None));
    uphold(data_checker::success(&model.swarm));
}

#[test]
fn a_roll_adds_no_constraint() {
    let model = completed(&rolling_a_database());
    assert_eq!(constraints(&model), [""; 0]);
    assert_eq!(times(&model, "start service db").len(), 1);
}

#[test]
fn an_abort_keeps_the_task_that_has_not_moved_yet() {
    let setup = Setup { delay: 30_000..=30_000, ..Setup::calm(0) };
    let model = after_kill(setup, "replace m1", "move service", |cell| {
        assert_eq!(command(cell, "abort").unwrap(), []);
        assert_no_trace(cell);
    });
    let first = &model.swarm.tasks[0];
    assert_eq!((first.runs_at, first.stops_at, model.swarm.web.spec.force_updates), (0, None, 0));
}

#[test]
fn a_drain_leaves_word_of_the_data_that_was_given_up() {
    let setup = Setup { errand: Errand::Drain, gives_up: &["db-data"], ..rolling_a_database() };
    let model = completed(&setup);
    let labels = &model.swarm.named("w2").unwrap().labels;
    assert_eq!(labels["swarmctl.drain.given-up"], r#"["db-data"]"#);
}

#[test]
fn a_demotion_does_not_drive_a_service_away_from_its_data() {
    let bystander = Some(("m3".into(), vec![MANAGERS_ONLY.into()]));
    let setup = Setup { errand: Errand::Managers(1), bystander, ..Setup::calm(0) };
    let (problems, model) = supervise(&setup, |cell| command(cell, "managers 1").unwrap()).unwrap();
    assert!(problems.iter().any(|it| it.message.contains("without its data")), "{problems:?}");
    assert!(times(&model, "").is_empty());
}

/// Turns a roll that was killed before its hold into one that release 0.1 has parked with its node
/// drained, by making that release's updates.
fn as_released(cell: &RefCell<Model>) {
    let mut model = cell.borrow_mut();
    let operation = &mut model.stored.ledger.operations[0];
    (operation.homes, operation.updated_services) = Default::default();
    operation.current.as_mut().unwrap().detours = Detours::default();
    let id = model.swarm.named("w2").unwrap().id;
    model.swarm.database.as_mut().unwrap().service.update(|it| it.constraints.push(PIN.into()));
    model.swarm.web.update(|spec| spec.constraints.push(format!("node.id!={id}")));
    drop(model);
    run_for_a_while(cell);
    cell.borrow_mut().swarm.listed(id).unwrap().is_drained = true;
    run_for_a_while(cell);
}

#[test]
fn a_roll_that_release_0_1_has_parked_ends_without_a_trace() {
    for ending in ["resume", "abort"] {
        let model = after_kill(rolling_a_database(), "roll w2", "label", |cell| {
            as_released(cell);
            assert_eq!(command(cell, ending).unwrap(), []);
            assert_no_trace(cell);
        });
        assert_eq!(constraints(&model), [""; 0]);
    }
}

#[test]
fn the_operators_own_pin_outlives_a_hold_of_release_0_1() {
    after_kill(rolling_a_database(), "roll w2", "label", |cell| {
        as_released(cell);
        cell.borrow_mut().swarm.deploy_database(vec![PIN.into()]);
        assert_eq!(command(cell, "resume").unwrap(), []);
        assert_no_trace(cell);
    });
}

#[test]
fn no_ending_passes_over_a_stray_until_it_is_back_or_its_data_is_given_up() {
    for ending in ["resume", "abort"] {
        after_kill(rolling_a_database(), "roll w2", "w2 is drained", |cell| {
            cell.borrow_mut().swarm.database.as_mut().unwrap().is_set_loose = true;
            cell.borrow_mut().swarm.deploy_database(Vec::new());
            run_for_a_while(cell);
            for line in [ending, "resume --discard-data container:db-data"] {
                let problems = command(cell, line).unwrap();
                assert!(problems[0].message.contains("without its data on w2"), "{problems:?}");
            }
            assert!(
                !cell.borrow().harness.trace.iter().any(|it| it.1.contains("no service is down"))
            );
            assert_eq!(command(cell, "resume --discard-data volume:db-data").unwrap(), []);
        });
    }
}
