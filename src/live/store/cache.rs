//! Small JSON files that are rebuilt if they are lost, damaged or of another format.

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::files;

const FORMAT: u32 = 1;

pub fn read<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let stored: Value = serde_json::from_str(&files::read_if_present(path).ok()?).ok()?;
    (stored["format"] == FORMAT).then(|| T::deserialize(stored).ok())?
}

/// `content` must be a struct.
pub fn text(content: &impl Serialize) -> String {
    let mut stored = json!(content);
    stored["format"] = FORMAT.into();
    stored.to_string()
}
