//! The journal's files: `journal.jsonl`, and before it `journal-000001.jsonl.gz` and so on.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use swarmctl_core::plan::record::JournalEntry;
use swarmctl_core::problem::Problem;

use super::line::Decoder;
use super::open_private;
use crate::files::{self, if_present};

pub const FULL_BYTES: u64 = 4 << 20;
pub const MOST_CLOSED: usize = 64;

pub fn current(state_dir: &Path) -> PathBuf {
    state_dir.join("journal.jsonl")
}

/// It has this name until it is packed.
pub fn closed(state_dir: &Path, number: u64) -> PathBuf {
    state_dir.join(format!("journal-{number:06}.jsonl"))
}

fn packed(plain: &Path) -> PathBuf {
    plain.with_added_extension("gz")
}

fn closed_numbers(state_dir: &Path) -> io::Result<BTreeSet<u64>> {
    let number = |name: &str| {
        let stem = name.trim_end_matches(".gz").strip_suffix(".jsonl")?;
        stem.strip_prefix("journal-")?.parse::<u64>().ok()
    };
    let mut numbers = BTreeSet::new();
    for entry in if_present(fs::read_dir(state_dir))?.into_iter().flatten() {
        numbers.extend(number(&entry?.file_name().to_string_lossy()));
    }
    Ok(numbers)
}

/// No process may be writing.
pub fn close_if_full(state_dir: &Path) -> io::Result<()> {
    let path = current(state_dir);
    if if_present(path.metadata())?.is_none_or(|it| it.len() < FULL_BYTES) {
        return Ok(());
    }
    let number = closed_numbers(state_dir)?.last().map_or(1, |last| last.saturating_add(1));
    fs::rename(path, closed(state_dir, number))
}

/// Compresses the closed files, and deletes the oldest beyond the limit. It goes on from wherever a
/// kill has stopped it.
pub fn pack(state_dir: &Path) -> io::Result<()> {
    for (newer, number) in closed_numbers(state_dir)?.into_iter().rev().enumerate() {
        let plain = closed(state_dir, number);
        // Whoever has the lock is packing it, and deletes it before letting go.
        if let Some(mut source) = if_present(File::options().read(true).write(true).open(&plain))?
            && source.try_lock().is_ok()
            && plain.exists()
        {
            let partial = plain.with_added_extension("partial");
            if_present(fs::remove_file(&partial))?;
            let mut packer = GzEncoder::new(open_private(&partial)?, Compression::default());
            io::copy(&mut source, &mut packer)?;
            packer.finish()?.sync_all()?;
            fs::rename(partial, packed(&plain))?;
            File::open(state_dir)?.sync_all()?;
            fs::remove_file(&plain)?;
        }
        if newer >= MOST_CLOSED {
            if_present(fs::remove_file(packed(&plain)))?;
        }
    }
    Ok(())
}

/// One file of the journal. It is held open, so it stays readable if it is closed or packed.
pub struct Segment {
    path: PathBuf,
    file: File,
}

impl Segment {
    fn open(path: PathBuf) -> Result<Option<Self>, Problem> {
        let file = if_present(File::open(&path)).map_err(files::problem("read", &path))?;
        Ok(file.map(|file| Self { path, file }))
    }

    /// The oldest comes first.
    pub fn all(state_dir: &Path) -> Result<Vec<Self>, Problem> {
        let (newest, mut all) = (Self::open(current(state_dir))?, Vec::new());
        for number in closed_numbers(state_dir).map_err(files::problem("read", state_dir))? {
            let plain = closed(state_dir, number);
            all.extend(match Self::open(plain.clone())? {
                None => Self::open(packed(&plain))?,
                unpacked => unpacked,
            });
        }
        all.extend(newest);
        Ok(all)
    }

    /// Calls `visit` with each entry, and holds one line in memory at a time. Damage hides no more
    /// than it has destroyed.
    pub fn scan(
        &self,
        mut warn: impl FnMut(&str),
        mut visit: impl FnMut(JournalEntry),
    ) -> Result<(), Problem> {
        let (mut file, path) = (&self.file, self.path.display());
        file.rewind().map_err(files::problem("read", &self.path))?;
        let is_packed = self.path.extension().is_some_and(|it| it == "gz");
        let text: Box<dyn Read> =
            if is_packed { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
        let mut decoder = Decoder::default();
        for (line, number) in BufReader::new(text).split(b'\n').zip(1..) {
            let line = match line {
                Err(error) if is_packed => {
                    warn(&format!("{path} is left out from line {number} on: {error}"));
                    break;
                }
                line => line.map_err(files::problem("read", &self.path))?,
            };
            match decoder.decode(&line) {
                Ok(entry) => visit(entry),
                Err(_) if line.trim_ascii().is_empty() => {}
                Err(why) => warn(&format!("line {number} of {path} is left out: {why}")),
            }
        }
        Ok(())
    }
}
