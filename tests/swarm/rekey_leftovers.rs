//! What `keys rotate` must leave as it is: an edit that sshd has not loaded, and files' owners.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

use rustix::process::Signal;
use swarmctl_lab::{Lab, wait_until};

use crate::support::*;

const HOST: &str = "manager-2";
const ROTATE: &str = "keys rotate manager-2 --yes --no-pause";
const CONFIG: &str = "mkdir -p /srv/ssh/parts /srv/ssh/v1 /srv/ssh/v2; cd /srv/ssh
    echo 'Include /srv/ssh/nested.conf /srv/ssh/parts/*.conf /srv/ssh/current/main' >outer.conf
    echo 'AllowUsers ops' | tee staged v2/main
    touch nested.conf target v1/main parts/spare.conf; touch -d 2001-01-01 staged v2/main
    ln -s /srv/ssh/target parts/linked.conf; ln -s v1 current";
/// Each edit to sshd's config comes with the command that takes it back.
const EDITS: [(&str, &str); 5] = [
    ("echo 'AllowUsers ops' >nested.conf", ": >nested.conf"),
    ("echo 'AllowUsers ops' >target", ": >target"),
    ("cp -p staged nested.conf", ": >nested.conf"),
    ("ln -sfn v2 current", "ln -sfn v1 current"),
    ("rm parts/spare.conf", "touch parts/spare.conf"),
];

pub fn a_pending_edit_anywhere_is_refused_and_rewritten_files_keep_their_owners(lab: &Lab) {
    let swarm = ByHand::on(lab);
    swarm.on_prod("init").exits(0);
    let config = swarm.read("swarmctl.toml") + "\n[[publishers]]\nfile = 'ci'\n";
    swarm.write("swarmctl.toml", &config);
    swarm.exec(HOST, CONFIG);
    let (old, old_pins) = (swarm.public_key(HOST), swarm.read("known_hosts"));
    let reload =
        |more: &str| swarm.configure_sshd(HOST, &format!("Include /srv/ssh/outer.conf{more}"));
    let refuses = |(edit, undo): (&str, &str)| {
        swarm.exec(HOST, &format!("sleep 2; cd /srv/ssh; {edit}"));
        swarm.swarmctl(ROTATE).exits(1).says("might lock you out").says("Nothing was changed");
        assert!(swarm.public_key(HOST) == old && swarm.ssh_login(HOST, &old_pins), "{edit}");
        swarm.exec(HOST, &format!("cd /srv/ssh; {undo}"));
    };
    for edit in EDITS {
        reload("");
        swarm.swarmctl("keys rotate manager-2 --dry-run").exits(0);
        refuses(edit);
    }
    reload("\nPidFile none");
    swarm.swarmctl("keys rotate manager-2 --dry-run").exits(0);
    refuses(EDITS[0]);
    reload("");

    fs::rename(swarm.path("known_hosts"), swarm.path("shared_hosts")).unwrap();
    symlink("shared_hosts", swarm.path("known_hosts")).unwrap();
    swarm.write("ci", "");
    for name in ["shared_hosts", "ci"] {
        chown(swarm.path(name), Some(1234), Some(5678)).unwrap();
        fs::set_permissions(swarm.path(name), Permissions::from_mode(0o660)).unwrap();
    }
    swarm.swarmctl(ROTATE).exits(0);

    assert!(swarm.path("known_hosts").is_symlink());
    for name in ["shared_hosts", "ci"] {
        let file = swarm.path(name).metadata().unwrap();
        assert_eq!((file.uid(), file.gid(), file.mode() & 0o7777), (1234, 5678, 0o660), "{name}");
        assert!(!swarm.read(name).contains(&old) && swarm.ssh_login(HOST, &swarm.read(name)));
    }
}

pub fn going_back_does_not_take_in_an_edit_that_was_made_during_the_switch(lab: &Lab) {
    let swarm = ByHand::on(lab);
    swarm.on_prod("init").exits(0);
    swarm
        .write("swarmctl.toml", &(swarm.read("swarmctl.toml") + "\n[timeouts]\ncommand = '20s'\n"));
    let old = swarm.public_key(HOST);
    // The edit follows the reload, which lasts until swarmctl has been killed.
    let script = "until [ -e /run/killed ]; do sleep 0.1; done; sleep 2
                  echo AllowUsers ops >/etc/ssh/sshd_config.d/00-test.conf";
    swarm.exec(
        HOST,
        &format!(
            "echo '{script}' >/root/edit; cd /etc/systemd/system; mkdir ssh.service.d
             printf '[Service]\\nExecReload=/bin/sh /root/edit\\n' >ssh.service.d/edit.conf
             systemctl daemon-reload"
        ),
    );
    let holds = |script: &str| swarm.try_exec(HOST, script).is_ok();
    let mut running = Running::start(swarm.command(env!("CARGO_BIN_EXE_swarmctl"), ROTATE));
    running.until("switch sshd on manager-2");
    wait_until("sshd reloads", PATIENCE, || holds("test -e /var/lib/swarmctl/reloading"));
    running.signal(Signal::KILL);
    running.finish();
    swarm.exec(HOST, "touch /run/killed");

    wait_until("the host gives up", PATIENCE, || {
        holds("grep 'might lock you out' /var/lib/swarmctl/keys-*/log")
    });
    assert!(swarm.public_key(HOST) == old && swarm.ssh_login(HOST, &swarm.read("known_hosts")));
    swarm.swarmctl("abort --yes").exits(1).says("might lock you out");

    swarm.exec(HOST, "rm -r /etc/systemd/system/ssh.service.d; systemctl daemon-reload");
    swarm.configure_sshd(HOST, "");
    swarm.swarmctl("abort --yes").exits(0).says("manager-2 keeps its host keys");
    assert!(swarm.ssh_login(HOST, &swarm.read("known_hosts")));
}
