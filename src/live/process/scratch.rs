//! A folder for plan files, which hold every private key: owner-only, in memory where the system
//! offers that, and removed on drop.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::{env, io};

use tempfile::TempDir;

use crate::files;
use swarmctl_core::problem::Problem;

const PREFIX: &str = "swarmctl-plans-";
/// This file is locked while the folder's process lives, whatever becomes of host names and PIDs.
const IN_USE: &str = "in-use";

pub struct Scratch {
    dir: TempDir,
    _in_use: File,
}

impl Scratch {
    /// Also sweeps away the folders of killed processes.
    pub fn new() -> Result<Self, Problem> {
        let on_disk = env::temp_dir();
        Self::make_in(Path::new("/dev/shm"))
            .or_else(|_| Self::make_in(&on_disk))
            .map_err(files::problem("make a folder in", &on_disk))
    }

    fn make_in(parent: &Path) -> io::Result<Self> {
        for entry in fs::read_dir(parent).into_iter().flatten().flatten().filter(is_abandoned) {
            let _ = fs::remove_dir_all(entry.path());
        }
        let dir = tempfile::Builder::new()
            .prefix(PREFIX)
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(parent)?;
        // Locked before it gets its name, or another process could sweep it away.
        let in_use = tempfile::NamedTempFile::new_in(&dir)?;
        in_use.as_file().lock()?;
        Ok(Self { _in_use: in_use.persist(dir.path().join(IN_USE))?, dir })
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }
}

fn is_abandoned(entry: &fs::DirEntry) -> bool {
    let is_ours = |it: fs::Metadata| it.uid() == rustix::process::geteuid().as_raw();
    entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
        && entry.metadata().is_ok_and(is_ours)
        && File::open(entry.path().join(IN_USE)).is_ok_and(|file| file.try_lock().is_ok())
}
