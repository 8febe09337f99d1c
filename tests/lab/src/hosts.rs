//! Looking at the lab's hosts, by routes that do not depend on swarmctl.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::faults::PARTITION_TABLE;
use crate::process::{must, stdout_of};
use crate::slot::Slot;
use crate::{Lab, MANAGERS, WORKERS, api};

/// A Swarm node, in the Docker API's lower-case words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub id: String,
    pub hostname: String,
    pub role: String,
    pub state: String,
    pub availability: String,
    /// This is `None` for a node that is not in Raft.
    pub reachability: Option<String>,
    pub leader: bool,
    pub labels: BTreeMap<String, String>,
}

impl Node {
    fn from_api(node: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let labels = node["Spec"]["Labels"].as_object().into_iter().flatten();
        Self {
            id: text(&node["ID"]),
            hostname: text(&node["Description"]["Hostname"]),
            role: text(&node["Spec"]["Role"]),
            state: text(&node["Status"]["State"]),
            availability: text(&node["Spec"]["Availability"]),
            reachability: node["ManagerStatus"].get("Reachability").map(text),
            leader: node["ManagerStatus"]["Leader"] == true,
            labels: labels.map(|(key, value)| (key.clone(), text(value))).collect(),
        }
    }
}

/// The hosts that the usual lab starts with.
pub fn all_hosts() -> impl Iterator<Item = &'static str> {
    MANAGERS.into_iter().chain(WORKERS)
}

/// A host's role and Terraform index.
pub(crate) fn role_and_index(host: &str) -> (&str, u8) {
    host.split_once('-')
        .and_then(|(role, number)| Some((role, number.parse::<u8>().ok()?.checked_sub(1)?)))
        .filter(|(role, index)| matches!(*role, "manager" | "worker") && *index < 9)
        .unwrap_or_else(|| panic!("the lab has no host named {host}"))
}

fn last_octet(host: &str) -> u8 {
    match role_and_index(host) {
        ("manager", index) => 11 + index,
        (_, index) => 21 + index,
    }
}

pub(crate) fn address_in(slot: &Slot, host: &str) -> String {
    slot.address(last_octet(host))
}

impl Lab {
    pub fn address(&self, host: &str) -> String {
        address_in(&self.slot, host)
    }

    /// The host's address on eth1, in a lab with [`crate::Options::second_network`].
    pub fn second_address(&self, host: &str) -> String {
        self.slot.second_address(last_octet(host))
    }

    /// Gives the host the first or the second of its spare addresses on eth1, in place of its own.
    pub fn renumber(&self, host: &str, spare: u8) {
        assert!(matches!(spare, 1 | 2), "a host has two spare addresses");
        let address = self.slot.second_address(last_octet(host) + 100 + 20 * spare);
        self.exec(
            host,
            &format!("ip -4 address flush dev eth1; ip address add {address}/24 dev eth1"),
        );
    }

    /// The host's container on the engine that hosts the lab.
    pub fn container(&self, host: &str) -> String {
        format!("{}-{host}", self.slot.name)
    }

    /// Runs a `sh -e` script on the host as root, without SSH, and returns its trimmed stdout.
    #[track_caller]
    pub fn exec(&self, host: &str, script: &str) -> String {
        must(self.try_exec(host, script))
    }

    pub fn try_exec(&self, host: &str, script: &str) -> Result<String> {
        if self.is_mesh {
            return self.exec_on_mesh_host(host, script);
        }
        let container = self.container(host);
        let server = self.engine.pid_of(&container).and_then(api::connect_to_exec_server);
        match server {
            Some(server) => api::exec(server, script),
            // Only root reaches that server, and only on a running host that has systemd.
            None => self.engine.docker(&["exec", &container, "sh", "-ec", script]),
        }
    }

    /// The nodes by hostname, according to the first manager that answers.
    #[track_caller]
    pub fn nodes(&self) -> Vec<Node> {
        must(self.try_nodes())
    }

