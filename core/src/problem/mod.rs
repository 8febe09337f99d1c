//! What went wrong and what to do next. No problem exists without a hint.

mod hints;
mod overrides;

use std::fmt::Display;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use hints::{Argument, Command, Hint, HintDraft, Rendered, Way};
pub use overrides::{Flag, Override};

pub use crate::text::quoted;
pub use crate::{hint, shell, swarmctl};

/// The `cause` field of JSON output. Variants may be added, never renamed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    Usage,
    Config,
    WrongCluster,
    Membership,
    AmbiguousNode,
    HostKey,
    Location,
    Backup,
    Deploy,
    ServiceUpdate,
    Command,
    Secret,
    LocalData,
    Outage,
    Plugin,
    PlanGuard,
    Fence,
    Window,
    Verification,
    Lock,
    Timeout,
    Interrupted,
    Declined,
    TooLate,
    Docker,
    Terraform,
    Github,
    File,
    Unlock,
    QuorumLost,
    Recovery,
    DoNotDisrupt,
    Edge,
    Readiness,
    Erase,
    Image,
    EngineBug,
    Hazard,
    Provisioner,
    Health,
    Replicas,
    /// A node's swarm folder cannot be mended.
    State,
    /// This process could not start, or a later release stored the cause.
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub cause: Cause,
    pub message: String,
    pub hint: Hint,
}

impl Cause {
    pub fn problem(self, message: impl Display, hint: impl Into<Hint>) -> Problem {
        Problem { cause: self, message: message.to_string(), hint: hint.into() }
    }
}

/// A failed call to something outside this process.
#[derive(Clone, Debug)]
pub struct Fault {
    pub problem: Problem,
    /// If another try may succeed, this is the least time to leave before it.
    pub retry_after: Option<Duration>,
    /// The other side may have carried the request out.
    pub may_have_happened: bool,
}

impl Problem {
    pub fn with_hint(self, hint: impl Into<Hint>) -> Self {
        Self { hint: hint.into(), ..self }
    }

    pub fn permanent(self) -> Fault {
        Fault { problem: self, retry_after: None, may_have_happened: false }
    }

    pub fn transient(self) -> Fault {
        Fault { retry_after: Some(Duration::ZERO), ..self.permanent() }
    }

    pub fn uncertain(self) -> Fault {
        Fault { may_have_happened: true, ..self.transient() }
    }
}

impl From<Problem> for Fault {
    fn from(problem: Problem) -> Self {
        problem.permanent()
    }
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        fault.problem
    }
}

pub fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// The candidate of which `typed` is probably a misspelling. Another number is no misspelling:
/// whoever types `manager-4` must not be led to drain `manager-1`.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let digits = |name: &str| name.chars().filter(char::is_ascii_digit).collect::<String>();
    candidates
        .into_iter()
        .filter(|candidate| digits(candidate) == digits(&typed))
        .map(|candidate| {
            (strsim::damerau_levenshtein(&typed, &candidate.to_lowercase()), candidate)
        })
        .filter(|(distance, candidate)| *distance <= candidate.len().div_ceil(3))
        .min()
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misspelling_is_corrected_and_another_nodes_name_is_not() {
        let meant = |typed| nearest(typed, ["manager-1", "manager-2"]);
        assert_eq!(meant("Manger2"), Some("manager-2"));
        assert_eq!(meant("worker-1"), None);
        assert_eq!(meant("manager-4"), None);
    }
}
