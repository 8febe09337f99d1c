//! A node that Docker lists under the wrong host name.

use swarmctl_lab::{Lab, MANAGERS, wait_until};

use crate::support::*;

#[track_caller]
fn assert_harmless(ran: Ran) {
    let said = ran.stdout + &ran.stderr;
    for advice in ["node demote", "node promote", "node rm", "--dead", "swarm leave"] {
        assert!(!said.contains(advice), "{said}");
    }
}

/// An agent describes its host to the leader every 20 s.
fn list_as(lab: &Lab, host: &str, id: &str, name: &str) {
    lab.exec(host, &format!("hostname {name}"));
    wait_until(&format!("{host} is listed as {name}"), PATIENCE, || {
        lab.nodes().iter().any(|node| node.id == id && node.hostname == name)
    });
}

pub fn a_leader_under_another_name_gets_harmless_advice_and_the_preflight_looks_again(lab: &Lab) {
    let leader = &lab.leader();
    let (id, other) = (lab.node(leader).id, MANAGERS.iter().find(|it| **it != leader).unwrap());
    list_as(lab, leader, &id, other);

    let said = format!("Docker lists node {id} as {other}");
    with_config(lab, "timeouts.raft = '3s'", || {
        for (arguments, code) in [
            ("activate worker-1 --yes", 1),
            (&format!("drain {other} --yes"), 1),
            ("managers 1 --yes", 1),
            ("quorum", 1),
            ("nodes", 0),
            (&format!("explain {leader}"), 1),
            (&format!("explain {id}"), 0),
            ("doctor", 1),
        ] {
            assert_harmless(swarmctl(lab, arguments).exits(code).says(&said));
        }
        assert_harmless(swarmctl(lab, "failover --yes").exits(0).says("Nothing was changed"));
    });
    assert!(lab.nodes().iter().all(|node| node.availability == "active"));

    // Until the agent's next description, the list alone is wrong, as after a leader's reboot.
    list_as(lab, leader, &id, "stranger");
    lab.exec(leader, &format!("hostname {leader}"));
    let drained = swarmctl(lab, "drain worker-1 --yes").exits(0);
    assert_harmless(drained.says("waiting for"));
    assert_eq!(managers(lab), MANAGERS);
}
