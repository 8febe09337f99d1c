//! Every loss and the worst risks, on one screen however many services there are.

use std::collections::BTreeSet;

use swarmctl_core::plan::risks::{Kind, Risk};
use swarmctl_core::problem::{hint, listed, swarmctl};
use unicode_width::UnicodeWidthStr;

use super::{Report, overview};
use crate::report::{table, wrap};

const LINES: usize = 40;
/// The table of a larger swarm does not crowd out its risks.
const FEWEST_LINES_OF_RISKS: usize = 20;
const BLANK_LINES: usize = 2;
const MOST_OTHERS_NAMED: usize = 3;

/// Risks that differ only in whom they concern. The first stands for all.
type Group<'r> = Vec<&'r Risk>;

fn grouped<'r>(ranked: &[&'r Risk]) -> Vec<Group<'r>> {
    let mut groups = Vec::<Group>::new();
    for risk in ranked {
        let is_alike = |it: &&mut Group| (it[0].rank(), &it[0].cause) == (risk.rank(), &risk.cause);
        match groups.iter_mut().find(is_alike) {
            Some(group) => group.push(risk),
            None => groups.push(vec![risk]),
        }
    }
    groups
}

/// A command is never broken, so a terminal may need two rows for its line.
fn rows(text: &str) -> usize {
    text.lines().map(|line| line.width().div_ceil(table::WIDTH).max(1)).sum()
}

fn whom(risk: &Risk) -> Option<String> {
    let place = risk.node.clone().or(risk.zone.as_ref().map(|zone| format!("zone {zone}")))?;
    Some(risk.subject.as_ref().map_or(place.clone(), |subject| format!("{subject} ({place})")))
}

/// Goes on from the first risk's message, and names some of the others.
fn likewise(others: &[&Risk], named: usize) -> String {
    let names: Vec<_> = others.iter().filter_map(|risk| whom(risk)).take(named).collect();
    match (names.len(), others.len() - names.len()) {
        (0, 0) => String::new(),
        (0, rest) => format!("; {rest} more like this"),
        (_, 0) => format!("; the same goes for {}", listed(names)),
        (_, rest) => format!("; the same goes for {} and {rest} more", listed(names)),
    }
}

impl Report<'_> {
    /// It names as many of the others as it can without a further line.
    fn paragraph(&self, group: &Group) -> String {
        let naming = |named| {
            overview::paragraph(group[0], &likewise(&group[1..], named), &self.config.swarm_flags)
        };
        let versions = (1..=MOST_OTHERS_NAMED).rev().map(naming);
        versions.min_by_key(|text| rows(text)).unwrap_or_default()
    }

    pub fn screen(&self) -> String {
        let table = overview::text(&self.risks.losses);
        let ranked = self.risks.ranked();
        let groups = grouped(&ranked);
        let Some(worst) = groups.first() else {
            return format!("{table}\n\n{}", overview::NO_RISKS);
        };
        let frame = rows(&table) + BLANK_LINES + rows(&self.where_to_look(worst[0], &ranked));
        let mut room = LINES.saturating_sub(frame).max(FEWEST_LINES_OF_RISKS);
        // Each kind of risk gets its place before any of the same severity gets a second.
        let mut seen = BTreeSet::new();
        let mut by_claim: Vec<_> = groups.iter().enumerate().collect();
        by_claim.sort_by_cached_key(|(_, group)| {
            (group[0].severity, !seen.insert(group[0].rank()) && group[0].kind != Kind::Hazard)
        });
        let (mut shown, mut left_out) = (Vec::new(), Vec::new());
        for (position, group) in by_claim {
            let text = self.paragraph(group);
            match room.checked_sub(rows(&text)) {
                Some(rest) if left_out.is_empty() => {
                    room = rest;
                    shown.push((position, text));
                }
                _ if shown.is_empty() => shown.push((position, text)),
                _ => left_out.extend(group),
            }
        }
        shown.sort();
        let shown: Vec<_> = shown.into_iter().map(|(_, text)| text).collect();
        format!("{table}\n\n{}\n\n{}", shown.join("\n"), self.where_to_look(worst[0], &left_out))
    }

    fn where_to_look(&self, worst: &Risk, left_out: &[&Risk]) -> String {
        let name = worst.node.as_ref().or(worst.zone.as_ref());
        let one = swarmctl!("risks", name.unwrap_or(&self.risks.losses[0].name));
        let mut text = hint!("One in full: {}", one);
        if let Some(severity) = left_out.iter().map(|risk| risk.severity).min() {
            let (count, all) = (left_out.len(), swarmctl!("risks --format markdown"));
            text = hint!("Not shown: {count} more, at worst {severity}. All: {}\n{}", all, text);
        }
        wrap::prose(&text.render(&self.config.swarm_flags), table::WIDTH)
    }
}
