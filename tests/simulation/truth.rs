//! What is really so, whatever anyone has been told. Times are virtual milliseconds.

use std::collections::{BTreeMap, BTreeSet};

pub const WORKER: &str = "w1";

#[derive(Default)]
pub struct Truth {
    pub now: i64,
    /// The servers that exist, by name.
    pub hosts: BTreeMap<String, Host>,
    pub records: Vec<Record>,
    pub leader: Option<u32>,
    /// The nodes that the one service is constrained to stay off.
    pub kept_off: BTreeSet<u32>,
    pub tasks: Vec<Task>,
    /// Terraform's state, by name.
    pub state: BTreeMap<String, Resources>,
    pub secret: BTreeMap<String, u32>,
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
    pub joins_itself: bool,
    pub node: Option<u32>,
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
    /// When its peers notice that it has gone silent.
    pub missed_at: Option<i64>,
    pub is_drained: bool,
    pub labels: BTreeMap<String, String>,
}

pub struct Task {
    pub node: u32,
    pub runs_at: i64,
    pub stops_at: Option<i64>,
}

#[derive(Clone, Copy, Default)]
pub struct Resources {
    pub key: Option<u32>,
    pub server: Option<u32>,
    pub is_tainted: bool,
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
    Rotate(&'a str),
    /// It is given the join token, or work.
    Trust(&'a str),
    Publish(&'a BTreeMap<String, u32>),
    Dispatch,
    Other,
}

pub fn labels_of(name: &str) -> BTreeMap<String, String> {
    [("rack".to_owned(), name.to_owned())].into()
}
