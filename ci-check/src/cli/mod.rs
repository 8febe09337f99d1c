//! Commands and exit codes.

pub mod verify;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// A CI gate for SSH host keys
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Check that each host presents its pinned key
    Verify(verify::Args),
}

pub enum Outcome {
    Passed,
    Failed,
}

/// The check could not be made.
pub struct Unusable {
    problem: String,
    hint: &'static str,
}

impl Unusable {
    pub fn new(problem: impl Display, hint: &'static str) -> Self {
        Self { problem: problem.to_string(), hint }
    }
}

pub fn run() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Verify(args) => crate::verify::run(&args),
    };
    match result {
        Ok(Outcome::Passed) => ExitCode::SUCCESS,
        Ok(Outcome::Failed) => ExitCode::from(1),
        Err(Unusable { problem, hint }) => {
            tell(format_args!("error: {problem}"));
            tell(format_args!("hint: {hint}"));
            ExitCode::from(2)
        }
    }
}

/// Writes a line to stderr, whose loss must not change the verdict.
pub fn tell(message: impl Display) {
    let _ = writeln!(io::stderr(), "{}", one_line(message));
}

/// Keeps a path or a host's words from starting a line, which CI could read as a command.
pub fn one_line(text: impl Display) -> String {
    text.to_string().replace(char::is_control, " ")
}
