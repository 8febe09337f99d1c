//! Reading and making files, with errors that name them.

mod rewrite;

use std::env;
use std::io::Read;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::Access;
use sha2::{Digest, Sha256};

use swarmctl_core::problem::{Cause, Problem};

use rewrite::Durability;

pub fn problem<'a>(verb: &'a str, path: &'a Path) -> impl FnOnce(io::Error) -> Problem + 'a {
    move |error| {
        Cause::File.problem(
            format!("cannot {verb} {}: {error}", path.display()),
            "check its permissions and the free space",
        )
    }
}

pub fn read_if_present(path: &Path) -> Result<String, Problem> {
    let bytes = if_present(fs::read(path)).map_err(problem("read", path))?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}

/// A larger file fails with `FileTooLarge`, and is not read to its end.
pub fn read_up_to(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = fs::File::open(path)?;
    let mut bytes = Vec::new();
    if file.metadata()?.len() > limit
        || file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit
    {
        let message = format!("larger than the limit of {} MiB", limit >> 20);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(bytes)
}

pub fn read_text_up_to(path: &Path, limit: u64) -> io::Result<String> {
    io::read_to_string(&*read_up_to(path, limit)?)
}

pub fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

pub fn checksum(bytes: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// One harmless part of a path, whatever the text holds.
pub fn plain_name(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

pub fn create_private_dir(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Gives a file new content. If it exists, its owner, mode, attributes and links stay as they are;
/// otherwise it gets `mode`. A reader sees the old text or the new, never a part, after a power cut
/// too. Only a file for which no new one can stand in is written in place.
pub fn replace(path: &Path, content: impl AsRef<[u8]>, mode: u32) -> io::Result<()> {
    rewrite::rewrite(path, content.as_ref(), mode, Durability::Synced)
}

/// A file in the state folder, which is made if need be. A new one is for its owner only.
pub fn store(path: &Path, text: &str) -> Result<(), Problem> {
    store_with(path, text, Durability::Synced)
}

/// The same without waiting for the disk, for a file that is rebuilt if a power cut damages it.
pub fn store_unsynced(path: &Path, text: &str) -> Result<(), Problem> {
    store_with(path, text, Durability::Cached)
}

fn store_with(path: &Path, text: &str, durability: Durability) -> Result<(), Problem> {
    let write = || rewrite::rewrite(path, text.as_bytes(), 0o600, durability);
    create_private_dir(path.parent().unwrap_or(path))
        .and_then(|()| match write() {
            // A run under sudo may have left a file of root's in the user's own folder.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                fs::remove_file(path).map_err(|_| error).and_then(|()| write())
            }
            written => written,
        })
        .map_err(problem("write", path))
}

/// Where swarmctl keeps its files, unless the config names another place.
pub fn state_home() -> Result<PathBuf, Problem> {
    let given = env::var_os("XDG_STATE_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
    let home = given.or_else(|| Some(env::home_dir()?.join(".local/state"))).ok_or_else(|| {
        Cause::Config.problem(
            "there is no home folder for the journal",
            "set `state_dir`, or $XDG_STATE_HOME",
        )
    })?;
    Ok(home.join("swarmctl"))
}

/// Whether a file could be made in the folder, which need not exist yet. It creates nothing.
pub fn can_write_in(dir: &Path) -> io::Result<()> {
    let nearest = dir.ancestors().find(|path| path.symlink_metadata().is_ok()).unwrap_or(dir);
    let access = match nearest.is_dir() {
        true => {
            rustix::fs::access(nearest, Access::WRITE_OK | Access::EXEC_OK).map_err(io::Error::from)
        }
        false => Err(io::ErrorKind::NotADirectory.into()),
    };
    access.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", nearest.display())))
}

/// Whether [`replace`] could write it. It changes nothing.
pub fn can_replace(path: &Path) -> io::Result<()> {
    let target = rewrite::behind_links(path)?;
    let may_write = || Ok(rustix::fs::access(&target, Access::WRITE_OK)?);
    let may_make_anew = || can_write_in(target.parent().unwrap_or(&target));
    match target.metadata() {
        Ok(file) if file.uid() != rustix::process::geteuid().as_raw() => may_write(),
        Ok(_) => may_make_anew().or_else(|_| may_write()),
        Err(_) => may_make_anew(),
    }
}
