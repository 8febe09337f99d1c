//! The values that variables are known to have.

use std::collections::HashMap;

use super::text::Text;

/// A longer value counts as unknown. It has been scanned where it was set.
const LONGEST_VALUE: usize = 2048;

#[derive(Default)]
pub struct Variables {
    values: HashMap<String, Text>,
    /// What each change replaced, so that leaving a scope costs only what was set in it.
    replaced: Vec<(String, Option<Text>)>,
}

impl Variables {
    pub fn get(&self, name: &str) -> Option<&Text> {
        self.values.get(name)
    }

    pub fn set(&mut self, name: &str, value: Text) {
        let before =
            self.put(name.to_owned(), Some(value).filter(|value| value.len() <= LONGEST_VALUE));
        self.replaced.push((name.to_owned(), before));
    }

    fn put(&mut self, name: String, value: Option<Text>) -> Option<Text> {
        match value {
            Some(value) => self.values.insert(name, value),
            None => self.values.remove(&name),
        }
    }

    pub fn mark(&self) -> usize {
        self.replaced.len()
    }

    /// Brings back those values from the time of `mark` that are `wanted`.
    pub fn restore_since(&mut self, mark: usize, wanted: fn(&str) -> bool) {
        let changes = self.replaced.iter().skip(mark).rev();
        let earliest: HashMap<_, _> = changes.map(|(name, before)| (name, before)).collect();
        let restored: Vec<_> = earliest
            .into_iter()
            .filter_map(|(name, before)| {
                Some((name.clone(), before.as_ref().filter(|value| wanted(value))?.clone()))
            })
            .collect();
        restored.into_iter().for_each(|(name, value)| self.set(&name, value));
    }

    pub fn undo_to(&mut self, mark: usize) {
        for (name, before) in self.replaced.split_off(mark).into_iter().rev() {
            self.put(name, before);
        }
    }
}
