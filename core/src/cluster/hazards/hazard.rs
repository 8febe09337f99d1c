//! One finding, and what its kind stands in the way of.

use derive_more::Display;
use serde::{Serialize, Serializer};

use crate::problem::{Cause, Hint, Problem};
use crate::text::one_line;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Warning,
    /// A restart or a move will fail, or a service will get the wrong data.
    Critical,
}

/// How much of a node is started again. Each covers those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Restart {
    /// Docker, where it is down already or its swarm state is replaced. Only its settings count.
    Daemon,
    /// Docker, which must then load its state and be taken back by the swarm.
    Docker,
    Host,
}

/// The order is that of causes before their effects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display)]
#[display("{}", self.name())]
pub enum Kind {
    DaemonConfig,
    DockerUnit,
    Clock,
    FullDisk,
    Certificate,
    NotEnabled,
    Sshd,
    Fstab,
    Boot,
    UnmountedShare,
    FullNetwork,
    /// The host could not be examined.
    Unchecked,
    StartFailure,
    RoleChange,
    NodeState,
    CaRotation,
    DuplicateIdentity,
    MislistedNode,
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Hazard {
    pub kind: Kind,
    pub severity: Severity,
    /// A hazard of the whole swarm has none.
    pub node: Option<String>,
    /// One line, which names the node itself.
    pub message: String,
    pub hint: Hint,
}

impl Kind {
    /// The kinds that can refuse an operation, and so what `--accept-hazard` may name.
    pub const BLOCKING: [Self; 12] = [
        Self::DaemonConfig,
        Self::DockerUnit,
        Self::Clock,
        Self::FullDisk,
        Self::Certificate,
        Self::NotEnabled,
        Self::Sshd,
        Self::Fstab,
        Self::Boot,
        Self::UnmountedShare,
        Self::FullNetwork,
        Self::Unchecked,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::DaemonConfig => "daemon-config",
            Self::DockerUnit => "docker-unit",
            Self::Clock => "clock",
            Self::FullDisk => "full-disk",
            Self::Certificate => "certificate",
            Self::NotEnabled => "not-enabled",
            Self::Sshd => "sshd",
            Self::Fstab => "fstab",
            Self::Boot => "boot",
            Self::UnmountedShare => "unmounted-share",
            Self::FullNetwork => "full-network",
            Self::Unchecked => "unchecked",
            Self::StartFailure => "start-failure",
            Self::RoleChange => "role-change",
            Self::NodeState => "node-state",
            Self::CaRotation => "ca-rotation",
            Self::DuplicateIdentity => "duplicate-identity",
            Self::MislistedNode => "mislisted-node",
        }
    }

    /// The smallest restart from which it keeps a node from coming back.
    fn spoils(self) -> Option<Restart> {
        match self {
            Self::DaemonConfig | Self::DockerUnit => Some(Restart::Daemon),
            Self::Clock | Self::FullDisk | Self::Certificate => Some(Restart::Docker),
            Self::NotEnabled | Self::Sshd | Self::Fstab | Self::Boot => Some(Restart::Host),
            Self::UnmountedShare
            | Self::FullNetwork
            | Self::Unchecked
            | Self::StartFailure
            | Self::RoleChange
            | Self::NodeState
            | Self::CaRotation
            | Self::DuplicateIdentity
            | Self::MislistedNode => None,
        }
    }

    pub fn concerns(self, restart: Restart) -> bool {
        self.spoils().is_some_and(|least| least <= restart)
    }

    /// Whether it keeps a node out of the swarm after a power cut. Without sshd, its tasks run.
    pub fn prevents_return(self) -> bool {
        self.concerns(Restart::Host) && self != Self::Sshd
    }

    pub fn critical(self, node: &str, message: impl AsRef<str>, hint: impl Into<Hint>) -> Hazard {
        Hazard {
            kind: self,
            severity: Severity::Critical,
            node: Some(node.into()),
            message: one_line(message.as_ref()),
            hint: hint.into().one_line(),
        }
    }

    pub fn warning(self, node: &str, message: impl AsRef<str>, hint: impl Into<Hint>) -> Hazard {
        Hazard { severity: Severity::Warning, ..self.critical(node, message, hint) }
    }
}

impl Hazard {
    pub fn is_critical(&self) -> bool {
        self.severity == Severity::Critical
    }

    pub fn is_at(&self, node: &str) -> bool {
        self.node.as_deref() == Some(node)
    }

    pub fn problem(&self) -> Problem {
        Cause::Hazard.problem(&self.message, &self.hint)
    }

    pub(super) fn of_the_swarm(self) -> Self {
        Self { node: None, ..self }
    }
}
