//! The overrides that the operator has given. They are stored with the operation.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize, Serializer};

use crate::problem::{Flag, Override};

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "BTreeMap<String, Field>")]
pub struct Overrides(BTreeSet<Flag>);

impl Overrides {
    pub fn has(&self, kind: Override) -> bool {
        self.0.iter().any(|flag| flag.kind == kind)
    }

    pub fn names(&self, kind: Override, value: &str) -> bool {
        self.values(kind).any(|given| given == value)
    }

    pub fn values(&self, kind: Override) -> impl Iterator<Item = &String> {
        self.0.iter().filter(move |flag| flag.kind == kind).filter_map(|flag| flag.value.as_ref())
    }

    pub fn flags(&self) -> &BTreeSet<Flag> {
        &self.0
    }

    pub fn add(&mut self, more: impl IntoIterator<Item = Flag>) {
        self.0.extend(more);
    }

    /// The flags as they are typed.
    pub fn line(&self) -> String {
        self.0.iter().map(Flag::to_string).collect::<Vec<_>>().join(" ")
    }
}

impl FromIterator<Flag> for Overrides {
    fn from_iter<I: IntoIterator<Item = Flag>>(flags: I) -> Self {
        Self(flags.into_iter().collect())
    }
}

/// Format 1 has a field for each override.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Field {
    Switch(bool),
    Values(Vec<String>),
    /// A later release may store an override that this one does not know.
    #[serde(skip_serializing)]
    Other(serde::de::IgnoredAny),
}

fn field_name(kind: Override) -> String {
    kind.definition().name.replace('-', "_")
}

impl Serialize for Overrides {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let came_later = [Override::IsWorker, Override::SkipBalancer, Override::AcceptHazard];
        let is_stored = |kind: &&Override| !came_later.contains(kind) || self.has(**kind);
        let field = |kind: Override| match kind.definition().value_name {
            Some(_) => Field::Values(self.values(kind).cloned().collect()),
            None => Field::Switch(self.has(kind)),
        };
        let kinds = Override::ALL.iter().filter(is_stored);
        serializer.collect_map(kinds.map(|&kind| (field_name(kind), field(kind))))
    }
}

impl From<BTreeMap<String, Field>> for Overrides {
    fn from(fields: BTreeMap<String, Field>) -> Self {
        let flags = |&kind: &Override| match fields.get(&field_name(kind)) {
            Some(Field::Values(values)) => values.iter().map(|value| kind.of(value)).collect(),
            Some(Field::Switch(true)) => vec![kind.into()],
            Some(Field::Switch(false) | Field::Other(_)) | None => Vec::new(),
        };
        Override::ALL.iter().flat_map(flags).collect()
    }
}
