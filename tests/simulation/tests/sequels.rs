//! What follows a killed command, where the seeded operator would never take that turn.

use std::cell::RefCell;

use super::scenarios::times;
use swarmctl_core::problem::Override;
use swarmctl_simulation::harness::Simulation;
use swarmctl_simulation::maintenance::errand::Errand;
use swarmctl_simulation::maintenance::model::Model;
use swarmctl_simulation::maintenance::operator::{command, supervise};
use swarmctl_simulation::maintenance::setup::Setup;

/// Kills `line` as early as possible after an action or a fact that starts with `verb`, then runs
/// `sequel`.
pub fn after_kill(setup: Setup, line: &str, verb: &str, sequel: impl Fn(&RefCell<Model>)) -> Model {
    let attempt = |point| {
        let setup = Setup { crashes: vec![point], ..setup.clone() };
        let script = |cell: &RefCell<Model>| {
            assert!(command(cell, line).is_none(), "`{line}` ended without `{verb}`");
            let is_it = |text: &str| text.trim_start_matches("> ").starts_with(verb);
            let has_got_there = cell.borrow().harness.trace.iter().any(|(_, text)| is_it(text));
            has_got_there.then(|| sequel(cell))
        };
        let (ran, model) = supervise(&setup, script).unwrap_or_else(|report| panic!("{report}"));
        ran.map(|()| model)
    };
    (0..).find_map(attempt).unwrap()
}

/// What an abort leaves if it is killed as soon as it holds the lock.
fn begin_abort(cell: &RefCell<Model>) {
    cell.borrow_mut().stored.ledger.operations[0].abort();
}

#[test]
fn an_outage_of_github_does_not_leave_two_managers() {
    for (from, to, verb) in [(1, 3, "promote"), (3, 1, "demote")] {
        let setup = Setup { errand: Errand::Managers(to), managers: from, ..Setup::calm(0) };
        after_kill(setup, &format!("managers {to}"), verb, |cell| {
            cell.borrow_mut().github_returns_at = i64::MAX;
            assert_eq!(command(cell, "resume").unwrap()[0].message, "GitHub is down");
            let seats = cell.borrow().swarm.records.iter().filter(|node| node.has_seat).count();
            assert_eq!(seats, to);

            cell.borrow_mut().github_returns_at = 0;
            assert_eq!(command(cell, "resume").unwrap(), []);
            assert_eq!(cell.borrow().swarm.secret.len(), to);
        });
    }
}

#[test]
fn a_drain_does_not_succeed_by_finishing_its_abort() {
    let setup = Setup { errand: Errand::Drain, targets: vec!["w2".into()], ..Setup::calm(0) };
    let model = after_kill(setup, "drain w2", "drain", |cell| {
        begin_abort(cell);
        let problems = command(cell, "drain w2").unwrap();
        assert_eq!(problems[0].message, "the abort of `drain w2` is unfinished");
        assert_eq!(command(cell, "resume").unwrap(), []);
    });
    assert!(!model.swarm.named("w2").unwrap().is_drained);
}

#[test]
fn another_nodes_death_does_not_turn_an_abort_forward() {
    let model = after_kill(Setup::calm(0), "replace m1", "drain", |cell| {
        begin_abort(cell);
        command(cell, "resume --dead m3").unwrap();
    });
    assert!(times(&model, "apply").is_empty() && !model.swarm.named("m1").unwrap().is_drained);
}

fn retiring_a_database() -> Setup {
    let targets = vec!["w2".into()];
    Setup {
        errand: Errand::Retire,
        targets,
        has_data: true,
        is_data_pinned: true,
        ..Setup::calm(0)
    }
}

pub fn run_for_a_while(cell: &RefCell<Model>) {
    (0..5).for_each(|_| cell.borrow_mut().pass(2000));
}

#[test]
fn a_source_that_was_written_after_its_move_is_neither_erased_nor_copied_over_newer_data() {
    for verb in ["drain", "leave", "rotate"] {
        let model = after_kill(retiring_a_database(), "retire w2", verb, |cell| {
            run_for_a_while(cell);
            cell.borrow_mut().swarm.hosts.get_mut("w2").unwrap().data = Some(u32::MAX);
            let problems = command(cell, "resume").unwrap();
            assert!(problems[0].message.contains("has changed on w2"), "{problems:?}");
            assert!(times(&cell.borrow(), "erase").is_empty());
            assert_eq!(command(cell, "resume --discard-data db-data").unwrap(), []);
        });
        assert!(model.swarm.holds_data("w1") && model.swarm.hosts["w2"].is_erased);
    }
}

#[test]
fn a_source_is_kept_when_the_moved_copy_has_been_made_anew() {
    after_kill(retiring_a_database(), "retire w2", "rotate", |cell| {
        cell.borrow_mut().swarm.hosts.get_mut("w1").unwrap().restored = None;
        let problems = command(cell, "resume").unwrap();
        assert!(problems[0].message.contains("w2 may hold the only copy"), "{problems:?}");
        assert!(times(&cell.borrow(), "erase").is_empty());
    });
}

#[test]
fn when_the_source_dies_a_service_starts_only_if_its_data_has_arrived() {
    for (verb, has_arrived) in [("archive", false), ("the copy is the same", true)] {
        let model = after_kill(retiring_a_database(), "retire w2", verb, |cell| {
            cell.borrow_mut().swarm.kill("w2", None);
            run_for_a_while(cell);
            assert_eq!(command(cell, "resume --dead w2").unwrap(), []);
        });
        let spec = &model.swarm.database.as_ref().unwrap().service.spec;
        let is_pinned = spec.constraints == ["node.hostname==w1"];
        assert_eq!((spec.replicas == 1, is_pinned), (has_arrived, has_arrived));
        let has_noted = |words| model.harness.trace.iter().any(|(_, text)| text.contains(words));
        assert_eq!(has_noted("died: db-data"), !has_arrived);
        assert_eq!(has_noted("these services cannot run without"), !has_arrived);
    }
}

#[test]
fn a_node_that_was_named_dead_and_is_back_blocks_nothing() {
    let setup = Setup { targets: ["m2", "m3"].map(String::from).into(), ..Setup::calm(0) };
    let model = after_kill(setup, "replace m2 m3", "drain", |cell| {
        cell.borrow_mut().stored.ledger.operations[0].overrides.add([Override::Dead.of("m3")]);
        assert_eq!(command(cell, "resume").unwrap(), []);
    });
    assert!(model.checker.has_rotated("m3") && times(&model, "power off").is_empty());
}
