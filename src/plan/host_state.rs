//! What emergencies and backups learn beyond the snapshot.

/// How far a host is with copying its Swarm state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CopyState {
    Absent,
    Running,
    /// The archive is whole, and Docker has been started again.
    Done,
    Failed(String),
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SwarmSettings {
    pub is_autolocked: bool,
    /// Docker's `ForceRotate` counter.
    pub ca_rotations: u64,
    pub is_rotating_ca: bool,
    pub has_external_ca: bool,
}
