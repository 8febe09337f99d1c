//! `failover`, `backup` and `dr`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use swarmctl_lab::{Lab, MANAGERS, wait_until};

use crate::secrecy::Search;
use crate::support::*;

pub fn failover_brings_back_two_stopped_managers_without_terraform_or_github(lab: &Lab) {
    prepare_for_disaster(lab);
    let before = Before::of(lab);
    swarmctl(lab, "failover").exits(0).says("Nothing was changed");
    swarmctl(lab, LOST_TWO).exits(1).says("the cluster has quorum");
    let requests = lab.github().requests().len();
    lab.exec("manager-2", "systemctl stop docker.socket docker");
    lab.kill("manager-3");
    let survivor = lab.exec("manager-1", "cat /run/docker.pid");

    with_config(lab, "terraform.command = 'false'", || {
        swarmctl(lab, "failover --yes")
            .exits(0)
            .says("1. restart Docker on manager-2")
            .says("2. power on manager-3")
            .says("healthy again");
    });
    assert_eq!(lab.exec("manager-1", "cat /run/docker.pid"), survivor);
    assert!(lab.github().requests()[requests..].iter().all(|(_, path)| !path.contains("/repos/")));
    assert!(is_writable(lab, "manager-3"));
    before.assert_cluster(lab, &[]);
}

#[test]
fn dr_recovers_from_two_destroyed_managers_and_resumes_when_killed() {
    let lab = Lab::start();
    prepare_for_disaster(&lab);
    let disaster = Disaster::ahead(&lab);
    swarmctl(&lab, "dr --print")
        .exits(0)
        .says(&lab.fingerprint("manager-2"))
        .says("./power off manager-3")
        .says("# worker-1, only if it is not the survivor, and `docker info`");
    destroy(&lab, &["manager-2", "manager-3"]);

    swarmctl(&lab, "failover --yes").exits(1).says("failover could not restore the quorum");
    swarmctl(&lab, "dr --yes --survivor manager-1")
        .exits(1)
        .says("--lost manager-2 --lost manager-3");
    swarmctl(&lab, LOST_TWO)
        .exits(1)
        .says("`force manager-1` was not typed")
        .says("Nothing was changed");

    let mut first = Running::start(command(&lab, &format!("{LOST_TWO} {FORCE}")));
    first.until("[x] keep a copy of the swarm's state").signal(Signal::KILL);
    drop(first);
    let advice = swarmctl(&lab, "quorum").exits(2).says("go on with it: swarmctl dr").stdout;
    assert_eq!(advice.matches("swarmctl ").count(), 1, "{advice}");
    // Another machine has the pins and nothing else.
    fs::remove_file(lab.dir().join("state/recovery.json")).unwrap();
    let mut second = Running::start(command(&lab, &format!("dr --yes {FORCE}")));
    second.until("s rotate the swarm CA").signal(Signal::KILL);
    drop(second);
    swarmctl(&lab, "quorum").exits(1).says("rotate the remaining host keys");
    swarmctl(&lab, "dr --yes").exits(0).says("any change that had not yet reached manager-1");

    disaster.assert_recovered(&lab);
    swarmctl(&lab, "history last")
        .says("| name each lost manager | attested |")
        .says("| make sure that each lost manager is off | checked |")
        .says("a copy was on manager-1, until the recovery was proven");
    let [backup] = &backups(&lab)[..] else { panic!("not one backup") };
    assert_eq!(fs::metadata(backup).unwrap().permissions().mode() & 0o777, 0o600);
}

pub fn backup_is_encrypted_and_leaves_an_autolocked_follower_reachable(lab: &Lab) {
    prepare_for_disaster(lab);
    let key = autolock(lab);
    let engine = || lab.exec("manager-3", "cat /run/docker.pid");
    let before = engine();
    with_config(lab, "backup.recipients = []", || {
        drop(swarmctl(lab, "backup --yes").exits(1).says("--plaintext"))
    });
    let wrong = format!("unlock.get = ['echo', 'SWMKEY-1-{}']", "A".repeat(43));
    with_config(lab, &wrong, || {
        drop(swarmctl(lab, "backup manager-3 --yes").exits(1).says("does not fit"))
    });
    swarmctl(lab, "backup manager-1 --yes").exits(1).says("not a follower");
    assert_eq!(engine(), before);

    let ran =
        swarmctl(lab, "backup manager-3 --yes -vv").exits(0).says("its containers keep running");
    assert!(!format!("{}{}", ran.stdout, ran.stderr).contains(&key));
    assert_eq!(engine(), before);
    assert!(is_writable(lab, "manager-3"));
    assert_eq!(lab.exec("manager-3", "find /var/lib/swarmctl -type f -size +1k"), "");
    assert!(fs::read(&backups(lab)[0]).unwrap().starts_with(b"age-encryption.org/v1"));
    let mut check = lab.command("sh");
    assert!(
        check
            .args(["-c", "cd state/backups && sha256sum --quiet -c ./*.sha256"])
            .status()
            .unwrap()
            .success()
    );

    lab.kill("manager-2");
    swarmctl(lab, "backup manager-3 --yes").exits(1).says("manager-2 is not a healthy manager");
}

