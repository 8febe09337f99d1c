//! What the tests share.

mod arrange;
mod by_hand;
mod masks;
mod observe;
mod run;
mod theirs;

use std::time::Duration;

pub use arrange::*;
pub use by_hand::*;
pub use masks::*;
pub use observe::*;
pub use run::*;
pub use theirs::*;

/// Far above what anything takes, since other labs share the machine.
pub const PATIENCE: Duration = Duration::from_secs(120);
