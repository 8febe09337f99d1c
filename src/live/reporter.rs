//! Tells the operator, the journal and the chat what happens.

use jiff::Timestamp;
use swarmctl_core::config::Config;
use swarmctl_core::plan::record::Operation;
use swarmctl_core::problem::Problem;
use swarmctl_core::run::{Event, Request, RequestKind};
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use super::Target;
use super::store::journal::Journal;
use super::web::notify::Webhook;
use crate::report::{Format, Progress, chat, console, proposal, survey};

pub struct Reporter {
    config: Config,
    runtime: Handle,
    format: Format,
    progress: Progress,
    webhook: Webhook,
    journal: Option<Journal>,
    overrun_alarm: Option<JoinHandle<()>>,
}

impl Reporter {
    pub fn new(target: &Target, format: Format, request: &Request) -> Result<Self, Problem> {
        let config = Config::clone(target);
        let webhook = match request.kind {
            RequestKind::Failover
            | RequestKind::Unattended
            | RequestKind::Rejoin(_)
            | RequestKind::Recover(_)
            | RequestKind::Backup { .. } => Webhook::if_usable(&config),
            // It opens no maintenance window.
            RequestKind::PushKeys => Webhook::NONE,
            RequestKind::Nodes(..)
            | RequestKind::Managers(..)
            | RequestKind::Resume
            | RequestKind::Abort => Webhook::from_env(&config)?,
        };
        let journal = (!request.is_dry_run).then(|| Journal::open(&config)).transpose()?;
        Ok(Self {
            runtime: target.runtime.handle().clone(),
            config,
            format,
            progress: Progress::default(),
            webhook,
            journal,
            overrun_alarm: None,
        })
    }

    pub fn post(&self, message: &str) {
        self.runtime.block_on(self.webhook.post(message));
    }

    pub fn report(&mut self, operation: &Operation, event: Event, now: Timestamp) {
        self.progress.show(operation, event, now);
        self.write_journal(operation, event);
        let config = &self.config;
        // A nightly backup is news only if it fails.
        let is_routine = operation.rules().is_routine && console::is_quiet();
        match event {
            Event::Assessed(assessment) => {
                self.format.show_plan(proposal::assessment(config, operation, assessment))
            }
            Event::Surveyed(found) => {
                // Unattended, it has kept silent until there was something to do.
                if operation.failover().is_some_and(|it| it.is_unattended) {
                    console::set_quiet(false);
                }
                self.format.show_plan(survey::text(found))
            }
            Event::Outlined(steps) => self.format.show_plan(survey::steps(steps)),
            Event::Noted(note) => console::note(note),
            Event::Warned(warning) => console::warn(warning),
            Event::Found => self
                .format
                .show_plan(proposal::continuation(config, operation).render(&config.swarm_flags)),
            Event::PlanChanged(changed) => {
                self.format.show_plan(proposal::changed(config, operation, changed))
            }
            Event::Started => {
                if !is_routine {
                    self.post(&chat::started(config, operation));
                }
                self.set_alarm(operation, now);
            }
            Event::Stopped | Event::Finished => {
                if let Some(alarm) = self.overrun_alarm.take() {
                    alarm.abort();
                }
                if !is_routine || !operation.stopped_by.is_empty() {
                    self.post(&chat::ended(config, operation));
                }
            }
            _ => {}
        }
    }

    /// The alarm has its own timer, since the window may run out in the middle of an apply.
    fn set_alarm(&mut self, operation: &Operation, now: Timestamp) {
        let left = operation.window_ends_at.duration_since(now).unsigned_abs();
        let (webhook, message) = (self.webhook.clone(), chat::overrun(&self.config, operation));
        self.overrun_alarm = Some(self.runtime.spawn(async move {
            tokio::time::sleep(left).await;
            console::warn(&message);
            webhook.post(&message).await;
        }));
    }

    fn write_journal(&mut self, operation: &Operation, event: Event) {
        let (name, text) = match event {
            Event::Started => ("started", operation.title()),
            Event::Intent(action) => ("intent", action.to_string()),
            Event::Acted(action) => ("acted", action.to_string()),
            Event::Failed(action, problem) => ("failed", format!("{action}: {}", problem.message)),
            Event::Recorded(fact, node) => ("observed", fact.describe(node)),
            Event::Refused => ("refused", operation.title()),
            Event::Stopped => ("stopped", operation.title()),
            Event::Finished => ("finished", operation.title()),
            _ => return,
        };
        if let Some(journal) = &mut self.journal {
            journal.append(operation, name, text);
        }
    }
}
