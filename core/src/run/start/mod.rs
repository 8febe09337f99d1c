//! How each goal starts, before anything changes.

mod cut_off;
mod failover;
pub mod recovery;
mod unattended;
