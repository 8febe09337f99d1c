//! What a job does on a host with the host's own tools.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Chore {
    RunCommand,
    /// A reboot that the host may turn out not to need.
    MayReboot,
    Reboot,
    RotateKeys,
    CopyState,
    Rehearse,
    MoveData,
    Erase,
}

/// Completes "which it needs to".
impl fmt::Display for Chore {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::RunCommand => "run the command",
            Self::MayReboot | Self::Reboot => "reboot",
            Self::RotateKeys => "rotate its keys",
            Self::CopyState => "copy its swarm state",
            Self::Rehearse => "rehearse a backup",
            Self::MoveData => "move data",
            Self::Erase => "erase its disk",
        })
    }
}
