//! `keys`: showing, trusting, rotating, fetching and publishing host keys.

mod push;
mod rotate;
pub mod show;
mod trust;

use clap::Subcommand;
use swarmctl_core::problem::Problem;

pub use push::show_push;

use super::order::Next;
use super::swarm::Swarm;
use crate::report::Format;

#[derive(Subcommand)]
pub enum Keys {
    /// Compare the pinned keys with the live hosts
    #[command(after_help = "Examples:\n  swarmctl keys show --format json")]
    Show,
    /// Pin a host's key, given the fingerprint that you have read on its console
    #[command(after_help = "Examples:\n  swarmctl keys trust worker-1 \
                            SHA256:nThbg6kXUpJWGl7E1IGOCspRomTxdCARLviKw6E5SY8")]
    Trust(trust::Trust),
    /// Give running servers new host keys, without a failed login
    #[command(after_help = "Examples:\n  swarmctl keys rotate worker-1 --dry-run\n  swarmctl \
                            keys rotate --all")]
    Rotate(rotate::Rotate),
    /// Refresh the local copy from Terraform
    #[command(after_help = "Examples:\n  swarmctl keys pull")]
    Pull,
    /// Overwrite the GitHub secret, and the other publishers, with the pinned keys
    #[command(after_help = "Examples:\n  swarmctl keys push --dry-run")]
    Push(push::Push),
}

impl Keys {
    pub fn run(self, swarm: &Swarm, format: Format) -> Result<Next, Problem> {
        Ok(match self {
            Self::Show => show::run(swarm, format)?.into(),
            Self::Trust(trust) => trust.run(swarm, format)?.into(),
            Self::Rotate(rotate) => rotate.order(swarm)?.into(),
            Self::Pull => show::pull(&swarm.open()?, format)?.into(),
            Self::Push(push) => push.order(swarm.open()?).into(),
        })
    }
}
