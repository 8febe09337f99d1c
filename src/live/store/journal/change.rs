//! The difference between two JSON values.
//!
//! The usual JSON Patch libraries compare lists by position, so taking the first node off a queue
//! would rewrite all the others. Here it is one change.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Each `at` is a JSON Pointer.
#[derive(Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "kebab-case")]
pub enum Change {
    Set { at: String, key: String, value: Value },
    Unset { at: String, key: String },
    Splice { at: String, from: usize, remove: usize, insert: Vec<Value> },
}

/// Both values must be objects.
pub fn between(old: &Value, new: &Value) -> Vec<Change> {
    let mut changes = Vec::new();
    descend("", old, new, &mut changes);
    changes
}

/// False if the value has to be replaced whole, which its parent does.
fn descend(at: &str, old: &Value, new: &Value, changes: &mut Vec<Change>) -> bool {
    match (old, new) {
        _ if old == new => {}
        (Value::Object(old), Value::Object(new)) => {
            let gone = old.keys().filter(|key| !new.contains_key(*key));
            changes.extend(gone.map(|key| Change::Unset { at: at.into(), key: key.clone() }));
            for (key, value) in new {
                let inside = format!("{at}/{}", key.replace('~', "~0").replace('/', "~1"));
                if !old.get(key).is_some_and(|old| descend(&inside, old, value, changes)) {
                    let (key, value) = (key.clone(), value.clone());
                    changes.push(Change::Set { at: at.into(), key, value });
                }
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            let from = old.iter().zip(new).take_while(|(old, new)| old == new).count();
            let (old, new) = (&old[from..], &new[from..]);
            let same_end =
                old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old == new).count();
            let (remove, insert) = (old.len() - same_end, new[..new.len() - same_end].to_vec());
            changes.push(Change::Splice { at: at.into(), from, remove, insert });
        }
        _ => return false,
    }
    true
}

impl Change {
    /// `None` if it was not made for this value.
    pub fn apply(self, record: &mut Value) -> Option<()> {
        match self {
            Self::Set { at, key, value } => {
                record.pointer_mut(&at)?.as_object_mut()?.insert(key, value);
            }
            Self::Unset { at, key } => {
                record.pointer_mut(&at)?.as_object_mut()?.remove(&key)?;
            }
            Self::Splice { at, from, remove, insert } => {
                let items = record.pointer_mut(&at)?.as_array_mut()?;
                let end = from.checked_add(remove).filter(|end| *end <= items.len())?;
                items.splice(from..end, insert);
            }
        }
        Some(())
    }
}
