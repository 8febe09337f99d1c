//! SSH connections that trust pinned host keys and nothing else.

mod dialer;
mod error;
mod handshake;
mod identity;
mod login;
mod proxy_command;
mod session;
mod tcp;

pub use dialer::{Dialer, Jump, Target, Via};
pub use error::{ConnectError, Failure};
pub use identity::{Agent, Identities, Identity};
pub use login::Credentials;
pub use session::{Output, Session, Stream};
