//! A file to check, and the names that have a meaning in a repository.

use std::path::{Path, PathBuf};

pub const CONFIG: &str = "ci-check.toml";
pub const BASELINE: &str = "ci-check-baseline.toml";

pub fn is_top(folder: &Path) -> bool {
    folder.join(".git").exists()
}

#[derive(Clone)]
pub struct File {
    /// This is the path as the user would type it.
    pub path: PathBuf,
    /// This one is absolute, with its folder's links resolved.
    pub real_path: PathBuf,
    pub path_in_repository: Option<PathBuf>,
    /// It was given on the command line, so it may not be skipped.
    pub is_named: bool,
}

impl File {
    /// Folders such as `.ssh` tell a file's kind, even when the command runs inside them.
    pub fn name_for_kind(&self) -> &Path {
        self.path_in_repository.as_deref().unwrap_or(&self.real_path)
    }
}