#[test]
#[ignore = "slow"]
fn dr_restores_an_autolocked_backup_after_all_three_are_destroyed() {
    let lab = Lab::sized(3, 1);
    prepare_for_disaster(&lab);
    let old_key = autolock(&lab);
    let disaster = Disaster::ahead(&lab);
    swarmctl(&lab, "backup --yes").exits(0);
    let backup = backups(&lab).remove(0);
    let node =
        swarmctl(&lab, "history last --format json").json()["operation"]["copies"][0]["node"]
            .clone();
    lab.exec("manager-1", "echo b | docker config create after-the-backup -");
    destroy(&lab, &MANAGERS);

    swarmctl(&lab, "dr --yes").exits(1).says("--from-backup");
    let restore = format!(
        "dr --yes --from-backup {} --identity operator_key --lost manager-1 --lost manager-2 \
         --lost manager-3 --force-new-cluster {node}",
        backup.display()
    );
    with_config(&lab, "unlock.get = ['true']", || {
        drop(swarmctl(&lab, &restore).exits(1).says("nlock"))
    });
    Running::start(command(&lab, &restore)).until("presents its pinned key").signal(Signal::KILL);
    let ran = swarmctl(&lab, &restore).exits(0).says("every change since");
    assert!(!ran.stdout.contains("Replaced"), "a server was made twice: {}", ran.stdout);
    disaster.assert_restored(&lab, node.as_str().unwrap());
    let key = lab.exec("manager-1", "docker swarm unlock-key -q");
    assert_ne!(key, old_key);
    assert_eq!(fs::read_to_string(lab.dir().join("vault")).unwrap().trim(), key);
    assert_eq!(backups(&lab).len(), 2);
}

#[test]
#[ignore = "slow"]
fn dr_on_a_terminal_has_each_name_typed_and_shows_no_secret_but_the_new_unlock_key() {
    let lab = Lab::sized(3, 1);
    prepare_for_disaster(&lab);
    let old_key = autolock(&lab);
    lab.edit_config(|config| config["unlock"]["store"] = Default::default());
    let disaster = Disaster::ahead(&lab);
    let mut search = Search::default();
    search.learn(&lab, "manager-1");
    destroy(&lab, &["manager-2", "manager-3"]);

    let mistyped = on_terminal(&lab, "dr", "manager-1\nmanager-2\nyes\n");
    Running::start(mistyped)
        .finish()
        .exits(1)
        .says("`manager-3` was not typed")
        .says("Nothing was changed");
    // Only the new unlock key has to wait until it exists.
    let typed = "manager-1\nmanager-2\nmanager-3\nforce manager-1\ny\nstored\n";
    let ran = search.watch(on_terminal(&lab, "dr -vv", typed).env("RUST_LOG", "trace")).exits(0);

    disaster.assert_recovered(&lab);
    let key = lab.exec("manager-1", "docker swarm unlock-key -q");
    assert_eq!([&old_key, &key].map(|key| ran.stdout.matches(key).count()), [0, 1]);
    search.learn(&lab, "manager-1");
    let found = Vec::from_iter(search.findings(&[lab.dir().join("state")]));
    assert!(found.len() == 1 && found[0].starts_with("an unlock key in the output"), "{found:?}");
}

