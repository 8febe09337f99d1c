//! What kept a file from being checked.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use super::position::Position;

/// Something that was not checked, or was checked less well.
pub struct Problem {
    pub level: Level,
    pub path: PathBuf,
    pub position: Option<Position>,
    pub message: String,
    pub hint: &'static str,
}

impl Problem {
    pub fn error(path: &Path, message: impl Display, hint: &'static str) -> Self {
        let (path, message) = (path.to_owned(), message.to_string());
        Self { level: Level::Error, path, position: None, message, hint }
    }

    pub fn unreadable(path: &Path, error: impl Display, hint: &'static str) -> Self {
        Self::error(path, format_args!("cannot read it: {error}"), hint)
    }

    pub fn is_error(&self) -> bool {
        self.level == Level::Error
    }

    pub fn warning(path: &Path, message: impl Display, hint: &'static str) -> Self {
        Self { level: Level::Warning, ..Self::error(path, message, hint) }
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}", self.path.display())?;
        if let Some(Position { line, column }) = self.position {
            write!(f, ":{line}:{column}")?;
        }
        write!(f, ": {}", self.message)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Warning,
    Error,
}

impl Level {
    pub fn name(self) -> &'static str {
        match self {
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}
