//! A swarm in which each manager holds its own Raft log, so that it can split.

pub mod actions;
pub mod ailments;
pub mod checker;
pub mod database;
pub mod inquiries;
pub mod model;
pub mod observed;
pub mod operator;
pub mod process;
pub mod truth;
