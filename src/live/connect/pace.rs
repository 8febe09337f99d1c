//! How often a host may be dialled.
//!
//! `ufw limit` shuts out an address at its sixth connection in 30 s. sshd shuts out one that has
//! gathered 15 s of penalties, at 1 s for each handshake without a login and 5 s for each failed
//! login. This pace stays below both.

use std::time::Duration;

use tokio::time::Instant;

const WINDOW: Duration = Duration::from_millis(30_500);
const MOST_IN_WINDOW: usize = 5;
/// These are the pauses after the first failure, the second, and any later one. The last leaves
/// room for an urgent try.
const PAUSES: [Duration; 3] =
    [Duration::from_secs(2), Duration::from_secs(5), Duration::from_millis(7700)];
const AFTER_REFUSED_LOGIN: Duration = Duration::from_secs(6);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    Routine,
    /// There is news that the host has just come up.
    Now,
}

#[derive(Default)]
pub struct Pace {
    /// When the latest connections that reached the host began, the newest first.
    recent: Vec<Instant>,
    failures: usize,
    paused_until: Option<Instant>,
}

impl Pace {
    pub fn allows(&self, now: Instant, urgency: Urgency) -> bool {
        let is_full = self.recent.get(MOST_IN_WINDOW - 1).is_some_and(|at| now < *at + WINDOW);
        let is_paused = self.paused_until.is_some_and(|until| now < until);
        !is_full && (!is_paused || urgency == Urgency::Now)
    }

    pub fn succeeded(&mut self, began_at: Instant) {
        self.count(began_at);
        (self.failures, self.paused_until) = (0, None);
    }

    pub fn failed(&mut self, began_at: Instant, was_login_refused: bool) {
        self.count(began_at);
        let pause = PAUSES[self.failures.min(PAUSES.len() - 1)];
        let least = if was_login_refused { AFTER_REFUSED_LOGIN } else { Duration::ZERO };
        self.paused_until = Some(began_at + pause.max(least));
        self.failures += 1;
    }

    fn count(&mut self, began_at: Instant) {
        self.recent.insert(0, began_at);
        self.recent.truncate(MOST_IN_WINDOW);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_30_seconds_hold_six_connections_however_often_they_are_asked_for() {
        for seed in 0..200 {
            let (mut random, mut pace) = (fastrand::Rng::with_seed(seed), Pace::default());
            let (mut now, mut tries) = (Instant::now(), Vec::new());
            for _ in 0..1000 {
                now += Duration::from_millis(random.u64(50..400));
                let urgency = if random.u8(..20) == 0 { Urgency::Now } else { Urgency::Routine };
                if pace.allows(now, urgency) {
                    tries.push(now);
                    if random.u8(..4) == 0 {
                        pace.succeeded(now)
                    } else {
                        pace.failed(now, random.bool())
                    }
                }
            }
            assert!(tries.len() > 20, "seed {seed}");
            assert!(
                tries.windows(6).all(|six| six[5] - six[0] > Duration::from_secs(30)),
                "seed {seed}"
            );
        }
    }
}
