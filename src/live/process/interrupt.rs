//! A request to stop at the next safe point: a signal, or a lost lock.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};

use crate::report::console;

pub const POLL: Duration = Duration::from_millis(50);

#[derive(Clone, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub fn on_signals(runtime: &Runtime) -> io::Result<Self> {
        let (interrupt, _context) = (Self::default(), runtime.enter());
        // Listening for a hangup is enough to survive it: a dropped terminal is no reason to stop
        // half way.
        drop(signal(SignalKind::hangup())?);
        for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
            let (mut signals, interrupt) = (signal(kind)?, interrupt.clone());
            runtime.spawn(async move {
                while signals.recv().await.is_some() {
                    console::note(
                        "Stopping at the next safe point; a running Terraform finishes what it \
                         has begun.",
                    );
                    interrupt.raise();
                }
            });
        }
        Ok(interrupt)
    }

    pub fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub async fn raised(&self) {
        while !self.is_raised() {
            tokio::time::sleep(POLL).await;
        }
    }

    /// Runs a call that blocks on the operator, so that Ctrl-C still ends the question.
    pub fn unless_raised<T: Send + 'static>(
        &self,
        call: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let (sender, answer) = mpsc::channel();
        thread::spawn(move || sender.send(call()).is_ok());
        while !self.is_raised() {
            if let Ok(answer) = answer.recv_timeout(POLL) {
                return Some(answer);
            }
        }
        None
    }

    /// Ends early when raised meanwhile.
    pub fn sleep(&self, duration: Duration) {
        let (end, was_raised) = (Instant::now() + duration, self.is_raised());
        while let Some(left) =
            end.checked_duration_since(Instant::now()).filter(|_| was_raised || !self.is_raised())
        {
            thread::sleep(left.min(POLL));
        }
    }
}
