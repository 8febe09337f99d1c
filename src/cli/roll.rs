//! `roll`.

use clap::{Args, ValueEnum};
use jiff::Zoned;
use swarmctl_core::cluster::Role;
use swarmctl_core::config::Hours;
use swarmctl_core::plan::record::{Goal, Job, Maintenance, Patch, Reboot};
use swarmctl_core::problem::{Cause, Problem};
use swarmctl_core::run::RequestKind;
use swarmctl_core::secrecy::redact;

use super::arguments::{Chosen, cannot_stand_in};
use super::order::{Change, Order};
use super::overrides;
use crate::live::Target;
use crate::report::console;

/// It is stored with each node in the lock.
const MOST_COMMAND_BYTES: usize = 2000;

#[derive(Clone, Copy, ValueEnum)]
enum When {
    Always,
    IfRequired,
    Never,
}

#[derive(Args)]
#[command(args = overrides::of(overrides::ROLL))]
pub struct Roll {
    #[command(flatten)]
    chosen: Chosen,
    /// Update each node's packages with apt or dnf, once it is drained
    #[arg(long)]
    patch: bool,
    /// Let --patch install a new major version of Docker or containerd
    #[arg(long, requires = "patch")]
    allow_docker_major: bool,
    /// A shell command to run as root on each node, once it is drained and patched
    #[arg(long, value_name = "CMD", value_parser = command)]
    run: Option<String>,
    /// When to reboot a node
    #[arg(long, value_name = "WHEN", default_value = "if-required", ignore_case = true)]
    reboot: When,
    /// End by rolling the stateless services that double up, so that they spread again
    #[arg(long)]
    rebalance: bool,
    /// A worker that holds each manager's seat meanwhile [default: `cluster.stand_ins`]
    #[arg(long, value_name = "WORKER", conflicts_with = "no-stand-in")]
    stand_in: Option<String>,
    /// Begin a node only in these hours of this machine's day, such as 02:00-05:00 [default:
    /// `roll.hours`]
    #[arg(long, value_name = "FROM-TO")]
    hours: Option<Hours>,
    /// Begin a node only while this shell command succeeds on this machine, as with `roll.only_if`
    #[arg(long, value_name = "CMD", value_parser = command)]
    only_if: Vec<String>,
    /// Print only warnings and errors
    #[arg(short, long, requires = "yes", conflicts_with = "dry_run")]
    quiet: bool,
    #[command(flatten)]
    change: Change,
}

fn command(text: &str) -> Result<String, String> {
    match text {
        _ if text.trim().is_empty() => Err("it is empty".into()),
        _ if text.len() > MOST_COMMAND_BYTES => Err(format!(
            "the limit is {MOST_COMMAND_BYTES} bytes; put a script on the hosts, and run that"
        )),
        _ => Ok(text.replace("\r\n", "\n")),
    }
}

impl Roll {
    pub fn order(self, mut target: Target) -> Result<Order, Problem> {
        console::set_quiet(self.quiet);
        if self
            .run
            .iter()
            .chain(&self.only_if)
            .any(|command| redact(command).trim() != command.trim())
        {
            return Err(Cause::Usage.problem(
                "the command holds a token or a key, and would be stored in the lock and the \
                 journal",
                "have it read the secret from a file",
            ));
        }
        let reboot = match (self.reboot, &self.run) {
            (When::Never, None) if !self.patch => {
                return Err(Cause::Usage.problem(
                    "with --reboot never and no command, there is nothing to do",
                    "add --patch or --run CMD",
                ));
            }
            (When::Always, _) => Reboot::Always,
            (When::IfRequired, _) => Reboot::IfRequired,
            (When::Never, _) => Reboot::Never,
        };
        if let Some(name) = self.stand_in {
            if target.node(&name)?.role != Role::Worker {
                return Err(cannot_stand_in(&name));
            }
            target.cluster.stand_ins = vec![name];
        }
        let begins_before = self.hours.or(target.roll.hours).map(|hours| hours.end(&Zoned::now()));
        let mut jobs = self.chosen.jobs(&target, Job::Roll)?;
        let maintenance = Maintenance {
            patch: self.patch.then_some(Patch { allows_docker_major: self.allow_docker_major }),
            command: self.run,
            reboot,
            ends_with_rebalance: self.rebalance,
            begins_before,
            only_if: self.only_if,
            node_count: jobs.len(),
        };

        jobs.iter_mut().for_each(|job| job.maintenance = Some(maintenance.clone()));
        Ok(Order::new(target, RequestKind::Nodes(Goal::Roll, jobs), self.change))
    }
}
