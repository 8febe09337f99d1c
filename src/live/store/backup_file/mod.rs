//! Backups on the operator's disk: a tar.gz of a manifest and Docker's swarm folder, inside age.

mod archive;
mod encryption;
mod raft_log;
mod swarm_folder;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::files::{self, checksum, read_up_to};
pub use archive::Manifest;
pub use swarm_folder::SwarmFolder;
use swarmctl_core::config::Config;
use swarmctl_core::problem::{Cause, Problem};

pub const MAX_BYTES: u64 = 2 << 30;
pub const TOO_LARGE: &str = "is larger than the limit of 2 GiB";
/// Room for age's header, and its 16 bytes in every 64 KiB.
const MAX_FILE_BYTES: u64 = MAX_BYTES + (2 << 20);
const ANOTHER: &str = "use another copy of this backup, or an older one";

fn sidecar(path: &Path) -> PathBuf {
    path.with_added_extension("sha256")
}

/// Creates nothing.
pub fn check_destination(config: &Config) -> Result<(), Problem> {
    encryption::recipients(&config.backup.recipients)?;
    let dir = &config.backup.dir;
    files::can_write_in(dir).map_err(|error| {
        Cause::Backup.problem(
            format!("cannot keep backups in {}: {error}", dir.display()),
            "name a folder that you can write to, with --dir or `backup.dir`",
        )
    })
}

/// Without recipients, the archive is stored as it is.
pub fn store(config: &Config, id: &str, archive: &[u8]) -> Result<PathBuf, Problem> {
    let recipients = encryption::recipients(&config.backup.recipients)?;
    let dir = &config.backup.dir;
    let encrypted;
    let (name, bytes) = if recipients.is_empty() {
        (format!("swarm-{id}.tar.gz"), archive)
    } else {
        encrypted = encryption::encrypt(&recipients, archive)?;
        (format!("swarm-{id}.tar.gz.age"), &*encrypted)
    };
    let path = dir.join(&name);
    let write = || {
        files::create_private_dir(dir)?;
        // An earlier try's checksum would condemn this file, if we stopped between the two.
        fs::remove_file(sidecar(&path)).or_else(|error| match error.kind() {
            io::ErrorKind::NotFound => Ok(()),
            _ => Err(error),
        })?;
        files::replace(&path, bytes, 0o600)?;
        files::replace(&sidecar(&path), format!("{}  {name}\n", checksum(bytes)), 0o600)
    };
    write().map_err(files::problem("write", &path))?;
    Ok(path)
}

/// Returns the manifest and the whole, checked tar.gz.
pub fn open(path: &Path, identity: Option<&Path>) -> Result<(Manifest, Vec<u8>), Problem> {
    let named = |problem: Problem| Problem {
        message: format!("{} {}", path.display(), problem.message),
        ..problem
    };
    let bytes = read_up_to(path, MAX_FILE_BYTES).map_err(|error| {
        named(match error.kind() {
            io::ErrorKind::FileTooLarge => Cause::Backup
                .problem(TOO_LARGE, "restore it by hand, as Docker's administration guide shows"),
            _ => Cause::File.problem(format!("cannot be read: {error}"), "check the path"),
        })
    })?;
    let sums = files::read_if_present(&sidecar(path))?;
    let expected = sums.split_whitespace().next();
    if expected.is_some_and(|expected| !expected.eq_ignore_ascii_case(&checksum(&bytes))) {
        let why = "does not match its .sha256 file: one of them is truncated or damaged";
        return Err(named(Cause::Backup.problem(why, ANOTHER)));
    }
    let archive = if encryption::is_encrypted(&bytes) {
        encryption::decrypt(&bytes, identity).map_err(named)?
    } else {
        bytes
    };
    Ok((archive::inspect(&archive).map_err(named)?, archive))
}

/// Deletes the oldest backups beyond `keep`. It touches only files that are named as ours are.
pub fn prune(dir: &Path, keep: usize) -> Result<Vec<PathBuf>, Problem> {
    let is_ours = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        jiff::civil::DateTime::strptime("swarm-%Y%m%d-%H%M%S.tar.gz", name.trim_end_matches(".age"))
            .is_ok()
    };
    let entries = fs::read_dir(dir).map_err(files::problem("read", dir))?;
    let mut old: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(is_ours).collect();
    old.sort();
    old.truncate(old.len().saturating_sub(keep));
    for path in &old {
        fs::remove_file(path).map_err(files::problem("delete", path))?;
        let _ = fs::remove_file(sidecar(path));
    }
    Ok(old)
}

/// Renames a backup that has failed its rehearsal, so that it is neither counted nor chosen.
pub fn condemn(path: &Path) -> Result<PathBuf, Problem> {
    let renamed = path.with_added_extension("failed");
    fs::rename(path, &renamed).map_err(files::problem("rename", path))?;
    let _ = fs::remove_file(sidecar(path));
    Ok(renamed)
}

fn damaged(error: impl std::fmt::Display) -> Problem {
    Cause::Backup.problem(format!("is truncated or damaged ({error})"), ANOTHER)
}

/// Each is a public key, or a file of them.
pub fn typed_recipients(typed: &[String]) -> Result<Vec<String>, Problem> {
    let mut keys = Vec::new();
    for (given, place) in typed.iter().zip(1..) {
        let text = files::read_text_up_to(given.as_ref(), 1 << 20).unwrap_or(given.clone());
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        let found: Vec<_> = lines
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
            .map(str::to_owned)
            .collect();
        // It is named by its place, since it could be a private key.
        if found.is_empty() || encryption::recipients(&found).is_err() {
            return Err(Cause::Usage.problem(
                format!(
                    "--recipient number {place} is neither a public key that age can use nor a \
                     readable file of them"
                ),
                "give an age1... recipient, or an Ed25519 or RSA public key such as \
                 ~/.ssh/id_ed25519.pub",
            ));
        }
        keys.extend(found);
    }
    Ok(keys)
}
