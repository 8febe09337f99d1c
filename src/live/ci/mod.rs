//! CI: deploys, backups and the verifying run.

pub mod github;
pub mod publish;

use std::cell::OnceCell;
use std::sync::Arc;

use swarmctl_core::config::{self, Config};
use swarmctl_core::problem::{Cause, Fault};
use tokio::runtime::Handle;

use super::process::runner::Runner;
use github::GitHub;

/// Looks for a token only when GitHub is first asked.
pub struct Ci {
    settings: Option<config::GitHub>,
    runner: Arc<Runner>,
    runtime: Handle,
    github: OnceCell<GitHub>,
}

impl Ci {
    pub fn new(config: &Config, runner: Arc<Runner>, runtime: Handle) -> Self {
        Self { settings: config.github.clone(), runner, runtime, github: OnceCell::new() }
    }

    pub fn ask<T>(&self, call: impl AsyncFnOnce(&GitHub) -> Result<T, Fault>) -> Result<T, Fault> {
        let github = match (self.github.get(), &self.settings) {
            (Some(github), _) => github,
            (None, Some(settings)) => {
                let github =
                    self.runtime.block_on(async { GitHub::new(settings, &self.runner) })?;
                self.github.get_or_init(|| github)
            }
            (None, None) => {
                let problem =
                    Cause::Config.problem("no CI is configured", "add `[github]` to swarmctl.toml");
                return Err(problem.into());
            }
        };
        self.runtime.block_on(call(github))
    }
}
