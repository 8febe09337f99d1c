//! The built swarmctl against Swarms on Docker's default networking. `make test-mesh` runs these.
#![cfg(test)]

mod compare;
mod harness;
mod hazards;
mod health;
mod requests;
mod restore;
// These tests use only some of the helpers.
#[allow(dead_code, unused_imports, unused_macros)]
#[path = "../swarm/support/mod.rs"]
mod support;
