//! Seeded models in which the real loop and planner run. See docs/contributing/simulation.md.
#![expect(clippy::unwrap_used, reason = "a panic fails the run, and is reported with its trace")]

pub mod emergencies;
pub mod harness;
pub mod maintenance;
