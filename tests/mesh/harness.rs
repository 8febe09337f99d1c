//! The mesh lab itself: what the other tests count on.

use swarmctl_lab::{API_PAGE, Lab, wait_until};

use crate::support::*;

#[test]
#[ignore = "slow"]
fn the_lab_sees_a_broken_path_and_a_lost_request() {
    let lab = Lab::mesh(1, 1);
    swarmctl(&lab, "quorum").says("manager-1");
    lab.start_proxy("worker-1");
    let traffic = lab.send_requests_through_balancer(API_PAGE);
    assert_eq!(lab.broken_paths(), [""; 0]);
    let requests = traffic.finish();
    assert!(requests.sent > 0 && requests.lost.is_empty(), "{requests:?}");

    let traffic = lab.send_requests_through_balancer(API_PAGE);
    lab.drop_input("worker-1", "udp dport 4789");
    let broken = lab.broken_paths().join("\n");
    for path in ["manager-1: the ingress mesh", "worker-1: the virtual IP on shop_default"] {
        assert!(broken.contains(path), "{broken}");
    }
    assert_ne!(traffic.finish().lost, []);
    lab.heal("worker-1");

    lab.reboot("worker-1");
    lab.kill("worker-1");
    wait_until("the balancer misses the node", PATIENCE, || {
        lab.balancer_states()["worker-1"] == "DOWN"
    });
    lab.start_host("worker-1");
    lab.await_paths();

    let dir = lab.dir().to_owned();
    drop(lab);
    assert!(!dir.exists(), "the lab was not removed");
}
