//! The local audit trail: one JSON object a line, only ever appended.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use swarmctl_core::config::Config;
use swarmctl_core::plan::record::{JournalEntry, Operation};
use swarmctl_core::problem::Problem;

use crate::files;
use crate::live::process::this_machine;
use crate::report::console;

const FORMAT: u32 = 1;

pub struct Journal {
    file: File,
    operator: String,
}

fn path(state_dir: &Path) -> PathBuf {
    state_dir.join("journal.jsonl")
}

fn parse(line: &[u8]) -> Result<JournalEntry, String> {
    match serde_json::from_str::<JournalEntry>(
        String::from_utf8_lossy(line).trim_start_matches('\u{feff}'),
    ) {
        Ok(entry) if entry.format == FORMAT => Ok(entry),
        Ok(entry) => Err(format!("it has format {}, which needs a newer swarmctl", entry.format)),
        Err(_) => Err("it is damaged".into()),
    }
}

impl Journal {
    pub fn open(config: &Config) -> Result<Self, Problem> {
        let path = path(&config.state_dir);
        let open = || {
            files::create_private_dir(&config.state_dir)?;
            OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(&path)
        };
        Ok(Self {
            file: open().map_err(files::problem("write", &path))?,
            operator: this_machine::operator(),
        })
    }

    /// Calls `visit` with each entry and its offset, and holds one line in memory at a time. A line
    /// that a full disk cut short does not hide the others.
    pub fn scan(state_dir: &Path, mut visit: impl FnMut(u64, JournalEntry)) -> Result<(), Problem> {
        let path = path(state_dir);
        let file = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            opened => opened.map_err(files::problem("read", &path))?,
        };
        let mut offset = 0;
        for (line, number) in BufReader::new(file).split(b'\n').zip(1..) {
            let line = line.map_err(files::problem("read", &path))?;
            match parse(&line) {
                Ok(entry) => visit(offset, entry),
                Err(_) if line.trim_ascii().is_empty() => {}
                Err(why) => console::warn(&format!(
                    "line {number} of {} is left out: {why}",
                    path.display()
                )),
            }
            offset += line.len() as u64 + 1;
        }
        Ok(())
    }

    /// The entries at offsets that `scan` has given.
    pub fn entries_at(state_dir: &Path, offsets: &[u64]) -> impl Iterator<Item = JournalEntry> {
        let mut file = File::open(path(state_dir)).ok().map(BufReader::new);
        offsets.iter().filter_map(move |offset| {
            let (file, mut line) = (file.as_mut()?, Vec::new());
            file.seek(SeekFrom::Start(*offset))
                .and_then(|_| file.read_until(b'\n', &mut line))
                .ok()?;
            parse(&line).ok()
        })
    }

    pub fn last_operation(config: &Config) -> Option<Operation> {
        let mut last = None;
        Self::scan(&config.state_dir, |_, entry| last = entry.operation).ok()?;
        last
    }

    /// Only warns on failure: a full disk is no reason to leave the cluster short of a manager.
    pub fn append(&mut self, operation: &Operation, event: &str, text: String) {
        let entry = JournalEntry {
            format: FORMAT,
            at: Timestamp::now(),
            operator: self.operator.clone(),
            event: event.into(),
            text,
            operation: Some(operation.clone()),
        };
        let line = serde_json::to_string(&entry).map_err(io::Error::from);
        if let Err(error) = line.and_then(|line| append_line(&mut self.file, &line)) {
            console::warn(&format!("the journal was not written: {error}"));
        }
    }
}

/// First ends a line that a full disk has cut short, which would otherwise spoil this one too.
fn append_line(file: &mut File, line: &str) -> io::Result<()> {
    let mut last = [b'\n'];
    if let Some(offset) = file.metadata()?.len().checked_sub(1) {
        file.read_at(&mut last, offset)?;
    }
    let start = if last == [b'\n'] { "" } else { "\n" };
    file.write_all(format!("{start}{line}\n").as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_entry_after_a_line_that_was_cut_short_is_kept() {
        let dir = tempfile::tempdir().unwrap();
        let mut config = Config::parse_unchecked("version = 1\ncluster.id = 'c'").unwrap();
        config.state_dir = dir.path().into();
        std::fs::write(path(dir.path()), r#"{"format":1,"at":"20"#).unwrap();

        let operation = Operation { id: "next".into(), ..Operation::default() };
        Journal::open(&config).unwrap().append(&operation, "started", String::new());

        assert_eq!(Journal::last_operation(&config).unwrap().id, "next");
    }
}
