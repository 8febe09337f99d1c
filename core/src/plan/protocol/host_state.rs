//! What a host can be asked beyond the snapshot.

use crate::cluster::HostKey;
use crate::plan::record::Updates;
use crate::problem::Problem;

/// How far a host is with copying its Swarm state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CopyState {
    Absent,
    Running,
    /// The archive is whole, and Docker has been started again.
    Done,
    Failed(String),
}

/// Which of the copies that operations have left on a host are meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sweep {
    All,
    /// The disk holds only Swarm state that the node once ran on.
    SetAside,
}

/// Whether a manager would come back from a restart with the unlock key that we hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyFit {
    NotLocked,
    Fits,
    DoesNotFit,
    /// It is locked, and we hold no key.
    NoKey,
    Unknown,
}

/// The manager that a node joined through, for as long as its Docker goes by that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JoinedThrough {
    pub address: String,
    /// Something answers the node at that address.
    pub answers: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SwarmSettings {
    pub is_autolocked: bool,
    /// Docker's `ForceRotate` counter.
    pub ca_rotations: u64,
    pub is_rotating_ca: bool,
    pub has_external_ca: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PowerState {
    On,
    Off,
    Absent,
    Unknown,
}

/// What a host has under an item's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Absent,
    Empty,
    /// The copy that this operation put there. It may have been written to since.
    Restored,
    Other,
}

/// How this machine reaches a node, and what it trusts there.
#[derive(Clone, Debug, Default)]
pub struct Access {
    /// These are of the keys that are pinned for it, or that it has proved. The one in use comes
    /// first.
    pub fingerprints: Vec<String>,
    /// A host CA vouches for it, and no key of its own is pinned.
    pub is_by_authority: bool,
    /// Where it has let us in.
    pub address: Option<String>,
    /// The other managers that are reached through it.
    pub carries: Vec<String>,
    /// Why the keys of its next server could not be pinned here.
    pub obstacle: Option<Problem>,
}

/// How far a host is with a roll's command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RunState {
    Absent,
    Running,
    Succeeded,
    /// Holds the end of its output, and a status unless it was cut short.
    Failed {
        status: Option<i32>,
        output: String,
    },
}

/// How far a host is with changing its keys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeySwitch {
    Absent,
    /// The new keys are made, and no switch is under way.
    Staged(Vec<HostKey>),
    Switching,
    /// sshd has the new keys, and the host goes back unless they are confirmed.
    Unconfirmed,
    /// With what it has logged.
    WentBack(String),
    Done,
}

/// What a host's package manager offers now.
#[derive(Clone, Debug, Default)]
pub struct PendingUpdates {
    pub updates: Updates,
    /// Each names one of Docker's packages, and the version of it that we hold back.
    pub new_majors: Vec<String>,
    /// The package manager itself leaves these as they are.
    pub kept_back: Vec<String>,
}

/// What a mend would do, as found by making it on a copy in memory.
#[derive(Clone, Debug, Default)]
pub struct MendOutlook {
    /// Each reads like "renew its certificate".
    pub changes: Vec<String>,
    /// What goes with the end of a damaged log.
    pub losses: Vec<String>,
}

/// What fills a host's disk: the size in MiB of each of the largest things, and what it is.
#[derive(Clone, Debug, Default)]
pub struct DiskUse(pub Vec<(u64, String)>);

impl DiskUse {
    pub fn describe(&self, name: &str) -> Vec<String> {
        let rows = self.0.iter().map(|(mib, what)| format!("{mib:>8} MiB  {what}"));
        [format!("The largest things on the disk of {name}:")].into_iter().chain(rows).collect()
    }
}
