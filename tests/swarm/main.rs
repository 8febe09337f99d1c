//! The built swarmctl against real Swarms. Each test has a lab of its own.
#![cfg(test)]

mod guard;
mod keys;
mod new_server;
mod preflight;
mod replace;
mod support;
mod window;
