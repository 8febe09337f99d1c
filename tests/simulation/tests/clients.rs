//! Staged cases for the balancer and for a service with replicas on several nodes.

use super::scenarios::{completed, times};
use super::sequels::run_for_a_while;
use swarmctl_simulation::maintenance::errand::Errand;
use swarmctl_simulation::maintenance::operator::{command, supervise};
use swarmctl_simulation::maintenance::setup::Setup;
use swarmctl_simulation::maintenance::store::Layout;

fn with_store(errand: Errand, targets: &[&str], layout: Layout) -> Setup {
    let targets = targets.iter().map(|name| (*name).into()).collect();
    Setup { errand, targets, has_balancer: true, store: Some(layout), ..Setup::calm(0) }
}

#[test]
fn a_roll_of_a_store_behind_a_balancer_is_resumed_after_a_crash_at_each_point_in_turn() {
    let free = Layout { constraints: &[], is_one_per_node: false, ..Layout::FIXED };
    for aborts in [false, true] {
        let setup = Setup { aborts, ..with_store(Errand::Roll, &["w2", "m1"], free.clone()) };
        let crashes_at = |point: &usize| {
            let setup = Setup { crashes: vec![*point], ..setup.clone() };
            let run = swarmctl_simulation::maintenance::operator::run(&setup);
            run.unwrap_or_else(|report| panic!("{report}")).1.harness.crashes.is_empty()
        };
        assert!((0..).take_while(crashes_at).count() > 80);
    }
}

#[test]
fn a_store_whose_spec_keeps_it_in_place_is_not_updated() {
    let model = completed(&with_store(Errand::Roll, &["w2", "m2", "m1"], Layout::FIXED));
    assert_eq!(model.harness.last_pid, 1, "one command is enough");
    assert_eq!(model.swarm.store.as_ref().unwrap().service.version, 0);
}

#[test]
fn a_drained_node_holds_up_every_other_until_it_is_activated() {
    for is_global in [false, true] {
        let setup = with_store(Errand::Drain, &["w2"], Layout { is_global, ..Layout::FIXED });
        let (_, model) = supervise(&setup, |cell| {
            let entries = || cell.borrow().swarm.balancer.as_ref().unwrap().entries.len();
            assert_eq!(command(cell, "drain w2").unwrap(), []);
            assert_eq!(entries(), 4);
            for line in ["drain m2", "roll m2", "replace m2", "retire m2"] {
                let problems = command(cell, line).unwrap();
                let is_it = |text: &String| text.contains("cannot spare its replica on m2");
                assert!(problems.iter().any(|it| is_it(&it.message)), "{line}: {problems:?}");
            }
            assert_eq!(command(cell, "activate w2 --rebalance").unwrap(), []);
            assert_eq!(entries(), 5);
            assert_eq!(command(cell, "roll m2").unwrap(), []);
            run_for_a_while(cell);
        })
        .unwrap_or_else(|report| panic!("{report}"));
        assert_eq!(times(&model, "drain").len(), 2);
    }
}

#[test]
fn a_balancer_that_fails_holds_up_no_repair_and_is_not_forgotten() {
    let setup = Setup {
        has_balancer: true,
        is_target_dead: true,
        balancer_failures: vec![0],
        targets: vec!["m2".into()],
        ..Setup::calm(0)
    };
    let model = completed(&setup);
    assert!(times(&model, "take m2 out")[0] < times(&model, "power off")[0]);
    assert!(times(&model, "promote m2")[0] < times(&model, "put m2 into")[0]);
    assert_eq!(model.harness.last_pid, 1, "one command is enough");
}
