//! What clients see while nodes take their turns: no request may be lost.

use rustix::process::Signal;
use swarmctl_lab::{API_PAGE, Lab, wait_until};

use crate::support::*;

/// This is the recipe that docs/balancer.md gives to users.
const RECIPE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/balancers/haproxy.sh");

#[test]
#[ignore = "slow"]
fn behind_haproxy() {
    let lab = Lab::mesh(3, 1);
    let socket = lab.balancer_socket();
    for verb in ["leave", "join"] {
        let arguments = format!("'{}', '{{name}}', '{{swarm_address}}'", socket.display());
        configure(
            &lab,
            &format!("balancer.{verb} = ['{RECIPE}', '{verb}', {arguments}, 'web:8080']"),
        );
    }
    // The recipe itself waits for the open connections.
    configure(&lab, "balancer.wait = '0s'");
    let cases = cases![
        rebooting_every_node_loses_no_request,
        replacing_the_leader_loses_no_request,
        the_balancer_gets_its_node_back_after_a_kill,
    ];
    in_turn(&lab, cases, || {});
}

fn rebooting_every_node_loses_no_request(lab: &Lab) {
    let boot_ids = || lab.hosts().map(|host| lab.boot_id(host)).collect::<Vec<_>>();
    let before = boot_ids();
    lab.start_proxy("worker-1");

    assert_loses_nothing(lab, || swarmctl(lab, "roll --all --reboot always --yes"));

    assert!(boot_ids().iter().all(|id| !before.contains(id)), "a host has not rebooted");
    assert_eq!(lab.try_get("worker-1", 80, "/").unwrap(), "ok");
}

fn replacing_the_leader_loses_no_request(lab: &Lab) {
    let leader = lab.leader();
    let (id, key) = (lab.node(&leader).id, lab.fingerprint(&leader));
    let from_a_container = lab.send_requests("worker-1");

    assert_loses_nothing(lab, || swarmctl(lab, &format!("replace {leader} --yes")));

    assert_eq!(from_a_container.finish().lost, []);
    assert!(lab.node(&leader).id != id && lab.fingerprint(&leader) != key);
}

fn the_balancer_gets_its_node_back_after_a_kill(lab: &Lab) {
    let state = || lab.balancer_states()["worker-1"].clone();
    assert_loses_nothing(lab, || {
        let running = Running::start(command(lab, "roll worker-1 --reboot always --yes"));
        wait_until("the node is drained", PATIENCE, || {
            lab.node("worker-1").availability == "drain"
        });
        running.signal(Signal::KILL);
        running.finish();
        assert_eq!(state(), "MAINT");
        swarmctl(lab, "resume --yes")
    });
}

/// Also asserts that the operation succeeds, and that all serves again as soon as it has ended.
#[track_caller]
fn assert_loses_nothing(lab: &Lab, operation: impl FnOnce() -> Ran) {
    let senders = ["/", API_PAGE].map(|path| (path, lab.send_requests_through_balancer(path)));
    let ran = operation().exits(0);
    let (states, broken) = (lab.balancer_states(), lab.broken_paths());
    let requests = senders.map(|(path, sender)| (path, sender.finish()));
    println!("{}{}{requests:?}", ran.stderr, ran.stdout);

    assert!(requests.iter().all(|(_, it)| it.sent > 0 && it.lost.is_empty()), "requests were lost");
    assert!(states.values().all(|state| state.starts_with("UP")), "{states:?}");
    assert_eq!(broken, [""; 0]);
}
