//! What a backup holds, and how that differs from the live swarm.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use swarmctl_core::cluster::SwarmObject;
use swarmctl_core::plan::protocol::NodeData;
use swarmctl_core::problem::listed;
use swarmctl_core::text::join_lines;

const KINDS: [&str; 5] = ["service", "secret", "config", "network", "node"];

pub struct Rehearsal {
    pub host: String,
    pub holds: Vec<SwarmObject>,
    /// This is what the live swarm holds, or why that could not be listed.
    pub live: Result<Vec<SwarmObject>, String>,
    /// Each stored item has been read to its end, and has matched its checksum.
    pub data: BTreeMap<String, NodeData>,
}

fn by_id(objects: &[SwarmObject]) -> BTreeMap<&String, &SwarmObject> {
    objects.iter().map(|it| (&it.id, it)).collect()
}

impl Rehearsal {
    /// Lists each object that differs, with a word for JSON and a phrase for people.
    fn differences(&self) -> Result<Vec<(&SwarmObject, &'static str, &'static str)>, &String> {
        let (then, now) = (by_id(&self.holds), by_id(self.live.as_ref()?));
        let added = now
            .values()
            .filter(|it| !then.contains_key(&it.id))
            .map(|it| (*it, "added", "is newer than the backup, and a restore would lose it"));
        let others = then.values().filter_map(|it| match now.get(&it.id) {
            None => {
                Some((*it, "removed", "has been removed since, and a restore would bring it back"))
            }
            Some(live) => (live != it).then_some((
                *it,
                "changed",
                "has changed since, and a restore would undo that",
            )),
        });
        let mut all: Vec<_> = added.chain(others).collect();
        all.sort_by_key(|(it, ..)| (&it.kind, &it.name));
        Ok(all)
    }

    pub fn text(&self) -> String {
        let held = KINDS.map(|kind| {
            let mut names: Vec<_> =
                self.holds.iter().filter(|it| it.kind == kind).map(|it| &it.name).collect();
            names.sort();
            format!("  {kind}s ({}): {}", names.len(), listed(&names))
                .trim_end_matches([':', ' '])
                .to_owned()
        });
        let compared = match self.differences() {
            Err(why) => vec![format!("It was not compared with the live swarm: {why}")],
            Ok(all) if all.is_empty() => vec!["The live swarm holds the same.".into()],
            Ok(all) => {
                let lines =
                    all.iter().map(|(it, _, how)| format!("  {} {} {how}", it.kind, it.name));
                ["The live swarm differs:".into()].into_iter().chain(lines).collect()
            }
        };
        let opening = format!(
            "The backup works: it was restored and forced in a throwaway dockerd on {}. It holds:",
            self.host
        );
        let data =
            self.data.iter().filter(|(_, it)| it.stored().next().is_some()).map(|(node, it)| {
                format!("  data of {node}, with the right checksums: {}", listed(it.stored()))
            });
        join_lines([opening].into_iter().chain(held).chain(data).chain(compared))
    }

    pub fn json(&self) -> Value {
        let differences = self.differences().ok().map(|all| {
            all.iter().map(|(it, change, _)| json!({ "kind": it.kind, "id": it.id, "name": it.name, "change": change })).collect::<Vec<_>>()
        });
        json!({ "status": "done", "host": self.host, "holds": self.holds, "differences": differences, "data": self.data })
    }
}
