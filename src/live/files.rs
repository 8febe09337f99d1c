//! Reading and making files, with errors that name them.

use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::{fs, io};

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
