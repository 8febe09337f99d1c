//! The syntax of an exception: `# ci-check: allow RULE[,RULE] [until YYYY-MM-DD] -- reason`.

use std::ops::Range;

use jiff::civil::Date;

use crate::lint::rule::Rule;

const MARKER: &str = "ci-check:";

const OPENERS: [&str; 9] = ["{#", "#", "//", "/*", ";", "<!--", "--", "::", "rem"];

pub struct Comment {
    /// It runs from the marker to the end of the line, in bytes of the line.
    pub span: Range<usize>,
    pub follows_code: bool,
    pub terms: Result<Terms, String>,
}

pub struct Terms {
    pub rules: Vec<Rule>,
    pub until: Option<Date>,
}

pub fn may_be_in(text: &str) -> bool {
    text.to_ascii_lowercase().contains(MARKER)
}

pub fn find(line: &str) -> Option<Comment> {
    let line = line.trim_end().to_ascii_lowercase();
    let (before, after) = line.split_once(MARKER)?;
    let code = code_before_comment(before)?;
    let terms = after.trim_start().strip_prefix("allow")?;
    if terms.starts_with(char::is_alphanumeric) || is_quoted(code, terms) {
        return None;
    }
    Some(Comment {
        span: before.len()..line.len(),
        follows_code: !code.trim().is_empty(),
        terms: parse(terms),
    })
}

fn code_before_comment(text: &str) -> Option<&str> {
    let text = text.trim_end();
    let opener = OPENERS.iter().find(|opener| text.ends_with(*opener))?;
    let code = text[..text.len() - opener.len()].trim_end_matches(['#', '/', ';', '@']);
    (code.is_empty() || code.ends_with(char::is_whitespace)).then_some(code)
}

/// A quote that does not close on this line may be an apostrophe, or the end of a longer string.
fn is_quoted(before: &str, after: &str) -> bool {
    let mut open = None;
    let mut chars = before.chars();
    while let Some(c) = chars.next() {
        match (open, c) {
            (None | Some('"'), '\\') => _ = chars.next(),
            (None, '"' | '\'') => open = Some(c),
            (Some(quote), _) if quote == c => open = None,
            _ => {}
        }
    }
    open.is_some_and(|quote| after.matches(quote).count() % 2 == 1)
}

fn parse(text: &str) -> Result<Terms, String> {
    let (head, _reason) = text
        .split_once("--")
        .filter(|(_, reason)| reason.contains(char::is_alphanumeric))
        .ok_or("this exception gives no reason after `--`")?;
    let words: Vec<_> = head.split([' ', '\t', ',']).filter(|word| !word.is_empty()).collect();
    let (ids, until) = match words.iter().position(|word| *word == "until") {
        Some(at) => (&words[..at], Some(date(&words[at + 1..])?)),
        None => (&words[..], None),
    };
    let mut rules = ids.iter().map(|id| rule(id)).collect::<Result<Vec<_>, _>>()?;
    rules.sort();
    rules.dedup();
    if rules.is_empty() {
        return Err("this exception names no rule".into());
    }
    Ok(Terms { rules, until })
}

fn rule(id: &str) -> Result<Rule, String> {
    Rule::named(id).map_err(|unknown| format!("this exception names {unknown}"))
}

fn date(words: &[&str]) -> Result<Date, &'static str> {
    match words {
        [word] if word.len() == "YYYY-MM-DD".len() => word.parse().ok(),
        _ => None,
    }
    .ok_or("`until` needs a real date, written YYYY-MM-DD")
}