    fn try_nodes(&self) -> Result<Vec<Node>> {
        let mut hosts = all_hosts().chain(["manager-4", "manager-5", "worker-3"]);
        let Some(json) = hosts.find_map(|host| self.nodes_listed_by(host)) else {
            anyhow::bail!("no manager of the lab lists the nodes");
        };
        let nodes: Vec<Value> = serde_json::from_str(&json)?;
        let mut nodes: Vec<_> = nodes.iter().map(Node::from_api).collect();
        nodes.sort_by(|a, b| (&a.hostname, &a.id).cmp(&(&b.hostname, &b.id)));
        Ok(nodes)
    }

    /// A partitioned host is not asked, since a leader keeps a stale view for some seconds.
    fn nodes_listed_by(&self, host: &str) -> Option<String> {
        // The end of its input would cancel the request, so socat keeps that to itself.
        let script = format!(
            r"if nft list table {PARTITION_TABLE} >/dev/null 2>&1; then exit 1; fi
              printf 'GET /nodes HTTP/1.0\r\n\r\n' | socat -t5 - UNIX:/run/docker.sock,shut-none"
        );
        api::body_of_success(&self.try_exec(host, &script).ok()?)
    }

    /// The one node with this hostname.
    #[track_caller]
    pub fn node(&self, host: &str) -> Node {
        let mut nodes = self.nodes();
        nodes.retain(|node| node.hostname == host);
        assert_eq!(nodes.len(), 1, "nodes named {host}: {nodes:?}");
        nodes.remove(0)
    }

    /// The leader's hostname.
    pub fn leader(&self) -> String {
        self.nodes().into_iter().find(|node| node.leader).expect("the swarm has a leader").hostname
    }

    /// The host's key according to Terraform, as `ssh-ed25519 AAAA…`.
    pub fn host_key(&self, host: &str) -> String {
        let (role, _) = role_and_index(host);
        self.host_keys(role).remove(&self.address(host)).expect("Terraform outputs the host's key")
    }

    /// The managers' keys according to Terraform, as known_hosts lines.
    pub fn known_hosts(&self) -> String {
        let keys = self.host_keys("manager");
        keys.iter().map(|(address, key)| format!("{address} {key}\n")).collect()
    }

    fn host_keys(&self, role: &str) -> BTreeMap<String, String> {
        let json = self.terraform(&["output", "-json", &format!("{role}_host_keys")]);
        let keys: BTreeMap<String, String> = serde_json::from_str(&json).expect("a map of keys");
        keys.into_iter().map(|(address, key)| (address, key.trim().to_owned())).collect()
    }

    /// The `SHA256:…` fingerprint of the key that the host's sshd holds.
    pub fn fingerprint(&self, host: &str) -> String {
        self.exec(host, "ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key | cut -d' ' -f2")
    }

    /// Stops the present hosts' logins from printing before and after each command.
    pub fn quiet_logins(&self) {
        for host in self.hosts() {
            self.exec(host, "touch /etc/lab-quiet");
        }
    }

    /// Whether OpenSSH logs in to the host while trusting only `known_hosts`.
    pub fn ssh_login(&self, host: &str, known_hosts: &str) -> bool {
        let mut pins = NamedTempFile::new_in(self.dir()).expect("the lab's folder is writable");
        pins.write_all(known_hosts.as_bytes()).expect("the lab's folder is writable");
        let mut ssh = self.command("ssh");
        ssh.args(["-F", "/dev/null", "-i", "operator_key", "-l", "root"])
            .args(["-oBatchMode=yes", "-oIdentitiesOnly=yes", "-oConnectTimeout=10"])
            .arg("-oSetEnv=LAB_QUIET=yes")
            .args(["-oStrictHostKeyChecking=yes", "-oGlobalKnownHostsFile=/dev/null"])
            .arg(format!("-oUserKnownHostsFile={}", pins.path().display()))
            .args([&self.address(host), "hostname"]);
        stdout_of(&mut ssh).is_ok_and(|hostname| hostname == host)
    }
}
