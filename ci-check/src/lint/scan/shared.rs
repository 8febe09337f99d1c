//! Ansible's variables, which one file sets and another uses.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::setting::is_unsafe_value;
use super::{Kind, keyscan};

pub struct Variable {
    pub value: String,
    /// The file and the offset, if the value is a keyscan command.
    pub keyscan_at: Option<(PathBuf, usize)>,
}

/// It holds only the variables whose value could skip a check.
#[derive(Default)]
pub struct SharedVariables {
    by_name: HashMap<String, Variable>,
    has_keyscan: bool,
}

impl SharedVariables {
    pub fn are_held_by(path: &Path) -> bool {
        let holds = |folder: &OsStr| {
            ["defaults", "vars", "group_vars", "host_vars"].iter().any(|it| folder == *it)
        };
        path.iter().rev().skip(1).take(2).any(holds)
            && Kind::of_path(path, false).is_some_and(Kind::is_yaml)
    }

    pub fn of(files: &[(&Path, String)]) -> Self {
        let mut by_name = HashMap::new();
        for (path, text) in files {
            for line in text.lines().filter(|line| line.starts_with(char::is_alphabetic)) {
                let Some((name, value)) = line.split_once(':') else { continue };
                let value =
                    value.split(" #").next().unwrap_or_default().trim().trim_matches(['"', '\'']);
                let keyscan_at = value.find(keyscan::PROGRAM).map(|index| {
                    (path.to_path_buf(), value.as_ptr().addr() - text.as_ptr().addr() + index)
                });
                let value = match keyscan_at {
                    Some(_) => format!("{} --", keyscan::PROGRAM),
                    None if is_unsafe_value(value) => value.into(),
                    None => continue,
                };
                by_name.insert(name.trim().to_owned(), Variable { value, keyscan_at });
            }
        }
        Self { has_keyscan: by_name.values().any(|it| it.keyscan_at.is_some()), by_name }
    }

    pub fn get(&self, name: &str) -> Option<&Variable> {
        self.by_name.get(name)
    }

    pub fn keyscan_is_named_in(&self, kind: Kind, text: &str) -> bool {
        self.has_keyscan
            && kind.is_yaml()
            && text
                .split("{{")
                .skip(1)
                .filter_map(|rest| rest.trim_start().split([' ', '|', '}']).next())
                .any(|name| self.get(name).is_some_and(|it| it.keyscan_at.is_some()))
    }
}
