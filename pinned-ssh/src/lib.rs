//! known_hosts files, and SSH connections that trust nothing else. `ci-check` and `swarmctl` share
//! it.
//!
//! This library is internal to those two commands, and has no stable API.

#[doc(hidden)]
pub mod known_hosts;
#[cfg(feature = "client")]
#[doc(hidden)]
pub mod ssh;
