//! Operations probe the paths before anything moves, and leave every path working.

use swarmctl_lab::{Lab, MANAGERS, wait_until};

use crate::support::*;

#[test]
#[ignore = "slow"]
fn no_drain_sends_work_to_a_node_that_traffic_does_not_reach() {
    let lab = Lab::mesh(1, 2);
    let busy = hosts_running(&lab, "shop_api").remove(0);
    let cut = lab.hosts().filter(|host| *host != busy).last().unwrap();
    let dry_run = format!("drain {busy} --dry-run");
    for ports in ["udp dport 4789", "meta l4proto { tcp, udp } th dport 7946"] {
        lab.drop_input(cut, ports);
        for line in [&dry_run, &format!("drain {busy} --yes")] {
            swarmctl(&lab, line).exits(1).says("FAILED: health").says(&format!("sent to {cut}"));
        }
        assert_eq!(hosts_running(&lab, "shop_api"), [&*busy]);
        swarmctl(&lab, &format!("{dry_run} --accept-unready overlay"))
            .exits(0)
            .says("WARNING: already broken: ");
        lab.heal(cut);
        wait_until("the path works again", PATIENCE, || swarmctl(&lab, &dry_run).code == Some(0));
    }

    // To drain the broken node itself sends no work there.
    lab.drop_input(cut, "udp dport 4789");
    swarmctl(&lab, &format!("drain {cut} --yes")).exits(0).says("already broken: ");
    swarmctl(&lab, &format!("activate {cut} --yes")).exits(1).says("FAILED: health");
}

#[test]
#[ignore = "slow"]
fn every_path_works_after_a_recovery_from_a_survivor() {
    let lab = Lab::mesh(3, 0);
    lab.start_proxy("manager-1");
    swarmctl(&lab, "quorum").exits(0);
    MANAGERS[1..].iter().for_each(|host| lab.destroy_server(host));

    swarmctl(&lab, &format!("{LOST_TWO} {FORCE} --stop-when-healthy"))
        .exits(0)
        .says("drain manager-1 and restart its Docker")
        .says("s restart Docker on manager-1")
        .says("The recovery is done");
    assert_eq!(lab.broken_paths(), [""; 0]);
    lab.try_get("manager-1", 80, "/").unwrap();
    assert_eq!(lab.node("manager-1").availability, "active");
}
