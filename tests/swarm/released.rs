//! What the released swarmctl leaves behind, finished by today's build with the same config.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use rustix::process::Signal;
use swarmctl_lab::{Lab, MANAGERS, home, wait_until};

use crate::support::*;

/// The program is built once on each machine, and kept beside the lab's tools. The build has a
/// target folder of its own, since cargo would mistake its crates for today's.
static BINARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let binary = home().join(format!("released/{RELEASED}/swarmctl"));
    let script = r#"mkdir -p "$2"; exec 9>"$2/lock"; flock 9
        if [ -x "$2/swarmctl" ]; then exit; fi
        mkdir -p "$2/source"; git archive "$1" | tar -x -C "$2/source"; cd "$2/source"
        CARGO_INCREMENTAL=0 cargo build --quiet --locked --bin swarmctl --target-dir target
        mv target/debug/swarmctl ..; cd ..; rm -r source"#;
    let mut build = Command::new("bash");
    build.args(["-eo", "pipefail", "-c", script, "build", RELEASED]).arg(binary.parent().unwrap());
    let built = build.current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    assert!(
        built.status.success(),
        "cannot build {RELEASED}: {}\nhint: a shallow clone needs `git fetch --unshallow`",
        String::from_utf8_lossy(&built.stderr)
    );
    binary
});

fn released(lab: &Lab, arguments: &str) -> Running {
    // It takes what a login prints for a part of the answer.
    lab.quiet_logins();
    let mut command = lab.command(&*BINARY);
    command.args(shlex::split(arguments).unwrap());
    Running::start(command)
}

/// Sends the signal as the released build announces `step`.
fn stop_at(lab: &Lab, arguments: &str, step: &str, signal: Signal) {
    let mut running = released(lab, arguments);
    running.until(step).signal(signal);
    assert_ne!(running.finish().code, Some(0));
}

pub fn its_operations_are_aborted_and_resumed_and_its_journal_is_read(lab: &Lab) {
    let before = Before::of(lab);

    stop_at(lab, "replace manager-3 --yes", "s remove manager-3", Signal::INT);
    swarmctl(lab, "quorum").says("replace manager-3");
    swarmctl(lab, "abort --yes").exits(0).says("Aborted: manager-3 keeps its server and key");
    assert_eq!(lab.node("manager-3").reachability.unwrap(), "reachable");

    stop_at(lab, "replace manager-3 --yes", "s apply the Terraform plan", Signal::KILL);
    swarmctl(lab, "resume --yes").exits(0).says("Replaced manager-3");
    before.assert_replaced(lab, &["manager-3"]);

    let history = swarmctl(lab, "history --format json").exits(0).json();
    let statuses = history["operations"].as_array().unwrap().iter().map(|it| &it["status"]);
    assert_eq!(statuses.collect::<Vec<_>>(), ["aborted", "done"]);
    // A cron job may still run the old binary.
    released(lab, "quorum").finish().exits(0);
}

pub fn a_database_that_it_has_moved_keeps_what_it_has_written_since(lab: &Lab) {
    lab.deploy_stack();
    let rows = |host| lab.exec(host, "cat /var/lib/docker/volumes/shop_data/_data/rows");
    stop_at(lab, "retire worker-2 --move-to worker-1 --yes", "s drain worker-2", Signal::INT);
    wait_until("the new copy has grown", PATIENCE, || rows("worker-1") != rows("worker-2"));
    let written = rows("worker-1");

    // It recorded no checksum, so only the operator can say that the source is unchanged.
    swarmctl(lab, "resume --yes").exits(1).says("swarmctl resume --discard-data shop_data");
    swarmctl(lab, "resume --discard-data shop_data --yes").exits(0).says("Retired worker-2");

    assert_eq!(hosts_running(lab, "shop_db"), ["worker-1"]);
    assert!(rows("worker-1").starts_with(&written));
}

#[test]
#[ignore = "slow"]
fn its_backup_is_restored() {
    let lab = Lab::sized(3, 1);
    prepare_for_disaster(&lab);
    let disaster = Disaster::ahead(&lab);
    released(&lab, "backup manager-2 --yes").finish().exits(0);
    destroy(&lab, &MANAGERS);

    let lost = "--lost manager-1 --lost manager-2 --lost manager-3";
    let backup = format!("--from-backup {} --identity operator_key", backups(&lab)[0].display());
    swarmctl(&lab, &format!("dr --yes {backup} {lost} --force-new-cluster manager-2")).exits(0);

    disaster.assert_restored(&lab, "manager-2");
}
