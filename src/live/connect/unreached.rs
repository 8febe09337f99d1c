//! Why a node was not reached, and what follows from that.

use std::fmt;
use std::time::Duration;

use pinned_ssh::known_hosts::Endpoint;
use pinned_ssh::ssh::{ConnectError, Failure};
use swarmctl_core::cluster::{HostStatus, trust_hint};
use swarmctl_core::problem::{Cause, Problem, hint, shell};

use super::route::{PinSource, Proxy, Route};

#[derive(Clone, Debug)]
pub enum Unreached {
    /// No connection was tried.
    Settings(Problem),
    /// The route is that of the hop that failed, which may be a jump host.
    Ssh(Box<Route>, ConnectError),
}

impl From<Problem> for Unreached {
    fn from(problem: Problem) -> Self {
        Self::Settings(problem)
    }
}

impl Unreached {
    pub(super) fn at(route: &Route, failure: Failure) -> Self {
        let endpoint = route.endpoint.clone();
        let error = ConnectError { endpoint, at_jump: false, failure, is_silent: false };
        Self::Ssh(route.clone().into(), error)
    }

    pub(super) fn unpinned(route: &Route) -> Self {
        Self::at(route, Failure::Unpinned { presented: None })
    }

    pub(super) fn at_jump(self) -> Self {
        match self {
            Self::Ssh(hop, error) => Self::Ssh(hop, ConnectError { at_jump: true, ..error }),
            Self::Settings(_) => self,
        }
    }

    /// A node is unreachable only if every route says so. There is at least one failure.
    pub fn gravest(mut failures: Vec<Self>) -> Self {
        failures.sort_by_key(|failure| match (failure.status(), failure) {
            (HostStatus::WrongKey { .. }, _) => 0,
            (HostStatus::Unreachable(_), _) => 3,
            (_, Self::Ssh(_, error)) if error.at_jump => 2,
            _ => 1,
        });
        failures.remove(0)
    }

    /// Why the host itself was not reached. `None` if the fault lies with the settings or a jump host.
    fn own_failure(&self) -> Option<&Failure> {
        let Self::Ssh(_, error) = self else { return None };
        (!error.at_jump).then_some(&error.failure)
    }

    pub(super) fn has_proved_its_key(&self) -> bool {
        use Failure::{LoginRefused, LoginStalled, TooManyKeys};
        matches!(self.own_failure(), Some(LoginRefused(_) | TooManyKeys { .. } | LoginStalled(_)))
    }

    /// Where the host itself, and no jump host, holds none of the keys that were expected.
    pub fn mismatch_at(&self) -> Option<&Endpoint> {
        let Self::Ssh(_, error) = self else { return None };
        matches!(self.own_failure()?, Failure::Mismatch { .. }).then_some(&error.endpoint)
    }

    pub fn has_wrong_key(&self) -> bool {
        matches!(self.status(), HostStatus::WrongKey { .. })
    }

    pub fn status(&self) -> HostStatus {
        let why = self.to_string();
        match self.own_failure() {
            Some(Failure::Unreachable(_)) => HostStatus::Unreachable(why),
            Some(Failure::Mismatch { presented, .. } | Failure::Revoked { presented }) => {
                HostStatus::WrongKey { why, presented: presented.clone() }
            }
            Some(Failure::Unpinned { .. }) => HostStatus::Unpinned(why),
            _ => HostStatus::Unknown(why),
        }
    }

    /// A misspelt host has no pin and no login key either, and those failures come first.
    pub async fn misspelling(&self) -> Option<Problem> {
        let Self::Ssh(hop, _) = self else { return None };
        let Endpoint { host, port } = &hop.endpoint;
        let lookup = tokio::net::lookup_host((host.as_str(), *port));
        let lookup = tokio::time::timeout(Duration::from_secs(2), lookup);
        (hop.proxy == Proxy::None && matches!(lookup.await, Ok(Err(_)))).then(|| {
            Cause::Membership.problem(
                format!(
                    "{host} is neither an alias in your ssh config nor a name that this machine \
                     can look up"
                ),
                "check the spelling, or give the host's address",
            )
        })
    }

    /// Explains the failure for a host that the operator has typed as `name`.
    pub fn problem(&self, name: &str) -> Problem {
        let (hop, error) = match self {
            Self::Settings(problem) => return problem.clone(),
            Self::Ssh(hop, error) => (hop, error),
        };
        let message = format!("cannot log in to {name}: {self}");
        let culprit = if error.at_jump { &hop.label } else { name };
        match &error.failure {
            Failure::Unpinned { .. } => Cause::HostKey.problem(message, trust_hint(culprit)),
            Failure::Mismatch { .. } | Failure::Revoked { .. } => Cause::HostKey.problem(
                message,
                hint!(
                    "do not log in to it until you know why; if its key was really replaced, {}",
                    trust_hint(culprit)
                ),
            ),
            Failure::Unreachable(_) | Failure::TurnedAway => Cause::Membership.problem(
                message,
                format!("check that {culprit} is up, or name another manager with --host"),
            ),
            _ => Cause::Membership.problem(
                message,
                hint!(
                    "make this work first, since swarmctl logs in the same way: {}",
                    shell!("ssh -o BatchMode=yes {} true", hop.ssh_arguments())
                ),
            ),
        }
    }
}

impl fmt::Display for Unreached {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Settings(problem) => f.write_str(&problem.message),
            Self::Ssh(hop, error) => match (&hop.pins, &error.failure) {
                (PinSource::Files(files), Failure::Unpinned { .. } | Failure::Mismatch { .. }) => {
                    write!(f, "{error} (see {})", files.first().display())
                }
                _ => error.fmt(f),
            },
        }
    }
}
