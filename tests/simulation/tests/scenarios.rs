//! Staged cases: slow transitions, a crash at each point in turn, and false answers from Docker.

use swarmctl_core::cluster::{Engine, HostStatus, Snapshot};

use swarmctl_simulation::maintenance::errand::Errand;
use swarmctl_simulation::maintenance::model::Model;
use swarmctl_simulation::maintenance::new_server::Habits;
use swarmctl_simulation::maintenance::operator::{self, Ending, command, supervise};
use swarmctl_simulation::maintenance::setup::{Distortion, Setup};

const SEEDS: u64 = 10;

pub fn completed(setup: &Setup) -> Model {
    let (ending, model) = operator::run(setup).unwrap_or_else(|report| panic!("{report}"));
    assert_eq!(ending, Ending::Completed);
    model
}

/// When each action that starts with `verb` was taken.
pub fn times(model: &Model, verb: &str) -> Vec<i64> {
    let is_it = |text: &str| text.strip_prefix("> ").is_some_and(|text| text.starts_with(verb));
    model.harness.trace.iter().filter(|(_, text)| is_it(text)).map(|(at, _)| *at).collect()
}

#[test]
fn every_transition_is_delayed() {
    const DELAY: i64 = 6000;
    for seed in 0..SEEDS {
        let model = completed(&Setup { delay: DELAY..=DELAY, ..Setup::calm(seed) });
        assert_eq!(model.harness.last_pid, 1, "one command is enough");
        let steps = ["move", "drain", "promote the stand-in", "demote m1", "remove", "promote m1"];
        for pair in steps.windows(2) {
            let (first, second) = (times(&model, pair[0]), times(&model, pair[1]));
            assert!(first.len() == 1 && second[0] - first[0] >= DELAY, "{pair:?}");
        }
    }
}

#[test]
fn the_leader_is_replaced_across_a_leaderless_gap() {
    for seed in 0..SEEDS {
        let model = completed(&Setup { delay: 5000..=5000, ..Setup::calm(seed) });
        assert_eq!(model.harness.last_pid, 1, "one command is enough");
        // The handover, then an election of 7 s.
        assert!(times(&model, "remove m1")[0] - times(&model, "demote m1")[0] >= 12_000);
    }
}

#[test]
fn nobody_is_demoted_while_a_promotion_is_pending() {
    let setup = Setup { hangs: 1, ..Setup::calm(0) };
    let (problems, model) = supervise(&setup, |cell| command(cell, "replace m1").unwrap()).unwrap();
    assert!(problems[0].message.contains("w1 to enter Raft"), "{problems:?}");
    assert!(times(&model, "demote").is_empty());
    completed(&setup);
}

#[test]
fn nothing_is_applied_while_the_old_id_is_in_raft() {
    let setup = Setup { has_stand_in: false, delay: 40_000..=40_000, ..Setup::calm(0) };
    let (problems, model) = supervise(&setup, |cell| command(cell, "replace m2").unwrap()).unwrap();
    assert!(problems[0].message.contains("m2 to leave Raft"), "{problems:?}");
    assert_eq!(times(&model, "demote m2").len(), 1);
    assert!(times(&model, "remove").is_empty() && times(&model, "apply").is_empty());
}

#[test]
fn a_crash_at_each_point_in_turn_is_resumed() {
    let crashes_at = |point: &usize| {
        let model = completed(&Setup { crashes: vec![*point], ..Setup::calm(0) });
        model.harness.crashes.is_empty()
    };
    assert!((0..).take_while(crashes_at).count() > 60);
}

#[test]
fn work_in_place_is_resumed_after_a_crash_at_each_point_in_turn() {
    let own_keys = Habits { has_key_command: true, ..Habits::default() };
    let roll = Setup { errand: Errand::Roll, has_data: true, ..Setup::calm(0) };
    let targets = ["m1", "m2", "w2"].map(String::from).into();
    let rotate =
        Setup { errand: Errand::RotateKeys, habits: Some(own_keys), targets, ..Setup::calm(0) };
    for setup in [roll, rotate] {
        let crashes_at = |point: &usize| {
            completed(&Setup { crashes: vec![*point], ..setup.clone() }).harness.crashes.is_empty()
        };
        assert!((0..).take_while(crashes_at).count() > 40);
    }
}

fn engines(snapshot: &mut Snapshot) -> impl Iterator<Item = &mut Engine> {
    snapshot.hosts.values_mut().filter_map(|status| match status {
        HostStatus::Up(engine) => Some(engine),
        _ => None,
    })
}

#[track_caller]
fn assert_nothing_changes(because: &[&str], distortion: Distortion) {
    let setup = Setup { distortion: Some(distortion), ..Setup::calm(0) };
    let (problems, model) = supervise(&setup, |cell| command(cell, "replace m1").unwrap()).unwrap();
    let is_the_reason = |words: &&str| problems.iter().any(|it| it.message.contains(words));
    assert!(because.iter().any(is_the_reason), "{problems:?}");
    assert!(times(&model, "").is_empty(), "{:#?}", model.harness.trace);
}

const MISNAMED: [&str; 2] = ["Docker lists node", "changed between the last two looks"];

fn rename_m3(snapshot: &mut Snapshot) {
    let nodes = engines(snapshot).filter_map(|engine| engine.nodes.as_mut().ok()).flatten();
    nodes.filter(|node| node.hostname == "m3").for_each(|node| node.hostname = "m2".into());
}

#[test]
fn a_host_name_that_alternates_for_one_id_changes_nothing() {
    assert_nothing_changes(&MISNAMED, |snapshot, number| {
        if number % 2 == 0 {
            rename_m3(snapshot);
        }
    });
    assert_nothing_changes(&MISNAMED, |snapshot, number| {
        if number % 2 == 1 {
            rename_m3(snapshot);
        }
    });
}

#[test]
fn two_hosts_with_one_id_change_nothing() {
    assert_nothing_changes(&["two hosts claim node ID", "Docker lists node"], |snapshot, _| {
        let id = snapshot.engine("m2").unwrap().node_id.clone();
        engines(snapshot).find(|engine| engine.hostname == "m3").unwrap().node_id = id;
    });
}
