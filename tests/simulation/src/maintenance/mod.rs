//! A swarm with one Raft log, with Terraform and GitHub beside it, for planned work.

pub mod actions;
mod balancer;
pub mod checker;
mod client_checker;
pub mod data_checker;
pub mod errand;
pub mod hazards;
pub mod in_place;
pub mod model;
pub mod new_server;
pub mod observed;
pub mod operator;
pub mod process;
pub mod services;
pub mod setup;
pub mod store;
pub mod swarm;
pub mod terraform;
pub mod truth;
pub mod users;
