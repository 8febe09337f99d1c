//! Renews the lock in the background, during an apply too.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use jiff::Timestamp;
use swarmctl_core::problem::Cause;
use swarmctl_core::run::lock::{self, Holder};

use super::fleet::Fleet;

/// Also how long a second operator waits to learn that the holder is alive.
const LONGEST_INTERVAL: Duration = Duration::from_secs(5);

pub struct Lease {
    stop: Sender<()>,
    keeper: JoinHandle<()>,
}

impl Lease {
    pub fn keep(fleet: Arc<Fleet>, holder: Holder) -> Self {
        let (stop, stopped) = mpsc::channel();
        let interval = (holder.lease.unsigned_abs() / 5).min(LONGEST_INTERVAL);
        let keeper = thread::spawn(move || {
            let mut has_warned = false;
            while stopped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                let renewed_at = Timestamp::now();
                match lock::amend(&*fleet, &holder, |_| {}) {
                    Err(fault) if fault.problem.cause == Cause::Lock => {
                        return fleet.interrupt.raise();
                    }
                    // A sole manager is away for many turns when it reboots.
                    Err(_) if std::mem::replace(&mut has_warned, true) => {}
                    Err(fault) => {
                        tracing::warn!("the lease was not renewed: {}", fault.problem.message)
                    }
                    Ok(()) => fleet.permit.extend(renewed_at + lock::safe_term(holder.lease)),
                }
            }
        });
        Self { stop, keeper }
    }

    pub fn end(self) {
        drop(self.stop);
        let _ = self.keeper.join();
    }
}
