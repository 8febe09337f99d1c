//! `keys`, and `ci-check verify` on what it pushes.

use std::fs;
use std::path::Path;

use swarmctl_lab::{Lab, SECRET, Scope};

use crate::support::*;

fn verify(lab: &Lab) -> Ran {
    let mut command =
        lab.command(Path::new(env!("CARGO_BIN_EXE_swarmctl")).with_file_name("ci-check"));
    command.args(["verify", "--known-hosts-env", SECRET]).env(SECRET, lab.secret());
    Running::start(command).finish()
}

pub fn keys_come_from_terraform_and_a_host_that_contradicts_them_stops_everything(lab: &Lab) {
    let shown = swarmctl(lab, "keys show --format json").exits(0).json();
    assert_eq!(shown["keys"][1]["fingerprint"], lab.fingerprint("manager-2"));
    assert_eq!(
        (&shown["keys"][1]["local"], &shown["keys"][1]["live"]),
        (&"missing".into(), &"match".into())
    );

    let pulled = fs::read_to_string(swarmctl(lab, "keys pull").exits(0).stdout.trim()).unwrap();
    assert!(lab.ssh_login("worker-2", &pulled));
    assert_eq!(
        swarmctl(lab, "keys show --format json").exits(0).json()["keys"][1]["local"],
        "current"
    );

    lab.github().set_secret(
        Scope::Repository,
        SECRET,
        &format!("{} {}", lab.address("manager-1"), lab.host_key("worker-1")),
    );
    verify(lab).exits(1).says(&lab.fingerprint("manager-1"));
    swarmctl(lab, "keys push --yes").exits(0);
    assert_eq!(lab.secret(), lab.known_hosts());
    verify(lab).exits(0);

    let pinned = lab.fingerprint("manager-3");
    lab.exec(
        "manager-3",
        "cd /etc/ssh; rm ssh_host_ed25519_key*; ssh-keygen -q -t ed25519 -N '' -f \
         ssh_host_ed25519_key; pkill -HUP -o sshd",
    );
    let presented = lab.fingerprint("manager-3");
    for command in ["keys show", "keys push --yes", "replace manager-2 --yes"] {
        swarmctl(lab, command).exits(1).says(&pinned).says(&presented);
    }
    swarmctl(lab, "replace manager-3 --dead manager-3 --yes")
        .exits(1)
        .says("manager-3 is not dead: it answers, with a wrong host key");
    verify(lab).exits(1).says(&presented);
}
