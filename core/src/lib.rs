//! Everything that swarmctl decides. It has no I/O and no clock: the loop knows the outside only as
//! a [`run::World`]. See docs/contributing/architecture.md.
//!
//! This library is internal to the `swarmctl` command, and has no stable API.
#![doc(hidden)]

pub mod cluster;
pub mod config;
pub mod plan;
pub mod problem;
pub mod run;
pub mod secrecy;
pub mod text;
