//! The kinds of job, and the one table of what each does and needs.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Job {
    #[default]
    Replace,
    /// A new server for a manager that a recovery has fenced.
    Rebuild,
    Drain,
    Activate,
    Add,
    Retire,
    /// Removes the record of a node that is Down, and touches no host.
    Remove,
    Promote,
    Demote,
    /// Runs a command on its server, and reboots it.
    Roll,
    /// Gives running servers new host keys.
    Rekey,
    /// Joins a node again whose swarm state Docker cannot load.
    Rejoin,
}

/// Phases go by this, and never by the kind of job.
#[derive(Clone, Copy, Debug)]
pub struct Needs {
    pub server: Server,
    pub membership: Membership,
    pub provisioner: Need,
    /// Someone who vouches for the host key of a new server.
    pub new_key: Need,
    pub publishers: Need,
    /// The backup workflow, before anything is destroyed.
    pub ci_backup: Need,
    /// The verification workflow, after a key was published.
    pub ci_verification: Need,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    No,
    IfConfigured,
    Required,
}

/// What becomes of the node's server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Server {
    Kept,
    New,
    Replaced,
    GivenUp,
}

/// How the swarm's list of nodes differs afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Membership {
    Same,
    Joins,
    Leaves,
    OtherRole,
}

impl Job {
    /// Every job also waits for unfinished deploys, if CI is configured.
    #[rustfmt::skip]
    pub fn needs(self) -> Needs {
        use Membership::{Joins, Leaves, OtherRole, Same};
        use Need::{IfConfigured, No, Required};
        use Server::{GivenUp, Kept, New, Replaced};
        let (server, membership, provisioner, new_key, publishers, ci_backup, ci_verification) = match self {
            Self::Replace  => (Replaced, Same,      Required,     Required,     IfConfigured, IfConfigured, IfConfigured),
            Self::Rebuild  => (Replaced, Same,      Required,     Required,     IfConfigured, IfConfigured, No),
            Self::Drain    => (Kept,     Same,      No,           No,           No,           No,           No),
            Self::Activate => (Kept,     Same,      No,           No,           No,           No,           No),
            Self::Add      => (New,      Joins,     IfConfigured, IfConfigured, IfConfigured, No,           IfConfigured),
            Self::Retire   => (GivenUp,  Leaves,    IfConfigured, No,           IfConfigured, IfConfigured, No),
            Self::Remove   => (Kept,     Leaves,    No,           No,           IfConfigured, No,           No),
            Self::Promote  => (Kept,     OtherRole, No,           No,           IfConfigured, No,           No),
            Self::Demote   => (Kept,     OtherRole, No,           No,           IfConfigured, No,           No),
            Self::Roll     => (Kept,     Same,      No,           No,           No,           No,           No),
            Self::Rekey    => (Kept,     Same,      No,           No,           IfConfigured, No,           IfConfigured),
            Self::Rejoin   => (Kept,     Same,      No,           No,           No,           No,           No),
        };
        Needs { server, membership, provisioner, new_key, publishers, ci_backup, ci_verification }
    }

    /// Completes "manager-2 is".
    pub fn outcome(self) -> &'static str {
        match self {
            Self::Replace => "replaced",
            Self::Rebuild => "rebuilt",
            Self::Drain => "drained",
            Self::Activate => "active",
            Self::Add => "added",
            Self::Retire => "retired",
            Self::Remove => "removed",
            Self::Promote => "a manager",
            Self::Demote => "a worker",
            Self::Roll => "back at work",
            Self::Rekey => "on its new host keys",
            Self::Rejoin => "back in the swarm",
        }
    }
}

impl Need {
    pub fn applies(self) -> bool {
        self != Self::No
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
