//! Why a pinned connection was not made.

use std::time::Duration;

use crate::known_hosts::Endpoint;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{}{endpoint}: {failure}", if *at_jump { "jump host " } else { "" })]
pub struct ConnectError {
    /// The hop that failed.
    pub endpoint: Endpoint,
    pub at_jump: bool,
    pub failure: Failure,
    /// Nothing at all came back, so no firewall on the host can have counted the try.
    pub is_silent: bool,
}

/// Keys are given as fingerprints.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// Nothing answered, or not in time.
    #[error("unreachable: {0}")]
    Unreachable(String),
    /// sshd is alive, but will not talk to this address for now.
    #[error("sshd turned this address away before the handshake")]
    TurnedAway,
    #[error("host key mismatch: presented {presented}, pinned {}", pinned.join(", "))]
    Mismatch { pinned: Vec<String>, presented: String },
    /// `presented` is absent if the host did not answer either.
    #[error("no host key is pinned{}", presented.as_ref().map(|key| format!("; it presented {key}")).unwrap_or_default())]
    Unpinned { presented: Option<String> },
    #[error("presented {presented}, which is revoked or signed by a revoked authority")]
    Revoked { presented: String },
    #[error("login refused: {0}")]
    LoginRefused(String),
    #[error("login refused: the host hung up at key {} of {offered} (sshd's MaxAuthTries); name the right key file instead of offering them all", refused + 1)]
    TooManyKeys { refused: usize, offered: usize },
    /// The host is alive. The wait may be on our side, as for an agent that wants a touch.
    #[error("it proved its key, but the login did not finish within {0:?}")]
    LoginStalled(Duration),
    /// Our key or agent is unusable.
    #[error("no usable login key: {0}")]
    Identity(String),
    /// The program that carries the connection failed, so the host may well be up.
    #[error("its ProxyCommand {0}")]
    ProxyCommand(String),
    /// Something answered, but the handshake failed.
    #[error("SSH failed: {0}")]
    Protocol(String),
}
