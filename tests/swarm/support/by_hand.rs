//! A swarm as most people have it: hosts with keys of their own, and only SSH to reach them.

use std::fs;
use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;

use swarmctl_lab::{Lab, wait_until};

use super::{PATIENCE, Ran, Running};

pub struct ByHand<'a> {
    lab: &'a Lab,
    /// The operator's home and working folder. No swarmctl.toml is in it or above it.
    pub home: tempfile::TempDir,
}

impl Deref for ByHand<'_> {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        self.lab
    }
}

impl<'a> ByHand<'a> {
    /// The ssh config has one alias, `prod`, for manager-1. known_hosts has every host's address.
    pub fn on(lab: &'a Lab) -> Self {
        let swarm = Self { lab, home: tempfile::tempdir().unwrap() };
        lab.hosts().for_each(|host| swarm.make_new_keys(host));
        swarm.write("known_hosts", &lab.hosts().map(|host| swarm.pin(host)).collect::<String>());
        swarm.set_ssh_config(&format!(
            "Host prod\n  HostName {}\n  User deploy",
            swarm.address("manager-1")
        ));
        swarm
    }

    /// A machine that never saw the swarm, and has only these pins.
    pub fn empty(lab: &'a Lab, pins: &str) -> Self {
        let machine = Self { lab, home: tempfile::tempdir().unwrap() };
        machine.write("known_hosts", pins);
        machine.set_ssh_config("");
        machine
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    /// Adds what applies to every host, which tells ssh not to check keys.
    pub fn set_ssh_config(&self, hosts: &str) {
        let (key, pins) = (self.dir().join("operator_key"), self.path("known_hosts"));
        let key = format!("IdentityFile {}", key.display());
        let key = if hosts.contains("Identit") { "" } else { &key };
        self.write(
            "ssh_config",
            &format!(
                "{hosts}\nHost *\n  {key}\n  UserKnownHostsFile {}\n  GlobalKnownHostsFile \
                 /dev/null\n  StrictHostKeyChecking no\n",
                pins.display()
            ),
        );
    }

    pub fn make_new_keys(&self, host: &str) {
        self.exec(
            host,
            "rm -f /etc/ssh/ssh_host_*; ssh-keygen -q -t ed25519 -N '' -f \
             /etc/ssh/ssh_host_ed25519_key; ssh-keygen -q -t ecdsa -N '' -f \
             /etc/ssh/ssh_host_ecdsa_key",
        );
        self.configure_sshd(host, "");
    }

    pub fn configure_sshd(&self, host: &str, lines: &str) {
        let write = format!("printf '%s\\n' '{lines}' >/etc/ssh/sshd_config.d/00-test.conf");
        let both_keys = "sed -i 's/-h [^ ]* //' /etc/default/ssh";
        self.exec(
            host,
            &format!("{write}; {both_keys}; systemctl reset-failed; systemctl restart ssh"),
        );
    }

    /// Returns the key as the host's console shows it.
    pub fn public_key(&self, host: &str) -> String {
        self.exec(host, "cut -d' ' -f1,2 /etc/ssh/ssh_host_ed25519_key.pub")
    }

    pub fn pin(&self, host: &str) -> String {
        format!("{} {}\n", self.address(host), self.public_key(host))
    }

    /// The command has no Terraform on its PATH, no token and no agent.
    pub fn command(&self, program: &str, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.args(shlex::split(arguments).unwrap()).current_dir(&self.home).env_clear();
        command.env("HOME", self.home.path()).env("PATH", self.path("bin"));
        if fs::create_dir(self.path("bin")).is_ok() {
            for tool in ["cat", "git", "sh", "ssh", "ssh-add", "ssh-keygen", "tee"] {
                std::os::unix::fs::symlink(format!("/usr/bin/{tool}"), self.path("bin").join(tool))
                    .unwrap();
            }
        }
        command
    }

    pub fn sh(&self, script: &str) -> String {
        let mut command = self.command("/bin/sh", "-ec");
        command.arg(script);
        Running::start(command).finish().exits(0).stdout
    }

    pub fn swarmctl(&self, arguments: &str) -> Ran {
        Running::start(self.command(env!("CARGO_BIN_EXE_swarmctl"), arguments)).finish()
    }

    /// Runs swarmctl with nothing but the alias `prod`.
    pub fn on_prod(&self, arguments: &str) -> Ran {
        self.swarmctl(&format!("--host prod --ssh-config ssh_config {arguments}"))
    }

    /// Runs it on `prod` with --yes, and shows its output if the test fails later.
    #[track_caller]
    pub fn succeeds(&self, line: &str) -> Ran {
        let ran = self.on_prod(&format!("{line} --yes"));
        println!("$ swarmctl {line}\n{}{}", ran.stdout, ran.stderr);
        ran.exits(0)
    }

    /// Makes a server with Docker that is in no swarm, and pins its key.
    pub fn new_server(&self, host: &str) -> String {
        self.declare(host);
        self.terraform(&["apply", "-auto-approve"]);
        wait_until("it has booted", PATIENCE, || {
            self.try_exec(host, "test -e /run/booted").is_ok()
        });
        self.make_new_keys(host);
        self.write("known_hosts", &(self.read("known_hosts") + &self.pin(host)));
        format!("deploy@{}", self.address(host))
    }

    /// Removes swarmctl's state, as if this machine had never seen the swarm.
    pub fn forget(&self) {
        fs::remove_dir_all(self.path(".local")).ok();
    }

    pub fn logins(&self, host: &str) -> usize {
        self.exec(host, "grep -c 'Accepted publickey' /var/log/sshd.log || true").parse().unwrap()
    }
}

impl Ran {
    /// The command at the end of the last hint that has one, without the program's name.
    #[track_caller]
    pub fn hinted(&self) -> String {
        let hints =
            self.stdout.lines().chain(self.stderr.lines()).filter(|line| line.starts_with("hint:"));
        let command = hints.filter_map(|hint| hint.rsplit_once("swarmctl ")).next_back();
        command.unwrap_or_else(|| panic!("no hint in:\n{}", self.stderr)).1.to_owned()
    }
}
