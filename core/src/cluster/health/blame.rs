//! Which node to blame for the pairs that cannot reach each other.

use std::collections::{BTreeMap, BTreeSet};

use crate::problem::listed;

/// Traffic from one node to another that has failed.
pub(super) struct Break<'a, Detail> {
    pub from: String,
    pub to: &'a str,
    pub detail: Detail,
}

/// Breaks that have one cause: at one node, between a pair, or, without `nodes`, everywhere.
pub(super) struct Blamed<'a, Detail> {
    pub nodes: BTreeSet<String>,
    pub breaks: Vec<Break<'a, Detail>>,
}

impl<Detail> Break<'_, Detail> {
    fn ends(&self) -> BTreeSet<String> {
        [self.from.clone(), self.to.to_owned()].into()
    }
}

impl<Detail> Blamed<'_, Detail> {
    pub fn involved(&self) -> BTreeSet<String> {
        self.breaks.iter().flat_map(Break::ends).collect()
    }

    /// Such as "between worker-1 and manager-1, manager-2".
    pub fn place(&self) -> String {
        let others = Vec::from_iter(&self.involved() - &self.nodes);
        let is_from = |node: &String| self.breaks.iter().all(|it| it.from == *node);
        let is_to = |node: &String| self.breaks.iter().all(|it| it.to == node);
        let (node, others) = match Vec::from_iter(&self.nodes)[..] {
            [node] => (node, listed(others)),
            [one, other] => (one, other.clone()),
            _ => return format!("between any of {}", listed(others)),
        };
        match (is_from(node), is_to(node)) {
            (true, _) => format!("from {node} to {others}"),
            (_, true) => format!("from {others} to {node}"),
            _ => format!("between {node} and {others}"),
        }
    }

    /// Where to look for the cause.
    pub fn suspects(&self) -> String {
        if self.nodes.is_empty() {
            "each of them".into()
        } else {
            Vec::from_iter(self.nodes.clone()).join(" and ")
        }
    }
}

/// Takes the node that has failed with the most others, for as long as that is more than one.
pub(super) fn blame<Detail>(mut breaks: Vec<Break<Detail>>) -> Vec<Blamed<Detail>> {
    let mut blamed = Vec::new();
    while let Some(first) = breaks.first() {
        let mut partners = BTreeMap::<&str, BTreeSet<&str>>::new();
        for Break { from, to, .. } in &breaks {
            partners.entry(from).or_default().insert(to);
            partners.entry(to).or_default().insert(from);
        }
        let count = partners.len();
        let worst = partners.iter().rev().max_by_key(|(_, others)| others.len());
        let nodes = match worst.filter(|(_, others)| others.len() > 1) {
            None => first.ends(),
            Some(_) if partners.values().all(|others| others.len() == count - 1) => BTreeSet::new(),
            Some((node, _)) => [(*node).to_owned()].into(),
        };
        let (its, rest) = breaks.into_iter().partition(|it| nodes.is_subset(&it.ends()));
        blamed.push(Blamed { nodes, breaks: its });
        breaks = rest;
    }
    blamed
}

#[cfg(test)]
mod tests {
    use super::*;

    fn places(pairs: &'static str) -> Vec<String> {
        let one = |pair: &'static str| Break { from: pair[..1].into(), to: &pair[1..], detail: () };
        blame(pairs.split(' ').map(one).collect()).iter().map(Blamed::place).collect()
    }

    #[test]
    fn the_fewest_nodes_that_explain_all_breaks_are_blamed() {
        assert_eq!(places("ab ba"), ["between a and b"]);
        assert_eq!(places("ba"), ["from b to a"]);
        assert_eq!(places("ac bc dc"), ["from a, b, d to c"]);
        assert_eq!(places("ac ca bc de"), ["between c and a, b", "from d to e"]);
        assert_eq!(places("ab bc ca"), ["between any of a, b, c"]);
        assert_eq!(places("ab ac ad bc bd"), ["from a to b, c, d", "from b to c, d"]);
    }
}
