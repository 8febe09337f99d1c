//! A row for each loss, and a paragraph for a risk.

use std::collections::BTreeSet;

use swarmctl_core::plan::risks::{Casualty, Loss, Outcome, Risk};
use swarmctl_core::problem::{Hint, hint};
use swarmctl_core::text::one_line;
use unicode_width::UnicodeWidthStr;

use crate::report::{table, wrap};

pub const HEADER: [&str; 7] = [
    "IF THIS DIES",
    "DEPLOYS",
    "STAYS DOWN",
    "MAY STAY DOWN",
    "STARTS EMPTY",
    "COMES BACK",
    "ONLY COPY",
];
pub const NO_RISKS: &str = "No risk was found.";

/// What the first two columns and all gaps take, beside the longest title.
const TAKEN: usize = 7 + 6 * 2;
const LISTS: usize = 5;

/// As many names as fit, and the number of the rest.
fn cell(names: &[&String], noun: &str, width: usize) -> String {
    let shortened = |shown: usize| match (shown, names.len() - shown) {
        (0, 0) => "-".to_owned(),
        (0, 1) => format!("1 {noun}"),
        (0, rest) => format!("{rest} {noun}s"),
        (_, rest) => {
            let shown: Vec<_> = names[..shown].iter().map(|name| one_line(name)).collect();
            shown.join(", ") + &if rest > 0 { format!(" +{rest}") } else { String::new() }
        }
    };
    let most = names.len().min(width);
    (1..=most).rev().map(shortened).find(|it| it.width() <= width).unwrap_or_else(|| shortened(0))
}

pub fn row(loss: &Loss, width: usize) -> [String; 7] {
    let services = |is_meant: fn(&Casualty) -> bool| -> Vec<_> {
        loss.services.iter().filter(|it| is_meant(it)).map(|it| &it.name).collect()
    };
    let mut down = services(|it| it.outcome == Outcome::StaysDown);
    down.extend(&loss.containers);
    let unsure = services(|it| matches!(it.outcome, Outcome::MayStayDown | Outcome::Unknown));
    let emptied = services(|it| !it.starts_without.is_empty());
    let back = services(|it| it.outcome == Outcome::ComesBack && it.starts_without.is_empty());
    let mut copies: Vec<_> = loss.only_copies.iter().map(|copy| &copy.item.name).collect();
    let served: BTreeSet<_> = loss.served_storage.values().flatten().collect();
    copies.retain(|name| !served.contains(name));
    copies.splice(..0, served);
    [
        loss.title(),
        if loss.deploys_go_on { "go on" } else { "STOP" }.into(),
        cell(&down, "service", width),
        cell(&unsure, "service", width),
        cell(&emptied, "service", width),
        cell(&back, "service", width),
        if loss.not_inspected.is_empty() { cell(&copies, "item", width) } else { "unknown".into() },
    ]
}

pub fn text(losses: &[Loss]) -> String {
    let titles = losses.iter().map(|loss| one_line(&loss.title()).width());
    let first = titles.chain([HEADER[0].len()]).max().unwrap_or_default();
    let width = table::WIDTH.saturating_sub(first + TAKEN) / LISTS;
    let rows: Vec<_> = losses.iter().map(|loss| row(loss, width)).collect();
    table::table(HEADER, &rows)
}

/// The risk and its fix, wrapped. `more` goes on from its message.
pub fn paragraph(risk: &Risk, more: &str, swarm_flags: &str) -> String {
    let Risk { severity, message, hint, .. } = risk;
    let headline = Hint::from(format!("{severity} {message}{more}")).one_line();
    let text = hint!("{}\n  fix: {}", headline, hint.clone().one_line());
    wrap::prose(&text.render(swarm_flags), table::WIDTH)
}
