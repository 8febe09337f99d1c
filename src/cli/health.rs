//! `health`: whether the services work.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use jiff::{SignedDuration, Timestamp};
use swarmctl_core::problem::Problem;
use swarmctl_core::text;

use super::arguments::duration;
use super::monitored::Delivery;
use super::swarm::Swarm;
use crate::live::inspect::Inspector;
use crate::report::health::Checkup;
use crate::report::{Format, console};

#[derive(Args)]
#[command(after_help = "Exit codes: 0 OK, 1 WARNING, 2 CRITICAL, 3 UNKNOWN.\n\nExamples:\n  \
                        swarmctl health\n  swarmctl health --wait\n  swarmctl health --wait shop \
                        --timeout 3m\n  swarmctl health --format prometheus --output \
                        /var/lib/prometheus/node-exporter/swarmctl-health.prom")]
pub struct Health {
    /// Wait for a deploy to end, and fail if it was rolled back or does not work [default: the
    /// stack or service that was deployed last]
    #[arg(long, value_name = "STACK_OR_SERVICE", num_args = 0..)]
    wait: Option<Vec<String>>,
    /// How long to wait
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "10m", requires = "wait")]
    timeout: SignedDuration,
    /// Print nothing while all is well
    #[arg(short, long)]
    quiet: bool,
    /// Replace this file with the result, atomically, in place of printing it
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Health {
    pub fn run(self, swarm: &Swarm, format: Format) -> ExitCode {
        let mut checkup = Checkup::begun(swarm.flags(), Timestamp::now());
        if let Err(problem) = self.check(swarm, &mut checkup) {
            checkup.blinded_by = Some(problem);
        }
        checkup.finished_at = Timestamp::now();
        self.show(&checkup, format)
    }

    fn check(&self, swarm: &Swarm, checkup: &mut Checkup) -> Result<(), Problem> {
        let target = swarm.open()?;
        target.cluster_name().clone_into(&mut checkup.cluster);
        let mut inspector = Inspector::open(&target, target.nodes.keys())?;
        let Some(names) = &self.wait else {
            checkup.health = inspector.health()?;
            return Ok(());
        };
        let tell = |what: &str| {
            if !self.quiet {
                console::note(text::one_line(&format!("waiting for {what}")));
            }
        };
        let (health, ending) = inspector.await_deploy(names, self.timeout.unsigned_abs(), tell)?;
        (checkup.health, checkup.ending) = (health, Some(ending));
        Ok(())
    }

    pub fn show(&self, checkup: &Checkup, format: Format) -> ExitCode {
        let (output, swarm_flags) = (self.output.as_deref(), &checkup.swarm_flags);
        Delivery { format, is_quiet: self.quiet, output, swarm_flags }.of(checkup)
    }
}
