//! How a check for monitoring hands over its result.

use std::path::Path;
use std::process::ExitCode;

use swarmctl_core::text;

use crate::live::watch;
use crate::report::monitored::Monitored;
use crate::report::quorum::Status;
use crate::report::{Format, console};

pub struct Delivery<'a> {
    pub format: Format,
    pub is_quiet: bool,
    /// The file to replace, in place of printing.
    pub output: Option<&'a Path>,
    pub swarm_flags: &'a str,
}

impl Delivery<'_> {
    pub fn of(&self, check: &impl Monitored) -> ExitCode {
        let text = match self.format {
            Format::Text | Format::Markdown => check.text(),
            Format::Json => text::json(&check.json()),
            Format::Prometheus => check.metrics(),
        };
        let mut status = check.status();
        match self.output {
            Some(path) => {
                if let Err(problem) = watch::publish(path, &(text + "\n")) {
                    console::report(check.text());
                    console::problems(&[problem], self.swarm_flags);
                    status = if status == Status::Critical { status } else { Status::Unknown };
                }
            }
            None if self.is_quiet && check.is_quiet() => {}
            None if self.format == Format::Json => console::json(&check.json()),
            None => console::data(&text),
        }
        // Metrics have no place for the reason.
        if self.format == Format::Prometheus && check.status() == Status::Unknown {
            console::note(check.text());
        }
        ExitCode::from(status as u8)
    }
}
