//! What follows a killed command, where the seeded operator would never take that turn.

use std::cell::RefCell;

use super::errand::Errand;
use super::model::Model;
use super::operator::{command, supervise};
use super::scenarios::times;
use super::setup::Setup;

/// Kills `line` as early as possible after an action that starts with `verb`, then runs `sequel`.
fn after_kill(setup: Setup, line: &str, verb: &str, sequel: impl Fn(&RefCell<Model>)) -> Model {
    let attempt = |point| {
        let setup = Setup { crashes: vec![point], ..setup.clone() };
        let script = |cell: &RefCell<Model>| {
            assert!(command(cell, line).is_none(), "`{line}` ended without `{verb}`");
            let has_got_there = !times(&cell.borrow(), verb).is_empty();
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

#[test]
fn a_node_that_was_named_dead_and_is_back_blocks_nothing() {
    let setup = Setup { targets: ["m2", "m3"].map(String::from).into(), ..Setup::calm(0) };
    let model = after_kill(setup, "replace m2 m3", "drain", |cell| {
        cell.borrow_mut().stored.ledger.operations[0].overrides.dead.insert("m3".into());
        assert_eq!(command(cell, "resume").unwrap(), []);
    });
    assert!(model.checker.has_rotated("m3") && times(&model, "power off").is_empty());
}
