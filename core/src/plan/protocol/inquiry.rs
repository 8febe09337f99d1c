//! What the planner can ask, and the answers. Asking changes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use jiff::Timestamp;

use super::{
    Access, Chore, CopyState, Crossing, HostSupplies, JoinedThrough, KeyFit, KeySwitch, LocalItem,
    NewHost, PowerState, Presence, Pull, PullCheck, RecoveryRecords, RunState, SupplyQuery,
    SwarmSettings, Sweep, TerraformPlan, ToReplace, WholePlan,
};
use crate::cluster::addresses::HostNetworks;
use crate::cluster::{HostKey, Machine, Machines, PeerReport, Workloads};
use crate::plan::record::{Dependents, FormerVersion, LocalKind, Run};
use crate::problem::Problem;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Inquiry {
    Machines,
    Plan {
        node: String,
        to_replace: ToReplace,
        join_via: Option<String>,
        dependents: Box<Dependents>,
    },
    /// All that would change with the node's server. Empty if nothing depends on it.
    Dependents {
        node: String,
        to_replace: ToReplace,
    },
    PlainPlan,
    /// What `provisioner.describe` says now.
    Server(String),
    /// Whether the commands that make and set up a server exist.
    ServerCommands,
    Access(String),
    /// The fingerprints that `new_server.host_keys` gives.
    VouchedKeys(NewHost),
    /// One of these keys, once the host has proved that it holds it. Nothing logs in.
    ProvenKey {
        node: String,
        fingerprints: Vec<String>,
    },
    /// Read over the pinned connection. The one that it has proved comes first.
    HostKeys(String),
    /// Whether cloud-init has ended.
    Boot(String),
    /// What the swarm holds that this host has started by itself.
    StraySwarm(String),
    /// Read as root, which proves that root is to be had.
    BootId(String),
    /// Whether the node's Swarm certificate, as it lies on the disk, is a worker's.
    WorkerCertificate(String),
    RebootRequired(String),
    /// The host's own words, if it has refused the last reboot that it was asked for.
    RebootRefusal(String),
    /// What the host lacks for these chores.
    Tools {
        node: String,
        chores: BTreeSet<Chore>,
    },
    Run {
        node: String,
        id: String,
    },
    /// The checks of `roll.only_if`, and these shell commands.
    OnlyIf {
        node: String,
        commands: Vec<String>,
    },
    /// What stands against reloading sshd with other keys.
    Sshd(String),
    KeySwitch {
        node: String,
        id: String,
    },
    /// Whether a new login works with these keys alone, and the host has given up the old.
    NewKeysWork {
        node: String,
        new: Vec<String>,
        old: Vec<String>,
    },

    Workloads,
    /// Of the service with this ID. None if a rollback would change nothing.
    FormerVersion(String),
    LocalData(String),
    Plugins(String),
    Supplies(SupplyQuery),
    /// Whether each would work. Nothing is pulled.
    Pulls(BTreeSet<Pull>),
    Networks(String),
    Crossings {
        node: String,
        peers: BTreeSet<String>,
    },
    RaftSnapshotSize(String),
    JoinedThrough(String),
    Power(String),
    Backup,
    Secret,
    /// Whether the files can be written, and the commands exist.
    Publishers,
    VerifyWorkflow,
    UnfinishedDeploys,
    DeploysSince(Timestamp),
    VerificationRuns,
    ChecksBefore(String),
    ChecksAfter(String),
    PeerReport,
    /// The records that recoveries have left on hosts.
    RecoveryRecords,
    Containers(String),
    KeyFit(String),
    Copy {
        node: String,
        id: String,
    },
    BackupFolder,
    Leftovers(String, Sweep),
    Swarm,
    /// What stands against copying these items to the node, each completing "the node".
    Landing {
        from: String,
        node: String,
        items: BTreeMap<String, LocalKind>,
    },
    Presence {
        node: String,
        kind: LocalKind,
        name: String,
        operation: String,
    },
    /// Reads the whole item.
    Digest {
        node: String,
        kind: LocalKind,
        name: String,
    },
    /// Of a new node, compared with a manager.
    Readiness {
        node: String,
        via: String,
        has_joined: bool,
    },
}

