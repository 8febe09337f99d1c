//! What was wrong before an operation, so that only what is worse is held against it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Defect, Gap, Health, Kind, Subject};

/// It is stored with an operation, and is empty for a healthy swarm.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Baseline {
    /// Each defect's subject and extent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub defects: Vec<(Subject, usize)>,
    /// The nodes on which something could not be checked.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unchecked: BTreeSet<String>,
}

/// Whether `new` is `old` again, a part of it, or an effect that `old` had hidden.
fn explains(old: &Subject, old_extent: usize, new: &Defect) -> bool {
    let Subject { kind, name, nodes } = &new.subject;
    if old.kind == *kind {
        let is_within = (old.name.is_none() || old.name == *name) && old.nodes.is_subset(nodes);
        return is_within && (*old != new.subject || new.extent <= old_extent);
    }
    old.kind.is_cut() && (kind.is_path() || kind.is_route()) && old.nodes.is_subset(nodes)
}

impl Health {
    pub fn baseline(&self) -> Baseline {
        Baseline {
            defects: self.defects.iter().map(|it| (it.subject.clone(), it.extent)).collect(),
            unchecked: self.open_gaps().filter_map(|gap| gap.node.clone()).collect(),
        }
    }

    /// The defects that are new, or have grown.
    pub fn worse_than(&self, before: &Baseline) -> Vec<&Defect> {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for old in &before.defects {
            by_name.entry(old.0.name.as_ref()).or_default().push(old);
        }
        let is_old = |new: &Defect| {
            let candidates = [None, new.subject.name.as_ref()].map(|name| by_name.get(&name));
            candidates.into_iter().flatten().flatten().any(|old| explains(&old.0, old.1, new))
        };
        // A task that does not listen on its host port takes that fault along to its next node.
        let has_moved = |new: &Defect| {
            let is_same = |it: &Subject| it.kind == Kind::Port && it.name == new.subject.name;
            let old = by_name.get(&new.subject.name.as_ref()).into_iter().flatten();
            is_same(&new.subject)
                && !new.services.is_empty()
                && new.subject.nodes.len() == 1
                && self.defects.iter().filter(|it| is_same(&it.subject)).count()
                    <= old
                        .filter(|it| is_same(&it.0) && it.0 != new.subject && it.0.nodes.len() == 1)
                        .count()
        };
        self.defects.iter().filter(|new| !is_old(new) && !has_moved(new)).collect()
    }

    /// What cannot be checked now, on nodes where everything could.
    pub fn gaps_since(&self, before: &Baseline) -> Vec<&Gap> {
        let is_old = |gap: &Gap| gap.node.as_ref().is_some_and(|it| before.unchecked.contains(it));
        self.open_gaps().filter(|gap| !is_old(gap)).collect()
    }
}
