//! Decides the next step from the operation's record and what was just observed.
//!
//! Pure: no I/O and no clock. Every guard runs again before every step, so resuming is the same
//! as running.

pub mod abort;
mod action;
mod admit;
mod audit;
mod context;
mod data;
pub mod emergency;
mod evacuate;
mod evidence;
mod fact;
mod fence;
pub mod guard;
mod host_state;
mod leave;
mod membership;
mod operation;
pub mod preflight;
mod provision;
mod publish;
mod replace;
mod stand_in;
mod step;
mod verify;

pub use action::Action;
pub use context::Context;
pub use data::{LocalItem, LocalKind};
pub use evidence::{Evidence, Finding, Inquiry, PowerState, Run};
pub use fact::Fact;
pub use host_state::{CopyState, KeyFit, SwarmSettings};
pub use operation::{Goal, Job, Operation, Overrides, Proof, Proposal, Replacement};
pub use publish::{contradicted_keys, keyless};
pub use step::{Step, Wait, WaitKind};

pub fn next(context: Context) -> Step {
    let phases = match context.operation.goal {
        Goal::Replace => replace::each_node(context),
        Goal::Failover => emergency::failover::run(context),
        Goal::Backup => emergency::backup::run(context),
        Goal::Recover => emergency::recover::run(context),
    };
    phases.err().unwrap_or(Step::Done)
}
