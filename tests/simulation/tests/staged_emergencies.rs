//! Emergencies that the seeds reach only by luck. Here a seed numbers the variants of one case.

use std::cell::RefCell;

use swarmctl_simulation::emergencies::model::{Failure, Model};
use swarmctl_simulation::emergencies::operator::command;
use swarmctl_simulation::harness::Simulation;
use swarmctl_simulation::harness::sweep::sweep;
use swarmctl_simulation::harness::violation::{require, supervise, uphold};

/// Runs each variant on three calm managers, and checks that `expected` came up.
fn stage(variants: u64, expected: &str, script: impl Fn(&RefCell<Model>, usize) + Sync) {
    let run = |seed| {
        let variant = usize::try_from(seed).unwrap();
        let ((), model) = supervise(seed, Model::calm(3, 1), |cell| script(cell, variant))?;
        Ok(model.harness.tally)
    };
    if let Some(tally) = sweep(0..variants, run) {
        tally.assert_not_vacuous(1, [expected.to_owned()].into_iter());
    }
}

/// Strikes the hosts for good, and waits until their peers have missed them.
fn lose(model: &mut Model, names: &[&str], failure: Failure) {
    names.iter().for_each(|name| model.strike(name, failure));
    model.truth.hosts.values_mut().for_each(|host| host.returns_at = None);
    model.pass(10_000);
}

fn lose_quorum_beside_volumes(cell: &RefCell<Model>, failure: Failure) {
    let model = &mut *cell.borrow_mut();
    model.truth.hosts.values_mut().for_each(|host| host.has_volume = true);
    lose(model, &["m2", "m3"], failure);
}

#[test]
fn seeded_runs_of_a_survivor_with_data_need_one_command() {
    stage(1, "dr does ForceNewCluster", |cell, _| {
        lose_quorum_beside_volumes(cell, Failure::Destroyed);
        let problems = command(cell, "dr");
        uphold(require(problems.is_empty(), || {
            format!("a recovery stops beside the survivor's data: {:?}", problems[0].message)
        }));
    });
}

#[test]
fn seeded_runs_of_a_return_during_a_recovery_keep_the_old_quorum() {
    stage(60, "dr does ForceNewCluster", |cell, variant| {
        lose_quorum_beside_volumes(cell, Failure::Off);
        let mut model = cell.borrow_mut();
        // A look takes 50 ms, so m3 returns before each look in turn.
        let returns_at = model.now() + 50 * i64::try_from(variant).unwrap();
        model.truth.hosts.get_mut("m3").unwrap().returns_at = Some(returns_at);
        drop(model);
        command(cell, "dr");
    });
}

#[test]
fn seeded_runs_of_a_timer_beside_a_killed_replacement_leave_its_node_alone() {
    stage(30, "killed before Demote", |cell, variant| {
        lose(&mut cell.borrow_mut(), &["m2"], Failure::Off);
        cell.borrow_mut().harness.crashes = vec![variant];
        command(cell, "replace m2 --dead m2");
        cell.borrow_mut().harness.crashes.clear();
        command(cell, "failover --unattended");
    });
}

#[test]
fn seeded_runs_of_a_killed_cure_leave_the_survivor_at_work() {
    stage(160, "killed before RestartSurvivor", |cell, variant| {
        cell.borrow_mut().truth.hosts.get_mut("m1").unwrap().has_proxy = true;
        lose_quorum_beside_volumes(cell, Failure::Destroyed);
        cell.borrow_mut().harness.crashes = vec![variant];
        for _ in 0..2 {
            command(cell, "dr --stop-when-healthy");
        }
        // This is the hint after a kill just before the force.
        if cell.borrow().truth.ours().is_none() {
            command(cell, "dr --stop-when-healthy --force-again");
        }
        let truth = &cell.borrow().truth;
        let (host, log) = (&truth.hosts["m1"], &truth.ours().unwrap().log);
        let is_active = log.records.iter().any(|it| it.name == "m1" && !it.is_drained);
        let is_cured = is_active && !host.is_unannounced && host.proxy_stopped_by.is_none();
        uphold(require(is_cured, || "the survivor is not back at work".into()));
    });
}