#[derive(Clone, Debug)]
pub enum Finding {
    Machines(Machines),
    Plan(Box<TerraformPlan>),
    WholePlan(Box<WholePlan>),
    Server(Box<Machine>),
    Access(Access),
    Keys(Vec<HostKey>),
    Flag(bool),
    BootId(String),
    Run(RunState),
    KeySwitch(KeySwitch),
    Workloads(Workloads),
    FormerVersion(Option<FormerVersion>),
    LocalData(Vec<LocalItem>),
    Supplies(HostSupplies),
    Pulls(BTreeMap<Pull, PullCheck>),
    Networks(HostNetworks),
    Crossings(Vec<Crossing>),
    Bytes(u64),
    JoinedThrough(Option<JoinedThrough>),
    Presence(Presence),
    Digest(String),
    Power(PowerState),
    Runs(Vec<Run>),
    PeerReport(PeerReport),
    RecoveryRecords(RecoveryRecords),
    Names(Vec<String>),
    KeyFit(KeyFit),
    Copy(CopyState),
    Swarm(SwarmSettings),
    /// The failed ones, each under its name in `READINESS_CHECKS`.
    Readiness(Vec<(&'static str, Problem)>),
    /// The answer to a check: empty when it passes.
    Problems(Vec<Problem>),
}

impl Inquiry {
    pub fn is_plan(&self) -> bool {
        matches!(self, Self::Plan { .. } | Self::Dependents { .. } | Self::PlainPlan)
    }

    /// Asked of a host that may be down. The planner asks again or does without, so a failure is
    /// not retried.
    pub fn is_polled(&self) -> bool {
        matches!(
            self,
            Self::BootId(_) | Self::RebootRefusal(_) | Self::Run { .. } | Self::Leftovers(..)
        )
    }

    /// Whether the answer may change from one moment to the next.
    pub(super) fn is_volatile(&self) -> bool {
        !matches!(
            self,
            Self::Machines
                | Self::Plan { .. }
                | Self::Dependents { .. }
                | Self::PlainPlan
                | Self::Pulls(_)
                | Self::Backup
                | Self::Secret
                | Self::VerifyWorkflow
        )
    }
}

impl fmt::Display for Inquiry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Machines => write!(f, "reading the servers' state"),
            Self::Dependents { node, .. } => {
                write!(f, "finding what depends on the server of {node}")
            }
            Self::BootId(node) => write!(f, "reading the boot ID of {node}"),
            Self::WorkerCertificate(node) => write!(f, "reading the Swarm certificate of {node}"),
            Self::RebootRequired(node) => write!(f, "asking whether {node} needs a reboot"),
            Self::RebootRefusal(node) => write!(f, "asking whether {node} has refused to reboot"),
            Self::Tools { node, .. } => write!(f, "checking the tools on {node}"),
            Self::Run { node, .. } => write!(f, "looking at the command on {node}"),
            Self::OnlyIf { .. } => write!(f, "running the checks that may defer the roll"),
            Self::Sshd(node) => write!(f, "checking sshd on {node}"),
            Self::KeySwitch { node, .. } => write!(f, "looking at the new host keys on {node}"),
            Self::NewKeysWork { node, .. } => write!(f, "logging in to {node} under its new keys"),
            Self::PlainPlan => write!(f, "making a plain plan with Terraform"),
            Self::Server(node) => write!(f, "asking for the server of {node}"),
            Self::ServerCommands => write!(f, "checking the commands for a new server"),
            Self::Access(node) => write!(f, "reading the pins of {node}"),
            Self::VouchedKeys(host) => write!(f, "fetching the host keys of {}", host.node),
            Self::ProvenKey { node, .. } => write!(f, "having {node} prove its host key"),
            Self::HostKeys(node) => write!(f, "listing the host keys of {node}"),
            Self::Boot(node) => write!(f, "asking whether {node} has finished booting"),
            Self::StraySwarm(node) => write!(f, "looking into the swarm that {node} has started"),
            Self::Plan { node, .. } => write!(f, "planning {node} with Terraform"),
            Self::FormerVersion(_) => write!(f, "reading a service's previous version"),
            Self::Workloads => write!(f, "reading services and tasks"),
            Self::LocalData(node) => write!(f, "looking for local data on {node}"),
            Self::Plugins(node) => write!(f, "checking the plugins on {node}"),
            Self::Supplies(_) => write!(f, "asking the hosts for images, paths and networks"),
            Self::Pulls(_) => write!(f, "asking the registries for missing images"),
            Self::Networks(node) => write!(f, "reading the addresses of {node}"),
            Self::Crossings { node, .. } => {
                write!(f, "sending traffic from {node} across the overlay")
            }
            Self::RaftSnapshotSize(node) => write!(f, "measuring the Raft snapshot on {node}"),
            Self::JoinedThrough(node) => write!(f, "asking which manager {node} joined through"),
            Self::Power(node) => write!(f, "asking for the power state of {node}"),
            Self::PeerReport => write!(f, "asking the hosts which managers they reach"),
            Self::RecoveryRecords => write!(f, "looking for records of a recovery"),
            Self::Containers(node) => write!(f, "listing what runs on {node}"),
            Self::KeyFit(node) => write!(f, "checking the unlock key against {node}"),
            Self::Copy { node, .. } => write!(f, "looking at the copy on {node}"),
            Self::Leftovers(node, _) => write!(f, "looking for old copies on {node}"),
            Self::BackupFolder => write!(f, "checking the backup folder"),
            Self::Landing { node, .. } => write!(f, "checking that {node} can take the data"),
            Self::Presence { node, name, .. } => write!(f, "looking for {name} on {node}"),
            Self::Digest { node, name, .. } => write!(f, "taking the checksum of {name} on {node}"),
            Self::Readiness { node, .. } => write!(f, "checking that {node} is ready"),
            Self::Swarm => write!(f, "reading the swarm's settings"),
            Self::Backup => write!(f, "checking the backup workflow"),
            Self::Publishers => write!(f, "checking the publishers"),
            Self::Secret => write!(f, "checking the secret"),
            Self::VerifyWorkflow | Self::VerificationRuns => {
                write!(f, "checking the verification workflow")
            }
            Self::UnfinishedDeploys | Self::DeploysSince(_) => write!(f, "listing deploy runs"),
            Self::ChecksBefore(_) | Self::ChecksAfter(_) => {
                write!(f, "running the configured checks")
            }
        }
    }
}
