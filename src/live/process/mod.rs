//! This process, and the programs that it runs.

pub mod commands;
pub mod consent;
pub mod interrupt;
pub mod log;
pub mod permit;
pub mod runner;
pub mod scratch;
pub mod this_machine;
pub mod unlock;
