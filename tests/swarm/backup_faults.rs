//! Backups that fail, are killed or are large, and what operations leave on the hosts.

use std::fs;

use rustix::process::Signal;
use swarmctl_lab::{Lab, MANAGERS, wait_until};

use crate::support::*;

const UNATTENDED: &str = "failover --unattended --after 1s";

fn copies(lab: &Lab) -> String {
    MANAGERS
        .map(|host| lab.exec(host, "ls -d /var/lib/swarmctl/copy-* 2>/dev/null || true"))
        .concat()
}

fn last_status(lab: &Lab, options: &str) -> String {
    let history = swarmctl(lab, &format!("history --format json {options}")).exits(0).json();
    let mut all = history["operations"].as_array().unwrap().iter();
    all.rfind(|it| it["title"] == "backup").unwrap()["status"].as_str().unwrap().into()
}

/// Kills a backup once the host has the whole copy.
fn kill_backup(lab: &Lab, options: &str) {
    let mut running = Running::start(command(lab, &format!("backup manager-3 --yes {options}")));
    running.until("s fetch the copy").signal(Signal::KILL);
    running.finish();
}

pub fn a_backup_that_fails_or_is_killed_cleans_up_and_the_next_takes_a_fresh_copy(lab: &Lab) {
    prepare_for_disaster(lab);
    let assert_clean = || {
        wait_until("no host has a copy", PATIENCE, || copies(lab).is_empty());
        assert_eq!(lock_state(lab), "free");
        let said = swarmctl(lab, "quorum").exits(0).stdout;
        assert!(!said.contains("`backup`"), "{said}");
    };

    // The limit on a file's size stands for a full disk.
    let mut limited = lab.command("bash");
    let script = r#"trap '' XFSZ; ulimit -f 32; exec "$0" backup --yes"#;
    limited.args(["-c", script, env!("CARGO_BIN_EXE_swarmctl")]);
    Running::start(limited).finish().exits(1).says("File too large");
    assert_clean();
    assert_eq!(fs::read_dir(lab.dir().join("state/backups")).unwrap().count(), 0);
    assert_eq!(last_status(lab, ""), "stopped");

    let mut running = Running::start(command(lab, "backup --yes"));
    running.until("s pause Docker").signal(Signal::INT);
    running.finish().exits(1);
    assert_clean();

    kill_backup(lab, "");
    assert_eq!(lock_state(lab), "free");
    assert_ne!(copies(lab), "");
    swarmctl(lab, UNATTENDED).exits(0).says("did not finish");
    assert_clean();

    kill_backup(lab, "");
    with_config(lab, "backup.recipients = []", || {
        drop(swarmctl(lab, "resume --yes").exits(1).says("nobody to encrypt it to"))
    });
    assert_eq!(backups(lab).len(), 0);

    kill_backup(lab, "");
    lab.exec("manager-1", "echo b | docker config create later -");
    let left = "mkdir -p /var/lib/swarmctl/keys-1 /var/lib/docker/swarm.set-aside.20260101-000000
        cd /var/lib/swarmctl; touch restore.tar.gz keys-1/done keys-1/1.old";
    lab.exec("worker-1", left);
    swarmctl(lab, "backup manager-2 --yes --rehearse")
        .exits(0)
        .says("The live swarm holds the same");
    assert_clean();
    let left = "find /var/lib/swarmctl -type f; ls /var/lib/docker | grep swarm";
    assert_eq!(lab.exec("worker-1", left), "/var/lib/swarmctl/keys-1/done\nswarm");
}

pub fn a_backup_that_has_not_passed_its_rehearsal_does_not_count(lab: &Lab) {
    prepare_for_disaster(lab);
    configure(lab, "backup.max_age = '1h'");
    let elsewhere = format!("--config {}", on_another_machine(lab));
    let assert_alarm = || {
        swarmctl(lab, &format!("quorum {elsewhere}"))
            .exits(1)
            .says("no record of a backup")
            .says("has not passed its rehearsal");
        assert_eq!(last_status(lab, &elsewhere), "stopped");
        assert_ne!(last_status(lab, "--local"), "done");
        assert_eq!(backups(lab).len(), 0);
    };

    let mut running = Running::start(command(lab, "backup --yes --rehearse"));
    running.until("s rehearse the backup").signal(Signal::KILL);
    running.finish();
    swarmctl(lab, UNATTENDED).exits(0);
    assert_alarm();

    break_rehearsals(lab);
    swarmctl(lab, "backup --yes --rehearse").exits(1).says(".failed");
    assert_alarm();

    swarmctl(lab, "backup --yes").exits(0);
    swarmctl(lab, "quorum").exits(0);
}

/// Writes to /run/pause the longest time, in milliseconds, for which it has seen dockerd paused.
const STOPWATCH: &str = r#"pid=$(cat /run/docker.pid) longest=0 since=
    exec 3<> <(:)
    while read -r _ _ state _ </proc/$pid/stat; do
        now=$((${EPOCHREALTIME/./} / 1000))
        if [ "$state" = T ]; then since=${since:-$now}; else since=; fi
        if [ -n "$since" ] && ((now - since > longest)); then echo $((longest = now - since)) >/run/pause; fi
        read -rt 0.002 -u 3
    done"#;

pub fn the_pause_is_short_and_the_copy_whole_with_a_large_state_that_keeps_changing(lab: &Lab) {
    prepare_for_disaster(lab);
    // This fills more than one of Raft's logs, and each snapshot is large.
    let grow = "docker swarm update --snapshot-interval 100; head -c 490000 /dev/urandom >/run/big
        for n in $(seq 150); do docker config create big-$n /run/big; done";
    lab.exec("manager-1", grow);
    let churn =
        "while sleep 0.1; do echo x | docker config create churn -; docker config rm churn; done";
    let start = |host, script: &str| {
        let script = shlex::try_quote(script).unwrap();
        lab.exec(host, &format!("setsid bash -c {script} >/dev/null 2>&1 </dev/null &"))
    };
    start("manager-1", churn);
    start("manager-3", STOPWATCH);
    // Docker's task database is known to grow like this.
    lab.exec("manager-3", "head -c 3G /dev/zero >/var/lib/docker/swarm/worker/grown.db");

    swarmctl(lab, "backup manager-3 --yes --rehearse").exits(0).says("big-150");

    let pause: u64 = lab.exec("manager-3", "cat /run/pause").parse().unwrap();
    assert!(pause < 1000, "dockerd was paused for {pause} ms");
}
