//! Replacing a file so that a reader finds all of the old content, or all of the new.

use std::fs::Metadata;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{self, Path};

use tempfile::NamedTempFile;

/// Only its owner can read the file afterwards.
pub fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    replace(path, content, None)
}

/// A file that exists keeps its mode and its owner.
pub fn rewrite(path: &Path, content: &[u8]) -> io::Result<()> {
    replace(path, content, path.metadata().ok())
}

/// A symbolic link stays, and the file behind it changes.
fn replace(path: &Path, content: &[u8], like: Option<Metadata>) -> io::Result<()> {
    let path = path.canonicalize().or_else(|_| path::absolute(path))?;
    let mut new = NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    new.write_all(content)?;
    if let Some(old) = like {
        // Only root may give a file away, as it must in a container that has mounted a checkout.
        let _ = fchown(new.as_file(), Some(old.uid()), Some(old.gid()));
        new.as_file().set_permissions(old.permissions())?;
    }
    Ok(new.persist(path).map(drop)?)
}
