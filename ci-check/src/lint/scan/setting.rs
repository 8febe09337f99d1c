//! ssh's options: how they are spelled and which values are unsafe.

use super::text::Text;
use super::{Rule, Scanner, pattern};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Keyword {
    Strict,
    UserKnownHosts,
    GlobalKnownHosts,
    Localhost,
    Command,
    Dns,
}

const KEYWORDS: [(&str, Keyword); 6] = [
    ("StrictHostKeyChecking", Keyword::Strict),
    ("UserKnownHostsFile", Keyword::UserKnownHosts),
    ("GlobalKnownHostsFile", Keyword::GlobalKnownHosts),
    ("NoHostAuthenticationForLocalhost", Keyword::Localhost),
    ("KnownHostsCommand", Keyword::Command),
    ("VerifyHostKeyDNS", Keyword::Dns),
];

pub struct SshOption {
    name: &'static str,
    keyword: Keyword,
    /// It is in lower case, and has no quotes and no comment.
    value: String,
    text: Text,
}

/// Drops the quotes, and puts the text in lower case. `${NAME:-default}` counts as its default.
pub fn unquoted(text: &str) -> String {
    let value = text.replace(['"', '\''], "").trim().to_lowercase();
    let defaulted = value.strip_prefix("${").and_then(|it| it.strip_suffix('}'));
    let default = defaulted.and_then(|it| it.rsplit("${").next()?.split_once(['-', '=']));
    default.map_or(&*value, |(_, default)| default.trim_end_matches('}')).to_owned()
}

pub fn is_false(value: &str) -> bool {
    matches!(unquoted(value).as_str(), "false" | "no" | "off" | "0" | "n" | "f")
}

pub fn is_true(value: &str) -> bool {
    matches!(unquoted(value).as_str(), "true" | "yes" | "on" | "1" | "y")
}

fn is_nowhere(path: &str) -> bool {
    matches!(path, "/dev/null" | "nul" | "none" | r"\\.\nul")
}

/// Whether this could turn a check off, as some option's value.
pub fn is_unsafe_value(value: &str) -> bool {
    is_false(value) || is_nowhere(value) || unquoted(value) == "accept-new"
}

impl SshOption {
    /// As ssh reads a config line or the argument of `-o`: any case, `=` or spaces, and quotes
    /// anywhere.
    pub fn parse(text: &Text) -> Option<Self> {
        let line = text.trim();
        let (word, rest) = line.split_at(line.find([' ', '\t', '=']).unwrap_or(line.len()));
        let word = unquoted(word);
        let (name, keyword) =
            KEYWORDS.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(&word))?;
        let rest = rest.trim_start();
        let value = rest.strip_prefix('=').unwrap_or(rest);
        let value =
            value.split(" #").next()?.split("\t#").next()?.trim_end_matches([';', '\\', ' ']);
        Some(Self { name, keyword, value: unquoted(value), text: text.part(line) })
    }

    pub fn lacks_value(&self) -> bool {
        self.value.is_empty()
    }

    fn is_strict(&self) -> bool {
        self.keyword == Keyword::Strict && matches!(self.value.as_str(), "yes" | "true")
    }

    /// Whether keys are still checked against something when the user's file is discarded.
    fn keeps_checking(&self) -> bool {
        self.is_strict() || (self.keyword == Keyword::GlobalKnownHosts && !is_nowhere(&self.value))
    }

    fn rule(&self) -> Option<Rule> {
        match (self.keyword, self.value.as_str()) {
            (Keyword::Strict, "no" | "off" | "false") => Some(Rule::StrictOff),
            (Keyword::Strict, "accept-new") => Some(Rule::AcceptNew),
            (Keyword::UserKnownHosts, path) if is_nowhere(path) => Some(Rule::KnownHostsDiscarded),
            (Keyword::Localhost, "yes" | "true") => Some(Rule::LocalhostExempt),
            (Keyword::Dns, "yes" | "true") => Some(Rule::OutsideTrust),
            // Printing a stored pin is fine. Printing %K back trusts the key that was offered.
            (Keyword::Command, command)
                if command.contains("%k")
                    || !pattern!(r"^(none$|$|(\S*/)?(cat|echo|printf|printenv)\b)")
                        .is_match(command) =>
            {
                Some(Rule::OutsideTrust)
            }
            _ => None,
        }
    }
}

impl Scanner<'_> {
    /// Judges the options of one command or one config block, where the first value given wins.
    pub(super) fn ssh_options(&mut self, options: &[SshOption]) {
        let first = |keyword| options.iter().find(|option| option.keyword == keyword);
        let effective = || KEYWORDS.into_iter().filter_map(|(_, keyword)| first(keyword));
        let is_checked = effective().any(SshOption::keeps_checking);
        for option in effective() {
            let Some(rule) = option.rule() else { continue };
            let value = option.text.trim_end_matches(['"', '\'']);
            self.reported_values.insert(option.text.origin(value.len().saturating_sub(1)));
            let message = match rule {
                Rule::KnownHostsDiscarded if is_checked => continue,
                Rule::OutsideTrust => format!("{} is in use", option.name),
                _ => format!("{} is set to {}", option.name, option.value),
            };
            self.report(rule, option.text.span(), message);
        }
    }

    /// Judges a flag or an input that is named after an ssh option, such as
    /// `strict-host-key-checking`.
    pub(super) fn option_by_another_name(&mut self, name: &Text, value: &str) {
        let mut text = name.replacing("-", "").replacing("_", "");
        text.push(&format!("={value}"), name.origin(name.len()));
        self.ssh_options(SshOption::parse(&text).as_slice());
    }
}
