//! What does not work, and what could not be checked.

use std::collections::BTreeSet;
use std::fmt;

use derive_more::Display;
use serde::{Deserialize, Serialize};

use crate::cluster::quorum::Level;
use crate::problem::{Cause, Command, Hint, Problem, hint, listed, swarmctl};

/// Causes come before their effects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    #[display("node")]
    Node,
    #[display("gossip")]
    Gossip,
    #[display("overlay traffic")]
    Overlay,
    #[display("full-size packets")]
    PacketSize,
    #[display("replicas")]
    Replicas,
    #[display("last update")]
    Update,
    #[display("data")]
    Data,
    #[display("container")]
    Container,
    #[display("port")]
    Port,
    #[display("service DNS")]
    Dns,
    #[display("virtual IP")]
    VirtualIp,
}

impl Kind {
    /// It lies between nodes, whatever runs on them.
    pub fn is_path(self) -> bool {
        matches!(self, Self::Gossip | Self::Overlay | Self::PacketSize)
    }

    /// It lets no traffic pass, and so hides whatever else is wrong there.
    pub fn is_cut(self) -> bool {
        matches!(self, Self::Gossip | Self::Overlay)
    }

    /// A task on such a node may not reach other services, or be reached.
    pub fn cuts_tasks_off(self) -> bool {
        self.is_path() || matches!(self, Self::Dns | Self::VirtualIp)
    }

    /// It is one of the ways in which a request finds a service.
    pub fn is_route(self) -> bool {
        matches!(self, Self::Port | Self::Dns | Self::VirtualIp)
    }
}

/// What a defect is about. It holds names and no IDs, so it outlasts a node's replacement.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Subject {
    pub kind: Kind,
    /// A service, a container or a port. Without one, it is about all of its kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// One node or a pair. Without any, it is the same everywhere.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub nodes: BTreeSet<String>,
}

impl Subject {
    pub fn new(kind: Kind, name: Option<&str>, nodes: &[&str]) -> Self {
        let nodes = nodes.iter().map(|node| (*node).to_owned()).collect();
        Self { kind, name: name.map(String::from), nodes }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.kind)?;
        if let Some(name) = &self.name {
            let is_named = matches!(self.kind, Kind::Container | Kind::Port);
            write!(f, " {}{name}", if is_named { "" } else { "of " })?;
        }
        match Vec::from_iter(&self.nodes)[..] {
            [] => Ok(()),
            [node] if self.kind == Kind::Node => write!(f, " {node}"),
            [one, other] => write!(f, " between {one} and {other}"),
            _ => write!(f, " on {}", listed(&self.nodes)),
        }
    }
}

/// Without `nodes`, it is for all of them.
pub(super) fn restart_hint(nodes: &BTreeSet<String>) -> Hint {
    let roll = match nodes.is_empty() {
        true => swarmctl!("roll --all"),
        false => nodes.iter().fold(swarmctl!("roll"), Command::with),
    };
    let restart = ["--reboot", "never", "--run", "systemctl restart docker"];
    hint!("restart Docker there: {}", restart.into_iter().fold(roll, Command::with))
}

#[derive(Clone, Debug)]
pub struct Defect {
    pub subject: Subject,
    pub level: Level,
    /// More is worse, as with the number of missing replicas.
    pub extent: usize,
    /// The services that it is known to concern.
    pub services: BTreeSet<String>,
    pub message: String,
    pub hint: Hint,
    /// Swarm has stopped trying to mend it.
    pub is_given_up: bool,
    /// It may be over already, or be what a deploy leaves behind and Docker mends within a minute.
    pub is_passing: bool,
}

impl Defect {
    pub fn new(subject: Subject, level: Level, message: String, hint: impl Into<Hint>) -> Self {
        let (services, hint) = (BTreeSet::new(), hint.into());
        Self {
            subject,
            level,
            extent: 1,
            services,
            message,
            hint,
            is_given_up: false,
            is_passing: false,
        }
    }

    /// A defect of a service as a whole.
    pub fn of_service(kind: Kind, name: &str, level: Level, message: String, hint: Hint) -> Self {
        let subject = Subject::new(kind, Some(name), &[]);
        Self { services: [name.to_owned()].into(), ..Self::new(subject, level, message, hint) }
    }

    pub fn problem(&self) -> Problem {
        Cause::Health.problem(&self.message, &self.hint)
    }

    pub fn touches(&self, node: &str) -> bool {
        let Subject { kind, nodes, .. } = &self.subject;
        nodes.contains(node) || (nodes.is_empty() && (kind.is_path() || kind.is_route()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gap {
    pub node: Option<String>,
    /// It completes "not checked:", and names the node.
    pub what: String,
    pub why: String,
    pub hint: Hint,
    /// Nothing could check it, as with a UDP port, so it casts no doubt on the rest.
    pub is_inherent: bool,
}

impl Gap {
    pub fn at(node: &str, what: &str, why: impl fmt::Display, hint: impl Into<Hint>) -> Self {
        let (what, why) = (format!("{what} on {node}"), why.to_string());
        Self { node: Some(node.to_owned()), what, why, hint: hint.into(), is_inherent: false }
    }

    pub fn inherent(what: String, why: &str) -> Self {
        Self { node: None, what, why: why.to_owned(), hint: Hint::default(), is_inherent: true }
    }

    pub fn problem(&self) -> Problem {
        Cause::Health.problem(self, &self.hint)
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "not checked: {}: {}", self.what, self.why)
    }
}
