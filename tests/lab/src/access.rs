//! How the operator of a [`Shape`] reaches its hosts: ssh config, known_hosts, console and power.

use std::fs;

use anyhow::Result;

use crate::engine::source_path;
use crate::process::{must, stdout_of};
use crate::{Lab, MANAGERS, Shape};

impl Lab {
    /// The address of the host's present server, also while it is off.
    #[track_caller]
    pub fn current_address(&self, host: &str) -> String {
        let network = format!("index .NetworkSettings.Networks \"{}\"", self.slot.name);
        let format = format!("{{{{({network}).IPAMConfig.IPv4Address}}}}");
        must(self.engine.docker(&["inspect", "--format", &format, &self.container(host)]))
    }

    /// Every host key on the host's disk, as `ssh-ed25519 AAAA…`.
    #[track_caller]
    pub fn host_keys_of(&self, host: &str) -> Vec<String> {
        let keys = self.exec(host, "cut -d' ' -f1,2 /etc/ssh/ssh_host_*_key.pub");
        keys.lines().map(str::to_owned).collect()
    }

    pub(crate) fn write_access_files(&self, shape: Shape) -> Result<()> {
        fs::copy(source_path("scripts/console-keys"), self.dir().join("console-keys"))?;
        // `power` finds a container by its node's name, and these nodes have other names.
        if shape != Shape::BootScript {
            fs::copy(source_path("scripts/power"), self.dir().join("power"))?;
        }
        fs::write(self.dir().join("ssh_config"), self.ssh_config(shape))?;
        self.write_known_hosts(shape)
    }

    fn ssh_config(&self, shape: Shape) -> String {
        let [first, others @ ..] = MANAGERS;
        let first_address = self.current_address(first);
        let mut config = format!("Host prod\n  HostName {first_address}\n");
        if shape == Shape::MachinesThenAnsible {
            config += &format!("Host {first}\n  HostName {first_address}\n");
            for host in others {
                let address = self.current_address(host);
                config += &format!("Host {host} {address}\n  HostName {address}\n");
                config += &format!("  ProxyJump {first}\n");
            }
        }
        config += &self.ssh_defaults();
        if hashes_known_hosts(shape) {
            config += "  HashKnownHosts yes\n";
        }
        config
    }

    /// This ends an ssh config, and holds the login and the pins for every host.
    pub(crate) fn ssh_defaults(&self) -> String {
        let dir = self.dir().display();
        format!(
            "Host *
  User root
  IdentityFile {dir}/operator_key
  IdentitiesOnly yes
  SetEnv LAB_QUIET=yes
  UserKnownHostsFile {dir}/known_hosts
  GlobalKnownHostsFile /dev/null
"
        )
    }

    fn write_known_hosts(&self, shape: Shape) -> Result<()> {
        let mut lines = String::new();
        for host in shape.hosts() {
            let address = self.current_address(host);
            lines.extend(self.host_keys_of(host).iter().map(|key| format!("{address} {key}\n")));
        }
        fs::write(self.dir().join("known_hosts"), lines)?;
        if hashes_known_hosts(shape) {
            stdout_of(self.command("ssh-keygen").args(["-H", "-f", "known_hosts"]))?;
            fs::remove_file(self.dir().join("known_hosts.old"))?;
        }
        Ok(())
    }
}

fn hashes_known_hosts(shape: Shape) -> bool {
    shape == Shape::HandWritten
}
