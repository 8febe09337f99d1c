//! The seeded sweeps and the staged cases. See docs/contributing/simulation.md.
#![cfg(test)]

mod clients;
mod emergencies;
mod hazards;
mod kept_seat;
mod maintenance;
mod scenarios;
mod sequels;
mod staged_emergencies;
mod traces;
