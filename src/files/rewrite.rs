//! Giving a file new content, and leaving all else about it as it was.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{XattrFlags, fremovexattr, fsetxattr, getxattr, listxattr};
use rustix::io::Errno;
use tempfile::NamedTempFile;

/// Linux allows no longer value, and no longer list of names.
const ATTRIBUTE_BYTES: usize = 64 * 1024;
const ACCESS_LIST: &str = "system.posix_acl_access";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    Synced,
    Cached,
}

/// It fails on a circle of links, and on a link that the kernel would not let us follow.
fn existing(path: &Path) -> io::Result<Option<Metadata>> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        found => found.map(Some),
    }
}

/// Unlike `canonicalize`, this also follows a link to a file that is yet to be made.
pub fn behind_links(path: &Path) -> io::Result<PathBuf> {
    existing(path)?;
    let mut path = std::path::absolute(path)?;
    while path.is_symlink() {
        path = path.with_file_name("").join(path.read_link()?);
    }
    Ok(path)
}

pub fn rewrite(path: &Path, content: &[u8], mode: u32, durability: Durability) -> io::Result<()> {
    let old = existing(path)?;
    // A new file would part hard links, or take the place of a device.
    if old.as_ref().is_some_and(|old| !old.is_file() || old.nlink() > 1) {
        return write_in_place(path, content, durability);
    }
    let path = behind_links(path)?;
    match swap_in(&path, content, old.as_ref(), mode, durability) {
        // The file is another user's, its folder is closed to us, or it is a mount point.
        Err(error) if old.is_some() && is_forbidden(&error) => {
            write_in_place(&path, content, durability)
        }
        swapped => swapped,
    }
}

fn is_forbidden(error: &io::Error) -> bool {
    use ErrorKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    matches!(error.kind(), InvalidInput | PermissionDenied | ReadOnlyFilesystem | ResourceBusy)
}

fn swap_in(
    path: &Path,
    content: &[u8],
    old: Option<&Metadata>,
    mode: u32,
    durability: Durability,
) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut new = NamedTempFile::new_in(folder)?;
    new.write_all(content)?;
    if let Some(old) = old {
        let made = new.as_file().metadata()?;
        if (made.uid(), made.gid()) != (old.uid(), old.gid()) {
            fchown(new.as_file(), Some(old.uid()), Some(old.gid()))?;
        }
        copy_attributes(path, new.as_file())?;
    }
    new.as_file()
        .set_permissions(old.map_or(Permissions::from_mode(mode), Metadata::permissions))?;
    if durability == Durability::Cached {
        return Ok(new.persist(path).map(drop)?);
    }
    new.as_file().sync_all()?;
    new.persist(path)?;
    File::open(folder)?.sync_all()
}

/// Access lists and SELinux labels are among them.
fn copy_attributes(from: &Path, to: &File) -> io::Result<()> {
    let (mut names, mut value) = (vec![0; ATTRIBUTE_BYTES], vec![0; ATTRIBUTE_BYTES]);
    let listed = match listxattr(from, &mut names[..]) {
        Err(Errno::NOTSUP) => return Ok(()),
        listed => listed?,
    };
    // The new file may have inherited a list from its folder. Most have none to remove.
    let _ = fremovexattr(to, ACCESS_LIST);
    for name in names[..listed].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        let name = OsStr::from_bytes(name);
        let length = getxattr(from, name, &mut value[..])?;
        match fsetxattr(to, name, &value[..length], XattrFlags::empty()) {
            // Such a file system gives all its files the same label.
            Err(Errno::NOTSUP) => {}
            set => set?,
        }
    }
    Ok(())
}

/// It is cut to length only afterwards, so a reader never finds it empty.
fn write_in_place(path: &Path, content: &[u8], durability: Durability) -> io::Result<()> {
    let mut file = OpenOptions::new().write(true).open(path)?;
    file.write_all(content)?;
    if file.metadata()?.is_file() {
        file.set_len(content.len() as u64)?;
        if durability == Durability::Synced {
            file.sync_all()?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{chown, symlink};

    use super::*;

    fn write(path: &Path, text: &str) {
        rewrite(path, text.as_bytes(), 0o600, Durability::Synced).unwrap();
    }

    fn owner_and_mode(path: &Path) -> (u32, u32, u32) {
        let file = path.metadata().unwrap();
        (file.uid(), file.gid(), file.mode() & 0o7777)
    }

    #[test]
    fn the_owner_the_mode_and_a_chain_of_links_stay() {
        let folder = tempfile::tempdir().unwrap();
        let [file, near, far] = ["file", "near", "far"].map(|name| folder.path().join(name));
        symlink("file", &near).unwrap();
        symlink(&near, &far).unwrap();
        write(&far, "made through the links");
        assert_eq!(owner_and_mode(&file).2, 0o600);

        fs::set_permissions(&file, Permissions::from_mode(0o664)).unwrap();
        // Only root can give a file away.
        if rustix::process::geteuid().is_root() {
            chown(&file, Some(1234), Some(5678)).unwrap();
        }
        let (before, reader) = (owner_and_mode(&file), File::open(&file).unwrap());
        write(&far, "new");

        assert_eq!(fs::read_to_string(&file).unwrap(), "new");
        assert_eq!(owner_and_mode(&file), before);
        assert!(near.is_symlink() && far.is_symlink());
        assert_eq!(io::read_to_string(reader).unwrap(), "made through the links");
    }

    #[test]
    fn a_hard_link_gets_the_new_content_too() {
        let folder = tempfile::tempdir().unwrap();
        let [file, twin] = ["file", "twin"].map(|name| folder.path().join(name));
        write(&file, "the longer old text");
        fs::hard_link(&file, &twin).unwrap();
        write(&file, "new");
        assert_eq!(fs::read_to_string(twin).unwrap(), "new");
    }

    #[test]
    fn a_circle_of_links_is_an_error() {
        let folder = tempfile::tempdir().unwrap();
        let link = folder.path().join("link");
        symlink("link", &link).unwrap();
        assert!(rewrite(&link, b"", 0o600, Durability::Synced).is_err());
    }
}
