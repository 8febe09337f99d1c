//! Copying the nodes' data into a backup and back, on several nodes at once.

mod copy;
mod holdings;
mod load;
mod restore;

use std::io::{self, Read, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use swarmctl_core::problem::{Cause, Fault, Problem};
use swarmctl_core::secrecy::redact;
use swarmctl_core::text::size;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

pub use copy::{Copied, copy, speeds};
pub use holdings::holdings;
pub use restore::{Source, restore};

use super::locked;
use super::swarm::fleet::Fleet;
use super::swarm::frame::Unfinished;
use super::swarm::remote_command::Stream;
use crate::report::console;

/// Each takes a few MiB of buffers, and they share this machine's link.
const LANES: usize = 8;
const CHUNK_BYTES: usize = 128 * 1024;
const TICK: Duration = Duration::from_millis(100);

/// What the threads of one copy or restore share.
struct Work<'a> {
    fleet: &'a Fleet,
    /// It changes something, or relies on the lock.
    needs_permit: bool,
    has_failed: AtomicBool,
    bytes: AtomicU64,
}

impl<'a> Work<'a> {
    fn new(fleet: &'a Fleet, needs_permit: bool) -> Self {
        Self { fleet, needs_permit, has_failed: false.into(), bytes: 0.into() }
    }

    /// Runs `each` on a thread of its own for each job, and shows the progress. The first failure
    /// ends the others.
    fn side_by_side<J: Send, T: Send>(
        &self,
        what: &str,
        jobs: impl IntoIterator<Item = J>,
        each: impl Fn(J) -> Result<T, Fault> + Sync,
    ) -> Result<Vec<T>, Fault> {
        let jobs: Vec<_> = jobs.into_iter().collect();
        let (lanes, queue) = (jobs.len().min(LANES), Mutex::new(jobs.into_iter()));
        let (outcome, start) = (Mutex::new(Ok(Vec::new())), Instant::now());
        let next = || locked(&queue).next().filter(|_| !self.has_failed.load(Ordering::Relaxed));
        let (working, ended) = std::sync::mpsc::channel::<()>();
        thread::scope(|scope| {
            for _ in 0..lanes {
                let working = working.clone();
                let (next, each, outcome) = (&next, &each, &outcome);
                scope.spawn(move || {
                    let _working = working;
                    while let Some(job) = next() {
                        match (each(job), &mut *locked(outcome)) {
                            (Ok(one), Ok(all)) => all.push(one),
                            (Err(fault), all @ Ok(_)) => {
                                *all = Err(fault);
                                self.has_failed.store(true, Ordering::Relaxed);
                            }
                            (_, Err(_)) => {}
                        }
                    }
                });
            }
            drop(working);
            while ended.recv_timeout(TICK * 5) == Err(std::sync::mpsc::RecvTimeoutError::Timeout) {
                let (bytes, seconds) =
                    (self.bytes.load(Ordering::Relaxed), start.elapsed().as_secs());
                let so_far =
                    if bytes > 0 { format!(": {} so far", size(bytes)) } else { String::new() };
                console::status(&format!("{seconds:>6}s {what}{so_far}"));
            }
        });
        outcome.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    /// Gives `work` up at Ctrl-C, when the lock may be lost, and when another thread has failed.
    fn finish<T>(&self, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        let called_off = async {
            while !self.has_failed.load(Ordering::Relaxed) {
                if self.needs_permit {
                    self.fleet.permit.time_left()?;
                }
                tokio::time::sleep(TICK).await;
            }
            Err(Cause::Interrupted.problem("another node has failed", "see its error").into())
        };
        self.fleet.runtime.block_on(self.fleet.unless_interrupted(async {
            tokio::select! { outcome = work => outcome, outcome = called_off => outcome }
        }))
    }

    /// Copies a host's output to `sink`. The inner error is the sink's.
    async fn receive(
        &self,
        mut stream: Stream,
        sink: &mut impl Write,
    ) -> io::Result<io::Result<()>> {
        let mut chunk = vec![0; CHUNK_BYTES];
        while let length @ 1.. = stream.read(&mut chunk).await? {
            if let Err(error) = sink.write_all(&chunk[..length]) {
                return Ok(Err(error));
            }
            self.bytes.fetch_add(length as u64, Ordering::Relaxed);
        }
        Ok(Ok(()))
    }

    /// Gives a script all of `source`, and returns what it has said.
    async fn send(&self, mut source: impl Read, stream: Stream) -> io::Result<String> {
        let ((mut reader, mut writer), mut said) = (stream.into_inner(), Vec::new());
        let send = async {
            let mut chunk = vec![0; CHUNK_BYTES];
            while let length @ 1.. = source.read(&mut chunk)? {
                // A script that gives up stops reading, and its answer says why.
                if writer.write_all(&chunk[..length]).await.is_err() {
                    break;
                }
                self.bytes.fetch_add(length as u64, Ordering::Relaxed);
            }
            let _ = writer.shutdown().await;
            std::future::pending().await
        };
        tokio::select! {
            read = reader.read_to_end(&mut said) => read?,
            unreadable = send => return unreadable,
        };
        Ok(String::from_utf8_lossy(&said).into_owned())
    }
}

/// A script's own failure is final, and a lost connection may pass.
fn failed(what: &str, host: &str, error: &io::Error, hint: &str) -> Fault {
    let said = redact(&error.to_string());
    let lines: Vec<_> = said.lines().collect();
    let last = lines[lines.len().saturating_sub(5)..].join("; ");
    let problem: Problem = Cause::Backup.problem(format!("cannot {what} on {host}: {last}"), hint);
    if Unfinished::is_failure(error) { problem.permanent() } else { problem.uncertain() }
}
