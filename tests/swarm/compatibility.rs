//! Older and newer hosts, and the upgrade between them.

use swarmctl_lab::{Lab, MANAGERS, Options};

use crate::support::*;

fn engines(lab: &Lab) -> [String; 3] {
    MANAGERS.map(|host| lab.exec(host, "docker version --format '{{.Server.Version}}'"))
}

#[test]
#[ignore = "slow"]
fn debian_12_managers_are_replaced_and_then_upgraded_to_debian_13() {
    let lab = Lab::start_with(Options { suite: "bookworm", ..Options::sized(3, 1) });
    let before = Before::of(&lab);
    assert!(lab.exec("manager-1", "ssh -V 2>&1").starts_with("OpenSSH_9.2"));

    swarmctl(&lab, "replace manager-2 --yes").exits(0);

    before.assert_replaced(&lab, &["manager-2"]);
    let old = engines(&lab);
    assert!(old.iter().all(|version| version.starts_with("20.10.")), "{old:?}");
    swarmctl(&lab, "nodes").exits(0).says(&old[0]);
    swarmctl(&lab, "quorum").exits(0);

    let before = Before::of(&lab);
    lab.set_suite("trixie");
    swarmctl(&lab, "replace --all --yes")
        .exits(0)
        .says(&format!("and the old manager-2 ran {}", old[1]));

    before.assert_replaced(&lab, &MANAGERS);
    let new = engines(&lab);
    assert!(new.iter().all(|version| version.starts_with("26.")), "{new:?}");
    swarmctl(&lab, "nodes").exits(0).says(&new[0]).says("other Docker version");
    swarmctl(&lab, "quorum").exits(0);
}

pub fn the_leader_is_replaced_on_debian_14(lab: &Lab) {
    let before = Before::of(lab);

    swarmctl(lab, "replace manager-1 --yes").exits(0);

    before.assert_replaced(lab, &["manager-1"]);
    // Debian 14 is still in testing, so its Docker may move on.
    let versions = engines(lab);
    let major = |version: &String| version.split('.').next().unwrap().parse::<u32>().unwrap();
    assert!(versions.iter().all(|version| major(version) >= 28), "{versions:?}");
    swarmctl(lab, "nodes").exits(0).says(&versions[0]);
    swarmctl(lab, "quorum").exits(0);
}
