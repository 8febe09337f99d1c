//! What a job does on a host with the host's own tools.

use derive_more::Display;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display)]
pub enum Chore {
    #[display("run the command")]
    RunCommand,
    /// A reboot that the host may turn out not to need.
    #[display("reboot")]
    MayReboot,
    #[display("reboot")]
    Reboot,
    #[display("rotate its keys")]
    RotateKeys,
    #[display("copy its swarm state")]
    CopyState,
    #[display("rehearse a backup")]
    Rehearse,
    #[display("move data")]
    MoveData,
    #[display("back up its data")]
    BackUpData,
    #[display("restore data")]
    RestoreData,
    #[display("erase its disk")]
    Erase,
}
