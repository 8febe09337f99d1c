//! The real world: all of swarmctl's I/O.

mod commands;
mod docker;
mod files;
mod fleet;
mod github;
mod interrupt;
mod journal;
mod lease;
mod link;
mod narrator;
mod notify;
pub mod pins;
mod process;
mod scratch;
mod services;
mod terraform;
pub mod this_machine;
mod world;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use journal::{Entry, Journal};
pub use narrator::{Consent, Narrator};
pub use services::Services;
pub use world::Live;

/// What our mutexes guard stays valid through a panic.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
