//! The host-key judgement that `ci-check` and `swarmctl` share.
//!
//! This library is internal to swarmctl and has no stable API. Use the `ci-check` command.

#[doc(hidden)]
pub mod known_hosts;
#[doc(hidden)]
pub mod ssh;
