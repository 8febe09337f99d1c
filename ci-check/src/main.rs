//! `ci-check`: a CI gate for SSH host keys.

mod arguments;
mod cli;
mod console;
mod files;
mod home;
mod lint;
mod outcome;
mod pin;
mod runtime;
mod verify;

// Parsing makes many small allocations, which cost the system allocator a fifth of a lint's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::run()
}
