//! What is really so, whatever anyone has been told. Times are virtual milliseconds.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

pub const STAND_IN: &str = "w1";
pub const NEWCOMER: &str = "n1";
/// The name of the database's volume, and in some runs of a plain container too.
pub const VOLUME: &str = "db-data";
pub const EDGE_LABEL: &str = "edge";
/// Clients still come for this long after a node has left the balancer.
pub const CLIENTS_LINGER: i64 = 3000;

#[derive(Default)]
pub struct Truth {
    pub now: i64,
    /// The servers that exist, by name.
    pub hosts: BTreeMap<String, Host>,
    pub records: Vec<Record>,
    pub leader: Option<u32>,
    pub web: Service,
    /// The tasks of the service `web`.
    pub tasks: Vec<Task>,
    /// Terraform's state, by name.
    pub state: BTreeMap<String, Resources>,
    /// What the operator has deleted from the Terraform files.
    pub undeclared: Option<String>,
    pub secret: BTreeMap<String, u32>,
    /// The second key that the secret holds for a node while its key is rotated.
    pub more_in_secret: BTreeMap<String, u32>,
    pub database: Option<Database>,
    pub pool: Option<Pool>,
    pub store: Option<Store>,
    pub balancer: Option<Balancer>,
    /// The node that DNS points at.
    pub dns: Option<String>,
    pub has_newcomer_passed: bool,
    /// Each word that an operator has typed after `--discard-data`.
    pub given_up: BTreeSet<String>,
    /// Each word that an operator has typed after `--accept-outage` or `--accept-unready`.
    pub accepted: BTreeSet<String>,
    /// A plain container has had the volume's name, so that name alone means neither.
    pub is_name_shared: bool,
}

impl Truth {
    pub fn host_up(&self, name: &str) -> Option<&Host> {
        self.hosts.get(name).filter(|host| host.died_at.is_none() && host.boots_at <= self.now)
    }

    pub fn named(&self, name: &str) -> Option<&Record> {
        self.records.iter().find(|node| !node.is_removed && node.name == name)
    }

    pub fn proxy_answers(&self, name: &str) -> bool {
        let node = self.host_up(name).and_then(|host| host.node);
        let task = node.and_then(|id| self.balancer.as_ref()?.proxies.get(&id));
        task.is_some_and(|task| task.listens_at <= self.now)
    }

    pub fn is_volume_given_up(&self) -> bool {
        self.given_up.contains(&format!("volume:{VOLUME}"))
            || (self.given_up.contains(VOLUME) && !self.is_name_shared)
    }

    pub fn is_container_given_up(&self) -> bool {
        self.given_up.contains(&format!("container:{VOLUME}"))
    }

    /// Whether it has the volume, with the latest write.
    pub fn holds_data(&self, name: &str) -> bool {
        let latest = self.database.as_ref().map(|database| database.writes);
        latest.is_some() && self.hosts.get(name).is_some_and(|host| host.data == latest)
    }
}

#[derive(Clone, Default)]
pub struct Spec {
    pub replicas: usize,
    pub constraints: Vec<String>,
    pub most_per_node: Option<usize>,
    pub force_updates: u64,
}

impl Spec {
    pub fn allows(&self, node: &Record) -> bool {
        let role = if node.has_seat { "manager" } else { "worker" };
        self.constraints.iter().all(|text| {
            let (key, wanted) = text.split_once("==").or(text.split_once("!=")).unwrap();
            let is_same = match key {
                "node.id" => wanted == node.id.to_string(),
                "node.hostname" => wanted == node.name,
                "node.role" => wanted == role,
                other => unreachable!("{other} is not simulated"),
            };
            is_same == text.contains("==")
        })
    }

    pub fn is_pinned(&self) -> bool {
        self.constraints.iter().any(|it| it.starts_with("node.hostname=="))
    }
}

#[derive(Default)]
pub struct Service {
    pub spec: Spec,
    pub previous: Option<Spec>,
    pub version: u64,
}

/// A service with a local volume, which it writes to for as long as it runs.
#[derive(Default)]
pub struct Database {
    pub service: Service,
    /// The constraints of its last deploy.
    pub owners_constraints: Vec<String>,
    /// The nodes that could take it before any command.
    pub first_choices: BTreeSet<String>,
    /// A deploy has let it start anywhere, which no command can prevent.
    pub is_set_loose: bool,
    pub task: Option<Task>,
    pub writes: u32,
    /// It has run on a volume that was empty, partial or out of date.
    pub is_corrupt: bool,
}

/// A service whose replicas each have a volume on their home. A replica that waits has no task.
pub struct Store {
    pub service: Service,
    pub homes: [String; 3],
    pub replicas: [Option<Task>; 3],
    pub is_global: bool,
    /// This replica fails for this time.
    pub illness: Option<(usize, Range<i64>)>,
}

