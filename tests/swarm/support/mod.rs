//! What the tests share.

mod arrange;
mod by_hand;
mod checkpoint;
mod disaster;
mod masks;
mod observe;
mod packages;
mod reports;
mod run;
mod sharing;
mod theirs;

use std::time::Duration;

pub use arrange::*;
pub use by_hand::*;
pub use checkpoint::*;
pub use disaster::*;
pub use masks::*;
pub use observe::*;
pub use packages::*;
pub use reports::*;
pub use run::*;
pub use sharing::*;
pub use theirs::*;

/// Far above what anything takes, since other labs share the machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// The commit of release 0.1, whose Hetzner module used `count`.
pub const RELEASED: &str = "63c9603";
