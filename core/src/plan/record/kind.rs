//! The kinds of job, and the one table of what each does and needs.

use derive_more::Display;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[display(rename_all = "lowercase")]
pub enum Job {
    #[default]
    Replace,
    /// Makes a new server for a manager that a recovery has fenced.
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
    /// Demotes and promotes a manager, so that Raft learns its new address.
    Reseat,
    /// Puts data from a backup on it.
    Restore,
}

/// Phases go by this, and never by the kind of job.
#[derive(Clone, Copy, Debug)]
pub struct Needs {
    pub server: Server,
    pub membership: Membership,
    pub provisioner: Need,
    /// Someone must vouch for the host key of a new server.
    pub new_key: Need,
    pub publishers: Need,
    /// The backup workflow must have run before anything is destroyed.
    pub ci_backup: Need,
    /// The verification workflow runs after a key was published.
    pub ci_verification: Need,
    /// No deploy may be running when the job begins.
    pub no_deploys: Need,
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
    /// The same server is listed under a new node ID.
    OtherId,
    /// A node that was drained or paused takes work.
    Activated,
}

impl Job {
    /// A rotation waits for the deploys itself, once they can have both keys, and a rejoin disturbs
    /// none.
    #[rustfmt::skip]
    pub fn needs(self) -> Needs {
        use Membership::{Activated, Joins, Leaves, OtherId, OtherRole, Same};
        use Need::{IfConfigured, No, Required};
        use Server::{GivenUp, Kept, New, Replaced};
        let (server, membership, provisioner, new_key, publishers, ci_backup, ci_verification, no_deploys) = match self {
            Self::Replace  => (Replaced, Same,      Required,     Required,     IfConfigured, IfConfigured, IfConfigured, IfConfigured),
            Self::Rebuild  => (Replaced, Same,      Required,     Required,     IfConfigured, IfConfigured, No,           IfConfigured),
            Self::Drain    => (Kept,     Same,      No,           No,           No,           No,           No,           IfConfigured),
            Self::Activate => (Kept,     Activated, No,           No,           No,           No,           No,           IfConfigured),
            Self::Add      => (New,      Joins,     IfConfigured, IfConfigured, IfConfigured, No,           IfConfigured, IfConfigured),
            Self::Retire   => (GivenUp,  Leaves,    IfConfigured, No,           IfConfigured, IfConfigured, No,           IfConfigured),
            Self::Remove   => (Kept,     Leaves,    No,           No,           IfConfigured, No,           No,           IfConfigured),
            Self::Promote  => (Kept,     OtherRole, No,           No,           IfConfigured, No,           No,           IfConfigured),
            Self::Demote   => (Kept,     OtherRole, No,           No,           IfConfigured, No,           No,           IfConfigured),
            Self::Roll     => (Kept,     Same,      No,           No,           No,           No,           No,           IfConfigured),
            Self::Rekey    => (Kept,     Same,      No,           No,           IfConfigured, No,           IfConfigured, No),
            Self::Rejoin   => (Kept,     OtherId,   No,           No,           No,           No,           No,           No),
            Self::Reseat   => (Kept,     Same,      No,           No,           No,           No,           No,           No),
            Self::Restore  => (Kept,     Same,      No,           No,           No,           No,           No,           IfConfigured),
        };
        Needs { server, membership, provisioner, new_key, publishers, ci_backup, ci_verification, no_deploys }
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
            Self::Reseat => "a manager at its new address",
            Self::Restore => "restored",
        }
    }
}

impl Need {
    pub fn applies(self) -> bool {
        self != Self::No
    }
}
