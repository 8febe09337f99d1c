//! What a command's arguments do to host key checks.
//!
//! ssh's options are looked for in any command, since they are passed on by sshpass, rsync, gcloud
//! and wrappers of every kind. Commands that only print or search are left out by the caller.

use super::names::{program, unwrapped};
use super::setting::SshOption;
use super::text::Text;
use super::{Rule, Scanner, is_relevant, pattern};

/// What follows the `o` in `-o`, `-qTo` or `-4oName=value`.
fn after_o(word: &str) -> Option<&str> {
    word.strip_prefix('-')?
        .trim_start_matches(|c| "12346AaBCfGgKkMNnOpqrsTtVvXxYy".contains(c))
        .strip_prefix('o')
}

pub fn has_short_flag(word: &str, flag: char) -> bool {
    word.strip_prefix('-')
        .is_some_and(|flags| flags.contains(flag) && flags.chars().all(|c| c.is_ascii_alphabetic()))
}

/// Whether this is `-o` or `-oName=value` as a word of its own, and no part of a sentence.
pub fn is_option_flag(word: &str) -> bool {
    after_o(word).is_some() && !word.contains(char::is_whitespace)
}

impl Scanner<'_> {
    /// Returns the words that may be scripts or option lists of their own.
    pub(super) fn arguments(&mut self, words: &[Text]) -> Vec<Text> {
        let whole = Text::joined(words, " ");
        if !is_relevant(&whole) {
            return Vec::new();
        }
        self.other_clients(words, &whole);
        let (mut options, mut nested) = (Vec::new(), Vec::new());
        let mut follows_flag = false;
        for (index, word) in words.iter().enumerate() {
            let next = words.get(index + 1);
            // Each of several ssh commands in one line has options of its own.
            if matches!(program(word), "ssh" | "scp" | "sftp") {
                self.ssh_options(&std::mem::take(&mut options));
            }
            let (name, value) = match word.name_and_value() {
                Some((name, value)) if !name.contains(char::is_whitespace) => (name, Some(value)),
                _ => (word.clone(), None),
            };
            let is_long_flag = name.starts_with("--");
            let candidate = match after_o(word) {
                Some(rest) => Some(word.part(rest)),
                None if is_long_flag => value.clone(),
                None => follows_flag.then(|| word.clone()),
            };
            follows_flag = after_o(word) == Some("") || (is_long_flag && name.contains("opt"));
            let found =
                candidate.map(|candidate| parse_options(&candidate, next)).unwrap_or_default();
            match &value {
                _ if is_long_flag => self.long_flag(&name, value.as_ref(), next),
                Some(value) => self.named_setting(&name, value),
                None => {}
            }
            if found.is_empty() || word.contains(" -") {
                let inner = value.filter(|_| is_long_flag).unwrap_or_else(|| word.clone());
                let is_new = inner.len() < whole.len() || inner.contains(char::is_whitespace);
                nested.extend((is_new && is_compound(&inner)).then_some(inner));
            }
            options.extend(found);
        }
        self.ssh_options(&options);
        nested
    }

    /// Judges `-o` and its value alone, for a command whose other arguments may be prose.
    pub(super) fn bare_options(&mut self, words: &[Text]) {
        let follows_flag = |index: usize| index > 0 && after_o(&words[index - 1]) == Some("");
        let is_option = |index: &usize| is_option_flag(&words[*index]) || follows_flag(*index);
        let options = (0..words.len()).filter(is_option).map(|index| words[index].clone());
        self.arguments(&options.collect::<Vec<_>>());
    }

    /// Judges what is piped into a command, whose words are given as written.
    pub(super) fn piped_answer(&mut self, answer: &Text, command: &[&str]) {
        let plain = |text: &str| text.replace(['"', '\''], "").to_lowercase();
        let is_putty = unwrapped(command)
            .first()
            .is_some_and(|name| matches!(program(&plain(name)), "plink" | "pscp" | "psftp"));
        // With either flag PuTTY asks nothing, and the answer is for the remote command.
        if is_putty
            && !command.iter().any(|word| matches!(*word, "-batch" | "-hostkey"))
            && pattern!(r"^((echo|printf|write-output|yes)[ .]+(-[en]+ +)?)?y(es)?(\\n)?$")
                .is_match(&plain(answer))
        {
            let message = "PuTTY's question about the host key is answered yes";
            self.report(Rule::AutoAccept, answer.span(), message);
        }
    }

    fn other_clients(&mut self, words: &[Text], whole: &Text) {
        let has = |test: fn(&str) -> bool| words.iter().find(|word| test(word));
        let curl_insecure = has(|word| program(word) == "curl")
            .and(has(|word| word.starts_with("sftp://") || word.starts_with("scp://")))
            .filter(|_| has(|word| word.starts_with("--hostpub")).is_none())
            .and(has(|word| word == "--insecure" || has_short_flag(word, 'k')));
        let dropbear_yes =
            has(|word| program(word) == "dbclient").and(has(|word| word == "-y" || word == "-yy"));
        for (flag, client) in [(curl_insecure, "curl"), (dropbear_yes, "dbclient")] {
            let Some(flag) = flag else { continue };
            let message = format!("{client} {} accepts any host key", &**flag);
            self.report(Rule::AutoAccept, flag.span(), message);
        }
        self.switches(whole);
    }
}

fn is_compound(word: &str) -> bool {
    (word.contains(char::is_whitespace) || word.contains(['=', '{'])) && is_relevant(word)
}

/// sshfs separates options by commas, and an unquoted value is a word of its own.
fn parse_options(text: &Text, next: Option<&Text>) -> Vec<SshOption> {
    let with_value = |option: SshOption| match next.filter(|_| option.lacks_value()) {
        Some(next) => SshOption::parse(&Text::joined(&[text.clone(), next.clone()], " ")),
        None => Some(option),
    };
    text.split(',').filter_map(|piece| with_value(SshOption::parse(&text.part(piece))?)).collect()
}
