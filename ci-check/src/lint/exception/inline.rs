//! Inline exceptions: which findings they lift, and when they are findings themselves.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use jiff::civil::Date;
use jiff::tz::Offset;

use super::comment::{self, Comment, Terms};
use crate::lint::report::Hit;
use crate::lint::rule::{EXPIRED, FORBIDDEN, INVALID, Rule, Topic, UNUSED};
use crate::lint::scan::Violation;

#[derive(Clone, Copy)]
pub enum Policy {
    Honour { today: Date },
    Forbid,
}

impl Policy {
    /// The day is taken in UTC, so that a laptop and a runner agree.
    pub fn as_of_today() -> Self {
        Self::Honour { today: Offset::UTC.to_datetime(jiff::Timestamp::now()).date() }
    }

    fn admit(self, terms: Result<Terms, String>) -> Result<Vec<Rule>, (Topic, String)> {
        let Self::Honour { today } = self else {
            return Err((FORBIDDEN, "exceptions are forbidden".into()));
        };
        let Terms { rules, until } = terms.map_err(|message| (INVALID, message))?;
        match until {
            Some(last_day) if last_day < today => {
                Err((EXPIRED, format!("this exception expired after {last_day}")))
            }
            _ => Ok(rules),
        }
    }
}

/// Returns the findings that stand and the faulty exceptions, in order of position.
///
/// Only a complete scan can show that an exception is unused.
pub fn apply(
    text: &str,
    is_yaml: bool,
    findings: Vec<Violation>,
    policy: Policy,
    scan_is_complete: bool,
) -> Vec<Hit> {
    let mut hits = Vec::new();
    let (commands, comments) =
        if comment::may_be_in(text) { read_lines(text, is_yaml) } else { Default::default() };
    let place_of = |finding: &Violation| (finding.rule, finding.span.start);
    let all: BTreeSet<_> = findings.iter().map(place_of).collect();
    let mut standing = all.clone();

    for Comment { span, follows_code, terms } in comments {
        let rules = policy.admit(terms).unwrap_or_else(|(topic, message)| {
            hits.push(Hit { topic, span: span.clone(), message });
            Vec::new()
        });
        // An exception serves one command: its own if that needs it, otherwise the next.
        let next = commands.partition_point(|command| command.start <= span.start);
        let candidates = commands.iter().take(next + 1).skip(next - usize::from(follows_code));
        for rule in rules {
            let mut places = candidates.clone().map(|it| (rule, it.start)..(rule, it.end));
            match places.find(|places| all.range(places.clone()).next().is_some()) {
                Some(places) => standing.extract_if(places, |_| true).for_each(drop),
                None if scan_is_complete => {
                    let id = rule.id();
                    let message = format!("there is no {id} finding for this exception to lift");
                    hits.push(Hit { topic: UNUSED, span: span.clone(), message });
                }
                None => {}
            }
        }
    }
    let stand = findings.into_iter().filter(|it| standing.contains(&place_of(it)));
    hits.extend(stand.map(|it| Hit { topic: it.rule.into(), span: it.span, message: it.message }));
    hits.sort_by_key(|hit| hit.span.start);
    hits
}

/// The commands, by where they start, and the exceptions.
///
/// A command is a line, those that backslashes join to it, and its heredoc. A YAML key or list
/// item, and a line that ends by opening a bracket or a long string, also take in all that is
/// indented below.
fn read_lines(text: &str, is_yaml: bool) -> (Vec<Range<usize>>, Vec<Comment>) {
    // A lone CR ends a line too, as for the scanner. No offset moves.
    let text = &text.replace("\r\n", " \n").replace('\r', "\n");
    let (mut commands, mut comments) = (Vec::<Range<usize>>::new(), Vec::new());
    // The keys and items that have not ended, each with its depth.
    let mut open: Vec<(usize, usize)> = Vec::new();
    let (mut end, mut is_continued, mut heredocs) = (0, false, HashMap::<&str, usize>::new());
    for line in text.split_inclusive('\n') {
        let (start, words) = (end, line.trim());
        end += line.len();
        if let Some(command) = heredocs.remove(words) {
            commands[command].end = end;
        }
        let comment = comment::find(line);
        let is_only_comment = comment
            .as_ref()
            .map_or(words.starts_with("# ") || words.starts_with("//"), |it| !it.follows_code);
        let is_item = words == "-" || words.starts_with("- ");
        // A list may be indented no further than its key.
        let depth = 2 * (line.len() - line.trim_start().len()) + usize::from(is_item);
        if !words.is_empty() && !words.starts_with('#') {
            while let Some((command, _)) = open.pop_if(|(_, outer)| *outer >= depth) {
                commands[command].end = commands[command].end.max(start);
            }
        }
        match commands.last_mut() {
            _ if is_only_comment => {}
            Some(command) if is_continued => command.end = end,
            _ => {
                let is_key = words.split(' ').next().is_some_and(|word| word.ends_with(':'));
                let is_open = ["(", "[", "\"\"\"", "'''"].iter().any(|end| words.ends_with(end));
                let index = commands.len();
                open.extend(
                    (is_open || (is_yaml && (is_item || is_key))).then_some((index, depth)),
                );
                heredocs.extend(heredoc_delimiter(words).map(|delimiter| (delimiter, index)));
                commands.push(start..end);
            }
        }
        is_continued = comment.is_none() && words.ends_with('\\');
        comments.extend(comment.map(|found| Comment {
            span: start + found.span.start..start + found.span.end,
            ..found
        }));
    }
    open.into_iter().for_each(|(command, _)| commands[command].end = end);
    (commands, comments)
}

fn heredoc_delimiter(line: &str) -> Option<&str> {
    let rest = line.split_once("<<")?.1.trim_start_matches(['-', '~', ' ', '"', '\'']);
    rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().filter(|it| !it.is_empty())
}
