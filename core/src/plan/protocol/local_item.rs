//! One thing that a host's disk holds.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;

use serde::Serialize;

use crate::plan::record::LocalKind;
use crate::problem::listed;

/// Its kind and name together tell it from the others on its disk.
#[derive(Clone, Debug, Serialize)]
pub struct LocalItem {
    pub kind: LocalKind,
    pub name: String,
    /// The services and plain containers that mount it.
    pub users: Vec<String>,
    /// A volume with a plugin or with driver options, for which a plain volume is no substitute.
    #[serde(skip)]
    pub has_driver: bool,
    /// Where its files lie on the host, with every link resolved, if that is known.
    #[serde(skip)]
    pub path: Option<String>,
    /// The running plain containers that mount it, or a part of it.
    #[serde(skip)]
    pub mounted_by: BTreeSet<String>,
    /// It is a plain container that runs.
    #[serde(skip)]
    pub is_running: bool,
    /// The ports that such a container publishes, such as `80/tcp`.
    #[serde(skip)]
    pub ports: BTreeSet<String>,
    /// A bind mount that nothing writes to.
    #[serde(skip)]
    pub is_read_only: bool,
    /// For a read-only one, what the other nodes have at its path. Those that lack it are left out.
    #[serde(skip)]
    pub elsewhere: BTreeMap<String, Counterpart>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counterpart {
    Same,
    Empty,
    Different,
}

impl LocalItem {
    pub fn new(kind: LocalKind, name: &str) -> Self {
        Self {
            kind,
            name: name.into(),
            users: Vec::new(),
            has_driver: false,
            path: (kind == LocalKind::Bind).then(|| name.into()),
            mounted_by: BTreeSet::new(),
            is_running: false,
            ports: BTreeSet::new(),
            is_read_only: false,
            elsewhere: BTreeMap::new(),
        }
    }

    /// Returns its kind and name, such as `volume:db`.
    pub fn key(&self) -> String {
        self.kind.key(&self.name)
    }

    /// The other nodes that have this at its path.
    pub fn nodes_with(&self, wanted: Counterpart) -> impl Iterator<Item = &String> {
        self.elsewhere.iter().filter(move |(_, it)| **it == wanted).map(|(node, _)| node)
    }

    pub fn is(&self, kind: LocalKind, name: &str) -> bool {
        self.kind == kind && self.name == name
    }

    /// Whether its files are among those of `other`, under whatever name.
    pub fn lies_in(&self, other: &Self) -> bool {
        let paths = self.path.as_ref().zip(other.path.as_ref());
        paths.is_some_and(|(own, others)| Path::new(own).starts_with(others))
    }

    /// Whether it is `other`, or a folder or file that a copy of `other` takes along.
    pub fn is_part_of(&self, other: &Self) -> bool {
        let is_inside = self.kind == LocalKind::Bind
            && Path::new(&self.name).starts_with(&other.name)
            && self.lies_in(other);
        is_inside || self.is(other.kind, &other.name)
    }
}

impl fmt::Display for LocalItem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let kind = match self.kind {
            LocalKind::Container => "plain container",
            LocalKind::Volume => "local volume",
            LocalKind::Bind if self.is_read_only => "read-only bind mount",
            LocalKind::Bind => "writable bind mount",
            LocalKind::Plugin => "any volume of the unresponsive plugin",
        };
        write!(f, "{kind} {}", self.name)?;
        if self.users.is_empty() { Ok(()) } else { write!(f, " (used by {})", listed(&self.users)) }
    }
}
