//! Owner-only places on disk.

use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, fs, io, process};

use tempfile::TempDir;

use super::this_machine;
use crate::problem::{Cause, Problem};

pub fn problem<'a>(verb: &'a str, path: &'a Path) -> impl FnOnce(io::Error) -> Problem + 'a {
    move |error| {
        Cause::File.problem(
            format!("cannot {verb} {}: {error}", path.display()),
            "check its permissions and the free space",
        )
    }
}

pub fn read_if_present(path: &Path) -> Result<String, Problem> {
    match fs::read(path) {
        Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        Err(error) => Err(problem("read", path)(error)),
    }
}

pub fn create_private_dir(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// A folder for plan files, which hold every private key: in memory where the system offers that,
/// and removed on drop. Making one sweeps away those of killed processes.
pub fn scratch() -> Result<TempDir, Problem> {
    let memory = PathBuf::from("/dev/shm");
    let parent = if memory.is_dir() { memory } else { env::temp_dir() };
    let prefix = format!("swarmctl-{}-", this_machine::id());
    for entry in fs::read_dir(&parent).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let pid = name
            .to_str()
            .and_then(|name| name.strip_prefix(&prefix)?.split('-').next()?.parse().ok());
        let is_ours = entry
            .metadata()
            .is_ok_and(|metadata| metadata.uid() == rustix::process::geteuid().as_raw());
        if is_ours && pid.is_some_and(this_machine::has_ended) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
    tempfile::Builder::new()
        .prefix(&format!("{prefix}{}-", process::id()))
        .permissions(fs::Permissions::from_mode(0o700))
        .tempdir_in(&parent)
        .map_err(problem("make a folder in", &parent))
}
