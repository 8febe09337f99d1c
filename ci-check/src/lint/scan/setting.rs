//! ssh's options: how they are spelled and which values are unsafe.

use super::text::Text;
use super::{Rule, Scanner, pattern};

const STRICT: &str = "StrictHostKeyChecking";
const USER_FILE: &str = "UserKnownHostsFile";
const GLOBAL_FILE: &str = "GlobalKnownHostsFile";
const LOCALHOST: &str = "NoHostAuthenticationForLocalhost";
const COMMAND: &str = "KnownHostsCommand";
const DNS: &str = "VerifyHostKeyDNS";
const NAMES: [&str; 6] = [STRICT, USER_FILE, GLOBAL_FILE, LOCALHOST, COMMAND, DNS];

pub struct SshOption {
    name: &'static str,
    /// It is in lower case, and has no quotes or comment.
    value: String,
    text: Text,
}

/// Removes the quotes, and puts it in lower case. `${NAME:-default}` counts as its default.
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
    /// Reads a config line or the argument of `-o` as ssh does: in any case, with `=` or spaces,
    /// and with quotes anywhere.
    pub fn parse(text: &Text) -> Option<Self> {
        let line = text.trim();
        let (word, rest) = line.split_at(line.find([' ', '\t', '=']).unwrap_or(line.len()));
        let word = unquoted(word);
        let name = NAMES.into_iter().find(|name| name.eq_ignore_ascii_case(&word))?;
        let rest = rest.trim_start();
        let value = rest.strip_prefix('=').unwrap_or(rest);
        let value =
            value.split(" #").next()?.split("\t#").next()?.trim_end_matches([';', '\\', ' ']);
        Some(Self { name, value: unquoted(value), text: text.part(line) })
    }

    pub fn lacks_value(&self) -> bool {
        self.value.is_empty()
    }

    /// Whether keys are still checked against something when the user's file is discarded.
    fn keeps_checking(&self) -> bool {
        (self.name == STRICT && matches!(self.value.as_str(), "yes" | "true"))
            || (self.name == GLOBAL_FILE && !is_nowhere(&self.value))
    }

    fn rule(&self) -> Option<Rule> {
        match (self.name, self.value.as_str()) {
            (STRICT, "no" | "off" | "false") => Some(Rule::StrictOff),
            (STRICT, "accept-new") => Some(Rule::AcceptNew),
            (USER_FILE, path) if is_nowhere(path) => Some(Rule::KnownHostsDiscarded),
            (LOCALHOST, "yes" | "true") => Some(Rule::LocalhostExempt),
            (DNS, "yes" | "true") => Some(Rule::OutsideTrust),
            // Printing a stored pin is fine. Printing %K back trusts the key that was offered.
            (COMMAND, command)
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
        let first = |name| options.iter().find(|option| option.name == name);
        let effective = || NAMES.into_iter().filter_map(first);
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
