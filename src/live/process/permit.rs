//! How long the action in hand may still take effect.
//!
//! A process can be suspended for any length of time, and wake after another has taken the lock.
//! Nobody takes it over within one lease of its last renewal, so an action may start only within
//! that time. The hosts check this too, by their own clocks: see `Shell::expiry`.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::thread;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::live::locked;
use swarmctl_core::problem::{Cause, Fault};

/// It goes by the wall clock, since the monotonic one stands still while a laptop sleeps.
#[derive(Clone, Default)]
pub struct Permit(Arc<Mutex<Timestamp>>);

pub const EXPIRED: &str = "swarmctl was held up for too long to be sure that it still has the lock";

fn expired() -> Fault {
    let message = format!("a call was not made: {EXPIRED}");
    let hint = "if this machine or the network is slow, raise `timeouts.lease`";
    Cause::Timeout.problem(message, hint).transient()
}

impl Permit {
    pub fn grant(&self, until: Timestamp) {
        *locked(&self.0) = until;
    }

    /// One that has expired stays so: its action was decided on what is no longer known.
    pub fn extend(&self, until: Timestamp) {
        let mut expires_at = locked(&self.0);
        if *expires_at > Timestamp::now() {
            *expires_at = until.max(*expires_at);
        }
    }

    pub fn time_left(&self) -> Result<Duration, Fault> {
        let left = locked(&self.0).duration_since(Timestamp::now());
        if left.is_positive() { Ok(left.unsigned_abs()) } else { Err(expired()) }
    }

    /// Gives up `call` at its next step once the permit has expired.
    pub async fn guard<T>(&self, call: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        let mut call = pin!(call);
        poll_fn(|context| match self.time_left() {
            Ok(_) => call.as_mut().poll(context),
            Err(fault) => Poll::Ready(Err(Fault { may_have_happened: true, ..fault })),
        })
        .await
    }

    /// For work without the lock, which no renewal extends: it expires only if we are suspended.
    pub fn extend_during<T>(&self, term: SignedDuration, work: impl FnOnce() -> T) -> T {
        let (working, ended) = mpsc::channel::<()>();
        thread::scope(|scope| {
            scope.spawn(move || {
                while ended.recv_timeout(term.unsigned_abs() / 5) == Err(RecvTimeoutError::Timeout)
                {
                    self.extend(Timestamp::now() + term);
                }
            });
            let _working = working;
            work()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_renewal_extends_a_permit_but_never_revives_one() {
        let in_hours = |hours| Timestamp::now() + SignedDuration::from_hours(hours);
        let permit = Permit::default();
        permit.grant(in_hours(1));
        permit.extend(in_hours(3));
        assert!(permit.time_left().unwrap() > Duration::from_hours(2));

        permit.grant(in_hours(-1));
        permit.extend(in_hours(3));
        assert!(permit.time_left().is_err());
    }
}
