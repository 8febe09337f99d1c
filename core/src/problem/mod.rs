//! What went wrong and what to do next. No problem exists without a hint.

use std::fmt::Display;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::text::is_invisible;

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
    Provisioner,
    /// This process could not start, or a later release stored the cause.
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub cause: Cause,
    pub message: String,
    pub hint: String,
}

impl Cause {
    pub fn problem(self, message: impl Display, hint: impl Display) -> Problem {
        Problem { cause: self, message: message.to_string(), hint: hint.to_string() }
    }
}

/// A failed call to something outside this process.
#[derive(Clone, Debug)]
pub struct Fault {
    pub problem: Problem,
    /// Set when another try may succeed: the least time to leave before it.
    pub retry_after: Option<Duration>,
    /// The other side may have carried the request out.
    pub may_have_happened: bool,
}

impl Problem {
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

/// A word for a command in a hint, safe to paste into a shell.
pub fn quoted(word: &str) -> String {
    match shlex::try_quote(word) {
        Ok(plain) if !word.contains(is_invisible) => plain.into(),
        // Only `$'…'` can spell out what cannot be shown.
        _ => format!("$'{}'", word.as_bytes().escape_ascii()),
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

    #[test]
    fn a_quoted_word_is_visible_and_a_shell_reads_it_back() {
        for word in ["/srv/my data", "it's\n$(false) \"\\n\" \x1b[31m\u{202e}abc!"] {
            let quoted = quoted(word);
            assert!(!quoted.contains(is_invisible), "{quoted:?}");
            let echo = duct::cmd!("bash", "-c", format!("printf %s {quoted}"));
            assert_eq!(echo.read().unwrap(), word);
        }
    }
}
