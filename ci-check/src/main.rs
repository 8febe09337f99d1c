//! `ci-check`: a CI gate for SSH host keys.

mod cli;
mod lint;
mod output;
mod verify;

fn main() -> std::process::ExitCode {
    cli::run()
}
