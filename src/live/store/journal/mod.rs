//! The local audit trail: one JSON object a line, only ever appended.

mod change;
mod line;
mod segments;
#[cfg(test)]
mod tests;

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use swarmctl_core::config::Config;
use swarmctl_core::plan::record::{Goal, JournalEntry, Operation};
use swarmctl_core::problem::Problem;

use crate::files;
use crate::live::process::this_machine;
use crate::report::console;
pub use segments::Segment;

pub struct Journal {
    state_dir: PathBuf,
    file: File,
    /// Every writer locks it, so that no run is split between two files. A full disk may have no
    /// room for it.
    in_use: Option<File>,
    encoder: line::Encoder,
}

fn open_private(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)
}

impl Journal {
    pub fn open(config: &Config) -> Result<Self, Problem> {
        let state_dir = &config.state_dir;
        let path = segments::current(state_dir);
        let open = || {
            files::create_private_dir(state_dir)?;
            let in_use = open_private(&state_dir.join("journal.lock")).ok();
            in_use.iter().for_each(|file| lock_briefly(|| file.try_lock_shared()));
            Ok(Self {
                state_dir: state_dir.clone(),
                file: open_private(&path)?,
                in_use,
                encoder: line::Encoder::new(this_machine::operator()),
            })
        };
        open().map_err(files::problem("write", &path))
    }

    pub fn last_operation(config: &Config, is_wanted: fn(Goal) -> bool) -> Option<Operation> {
        Segment::all(&config.state_dir).ok()?.iter().rev().find_map(|segment| {
            let mut last = None;
            let keep = |entry: JournalEntry| {
                let has_run = entry.event != "refused";
                last = entry.operation.filter(|it| has_run && is_wanted(it.goal())).or(last.take());
            };
            segment.scan(|text| console::warn(text), keep).ok()?;
            last
        })
    }

    /// Only warns on failure: a full disk is no reason to leave the cluster short of a manager.
    pub fn append(&mut self, operation: &Operation, event: &str, text: String) {
        let line = self.encoder.encode(operation, event, text).map_err(io::Error::from);
        if let Err(error) = line.and_then(|line| append_line(&self.file, &line)) {
            self.encoder.start_over();
            console::warn(format!("the journal was not written: {error}"));
        }
    }
}

/// The journal is shortened after the work, so that it never delays a repair.
impl Drop for Journal {
    fn drop(&mut self) {
        let mut shorten = || {
            let is_alone = |file: &File| file.unlock().is_ok() && file.try_lock().is_ok();
            if let Some(_locked) = self.in_use.take().filter(is_alone) {
                segments::close_if_full(&self.state_dir)?;
            }
            segments::pack(&self.state_dir)
        };
        if let Err(error) = shorten() {
            console::warn(format!("the journal was not shortened: {error}"));
        }
    }
}

/// Others hold these locks for a moment. One that is suspended just then must not stop this
/// process, which goes on without the lock.
fn lock_briefly(try_lock: impl Fn() -> Result<(), TryLockError>) {
    for _ in 0..100 {
        if !matches!(try_lock(), Err(TryLockError::WouldBlock)) {
            return;
        }
        thread::sleep(Duration::from_millis(10));
    }
}

/// First ends a line that a kill or a full disk has cut short, which would otherwise spoil this one.
fn append_line(mut file: &File, line: &str) -> io::Result<()> {
    lock_briefly(|| file.try_lock());
    let mut write = || {
        let mut last = [b'\n'];
        if let Some(offset) = file.metadata()?.len().checked_sub(1) {
            file.read_at(&mut last, offset)?;
        }
        let start = if last == [b'\n'] { "" } else { "\n" };
        file.write_all(format!("{start}{line}\n").as_bytes())
    };
    let written = write();
    let _ = file.unlock();
    written
}