impl Store {
    pub fn is_ill(&self, slot: usize, at: i64) -> bool {
        self.illness.as_ref().is_some_and(|(ill, time)| *ill == slot && time.contains(&at))
    }

    pub fn is_healthy(&self, slot: usize, at: i64) -> bool {
        self.replicas[slot].as_ref().is_some_and(|it| it.runs_at <= at) && !self.is_ill(slot, at)
    }
}

#[derive(Default)]
pub struct Balancer {
    /// Each is a name and an address, so that an old address stays until it is taken out.
    pub entries: BTreeSet<(String, String)>,
    pub left_at: BTreeMap<String, i64>,
    /// The tasks of the global service that clients reach, by node ID.
    pub proxies: BTreeMap<u32, ProxyTask>,
}

#[derive(Default)]
pub struct ProxyTask {
    pub runs_at: i64,
    pub listens_at: i64,
}

/// A stateless service whose replicas crowd one node.
#[derive(Default)]
pub struct Pool {
    pub node: u32,
    pub rolls: u64,
    pub rolling: Range<i64>,
}

#[derive(Default)]
pub struct Host {
    /// The key that it presents.
    pub key: u32,
    pub boots_at: i64,
    pub died_at: Option<i64>,
    pub returns_at: Option<i64>,
    /// A host that has died may be partitioned and still running.
    pub is_off: bool,
    /// What its boot has yet to do.
    pub joins_itself: Option<Joining>,
    pub has_own_swarm: bool,
    pub other_name: Option<String>,
    pub lacks_docker: bool,
    pub reboots: u32,
    /// When each of a roll's commands ends, and its exit status, by the command's ID.
    pub runs: BTreeMap<String, (i64, i32)>,
    pub rotation: Option<Rotation>,
    pub node: Option<u32>,
    /// How many writes its copy of the volume has.
    pub data: Option<u32>,
    /// The operation that restored that copy, and how many writes it had then.
    pub restored: Option<(String, Option<u32>)>,
    pub has_container: bool,
    pub has_proxy: bool,
    /// The operation whose reboot has left the proxy stopped.
    pub proxy_stopped_by: Option<String>,
    /// The operation that has switched its restart policy off.
    pub proxy_suspended_by: Option<String>,
    /// No overlay traffic reaches it.
    pub is_cut_off: bool,
    /// The operation whose reboot has brought that about.
    pub cut_off_by: Option<String>,
    pub is_erased: bool,
    pub was_fenced: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Joining {
    AsWorker,
    AsManager,
    OwnSwarm,
}

#[derive(Default)]
pub struct Rotation {
    pub id: String,
    pub old: u32,
    pub new: u32,
    pub goes_back_at: Option<i64>,
    pub has_gone_back: bool,
    pub is_confirmed: bool,
    pub refuses_logins: bool,
}

/// A node in the Swarm's store.
#[derive(Default)]
pub struct Record {
    pub id: u32,
    pub name: String,
    pub is_removed: bool,
    pub wants_seat: bool,
    pub has_seat: bool,
    /// When the seat follows the desired role.
    pub due_at: i64,
    pub described_at: i64,
    pub created_at: i64,
    /// The name that it has joined under, and when the managers stop listing that.
    pub other_name: Option<(String, i64)>,
    /// When its peers notice that it has gone silent.
    pub missed_at: Option<i64>,
    pub is_drained: bool,
    pub is_paused: bool,
    pub labels: BTreeMap<String, String>,
}

#[derive(Clone, Default)]
pub struct Task {
    /// The spec that the service had when the task was made.
    pub spec: Spec,
    pub node: u32,
    pub runs_at: i64,
    pub stops_at: Option<i64>,
}

#[derive(Clone, Copy, Default)]
pub struct Resources {
    pub key: Option<u32>,
    pub server: Option<u32>,
    pub is_tainted: bool,
    pub address: u32,
    /// When the provider begins to list the server.
    pub listed_at: i64,
}

/// Something that swarmctl brings about.
#[derive(Debug)]
pub enum Deed<'a> {
    Promote(u32),
    Demote(u32),
    Remove(u32),
    /// A power-off or a leave.
    Silence(&'a str),
    Destroy(&'a str),
    Erase(&'a str),
    /// Its copy of the volume is written over.
    Overwrite(&'a str),
    Drain(&'a str),
    /// The node is put into the balancer, with this address.
    SendClients(&'a str, &'a str),
    RotateTokens,
    Roll(u64),
    Rotate(&'a str),
    /// A server that makes its own key, and may then join by itself.
    Create(&'a str, Option<Joining>),
    SetUp(&'a str, Option<Joining>),
    Run(&'a str),
    Reboot(&'a str),
    /// Its new key is made final.
    Confirm(&'a str),
    /// It is given the join token, or work.
    Trust(&'a str),
    /// Each node's key, and its second if it has two.
    Publish(&'a BTreeMap<String, u32>, &'a BTreeMap<String, u32>),
    Dispatch,
    Other,
}
