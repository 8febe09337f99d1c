//! A request to stop at the next safe point: a signal, or a lost lock.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};

pub const POLL: Duration = Duration::from_millis(50);

#[derive(Clone, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub fn on_signals(runtime: &Runtime) -> io::Result<Self> {
        let (interrupt, _context) = (Self::default(), runtime.enter());
        for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
            let (mut signals, interrupt) = (signal(kind)?, interrupt.clone());
            runtime.spawn(async move {
                signals.recv().await;
                interrupt.raise();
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

    /// Ends early when raised.
    pub fn sleep(&self, duration: Duration) {
        let end = Instant::now() + duration;
        while let Some(left) =
            end.checked_duration_since(Instant::now()).filter(|_| !self.is_raised())
        {
            thread::sleep(left.min(POLL));
        }
    }
}
