//! `explain`.

use std::process::ExitCode;

use clap::Args;

use crate::config::Config;
use crate::problem::Problem;
use crate::report::Format;

#[derive(Args)]
pub struct Explain {}

impl Explain {
    pub fn run(self, _config: Config, _format: Format) -> Result<ExitCode, Problem> {
        unimplemented!()
    }
}
