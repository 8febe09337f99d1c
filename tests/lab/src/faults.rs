//! Breaking the lab, and mending it.

use std::fs;

use crate::mesh::EXEC_PORT;
use crate::process::must;
use crate::{Lab, PATIENCE, wait_until};

pub(crate) const PARTITION_TABLE: &str = "inet partition";
/// This script fails until the host has booted.
const BOOT_ID: &str = "test -e /run/booted; cat /proc/sys/kernel/random/boot_id";

/// What goes wrong with a server that Terraform makes.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// It boots and joins with `lab-volumes` disabled.
    PluginDisabled,
    /// It presents a host key that is not Terraform's.
    WrongHostKey,
    /// Its creation fails, after the old server is destroyed.
    CreationFails,
}

impl Lab {
    /// Applies to servers planned from now until [`Lab::clear_fault`]; existing ones ignore it.
    pub fn set_fault(&self, fault: Fault) {
        self.write_fault(match fault {
            Fault::PluginDisabled => "plugin-disabled",
            Fault::WrongHostKey => "wrong-host-key",
            Fault::CreationFails => "creation-fails",
        });
    }

    pub fn clear_fault(&self) {
        self.write_fault("");
    }

    fn write_fault(&self, name: &str) {
        fs::write(self.terraform_dir().join("fault.auto.tfvars"), format!("fault = \"{name}\"\n"))
            .expect("the lab's folder is writable");
    }

    /// Cuts the host's power.
    pub fn kill(&self, host: &str) {
        if self.is_mesh {
            must(self.server("off", host));
        } else {
            self.control("kill", host);
        }
    }

    /// Powers the host on, and waits until its sshd and dockerd answer.
    pub fn start_host(&self, host: &str) {
        if self.is_mesh {
            must(self.server("on", host));
        } else {
            self.control("start", host);
        }
        must(self.wait_for_boot(host));
    }

    /// Runs `systemctl reboot`, and waits until the host has booted again.
    pub fn reboot(&self, host: &str) {
        let before = self.boot_id(host);
        // The shutdown may end this command before it returns.
        let _ = self.try_exec(host, "systemctl reboot");
        wait_until(&format!("{host} reboots"), PATIENCE, || {
            self.try_exec(host, BOOT_ID).is_ok_and(|id| id != before)
        });
    }

    /// Mounts what looks like an empty Gluster volume, until it is unmounted or the host stops.
    /// Hosts get no devices, so a container beside the host holds FUSE's.
    pub fn mount_empty_share(&self, host: &str, folder: &str) {
        let container = self.container(host);
        let image = must(self.engine.docker(&["inspect", "--format", "{{.Image}}", &container]));
        let options = format!(
            "run --detach --rm --network none --device /dev/fuse --pid container:{container} \
             --cap-add SYS_ADMIN --cap-add SYS_PTRACE --security-opt apparmor=unconfined"
        );
        let enter = r#"exec nsenter --target 1 --mount python3 -c "$0" "$1" 3<>/dev/fuse"#;
        let command = [image.trim(), "sh", "-c", enter, include_str!("empty_share.py"), folder];
        self.exec(host, &format!("mkdir -p {folder}"));
        must(self.engine.docker(&options.split(' ').chain(command).collect::<Vec<_>>()));
        wait_until(&format!("{host} mounts {folder}"), PATIENCE, || {
            self.try_exec(host, &format!("mountpoint {folder}")).is_ok()
        });
    }

    pub fn boot_id(&self, host: &str) -> String {
        self.exec(host, BOOT_ID)
    }

    /// Freezes every process on the host. Its kernel still accepts connections.
    pub fn pause(&self, host: &str) {
        self.control("pause", host);
    }

    pub fn unpause(&self, host: &str) {
        self.control("unpause", host);
    }

    /// Drops all traffic between the running host and its peers or the operator. `exec` still
    /// works.
    pub fn partition(&self, host: &str) {
        let rules = format!(
            "table {PARTITION_TABLE} {{
               chain incoming {{
                 type filter hook prerouting priority -300
                 tcp dport {EXEC_PORT} accept; iifname \"eth*\" drop
               }}
               chain outgoing {{
                 type filter hook postrouting priority 0
                 tcp sport {EXEC_PORT} accept; oifname \"eth*\" drop
               }}
             }}"
        );
        self.exec(host, &format!("echo '{rules}' | nft -f -"));
    }

    /// Drops the incoming packets that an nftables expression matches, such as `tcp dport 22`.
    pub fn drop_input(&self, host: &str, matching: &str) {
        let chain =
            format!("chain input {{ type filter hook input priority 0; {matching} drop; }}");
        self.exec(host, &format!("echo 'table {PARTITION_TABLE} {{ {chain}; }}' | nft -f -"));
    }

    /// Ends a [`Lab::partition`] or a [`Lab::drop_input`].
    pub fn heal(&self, host: &str) {
        self.exec(host, &format!("nft delete table {PARTITION_TABLE}"));
    }

    fn control(&self, verb: &str, host: &str) {
        must(self.engine.docker(&[verb, &self.container(host)]));
    }
}
