//! How a service or a plain container wants its data to be backed up.

use serde::{Deserialize, Serialize};

use super::{Command, Config};
use crate::cluster::Labels;
use crate::text::one_line;

const PREFIX: &str = "swarmctl.backup.";

/// Each command runs in the container.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Recipe {
    /// Prints the data.
    pub dump: Option<Command>,
    /// Reads that from its stdin, in a container that has started on an empty folder.
    pub load: Option<Command>,
    /// The path in the container whose files the dump stands for.
    pub replaces: Option<String>,
    pub before: Option<Command>,
    pub after: Option<Command>,
}

impl Recipe {
    /// The config's entry for this service or container outranks all of its labels.
    pub fn of(config: &Config, name: &str, labels: &Labels) -> Result<Self, String> {
        config.backup.services.get(name).cloned().map_or_else(|| Self::from_labels(labels), Ok)
    }

    /// A label's value is a line for `sh`. The error completes "its backup settings".
    fn from_labels(labels: &Labels) -> Result<Self, String> {
        let mut recipe = Self::default();
        for (label, value) in labels {
            let lower = label.trim().to_lowercase();
            let Some(key) = lower.strip_prefix(PREFIX) else { continue };
            let value = Some(value.trim()).filter(|value| !value.is_empty());
            let command = value.map(|line| ["sh", "-c", line].map(String::from).to_vec());
            match key {
                "dump" => recipe.dump = command,
                "load" => recipe.load = command,
                "before" => recipe.before = command,
                "after" => recipe.after = command,
                "replaces" => recipe.replaces = value.map(String::from),
                _ => return Err(format!("have the unknown label {}", one_line(label))),
            }
        }
        recipe.flaw().map_or(Ok(recipe), |why| Err(why.into()))
    }

    /// Completes "its backup settings".
    pub fn flaw(&self) -> Option<&'static str> {
        let commands = [&self.dump, &self.load, &self.before, &self.after];
        if commands.into_iter().flatten().any(Vec::is_empty) {
            Some("have an empty command")
        } else if self.dump.is_some() != self.load.is_some() {
            Some("need both `dump` and `load`, or the dump could not be restored")
        } else if self.replaces.is_some() && self.dump.is_none() {
            Some("have `replaces` without `dump`")
        } else {
            None
        }
    }

    /// Whether it makes its files safe to copy by itself.
    pub fn prepares(&self) -> bool {
        self.before.is_some() || self.after.is_some()
    }
}
