//! Backups on the operator's disk: a tar.gz of a manifest and Docker's swarm folder, inside age.

mod archive;
mod encryption;
mod folder;
#[cfg(test)]
mod tests;

use std::io;
use std::path::Path;

use crate::files::{self, checksum, read_up_to};
pub use archive::Manifest;
use folder::sidecar;
pub use folder::{Written, check_destination, prune};
use swarmctl_core::problem::{Cause, Problem};

pub const MAX_BYTES: u64 = 2 << 30;
pub const TOO_LARGE: &str = "is larger than the limit of 2 GiB";
/// This leaves room for age's header, and its 16 bytes in every 64 KiB.
const MAX_FILE_BYTES: u64 = MAX_BYTES + (2 << 20);
const ANOTHER: &str = "use another copy of this backup, or an older one";

/// Returns the manifest and the whole, checked tar.gz.
pub fn open(path: &Path, identity: Option<&Path>) -> Result<(Manifest, Vec<u8>), Problem> {
    let named =
        |it: Problem| Problem { message: format!("{} {}", path.display(), it.message), ..it };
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

pub fn unusable(why: String) -> Problem {
    Cause::Backup.problem(format!("the backup cannot be restored: {why}"), ANOTHER)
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
        let lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
        let found: Vec<_> = lines.map(str::to_owned).collect();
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
