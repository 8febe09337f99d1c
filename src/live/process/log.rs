//! The log of `-v` and `RUST_LOG`, with a span for each operation, job, action and look-up.

use std::env;
use std::fmt::Display;

use swarmctl_core::plan::protocol::{Action, Inquiry};
use swarmctl_core::plan::record::Operation;
use swarmctl_core::run::Event;
use swarmctl_core::secrecy::redact;
use tracing::span::EnteredSpan;
use tracing::{Level, Subscriber, field, info_span};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{filter, fmt};

use crate::report::console;

pub fn start(verbosity: u8) {
    let asked = env::var("RUST_LOG").ok().and_then(|it| it.parse().ok());
    subscriber(asked.unwrap_or(levels(verbosity)), || console::Log).init();
}

fn levels(verbosity: u8) -> Targets {
    let level = [Level::WARN, Level::DEBUG, Level::TRACE][usize::from(verbosity.min(2))];
    Targets::new().with_default(level)
}

fn subscriber(
    levels: Targets,
    writer: impl for<'w> MakeWriter<'w> + Send + Sync + 'static,
) -> impl Subscriber {
    // Libraries log request bodies, which hold tokens.
    let ours = filter::filter_fn(|metadata| metadata.target().starts_with("swarmctl"));
    let lines = fmt::layer().with_ansi(false).with_span_events(FmtSpan::CLOSE).with_writer(writer);
    tracing_subscriber::registry().with(lines.with_filter(levels).with_filter(ours))
}

/// A span holds only the words that the progress shows too, and never a `Debug` of its subject.
fn words(subject: &impl Display) -> String {
    redact(&subject.to_string())
}

pub fn action(action: &Action) -> EnteredSpan {
    info_span!("action", what = words(action)).entered()
}

pub fn look_up(inquiry: &Inquiry) -> EnteredSpan {
    info_span!("look_up", what = words(inquiry)).entered()
}

/// The spans that last for many turns of the loop, each with what it is for.
#[derive(Default)]
pub struct Spans {
    job: Option<(String, EnteredSpan)>,
    operation: Option<(String, EnteredSpan)>,
}

impl Spans {
    pub fn follow(&mut self, operation: &Operation, event: Event) {
        let job = operation.current.as_ref().map(|job| job.approved.request.title());
        self.enter(&operation.id, job);
        if let (Event::Started, Some((_, span))) = (event, &self.operation) {
            span.record("what", words(&operation.title()));
        }
    }

    fn enter(&mut self, id: &str, job: Option<String>) {
        if self.operation.as_ref().is_none_or(|(open, _)| open != id) {
            (self.job, self.operation) = (None, None);
            let span = info_span!("operation", id, what = field::Empty);
            self.operation = Some((id.into(), span.entered()));
        }
        self.job.take_if(|(open, _)| Some(&*open) != job.as_ref());
        if let (None, Some(job)) = (&self.job, job) {
            let span = info_span!("job", what = words(&job));
            self.job = Some((job, span.entered()));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// The spans that have ended, in that order, each behind those around it.
    fn ended_spans(levels: Targets) -> Vec<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        tracing::subscriber::with_default(subscriber(levels, file.reopen().unwrap()), || {
            let mut spans = Spans::default();
            spans.enter("20270102-030405", None);
            drop(look_up(&Inquiry::Sshd("SWMTKN-1-ab-cd".into())));
            for node in ["a", "a", "b"] {
                spans.enter("20270102-030405", Some(format!("roll {node}")));
                let (id, command) = ("id".into(), Some("login --password hunter2".into()));
                drop(action(&Action::RunCommand { node: node.into(), id, patch: None, command }));
            }
        });
        let log = fs::read_to_string(&file).unwrap();
        let spans =
            |line: &str| Some(line.split_once(" INFO ")?.1.split_once(": swarmctl")?.0.into());
        log.lines().map(|line| spans(line).unwrap()).collect()
    }

    #[test]
    fn spans_nest_and_hold_no_secret_and_appear_only_when_asked_for() {
        let operation = r#"operation{id="20270102-030405"}"#;
        let job = |node| format!(r#"{operation}:job{{what="roll {node}"}}"#);
        let action = |node| format!(r#"{}:action{{what="run the command on {node}"}}"#, job(node));
        let look_up = format!(r#"{operation}:look_up{{what="checking sshd on [redacted]"}}"#);
        let all =
            [look_up, action("a"), action("a"), job("a"), action("b"), job("b"), operation.into()];
        assert_eq!(ended_spans(levels(1)), all);
        assert_eq!(ended_spans("info".parse().unwrap()), all);
        assert_eq!(ended_spans(levels(0)), [""; 0]);
    }
}
