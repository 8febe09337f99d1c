//! Failures that a test asks for.

use jiff::{SignedDuration, Timestamp};

use crate::reply::Reply;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Answer this status and do nothing.
    Status(u16),
    /// The secondary rate limit: 403 or 429 with `retry-after`.
    RetryAfter { status: u16, seconds: u32 },
    /// The primary rate limit: 403 or 429 with `x-ratelimit-remaining: 0` and a reset time.
    RateLimit { status: u16, reset_in_seconds: u32 },
    /// Carry the request out, then answer 502.
    LostReply,
}

impl Fault {
    pub(crate) fn apply(self, carry_out: impl FnOnce() -> Reply) -> Reply {
        match self {
            Self::Status(status) => Reply::status(status),
            Self::RetryAfter { status, seconds } => {
                Reply::error(status, "You have exceeded a secondary rate limit.")
                    .header("retry-after", seconds)
            }
            Self::RateLimit { status, reset_in_seconds } => {
                let reset = Timestamp::now() + SignedDuration::from_secs(reset_in_seconds.into());
                Reply::error(status, "API rate limit exceeded.")
                    .header("x-ratelimit-limit", 5000)
                    .header("x-ratelimit-used", 5000)
                    .header("x-ratelimit-remaining", 0)
                    .header("x-ratelimit-reset", reset.as_second())
                    .header("x-ratelimit-resource", "core")
            }
            Self::LostReply => {
                carry_out();
                Reply::status(502)
            }
        }
    }
}

struct Rule {
    method: String,
    path_fragment: String,
    fault: Fault,
    remaining: usize,
}

#[derive(Default)]
pub struct Faults(Vec<Rule>);

impl Faults {
    pub fn add(&mut self, method: &str, path_fragment: &str, fault: Fault, times: usize) {
        self.0.push(Rule {
            method: method.to_ascii_uppercase(),
            path_fragment: path_fragment.to_owned(),
            fault,
            remaining: times,
        });
    }

    /// The fault for this request, if any, which uses up one of its turns.
    pub fn take(&mut self, method: &str, path: &str) -> Option<Fault> {
        let rule = self.0.iter_mut().find(|rule| {
            rule.remaining > 0 && rule.method == method && path.contains(&rule.path_fragment)
        })?;
        rule.remaining -= 1;
        Some(rule.fault)
    }
}
