//! Backups from cron, and their rehearsal.

use std::fs;

use rustix::process::Signal;
use swarmctl_lab::{Lab, MANAGERS, wait_until};

use crate::support::*;

fn rehearsal(lab: &Lab) -> String {
    format!("dr --rehearse --from-backup {} --identity operator_key", backups(lab)[0].display())
}

fn engines(lab: &Lab) -> usize {
    let count = "grep -lx dockerd /proc/[0-9]*/comm 2>/dev/null | wc -l";
    MANAGERS.iter().map(|host| lab.exec(host, count).parse::<usize>().unwrap()).sum()
}

pub fn a_nightly_backup_is_silent_stops_no_task_and_is_rehearsed_beside_the_swarm(lab: &Lab) {
    prepare_for_disaster(lab);
    configure(lab, "backup.max_age = '1h'");
    swarmctl(lab, "quorum").exits(1).says("no record of a backup");
    let tasks = || {
        MANAGERS.map(|host| {
            lab.exec(
                host,
                "docker ps --quiet | xargs -r docker inspect --format '{{.Id}} \
                 {{.State.StartedAt}}'",
            )
        })
    };
    let (before, messages) = (tasks(), lab.github().messages());

    let mut from_cron = command(lab, "backup --yes --quiet");
    from_cron.env_remove("SWARMCTL_WEBHOOK");
    Running::start(from_cron).finish().exits(0).says("so nothing is posted");
    let first = backups(lab);
    let ran = swarmctl(lab, "backup --yes --quiet --keep 1").exits(0);
    assert_eq!(format!("{}{}", ran.stdout, ran.stderr), "");
    assert_eq!(lab.github().messages(), messages);
    assert!(backups(lab).len() == 1 && backups(lab) != first);
    assert_eq!(tasks(), before);

    let elsewhere = format!("--config {}", on_another_machine(lab));
    swarmctl(lab, &format!("quorum --format prometheus {elsewhere}"))
        .exits(0)
        .says("swarmctl_quorum_backup_age_seconds{");
    let history = swarmctl(lab, &format!("history --since 1h {elsewhere}")).exits(0).stdout;
    assert_eq!(history.matches(" done ").count(), 2, "{history}");
    swarmctl(lab, &format!("history last {elsewhere}"))
        .says("| Overrides | none |")
        .says(".tar.gz.age");
    swarmctl(lab, "history --since 2999-01-01").exits(0).says("No operation is on record");

    lab.exec(
        "manager-1",
        "echo b | docker config create later -; docker secret rm password; docker service update \
         --detach --label-add a=b api",
    );
    let before = tasks();
    swarmctl(lab, &rehearsal(lab))
        .exits(0)
        .says("services (3): agent, api, web")
        .says("config later is newer than the backup")
        .says("secret password has been removed since")
        .says("service api has changed since");
    let found = swarmctl(lab, &format!("{} --format json", rehearsal(lab))).exits(0).json();
    let has = |list: &str, name: &str, field: &str, value: &str| {
        found[list].as_array().unwrap().iter().any(|it| it["name"] == name && it[field] == value)
    };
    assert!(MANAGERS.iter().any(|host| found["host"] == *host), "{found}");
    assert!(has("holds", "password", "kind", "secret"), "{found}");
    assert!(has("differences", "later", "change", "added"), "{found}");
    assert_eq!((engines(lab), tasks()), (3, before));
    swarmctl(lab, "quorum").exits(0);
}

pub fn a_rehearsal_fails_on_damage_or_a_wrong_key_and_leaves_nothing_when_killed(lab: &Lab) {
    prepare_for_disaster(lab);
    autolock(lab);
    // The rehearsal runs on another follower, manager-2.
    swarmctl(lab, "backup manager-3 --yes --rehearse")
        .exits(0)
        .says("nodes (4): manager-1, manager-2, manager-3, worker-1")
        .says("The live swarm holds the same");
    let wrong = format!("unlock.get = ['echo', 'SWMKEY-1-{}']", "A".repeat(43));
    with_config(lab, &wrong, || {
        drop(swarmctl(lab, &rehearsal(lab)).exits(1).says("does not fit this backup"))
    });

    let files = || {
        MANAGERS.map(|host| {
            lab.exec(
                host,
                "ls -A /run /tmp /var/lib/docker; find /var/lib/swarmctl -type f 2>/dev/null || \
                 true",
            )
        })
    };
    let before = files();
    let running = Running::start(command(lab, &rehearsal(lab)));
    wait_until("the throwaway dockerd runs", PATIENCE, || engines(lab) > 3);
    running.signal(Signal::KILL);
    wait_until("it has ended", PATIENCE * 2, || engines(lab) == 3);
    assert_eq!(files(), before);

    swarmctl(lab, "backup --yes --plaintext --dir plain").exits(0);
    let spoil = "mkdir spoilt; tar -xzf plain/*.gz -C spoilt; cd spoilt
        head -c 64 /dev/urandom | dd of=$(ls swarm/raft/wal*/*.wal) bs=1 seek=2048 conv=notrunc \
                 2>/dev/null
        tar -czf ../spoilt.tar.gz manifest.json swarm";
    assert!(lab.command("sh").args(["-ec", spoil]).status().unwrap().success());
    swarmctl(lab, "dr --rehearse --from-backup spoilt.tar.gz").exits(1).says(".wal is damaged");
    fs::write(&backups(lab)[0], "cut").unwrap();
    swarmctl(lab, &rehearsal(lab)).exits(1).says("truncated or damaged");

    break_rehearsals(lab);
    let before = lab.github().messages().len();
    swarmctl(lab, "backup --yes --quiet --rehearse --dir nightly").exits(1).says(".failed");
    let told = lab.github().messages().split_off(before);
    assert!(told.len() == 1 && told[0].contains("needs attention"), "{told:?}");
}
