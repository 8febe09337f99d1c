//! The values that a job's or a script's variables have, as far as its text shows.
//!
//! What only GitHub knows, such as a secret, becomes a shell variable of the same name.

use std::collections::HashMap;

use regex_lite::Captures;

use crate::lint::scan::pattern;

/// Nothing is this long in real use, and variables that repeat each other would grow without end.
const LONGEST_VALUE: usize = 2048;
/// A variable with more values than this counts as unknown.
const MOST_VALUES: usize = 100;

/// A variable has several values if a loop, a matrix or a branch sets it.
#[derive(Clone, Default)]
pub struct Variables(HashMap<String, Vec<String>>);

impl Variables {
    pub fn set(&mut self, name: &str, value: &str) {
        self.put(name, vec![self.filled_in(value)]);
    }

    /// The variable may also keep what it had.
    pub fn may_set(&mut self, name: &str, value: &str) {
        let mut values = self.0.get(name).cloned().unwrap_or_default();
        let value = self.filled_in(value);
        values.retain(|it| !it.is_empty() && *it != value);
        values.push(value);
        self.put(name, values);
    }

    /// The variable has each word of the list in turn.
    pub fn set_each(&mut self, name: &str, list: &str) {
        self.put(name, self.filled_in(list).split_whitespace().map(String::from).collect());
    }

    fn put(&mut self, name: &str, values: Vec<String>) {
        let is_known = |it: &String| it.len() <= LONGEST_VALUE && !it.contains(['(', '`']);
        if values.len() <= MOST_VALUES && values.iter().all(is_known) {
            self.0.insert(name.into(), values);
        } else {
            self.0.remove(name);
        }
    }

    /// The text without quotes, and with each variable as its only value, or else as `${NAME}`.
    pub fn filled_in(&self, text: &str) -> String {
        let variable = pattern!(
            r"\$\{\{[^}]*?(?:(env|matrix)|secrets|vars|inputs|outputs)\.([\w-]+).*?\}\}|\$\{\{.*?\}\}|\$+[{(](\w+)(?:\[[@*]\]|[:-][^}]*)?[})]|\$+(\w+)"
        );
        let value = |found: &Captures| {
            let name = (2..=4).find_map(|it| found.get(it)).map_or("VALUE", |it| it.as_str());
            let is_ours = found.get(1).is_some() || found.get(2).is_none();
            match self.0.get(name).map(Vec::as_slice) {
                Some([only]) if is_ours => only.clone(),
                _ => format!("${{{}}}", name.replace('-', "_")),
            }
        };
        variable.replace_all(text, value).replace(['"', '\'', '\\'], "").trim().into()
    }

    /// All that a text which has been filled in can stand for.
    pub fn cases_of(&self, text: &str) -> Vec<String> {
        let mut cases = vec![text.to_owned()];
        for found in pattern!(r"\$\{(\w+)\}").captures_iter(text) {
            let values = self.0.get(&found[1]).filter(|it| it.len() > 1);
            if let Some(values) = values.filter(|it| it.len() * cases.len() <= MOST_VALUES) {
                let each = |case: &String| {
                    values.iter().map(|it| case.replace(&found[0], it)).collect::<Vec<_>>()
                };
                cases = cases.iter().flat_map(each).collect();
            }
        }
        cases
    }
}
