//! The whole swarm as one manager lists it, and how the hosts' keys fared.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::{HostStatus, Mislisting, Node, Snapshot, Workloads};
use crate::problem::{Cause, Problem, hint, listed, nearest, swarmctl};
use crate::text::one_line;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum KeyState {
    Matches,
    Wrong,
    Unreachable,
    /// The login failed for another reason.
    Unconfirmed,
    #[default]
    NotPinned,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct KeyCheck {
    pub state: KeyState,
    pub detail: Option<String>,
}

impl KeyCheck {
    pub fn of(failure: Option<HostStatus>) -> Self {
        let (state, detail) = match failure {
            None | Some(HostStatus::Up(_) | HostStatus::EngineDown(_)) => (KeyState::Matches, None),
            Some(HostStatus::WrongKey { why, .. }) => (KeyState::Wrong, Some(why)),
            Some(HostStatus::Unreachable(why)) => (KeyState::Unreachable, Some(why)),
            Some(HostStatus::Unpinned(why)) => (KeyState::NotPinned, Some(why)),
            Some(HostStatus::Unknown(why)) => (KeyState::Unconfirmed, Some(why)),
        };
        Self { state, detail }
    }
}

pub struct Inventory {
    pub now: Timestamp,
    pub nodes: Vec<Node>,
    pub workloads: Workloads,
    /// Each pinned host that was tried is here under its name.
    pub keys: BTreeMap<String, KeyCheck>,
    /// What the manager said of itself, and the hosts that were asked which node they are.
    pub snapshot: Snapshot,
}

impl Inventory {
    pub fn mislistings(&self) -> impl Iterator<Item = Mislisting> {
        self.nodes.iter().filter_map(|node| self.snapshot.mislisting_of(node))
    }

    pub fn lists(&self, name: &str) -> bool {
        self.nodes.iter().any(|node| node.hostname == name)
    }

    /// The name that is meant, and its node unless it is only configured.
    pub fn find<'a>(
        &'a self,
        configured: impl Iterator<Item = &'a String> + Clone,
        typed: &str,
    ) -> Result<(&'a str, Option<&'a Node>), Problem> {
        let typed = typed.trim();
        let matching = |is_it: &dyn Fn(&Node) -> bool| {
            Some(self.nodes.iter().filter(|node| is_it(node)).collect::<Vec<_>>())
                .filter(|found| !found.is_empty())
        };
        let is_typed = |name: &String| name.eq_ignore_ascii_case(typed);
        if let Some(wrong) =
            self.mislistings().find(|it| is_typed(&it.host) || is_typed(&it.listed_as))
        {
            let hint = hint!("give its ID instead: {}", swarmctl!("explain", &wrong.id.0));
            return Err(Cause::AmbiguousNode.problem(wrong, hint));
        }
        let found = matching(&|node| node.id.0.eq_ignore_ascii_case(typed))
            .or_else(|| matching(&|node| node.hostname.eq_ignore_ascii_case(typed)));
        let only_configured = configured.clone().find(|name| name.eq_ignore_ascii_case(typed));
        let typed = &one_line(typed);
        match (found.as_deref(), only_configured) {
            (Some([node]), _) => Ok((&node.hostname, Some(node))),
            (Some(several), _) => Err(Cause::AmbiguousNode.problem(
                format!("{} nodes are named {typed}", several.len()),
                format!("give one of their IDs: {}", listed(several.iter().map(|node| &node.id))),
            )),
            (None, Some(name)) => Ok((name, None)),
            (None, None) => {
                let names = self.nodes.iter().map(|node| &node.hostname).chain(configured);
                let hint = match nearest(typed, names.map(String::as_str)) {
                    Some(meant) => hint!("did you mean `{}`?", one_line(meant)),
                    None => hint!("list them: {}", swarmctl!("nodes")),
                };
                Err(Cause::Usage.problem(format!("no node has the name or ID `{typed}`"), hint))
            }
        }
    }
}
