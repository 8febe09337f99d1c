//! Running swarmctl in a lab, and the assertions that tests share.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use swarmctl_lab::toml_edit::DocumentMut;
use swarmctl_lab::{Lab, MANAGERS, Node, wait_until};

/// Far above what anything takes, since other labs share the machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub const CREATE: &str = "docker service create --detach --no-resolve-image --init --endpoint-mode dnsrr --stop-grace-period 1s";
pub const SLEEP: &str = "app:1 /bin/busybox sleep 1d";

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

pub fn command(lab: &Lab, arguments: &str) -> Command {
    let mut command = lab.command(env!("CARGO_BIN_EXE_swarmctl"));
    command.args(shlex::split(arguments).unwrap());
    command
}

pub fn swarmctl(lab: &Lab, arguments: &str) -> Ran {
    Running::start(command(lab, arguments)).finish()
}

pub struct Running {
    child: Child,
    stderr: BufReader<ChildStderr>,
    said: String,
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        let mut child = command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let stderr = BufReader::new(child.stderr.take().unwrap());
        Self { child, stderr, said: String::new() }
    }

    /// Returns as soon as a further progress line holds `text`.
    #[track_caller]
    pub fn until(&mut self, text: &str) -> &mut Self {
        while !self
            .line()
            .unwrap_or_else(|| panic!("ended before {text:?}:\n{}", self.said))
            .contains(text)
        {}
        self
    }

    /// The next line on stderr, or `None` at its end.
    pub fn line(&mut self) -> Option<String> {
        let start = self.said.len();
        (self.stderr.read_line(&mut self.said).unwrap() > 0).then(|| self.said[start..].to_owned())
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn finish(mut self) -> Ran {
        let mut stdout = String::new();
        self.stderr.read_to_string(&mut self.said).unwrap();
        self.child.stdout.take().unwrap().read_to_string(&mut stdout).unwrap();
        Ran {
            code: self.child.wait().unwrap().code(),
            stdout,
            stderr: std::mem::take(&mut self.said),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Sets keys of swarmctl.toml, given as `table.key = value` lines.
pub fn configure(lab: &Lab, settings: &str) {
    let settings: DocumentMut = settings.parse().unwrap();
    lab.edit_config(|config| {
        for (path, value) in settings.get_values() {
            *path.iter().fold(config.as_item_mut(), |item, key| &mut item[key.get()]) =
                value.clone().into();
        }
    });
}

/// Runs `check` with further settings, then takes them back.
pub fn with_config(lab: &Lab, settings: &str, check: impl FnOnce()) {
    let before = fs::read(lab.config_path()).unwrap();
    configure(lab, settings);
    check();
    fs::write(lab.config_path(), before).unwrap();
}

pub fn write_script(lab: &Lab, name: &str, body: &str) {
    let path = lab.dir().join(name);
    fs::write(&path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

pub fn await_running(lab: &Lab, service: &str) {
    wait_until("the service runs", PATIENCE, || {
        lab.exec(
            "manager-1",
            &format!("docker service ps {service} --format '{{{{.CurrentState}}}}'"),
        )
        .starts_with("Running")
    });
}

/// Starts a one-replica service on `host`, and leaves it free to move.
pub fn place_on(lab: &Lab, host: &str, name: &str, options: &str, program: &str) {
    let constraint = format!("node.hostname=={host}");
    lab.exec(
        "manager-1",
        &format!("{CREATE} --name {name} --constraint {constraint} {options} {program}"),
    );
    await_running(lab, name);
    lab.exec(
        "manager-1",
        &format!(
            "docker service update --detach --no-resolve-image --constraint-rm {constraint} {name}"
        ),
    );
}

/// Whether Raft commits a write through this manager.
pub fn is_writable(lab: &Lab, manager: &str) -> bool {
    lab.try_exec(manager, "echo x | timeout 10 docker config create \"probe-$(date +%s%N)\" -")
        .is_ok()
}

/// Has swarmctl run Terraform through a script that keeps what each apply prints.
pub fn log_applies(lab: &Lab) {
    write_script(
        lab,
        "logged",
        "if [ \"$1\" = apply ]; then exec terraform \"$@\" >>../applies; fi\nexec terraform \"$@\"",
    );
    configure(lab, "terraform.command = './logged'");
}

pub fn applies(lab: &Lab) -> String {
    fs::read_to_string(lab.dir().join("applies")).unwrap_or_default()
}

pub fn keys_made(lab: &Lab) -> usize {
    applies(lab)
        .lines()
        .filter(|line| line.contains("tls_private_key") && line.contains("Creation complete"))
        .count()
}

pub fn dispatches(lab: &Lab) -> usize {
    lab.github().requests().iter().filter(|(_, path)| path.ends_with("/dispatches")).count()
}

/// `held`, `parked` or `free`, as a deploy script reads it.
pub fn lock_state(lab: &Lab) -> String {
    lab.exec(
        &lab.leader(),
        r#"docker config inspect swarmctl-lock --format '{{index .Spec.Labels "swarmctl.state"}}'"#,
    )
}

/// The cluster before a replacement, read without swarmctl.
pub struct Before {
    nodes: Vec<Node>,
    fingerprints: BTreeMap<&'static str, String>,
}

impl Before {
    pub fn of(lab: &Lab) -> Self {
        Self {
            nodes: lab.nodes(),
            fingerprints: MANAGERS.map(|host| (host, lab.fingerprint(host))).into(),
        }
    }

    /// Exactly `replaced` are new, and everything else is as it was.
    #[track_caller]
    pub fn assert_cluster(&self, lab: &Lab, replaced: &[&str]) {
        let nodes = lab.nodes();
        assert_eq!(nodes.len(), self.nodes.len(), "{nodes:#?}");
        assert_eq!(nodes.iter().filter(|node| node.leader).count(), 1);
        for (old, new) in self.nodes.iter().zip(nodes) {
            let is_replaced = replaced.contains(&old.hostname.as_str());
            assert_eq!(new.id != old.id, is_replaced, "the node ID of {}", old.hostname);
            assert_eq!(
                Node { id: old.id.clone(), leader: old.leader, state: old.state.clone(), ..new },
                *old
            );
        }
        for (host, old) in &self.fingerprints {
            assert_eq!(lab.fingerprint(host) != *old, replaced.contains(host), "the key of {host}");
        }
        assert_eq!(lab.planned_replacements(), [""; 0]);
    }

    /// The same, and CI can log in to every manager, and the lock is free.
    #[track_caller]
    pub fn assert_replaced(&self, lab: &Lab, replaced: &[&str]) {
        self.assert_cluster(lab, replaced);
        for host in MANAGERS {
            assert!(lab.ssh_login(host, &lab.secret()), "the secret does not fit {host}");
        }
        assert_eq!(lock_state(lab), "free");
    }
}

pub fn cut_from_managers(lab: &Lab, host: &str) {
    let peers = MANAGERS.map(|peer| lab.address(peer)).join(", ");
    drop_input(lab, host, &format!("iifname eth0 ip saddr {{ {peers} }}"));
}

pub fn drop_input(lab: &Lab, host: &str, matching: &str) {
    let chain = format!("chain input {{ type filter hook input priority 0; {matching} drop; }}");
    lab.exec(host, &format!("echo 'table inet partition {{ {chain}; }}' | nft -f -"));
}
