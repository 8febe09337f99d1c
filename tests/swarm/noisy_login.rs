//! Logins that print text of their own. Every lab host's does, and these add what users have.

use std::{env, fs};

use swarmctl_lab::{Lab, all_hosts};

use crate::support::*;

/// Whole lines first, then half a line, and more from a trap that also hides the exit status.
const BASHRC: &str = r#"echo Welcome; printf 'no\nabsent\n0 '; echo Welcome >&2
trap 'printf "\nfree\nGoodbye"; printf Goodbye >&2; exit 0' EXIT"#;

/// Runs the workflows' step as `user`, with an ssh that is set up as the action would.
fn freeze(lab: &Lab, user: &str, sudo: bool) -> Ran {
    let ssh = r#"exec /usr/bin/ssh -F none -i operator_key -o UserKnownHostsFile=pins "$@""#;
    write_script(lab, "ssh", ssh);
    fs::write(lab.dir().join("pins"), lab.secret()).unwrap();
    let mut step = lab.command(concat!(env!("CARGO_MANIFEST_DIR"), "/workflows/deploy-freeze.sh"));
    step.env("PATH", format!("{}:{}", lab.dir().display(), env::var("PATH").unwrap()));
    step.env("MANAGERS", format!("{user}@{}", lab.address("manager-1")));
    step.env("DOCKER_SUDO", sudo.to_string()).env("GITHUB_OUTPUT", "outputs");
    Running::start(step).finish()
}

#[test]
fn a_banner_hides_no_data_and_spoils_no_answer() {
    let lab = Lab::bare(3, 2);
    prepare_for_disaster(&lab);
    for host in all_hosts() {
        lab.exec(host, &format!("cat >/root/.bashrc <<'END'\n{BASHRC}\nEND"));
    }
    lab.exec("manager-2", "mkdir -p /srv/ledger; echo precious >/srv/ledger/rows");
    let mount = "--mount type=bind,src=/srv/ledger,dst=/data";
    docker(&lab, &format!("{CREATE} --name ledger --replicas 0 {mount} {SLEEP}"));

    swarmctl(&lab, "replace manager-2 --yes").exits(1).says("/srv/ledger").says("--discard-data");
    assert_eq!(lab.exec("manager-2", "cat /srv/ledger/rows"), "precious");

    // These stream an archive, and change the swarm through `dial-stdio`.
    swarmctl(&lab, "backup manager-3 --yes").exits(0);
    assert_eq!(backups(&lab).len(), 1);
    let roll = "roll worker-2 --reboot never --yes --run 'echo no space left >&2; exit 3'";
    let failed = swarmctl(&lab, roll).exits(1).says("exit status 3").says("no space left");
    assert!(!failed.stderr.contains("Welcome") && !failed.stderr.contains("Goodbye"));

    freeze(&lab, "root", false).exits(0).says("Deploys are not frozen");
    freeze(&lab, "deploy", false).exits(1).says("no manager could read the lock");
    let held = "echo | docker config create -l swarmctl.state=held swarmctl-lock -";
    docker(&lab, &format!("docker config rm swarmctl-lock; {held}"));
    freeze(&lab, "root", false).exits(1).says("Deploys are frozen");
    freeze(&lab, "deploy", true).exits(1).says("Deploys are frozen");
}
