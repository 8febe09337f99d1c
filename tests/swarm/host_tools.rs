//! Hosts whose tools are not Debian 13's: newer, rewritten, missing or unwilling.

use swarmctl_lab::{Lab, MANAGERS, Options, wait_until};

use crate::support::*;
use crate::unloadable::damage;

const INHIBIT: &str = "systemd-run --unit dump systemd-inhibit --what shutdown --why dumping \
                       sleep 1d; until systemd-inhibit --list | grep dumping; do sleep 0.2; done";

/// Puts a script in front of the host's own program of that name.
fn stand_in_for(lab: &Lab, host: &str, program: &str, script: &str) {
    let path = format!("/usr/local/bin/{program}");
    lab.exec(host, &format!("cat >{path} <<'END'\n#!/bin/sh\n{script}\nEND\nchmod +x {path}"));
}

fn start_database(lab: &Lab) {
    let rows = "cd /var/lib/docker/volumes/db/_data; echo precious >rows; ln -s rows link";
    lab.exec("worker-2", &format!("docker volume create db; {rows}; chown 70:70 rows"));
    place_on(lab, "worker-2", "db", "--mount src=db,dst=/data", SLEEP);
}

#[test]
#[ignore = "slow"]
fn every_job_works_with_uutils_sudo_rs_and_the_newest_openssh_and_docker() {
    let options = Options { suite: "forky", rust_tools: true, ..Options::bare(3, 2) };
    let lab = Lab::start_with(options);
    let swarm = ByHand::on(&lab);
    let tools = swarm.exec("worker-1", "df --version; sudo --version 2>&1");
    assert!(tools.contains("uutils") && tools.contains("sudo-rs"), "{tools}");
    swarm.on_prod("quorum").exits(0);
    let vitals = swarm.sh("cat .local/state/swarmctl/*/vitals.json");
    assert!(MANAGERS.iter().all(|manager| vitals.contains(manager)), "{vitals}");

    rotates_keys_of_any_path_and_type(&swarm);
    swarm.on_prod("backup --plaintext --dir backups --rehearse --yes").exits(0);

    let boot = swarm.boot_id("worker-1");
    swarm.on_prod("roll worker-1 --run 'echo once >>/root/runs' --reboot always --yes").exits(0);
    assert_ne!(swarm.boot_id("worker-1"), boot);
    assert_eq!(swarm.exec("worker-1", "cat /root/runs"), "once");

    start_database(&swarm);
    swarm.on_prod("retire worker-2 --move-to worker-1 --yes").exits(0);
    assert_eq!(hosts_running(&swarm, "db"), ["worker-1"]);
    let moved = "cd /var/lib/docker/volumes/db/_data; cat link; stat -c %u rows";
    assert_eq!(swarm.exec("worker-1", moved), "precious\n70");
}

fn rotates_keys_of_any_path_and_type(swarm: &ByHand) {
    let (host, rotate) = ("manager-2", "keys rotate manager-2 --yes");
    swarm.exec(
        host,
        "cd /srv; ssh-keygen -q -t rsa -N '' -f elsewhere; ssh-keygen -q -N '' -f ca
         cp /etc/ssh/ssh_host_ed25519_key.pub host.pub; ssh-keygen -q -s ca -h -I host host.pub
         ssh-keygen -q -t mldsa44-ed25519 -N '' -f newer",
    );
    let keys = "HostKey /etc/ssh/ssh_host_ed25519_key\nHostKey /srv/elsewhere\nHostKey /srv/newer";
    swarm.configure_sshd(host, &format!("{keys}\nHostCertificate /srv/host-cert.pub"));
    swarm.on_prod(rotate).exits(1).says("sshd has a host certificate");

    swarm.configure_sshd(host, keys);
    let public = || {
        ["/etc/ssh/ssh_host_ed25519_key", "/srv/elsewhere", "/srv/newer"]
            .map(|key| swarm.exec(host, &format!("ssh-keygen -yf {key} | cut -d' ' -f1,2")))
    };
    let old = public();
    let lines = old[1..].iter().map(|key| format!("{} {key}\n", swarm.address(host)));
    swarm.write("known_hosts", &lines.fold(swarm.read("known_hosts"), |all, line| all + &line));
    swarm.on_prod(rotate).exits(0);

    let pins = swarm.read("known_hosts");
    assert!(public().iter().all(|key| !old.contains(key)));
    assert!(old.iter().all(|key| !pins.contains(key)), "{pins}");
    assert!(swarm.ssh_login(host, &pins));
}

