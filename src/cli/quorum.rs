//! `quorum`: the check for cron.

use std::process::ExitCode;

use clap::Args;

use crate::config::Config;
use crate::problem::Problem;
use crate::report::Format;

pub const UNKNOWN: u8 = 3;

#[derive(Args)]
pub struct Quorum {}

impl Quorum {
    pub fn run(self, _config: Result<Config, Problem>, _format: Format) -> ExitCode {
        ExitCode::from(UNKNOWN)
    }
}
