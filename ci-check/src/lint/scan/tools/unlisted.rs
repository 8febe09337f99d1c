//! Actions that are not in the table, but are handed what it takes to log in to a host.

use std::cell::LazyCell;

use super::actions::may_be_empty;
use crate::lint::rule::Rule;
use crate::lint::scan::names::is_among;
use crate::lint::scan::text::Text;
use crate::lint::scan::tree::{Item, is_null};
use crate::lint::scan::{Scanner, pattern};

/// An input's name as words in lower case: `sshHost` gives `ssh host`, like `SSH_HOST`.
fn spaced(name: &str) -> String {
    let mut spaced = String::with_capacity(name.len());
    for (before, c) in " ".chars().chain(name.chars()).zip(name.chars()) {
        spaced.extend((before.is_lowercase() && c.is_uppercase()).then_some(' '));
        spaced.push(if c.is_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
    }
    spaced
}

fn has_any(name: &str, wanted: &str) -> bool {
    spaced(name).split_whitespace().any(|word| is_among(wanted, word))
}

fn ends_in(name: &str, wanted: &str) -> bool {
    spaced(name).split_whitespace().next_back().is_some_and(|last| is_among(wanted, last))
}

pub fn is_host_input(name: &str) -> bool {
    (ends_in(name, "host hosts hostname server servers ip address remote")
        || (ends_in(name, "url uri") && has_any(name, "ssh sftp remote")))
        && !is_pin_input(name)
}

/// These inputs name a folder or a build stage as often as a host.
const PLACES: &str = "target destination dest url uri";
const LONGEST_PLACE: usize = 256;

fn shows_ssh(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    ["ssh", "scp", "sftp", "rsync"].iter().any(|word| text.contains(word))
}

fn is_ssh_address(value: &str) -> bool {
    value.contains(['@', ':']) && pattern!(r"^(ssh|scp|sftp)://|^[\w.-]+@[\w.-]+:").is_match(value)
}

/// Whether the value shows that this input names a host.
fn is_place_on_a_host(name: &str, value: &str) -> bool {
    let variables = || pattern!(r"\b(?:secrets|vars|env|inputs)\.([\w-]+)").captures_iter(value);
    let has_user = || value.split('/').next().is_some_and(|it| it.contains('@'));
    is_ssh_address(value)
        || (ends_in(name, PLACES) && (has_user() || variables().any(|it| is_host_input(&it[1]))))
}

fn is_pin_input(name: &str) -> bool {
    let letters = spaced(name).replace(' ', "");
    ["knownhost", "fingerprint", "hostkey", "hostpub"].iter().any(|it| letters.contains(it))
}

/// Whether some line of the file sets what may be a host.
pub fn names_a_host(text: &str) -> bool {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    // Most keys are ruled out by their last letters, at no cost.
    let endings =
        ["st", "ts", "me", "er", "rs", "ip", "ss", "te", "rl", "ri", "et", "on", "po", "ry"];
    let may_be_one = |name: &str| {
        let ending = name.get(name.len().saturating_sub(2)..).unwrap_or_default();
        name != "name" && endings.iter().any(|it| it.eq_ignore_ascii_case(ending))
    };
    let has_ssh = LazyCell::new(|| shows_ssh(text));
    text.match_indices(':').any(|(colon, _)| {
        let key = text[..colon].trim_end_matches(['"', '\'']);
        let name = key.rsplit(|c| !is_in_name(c)).next().unwrap_or_default();
        // The cut keeps a file of one long line from being read again for each key.
        let value = || {
            let rest = &text[colon + 1..text.floor_char_boundary(colon + LONGEST_PLACE)];
            rest.trim_start_matches([' ', '"', '\'', '>', '|', '-', '\r', '\n']).lines().next()
        };
        may_be_one(name)
            && (is_host_input(name)
                || (ends_in(name, PLACES) && *has_ssh)
                || value().is_some_and(|it| is_place_on_a_host(name, it)))
    })
}

impl Scanner<'_> {
    /// It is a finding if it shows signs of SSH and gets no pin, and else a warning.
    pub(super) fn unlisted_action(&mut self, step: &Item, written: &Text, name: &str) {
        // A local action is linted itself, and ours verifies.
        if step.get("uses").is_none()
            || name.starts_with('.')
            || name.ends_with("/workflows/action")
        {
            return;
        }
        let entries = ["with", "secrets", "env"].into_iter().flat_map(|key| step.entries_at(key));
        let given: Vec<_> = entries
            .filter_map(|(name, it)| Some((name, it.text().filter(|it| !is_null(it))?)))
            .collect();
        let is_login = |name: &str| {
            (has_any(name, "password pass passwd pwd privatekey sshkey identity pem")
                || (has_any(name, "key") && !has_any(name, "api access public cache license")))
                && !is_pin_input(name)
        };
        let Some((login, _)) = given.iter().find(|(name, _)| is_login(name)) else { return };
        let is_host = |input: &str, value: &str| {
            is_host_input(input)
                || is_place_on_a_host(input, value)
                || (ends_in(input, PLACES) && shows_ssh(name))
        };
        let Some((host, place)) = given.iter().find(|(name, it)| is_host(name, it)) else { return };
        let is_ssh = shows_ssh(name)
            || is_ssh_address(place)
            || has_any(login, "private privatekey pem")
            || given.iter().any(|(name, value)| {
                shows_ssh(name)
                    || (has_any(name, "port protocol key")
                        && (value.trim() == "22" || shows_ssh(value)))
            });
        let is_pinned = given
            .iter()
            .any(|(name, value)| is_pin_input(name) && !may_be_empty(value, &self.variables));
        let message = format!(
            "{name} is given `{}` and `{}`, and ci-check does not know whether it checks an SSH \
             host key",
            &***host, &***login
        );
        if is_ssh && !is_pinned {
            self.report(Rule::ActionUnpinned, written.span(), format!("{message}; it gets no pin"));
        } else {
            self.doubt(written.origin(0), message, false);
        }
    }
}
