//! `ci-check verify` against sshd's PerSourcePenalties.

use swarmctl_lab::Lab;

use crate::repository::{Ran, ci_check};

const HOST: &str = "worker-1";

pub fn only_checks_without_a_login_are_penalised(lab: &Lab) {
    let pins = format!("{} {}", lab.address(HOST), lab.host_key(HOST));
    let verify = |login: &[&str]| {
        let mut command = lab.command(ci_check());
        command.args(["verify", "--known-hosts-env", "PINS"]).args(login).env("PINS", &pins);
        Ran::of(&mut command.into())
    };
    for _ in 0..30 {
        verify(&["--user", "root", "--identity", "operator_key"]).green();
    }
    let log = lab.exec(HOST, "cat /var/log/sshd.log");
    assert!(!log.contains("penalty"), "{log}");

    let refused = (0..100).map(|_| verify(&[])).find(|ran| !ran.passed);
    let refused = refused.expect("the lab's sshd has penalties");
    refused.says("turned this address away").says("pass --identity");
    assert!(lab.exec(HOST, "cat /var/log/sshd.log").contains("penalty"));
}
