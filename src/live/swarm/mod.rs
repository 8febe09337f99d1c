//! The swarm's hosts: their connections, Docker's API and their shells.

mod diagnosis;
pub mod docker;
pub mod erase;
pub mod fleet;
pub mod frame;
pub mod health;
pub mod host;
mod host_facts;
mod inventory;
pub mod lease;
pub mod link;
pub mod peer_report;
pub mod promotion;
mod readiness;
pub mod recovery_notes;
pub mod relocate;
pub mod remote_command;
pub mod second_look;
pub mod shell;
pub mod supplies;
