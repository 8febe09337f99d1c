//! `resume` and `abort`.

use clap::Args;
use swarmctl_core::cluster::parse_fingerprint;
use swarmctl_core::plan::record::Answer;
use swarmctl_core::problem::{Override, Problem};
use swarmctl_core::run::RequestKind;

use super::order::{Change, Order};
use super::overrides;
use crate::live::Target;

#[derive(Args)]
#[command(args = overrides::of(overrides::REPLACE))]
pub struct Resume {
    /// Destroy the new server and make it again; a key from Terraform stays
    #[arg(long)]
    rebuild: bool,
    /// The new server's host key, as `ssh-keygen -lf` prints it on that server's console
    #[arg(long, value_name = "SHA256:...", value_parser = parse_fingerprint, conflicts_with = "rebuild")]
    fingerprint: Option<String>,
    /// Run a roll's command again on the node where it has failed
    #[arg(long, group = "answer")]
    run_again: bool,
    /// Go on with a roll as if its command had succeeded on the node where it has failed
    #[arg(long, group = "answer")]
    skip_run: bool,
    /// CI now has the file that holds both the old host keys and the new
    #[arg(long, group = "answer")]
    committed: bool,
    #[command(flatten)]
    change: Change,
}

#[derive(Args)]
#[command(args = overrides::of(overrides::ABORT))]
pub struct Abort {
    #[command(flatten)]
    change: Change,
}

impl Resume {
    pub fn order(self, target: Target) -> Result<Order, Problem> {
        // An unfinished removal may be of a record that only its ID names.
        let typed = &self.change.overrides;
        let record =
            typed.0.values(Override::Fenced).find(|name| !target.nodes.contains_key(*name));
        typed.check_nodes(&target, record)?;
        let mut order = Order::new(target, RequestKind::Resume, self.change);
        order.request.rebuild = self.rebuild;
        order.request.fingerprint = self.fingerprint;
        let answers = [
            (self.run_again, Answer::RunAgain),
            (self.skip_run, Answer::SkipRun),
            (self.committed, Answer::Committed),
        ];
        order.request.answer =
            answers.into_iter().find_map(|(is_given, it)| is_given.then_some(it));
        Ok(order)
    }
}

impl Abort {
    pub fn order(self, target: Target) -> Order {
        Order::new(target, RequestKind::Abort, self.change)
    }
}
