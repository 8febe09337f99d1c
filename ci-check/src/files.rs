//! Replacing a file so that a reader finds all of the old content, or all of the new.

use std::fs::Permissions;
use std::io::{self, Write};
use std::path::{self, Path};

use tempfile::NamedTempFile;

/// Only its owner can read the new file. A link of that name is replaced, not followed.
pub fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    replace(&path::absolute(path)?, content, None)
}

/// A file that exists keeps its mode, and the links to it.
pub fn rewrite(path: &Path, content: &[u8]) -> io::Result<()> {
    match path.canonicalize() {
        Ok(path) => replace(&path, content, Some(path.metadata()?.permissions())),
        Err(_) => write_private(path, content),
    }
}

fn replace(path: &Path, content: &[u8], mode: Option<Permissions>) -> io::Result<()> {
    let mut new = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    new.write_all(content)?;
    if let Some(mode) = mode {
        new.as_file().set_permissions(mode)?;
    }
    Ok(new.persist(path).map(drop)?)
}