#[test]
#[ignore = "slow"]
fn dr_fences_partitioned_managers_and_failover_leaves_them_off() {
    let lab = Lab::sized(3, 1);
    prepare_for_disaster(&lab);
    autolock(&lab);
    let disaster = Disaster::ahead(&lab);
    lab.partition("manager-2");
    lab.partition("manager-3");
    let start = format!("{LOST_TWO} {FORCE} --from-snapshot");
    with_config(&lab, "unlock.get = ['true']", || {
        drop(swarmctl(&lab, &start).exits(1).says("Nothing was changed"))
    });

    Running::start(command(&lab, &start))
        .until("[x] keep a copy of the swarm's state")
        .signal(Signal::KILL);
    fs::remove_file(lab.dir().join("state/recovery.json")).unwrap();
    swarmctl(&lab, "failover --yes").exits(1).says("a disaster recovery has fenced it");
    assert!(lab.try_exec("manager-2", "true").is_err());

    swarmctl(&lab, &format!("dr --yes {FORCE}")).exits(0).says("since the snapshot was taken");
    disaster.assert_recovered(&lab);
}

pub fn a_recovery_is_called_off_when_the_old_cluster_comes_back(lab: &Lab) {
    prepare_for_disaster(lab);
    lab.kill("manager-2");
    lab.kill("manager-3");
    Running::start(command(lab, &format!("{LOST_TWO} {FORCE}")))
        .until("[x] keep a copy of the swarm's state")
        .signal(Signal::KILL);
    lab.start_host("manager-2");
    wait_until("the quorum is back", PATIENCE, || is_writable(lab, "manager-2"));

    swarmctl(lab, "dr --yes").exits(1).says("called off");
    assert_eq!(lab.exec("manager-1", "ls /var/lib/swarmctl"), "recovery.json");
    swarmctl(lab, "failover --yes").exits(0).says("power on manager-3");
}

#[test]
#[ignore = "slow"]
fn dr_resolves_a_split_for_the_side_that_is_named() {
    let lab = Lab::sized(3, 1);
    prepare_for_disaster(&lab);
    let disaster = Disaster::ahead(&lab);
    force_split(&lab, "manager-3");
    wait_until("the split shows", PATIENCE, || {
        swarmctl(&lab, "quorum").stdout.to_lowercase().contains("split")
    });
    swarmctl(&lab, "failover --yes").exits(1).says("does not end a split");

    swarmctl(&lab, "dr --yes --survivor manager-1 --lost manager-3")
        .exits(0)
        .says("needs no force");
    disaster.assert_state_kept_and_trust_renewed(&lab);
    assert_eq!(lab.nodes().len(), lab.hosts().count());
    assert!(MANAGERS.iter().all(|host| lab.ssh_login(host, &lab.secret())));
}

pub fn failover_unlocks_and_power_cycles_but_spares_managers_that_only_we_cannot_reach(lab: &Lab) {
    prepare_for_disaster(lab);
    autolock(lab);
    let engines = || MANAGERS.map(|host| lab.exec(host, "cat /run/docker.pid"));
    let before = engines();
    for host in ["manager-2", "manager-3"] {
        lab.drop_input(host, "tcp dport 22");
    }
    swarmctl(lab, "failover --yes").exits(1).says("cannot see");
    assert_eq!(engines(), before);
    swarmctl(lab, &format!("{LOST_TWO} {FORCE}")).exits(1).says("the cluster has quorum");
    for host in ["manager-2", "manager-3"] {
        lab.heal(host);
        lab.partition(host);
    }
    swarmctl(lab, "failover --yes")
        .exits(0)
        .says("power manager-2 off and on")
        .says("unlock manager-3");
    assert!(is_writable(lab, "manager-2"));

    lab.exec("manager-1", "docker node demote manager-3");
    wait_until("manager-3 has left Raft", PATIENCE, || {
        swarmctl(lab, "quorum").stdout.contains("docker node promote manager-3")
    });
    swarmctl(lab, "failover --yes").exits(1).says("docker node promote manager-3");
}

pub fn a_force_that_hangs_is_inspected_and_repeated_only_on_request(lab: &Lab) {
    prepare_for_disaster(lab);
    configure(lab, "timeouts.raft = '40s'");
    destroy(lab, &["manager-2", "manager-3"]);
    let mut run = Running::start(command(lab, &format!("{LOST_TWO} {FORCE}")));
    run.until("s force a new cluster on");
    lab.exec("manager-1", "kill -STOP $(cat /run/docker.pid)");
    let ran = run.finish().exits(1).says("--force-again");
    assert_eq!(ran.stderr.matches("s force a new cluster on").count(), 1);

    lab.exec("manager-1", "kill -KILL $(cat /run/docker.pid)");
    Running::start(command(lab, &format!("dr --yes --force-again {FORCE}")))
        .until("[x] force a new cluster");
    assert!(is_writable(lab, "manager-1"));
}
