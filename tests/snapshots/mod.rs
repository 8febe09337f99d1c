//! Whole commands as an operator sees them: the exit code and both streams. The arguments, the
//! config file, the loop, the journal and the reports are the real ones; the swarm is simulated.
//!
//! After an intended change: `INSTA_UPDATE=always cargo test --workspace --bin swarmctl snapshots`.

mod emergencies;
mod hazards;
mod looks;
mod models;
mod operations;
mod reading;
mod risks;
mod session;
mod world;
