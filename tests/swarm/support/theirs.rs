//! Someone else's swarm, in one of the lab's shapes, worked on from its checkout.

use std::fs;
use std::ops::Deref;
use std::process::Command;

use swarmctl_lab::toml_edit::DocumentMut;
use swarmctl_lab::{Lab, MANAGERS, Shape};

use super::{Ran, Running, command, set_keys};

pub const FROM_CONSOLE: &str = "new_server.host_keys = ['../console-keys', '{id}']";
pub const COMMANDS: &str = "provisioner.describe = ['./server', 'describe', '{name}']
provisioner.destroy = ['./server', 'destroy', '{name}']
provisioner.create = ['./server', 'create', '{name}']";
pub const POWER: &str = "power.on = ['../power', 'on', '{name}']
power.off = ['../power', 'off', '{name}']
power.status = ['../power', 'status', '{name}']";

pub struct Theirs {
    lab: Lab,
    shape: Shape,
}

impl Deref for Theirs {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.lab
    }
}

impl Theirs {
    /// Runs `init`, and adds `settings` to what it has written.
    pub fn adopt(shape: Shape, settings: &str) -> Self {
        let theirs = Self { lab: Lab::start_shape(shape), shape };
        theirs.run("init --host prod --ssh-config ../ssh_config").exits(0);
        theirs.configure(
            "timeouts.steady = '1s'\ntimeouts.connect = '15s'\npublishers = [{ file = \
             'ci_known_hosts' }]",
        );
        theirs.configure(settings);
        theirs
    }

    /// Sets keys of swarmctl.toml, given as `table.key = value` lines.
    pub fn configure(&self, settings: &str) {
        let mut config: DocumentMut = self.read("swarmctl.toml").parse().unwrap();
        set_keys(&mut config, settings);
        self.write("swarmctl.toml", &config.to_string());
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.checkout().join(path)).unwrap()
    }

    pub fn write(&self, path: &str, text: &str) {
        fs::write(self.checkout().join(path), text).unwrap();
    }

    pub fn swarmctl(&self, arguments: &str) -> Command {
        let mut command = command(self, arguments);
        command.current_dir(self.checkout());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Running::start(self.swarmctl(arguments)).finish()
    }

    pub fn server_ids(&self) -> [String; 3] {
        MANAGERS.map(|host| self.exec(host, "cat /etc/machine-id"))
    }

    /// What OpenSSH finds for the address in a known_hosts file.
    pub fn pinned(&self, file: &str, address: &str) -> Vec<String> {
        let found = self
            .command("ssh-keygen")
            .current_dir(self.checkout())
            .args(["-F", address, "-f", file])
            .output()
            .unwrap();
        let text = String::from_utf8(found.stdout).unwrap();
        let mut keys: Vec<_> = text
            .lines()
            .filter(|line| !line.starts_with('#'))
            .map(|line| line.split(' ').skip(1).take(2).collect::<Vec<_>>().join(" "))
            .collect();
        keys.sort();
        keys
    }

    /// Asserts that the swarm lists three healthy managers, this many workers, and nothing else.
    #[track_caller]
    pub fn assert_healthy(&self, workers: usize) {
        let nodes = self.nodes();
        let managers =
            nodes.iter().filter(|node| node.reachability.as_deref() == Some("reachable"));
        assert_eq!((managers.count(), nodes.len()), (3, 3 + workers), "{nodes:#?}");
        assert!(
            nodes.iter().all(|node| node.state == "ready" && node.availability == "active"),
            "{nodes:#?}"
        );
        self.run("quorum").exits(0);
    }

    /// Has `replace` give the host a new server, and checks all that must hold afterwards.
    #[track_caller]
    pub fn assert_replaces(&self, host: &str, replace: impl FnOnce(&str) -> Ran) -> Ran {
        let name = self.exec(host, "uname -n");
        let (old_keys, before) = (self.host_keys_of(host), self.server_ids());
        let ran = replace(&name).exits(0).says(&format!("Replaced {name}"));

        for ((other, old), new) in MANAGERS.into_iter().zip(before).zip(self.server_ids()) {
            assert_eq!(old != new, other == host, "the server of {other}");
        }
        assert_eq!(
            self.exec(host, "docker node inspect self -f '{{.Description.Hostname}}'"),
            name
        );
        self.assert_healthy(self.shape.hosts().len() - MANAGERS.len());
        for file in ["../known_hosts", "ci_known_hosts"] {
            assert!(
                old_keys.iter().all(|key| !self.read(file).contains(key)),
                "an old key is in {file}"
            );
            for manager in MANAGERS {
                let mut keys = self.host_keys_of(manager);
                keys.sort();
                assert_eq!(
                    self.pinned(file, &self.current_address(manager)),
                    keys,
                    "{manager} in {file}"
                );
            }
        }
        assert!(
            self.shape == Shape::Commands || self.is_plan_clean(),
            "{}",
            self.terraform(&["plan", "-no-color"])
        );
        ran
    }

    #[track_caller]
    pub fn replace(&self, host: &str) -> Ran {
        self.assert_replaces(host, |name| self.run(&format!("replace {name} --yes")))
    }
}
