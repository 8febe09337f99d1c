//! The sweeps of `failover`, `backup`, `rejoin` and `dr`.

use std::ops::Range;

use swarmctl_simulation::emergencies::model::{FIRST_WITH_AILMENTS, FIRST_WITH_LATE_RETURNS};
use swarmctl_simulation::emergencies::operator;
use swarmctl_simulation::harness::sweep::{Tally, sweep};

const RUNS: u64 = FIRST_WITH_AILMENTS + 3000;

fn run_all(seeds: Range<u64>) -> Option<Tally> {
    sweep(seeds, |seed| Ok(operator::run(seed)?.harness.tally)).inspect(|tally| println!("{tally}"))
}

#[test]
fn seeded_runs_of_late_returns_keep_every_invariant() {
    let Some(tally) = run_all(FIRST_WITH_LATE_RETURNS..FIRST_WITH_AILMENTS) else { return };
    tally.assert_not_vacuous(1, ["dr does ForceNewCluster".to_owned()].into_iter());
}

#[test]
fn seeded_runs_of_ailments_end_with_every_node_back() {
    let Some(tally) = run_all(FIRST_WITH_AILMENTS..RUNS) else { return };
    let ailments = ["TornCache", "FullDisk", "Expired", "Moved", "Left", "Cloned", "TornLog"];
    let met = ailments.iter().flat_map(|it| [1, 2, 3].map(|n| format!("{n} managers meet {it}")));
    let others =
        ["failover does Cure", "rejoin does Demote", "killed before Cure", "killed after Cure"];
    tally.assert_not_vacuous(1, met.chain(others.map(String::from)));
}

#[test]
fn seeded_runs_of_emergencies_keep_every_invariant() {
    let Some(tally) = run_all(0..FIRST_WITH_LATE_RETURNS) else { return };
    let of_recovery = [
        "PowerOff",
        "SetStateAside",
        "StartCopy",
        "RestoreState",
        "ForceNewCluster",
        "LendSeat",
        "PromoteStandIn",
        "CreateServer",
        "Publish",
        "RotateCa",
        "SwitchKeys",
        "FetchCopy",
        "RestartSurvivor",
        "StartContainers",
    ];
    let others = [
        "failover does PowerOn",
        "failover does RestartDocker",
        "failover does PromoteStandIn",
        "failover does Promote",
        "failover does StartContainers",
        "backup does FetchCopy",
        "rejoin does Promote",
        "a second operator comes",
        "a host is cut off",
        "a request is lost",
        "a reply is lost",
        "Ctrl-C",
    ];
    let expected = of_recovery.iter().flat_map(|kind| {
        ["dr does", "killed before", "killed after"].map(|when| format!("{when} {kind}"))
    });
    tally.assert_not_vacuous(1, expected.chain(others.map(String::from)));
}
