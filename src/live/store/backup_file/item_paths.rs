//! Checking that no entry of an item's archive leads outside the item. Root unpacks it on a host.

use std::cell::Cell;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use tar::EntryType;

/// This holds one entry's names and extended attributes, which the reader keeps in memory.
const MOST_HEADER_BYTES: u64 = 16 << 20;
/// Linux takes no longer path.
const MOST_PATH_BYTES: usize = 1 << 16;

/// Fails once more than `left` bytes are read.
struct Rationed<'a, R> {
    inner: R,
    left: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, space: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(space)?;
        let left = self.left.get().checked_sub(length as u64);
        self.left.set(
            left.ok_or_else(|| io::Error::other("an entry's header is over the limit of 16 MiB"))?,
        );
        Ok(length)
    }
}

/// The symbolic links so far. Only their hashes are kept, since there may be millions.
#[derive(Default)]
struct Links {
    hashes: HashSet<u64>,
    hasher: RandomState,
}

impl Links {
    /// Returns the path without its dots, unless it leaves the item or passes through a link.
    fn admit(&self, name: &[u8]) -> io::Result<PathBuf> {
        let path = Path::new(OsStr::from_bytes(name));
        let parts = || path.components().filter(|part| *part != Component::CurDir);
        let plain: PathBuf = parts().collect();
        let is_link = |path: &Path| self.hashes.contains(&self.hasher.hash_one(path));
        let is_inside = name.len() <= MOST_PATH_BYTES
            && !name.contains(&0)
            && parts().all(|part| matches!(part, Component::Normal(_)))
            && (self.hashes.is_empty() || !plain.ancestors().skip(1).any(is_link));
        let shown = String::from_utf8_lossy(&name[..name.len().min(200)]);
        is_inside
            .then_some(plain)
            .ok_or_else(|| io::Error::other(format!("the path `{shown}` leads outside its item")))
    }
}

/// The archive holds one plain file, or else a folder as `.` with all that is in it.
pub fn check(archive: impl Read, is_file: bool) -> io::Result<()> {
    let (left, mut links, mut count) = (Cell::new(MOST_HEADER_BYTES), Links::default(), 0_u64);
    let mut archive = tar::Archive::new(Rationed { inner: archive, left: &left });
    for entry in archive.entries()? {
        let mut entry = entry?;
        let kind = entry.header().entry_type();
        // An entry may have several names, of which tar could take another than this reader does.
        let mut names = vec![entry.path_bytes().into_owned()];
        let mut targets = Vec::from_iter(entry.link_name_bytes().map(Vec::from));
        let mut sizes = 0;
        for extension in entry.pax_extensions()?.into_iter().flatten() {
            // This reader splits records at line ends, which a name or an attribute may hold.
            let Ok(extension) = extension else { continue };
            match extension.key_bytes() {
                b"path" | b"GNU.sparse.name" => names.push(extension.value_bytes().into()),
                b"linkpath" => targets.push(extension.value_bytes().into()),
                b"size" => sizes += 1,
                _ => {}
            }
        }
        let paths: Vec<_> = names.iter().map(|name| links.admit(name)).collect::<Result<_, _>>()?;
        let is_top = paths.iter().any(|path| path.as_os_str().is_empty());
        let is_expected = match kind {
            _ if sizes > 1 => false,
            _ if is_file => count == 0 && kind.is_file() && !is_top,
            EntryType::Directory => count > 0 || is_top,
            EntryType::Regular | EntryType::Link | EntryType::Symlink => count > 0 && !is_top,
            EntryType::Fifo | EntryType::Char | EntryType::Block => count > 0 && !is_top,
            _ => false,
        };
        if !is_expected {
            return Err(io::Error::other(format!(
                "entry {} has a type that does not belong there",
                count + 1
            )));
        }
        let mut is_link = kind.is_symlink();
        for target in targets.iter().filter(|_| kind.is_hard_link()) {
            is_link |= links.hashes.contains(&links.hasher.hash_one(links.admit(target)?));
        }
        if is_link {
            links.hashes.extend(paths.iter().map(|path| links.hasher.hash_one(path)));
        }
        left.set(u64::MAX);
        io::copy(&mut entry, &mut io::sink())?;
        left.set(MOST_HEADER_BYTES);
        count += 1;
    }
    if count == 0 { Err(io::Error::other("it holds nothing")) } else { Ok(()) }
}
