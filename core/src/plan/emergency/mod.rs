//! The goals for a cluster in trouble, and the backup that they rest on.

pub mod backup;
pub mod backup_data;
pub mod beside;
mod certificates;
mod checklist;
pub mod choices;
pub mod choose;
mod cold_copy;
mod disks;
pub mod failover;
pub mod from_backup;
pub mod mend;
mod outline;
pub mod recover;
mod regrow;
pub mod seats;
mod services;
mod survey;
mod survivor;
pub mod triage;
mod trust;

pub use cold_copy::UNLOCK_KEY_HINT;
pub use survey::{Survey, settled, verdict};
