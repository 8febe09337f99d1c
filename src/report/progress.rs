//! What is happening now: a line for each step, and on a terminal a checklist below them.

use jiff::{SignedDuration, Timestamp};
use swarmctl_core::plan::protocol::{Action, Inquiry};
use swarmctl_core::plan::record::Operation;
use swarmctl_core::problem::Cause;
use swarmctl_core::run::Event;

use super::{board, console, terminal};

/// A wait that ends sooner gets no line in a log.
const WORTH_A_LINE: SignedDuration = SignedDuration::from_secs(1);
/// Until then, or until a quarter of its deadline, a wait is ordinary and needs no reason.
const WORTH_A_REASON: SignedDuration = SignedDuration::from_mins(1);
const REPEAT_AFTER: SignedDuration = SignedDuration::from_secs(30);

#[derive(Default)]
pub struct Progress {
    now: Timestamp,
    started: Option<Timestamp>,
    last_wait: Option<(String, Timestamp)>,
    tolerance: Option<usize>,
    is_retrying: bool,
}

impl Progress {
    fn step(&self, text: &str) {
        let elapsed = self.now.duration_since(self.started.unwrap_or(self.now));
        console::step(elapsed.try_into().unwrap_or_default(), text);
    }

    fn exposure(&self, operation: &Operation) -> String {
        let since = operation.current.as_ref().and_then(|work| work.exposed_since);
        since.map_or_else(String::new, |since| {
            let seconds = self.now.duration_since(since).as_secs();
            format!("; the swarm cannot lose a manager now (for {seconds} s)")
        })
    }

    pub fn show(&mut self, operation: &Operation, event: Event, now: Timestamp) {
        self.now = now;
        match event {
            Event::Started => self.started = Some(now),
            Event::Stopped | Event::Finished => return console::show_board(&[]),
            Event::Observed { tolerance } => self.tolerance = tolerance,
            Event::Acted(_) => self.is_retrying = false,
            Event::Looking(inquiry) => {
                tracing::debug!("{inquiry}");
                if matches!(
                    inquiry,
                    Inquiry::Machines
                        | Inquiry::Digest { .. }
                        | Inquiry::Plan { .. }
                        | Inquiry::Updates(..)
                        | Inquiry::ChecksBefore(_)
                ) {
                    console::counting(&inquiry.to_string());
                }
            }
            Event::Waiting { what, reason, elapsed, deadline } => {
                tracing::debug!(reason, "waiting for {what}");
                let what = match reason.filter(|_| elapsed >= WORTH_A_REASON.min(deadline / 4)) {
                    Some(reason) => format!("{what} ({reason})"),
                    None => what.to_owned(),
                };
                self.wait(&what, elapsed, deadline, &self.exposure(operation))
            }
            Event::Intent(action) => {
                self.step(&format!("{action}{}", self.exposure(operation)));
                if matches!(action, Action::Apply { .. }) {
                    console::counting("Terraform is applying");
                }
            }
            Event::Recorded(fact, node) if !fact.is_bookkeeping() => {
                self.step(&fact.describe(node))
            }
            Event::Failed(Action::Publish { is_first_try: true, .. }, problem) => console::warn(
                format!("{}; the push is tried again after the promotion", problem.message),
            ),
            Event::Failed(action, problem) if action.may_fail() => console::warn(&problem.message),
            // Docker turns a call down once in many a healthy run, as when the leader changes.
            Event::Retrying(problem) if problem.cause == Cause::Docker && !self.is_retrying => {
                tracing::debug!("trying again: {}", problem.message);
                self.is_retrying = true;
            }
            Event::Retrying(problem) => self.step(&format!(
                "trying again: {}",
                problem.message.lines().next().unwrap_or_default()
            )),
            _ => {}
        }
        if self.started.is_some() && terminal::is_live() {
            let mut lines = board::checklist(operation);
            lines.push(board::tolerance(self.tolerance));
            console::show_board(&lines);
        }
    }

    fn wait(
        &mut self,
        what: &str,
        elapsed: SignedDuration,
        deadline: SignedDuration,
        exposure: &str,
    ) {
        let line = format!(
            "waiting for {what} [{} s; the limit is {} s]",
            elapsed.as_secs(),
            deadline.as_secs()
        );

        let is_news = self
            .last_wait
            .as_ref()
            .is_none_or(|(last, at)| last != what || self.now.duration_since(*at) > REPEAT_AFTER);
        if terminal::is_live() {
            console::status(&line);
        } else if is_news && elapsed >= WORTH_A_LINE {
            self.step(&(line + exposure));
            self.last_wait = Some((what.to_owned(), self.now));
        }
    }
}