pub fn a_damaged_state_is_told_from_a_bad_setting(lab: &Lab) {
    let restart = "systemctl reset-failed; systemctl restart docker";
    let setting = r#"sed -i '1a "live-restore": true,' /etc/docker/daemon.json"#;
    lab.try_exec("manager-3", &format!("{setting}; {restart}")).unwrap_err();
    lab.exec("manager-3", "journalctl -u docker | grep 'incompatible with swarm mode'");
    let said = swarmctl(lab, "quorum").exits(1).stdout;
    assert!(!said.contains("cannot load") && !said.contains("rejoin"), "{said}");

    let setting = "sed -i /live-restore/d /etc/docker/daemon.json";
    lab.exec("manager-3", &format!("{setting}; {restart}"));
    damage(lab, "manager-3", "echo '{' >docker-state.json");
}

pub fn what_a_host_lacks_is_refused_before_anything_changes(lab: &Lab) {
    prepare_for_disaster(lab);
    ignore_changes_to_the_key(lab);
    start_database(lab);
    let refused = |command: &str, why: &str| {
        swarmctl(lab, &format!("{command} --yes")).exits(1).says(why).says("Nothing was changed");
    };

    for host in ["manager-2", "worker-1"] {
        stand_in_for(lab, host, "flock", "echo 'flock: not found' >&2; exit 127");
    }
    refused("roll worker-1 --run true", "worker-1 lacks flock, which it needs to run the command");
    refused("keys rotate manager-2", "manager-2 lacks flock, which it needs to rotate its keys");
    refused("backup manager-2", "manager-2 lacks flock, which it needs to copy its swarm state");

    // BusyBox's flock will do, but its find will not.
    let busybox_flock = r#"case $1 in --* | -w) echo 'flock: unrecognized option' >&2; exit 1 ;; esac
                           exec /usr/bin/flock "$@""#;
    for host in ["manager-2", "worker-1"] {
        stand_in_for(lab, host, "flock", busybox_flock);
        stand_in_for(lab, host, "find", r#"exec busybox find "$@""#);
    }
    let retire = "retire worker-2 --move-to worker-1";
    refused(retire, "worker-1 lacks GNU find, which it needs to move data");
    with_config(lab, "retire.erase = ['wipe-it-all']", || {
        refused(retire, "worker-2 lacks wipe-it-all, which it needs to erase its disk");
    });
    for host in MANAGERS {
        stand_in_for(lab, host, "unshare", r#"exec busybox unshare "$@""#);
    }
    refused("backup --rehearse", "lacks unshare --kill-child, which it needs to rehearse a backup");
    swarmctl(lab, "backup manager-2 --yes").exits(0);
    swarmctl(lab, "roll worker-1 --run 'touch /root/ran' --yes").exits(0);
    lab.exec("worker-1", "test -e /root/ran");

    stand_in_for(lab, "manager-2", "df", "echo 'df: broken' >&2; exit 1");
    std::fs::remove_file(lab.dir().join("state/vitals.json")).ok();
    swarmctl(lab, "quorum").exits(1).says("df: broken");
}

pub fn a_reboot_is_asked_of_dnf_and_a_refused_one_is_reported(lab: &Lab) {
    let (host, boot) = ("worker-2", lab.boot_id("worker-2"));
    let plan = || swarmctl(lab, "roll worker-2 --dry-run");
    let reboots = || plan().exits(0).stdout.contains("drain worker-2");
    assert!(!reboots());
    lab.exec(host, "touch /boot/vmlinuz-newer");
    assert!(reboots());

    stand_in_for(lab, host, "dnf", "echo 'No such command: needs-restarting.' >&2; exit 1");
    plan().exits(1).says("No such command");
    stand_in_for(lab, host, "dnf", "echo 'Reboot should not be necessary.'");
    assert!(!reboots());
    stand_in_for(lab, host, "dnf", "echo 'Reboot is required to utilize them.'; exit 1");
    assert!(reboots());

    lab.exec(host, INHIBIT);
    swarmctl(lab, "roll worker-2 --yes").exits(1).says("dumping").says("Nothing was changed");
    lab.exec(host, "systemctl stop dump");
    swarmctl(lab, &format!("roll worker-2 --run '{INHIBIT}' --yes"))
        .exits(1)
        .says("worker-2 has refused to reboot")
        .says("dumping");
    swarmctl(lab, "abort --yes").exits(0);
    assert_eq!((lab.node(host).availability, lab.boot_id(host)), ("active".into(), boot.clone()));

    lab.exec(host, "systemctl stop dump; systemctl mask reboot.target");
    swarmctl(lab, "roll worker-2 --yes").exits(1).says("worker-2 has refused to reboot");
    lab.exec(host, "systemctl unmask reboot.target");
    swarmctl(lab, "resume --yes").exits(0);
    wait_until("it has rebooted", PATIENCE, || lab.boot_id(host) != boot);
}
