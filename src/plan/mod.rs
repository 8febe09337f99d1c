//! Decides the next step from the operation's record and what was just observed.
//!
//! Pure: no I/O and no clock. Every guard runs again before every step, so resuming is the same
//! as running.

pub mod abort;
mod admit;
mod audit;
mod context;
mod data;
mod evacuate;
mod evidence;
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

pub use context::Context;
pub use data::{LocalItem, LocalKind};
pub use evidence::{Evidence, Finding, Inquiry, PowerState, Run};
pub use host_state::{CopyState, KeyFit, SwarmSettings};
pub use operation::{Fence, Operation, Overrides, Proposal, Replacement};
pub use publish::{contradicted_keys, keyless};
pub use replace::next;
pub use step::{Action, Fact, Step, Wait, WaitKind};
