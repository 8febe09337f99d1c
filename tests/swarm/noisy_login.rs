//! Logins that print text of their own. Every lab host's does, and these add what users have.

use swarmctl_lab::all_hosts;

use crate::support::*;

/// Whole lines first, then half a line, and more from a trap that also hides the exit status.
const BASHRC: &str = r#"echo Welcome; printf 'no\nabsent\n0 '; echo Welcome >&2
trap 'printf "\nfree\nGoodbye"; printf Goodbye >&2; exit 0' EXIT"#;

#[test]
fn a_banner_hides_no_data_and_spoils_no_answer() {
    let lab = prepared();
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
}
