//! `ci-check`: a CI gate for SSH host keys.

mod cli;
mod verify;

fn main() -> std::process::ExitCode {
    cli::run()
}
