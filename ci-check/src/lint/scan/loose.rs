//! Languages without a parser, such as PowerShell and batch, and what a parser could not make out.

use super::arguments::is_option_flag;
use super::keyscan::{self, Taint, names_a_pin, names_known_hosts};
use super::lines::is_comment;
use super::names::{is_for_reading, is_inert, may_run_ssh, program, starts_sentence};
use super::text::Text;
use super::{Scanner, is_relevant, pattern};

/// The text with what is quoted or escaped blanked out, byte for byte.
fn masked(text: &str) -> String {
    // An apostrophe inside a word opens nothing.
    let hidden = pattern!(r#""(?:[\\`]"|[^"])*"|\B'[^']*'|[\^`\\][&|;>]"#);
    hidden.replace_all(text, |found: &regex_lite::Captures| "_".repeat(found[0].len())).into_owned()
}

/// The pieces between the separators that are not quoted.
fn split(text: &Text, separator: &regex_lite::Regex) -> Vec<Text> {
    let mask = masked(text);
    let (mut pieces, mut start) = (Vec::new(), 0);
    for found in separator.captures_iter(&mask).filter_map(|found| found.iter().flatten().last()) {
        pieces.push(text.slice(start..found.start()));
        start = found.end();
    }
    pieces.push(text.after(start));
    pieces
}

fn statements(line: &Text) -> Vec<Text> {
    // A lone `&` separates in batch. With no command before it, it is PowerShell's call.
    split(line, pattern!(r"&&|\|\||;|\)\s*(\{)|[^\s|>=(&;]\s*(&&?)"))
}

fn words(text: &Text) -> Vec<Text> {
    text.split(|c: char| c.is_whitespace() || "\"'`,[](){};".contains(c))
        // In `set OPTS=-o Name=value`, the flag is a word of its own.
        .flat_map(|word| <[&str; 2]>::from(word.split_at(word.find("=-").map_or(0, |at| at + 1))))
        .filter(|word| !word.is_empty())
        .map(|word| text.part(word))
        .collect()
}

/// The command's name. Batch ignores case, so `Call ssh` and `Plink` start no sentence.
fn name(words: &[Text]) -> String {
    let leads = pattern!(r"(?i)^(-|!|&|run:|if|not|then|else|do|call|start|set)$");
    let mut words = words.iter().map(|word| word.trim_start_matches('@')).peekable();
    let first = words.peek().copied().unwrap_or_default();
    let word = words.find(|word| !leads.is_match(word)).unwrap_or_default();
    let is_code = pattern!(
        r"(?i)[^a-z']|^(ssh|scp|sftp|plink|pscp|psftp|rsync|git|cmd|powershell|pwsh|wsl|for|setx|findstr|exist|defined|errorlevel)$"
    );
    if starts_sentence(first) && !is_code.is_match(word.trim_end_matches([':', ','])) {
        return first.into();
    }
    program(word).trim_end_matches('=').to_lowercase()
}

/// Whether the output goes to a file that a program may read.
fn writes(text: &Text) -> bool {
    let targets = pattern!(
        r"(?i)(?:[^=>2-6-]|\S[2-6])>>?\s*([^&\s>=][^\s|&;)]*)|\b(?:tee(?:-object)?|out-file|add-content|set-content)\b(?:\s+-\w+)*\s*(\S*)"
    );
    // A quoted `>` is prose in what is printed, but a redirection in what is given to `cmd /c`.
    let mask = if is_only_talk(text) { masked(text) } else { text.to_string() };
    targets.captures_iter(text).any(|found| {
        let (Some(whole), Some(target)) = (found.get(0), found.iter().flatten().last()) else {
            return false;
        };
        mask[whole.start()..target.start()].contains(|c| !matches!(c, '_' | ' '))
            && !is_for_reading(target.as_str().trim_matches(['"', '\'']))
    })
}

fn is_only_talk(stage: &Text) -> bool {
    let name = name(&words(stage));
    is_inert(&name)
        && !(may_run_ssh(&name) && masked(stage).split([' ', '\t', '=']).any(is_option_flag))
}

fn compares_with_pin(line: &str) -> bool {
    pattern!(r"(?i)\s-[ci]?(eq|ne|(not)?(match|like|contains|in))\s|[=!]=|\b(fc|findstr|grep|diff|cmp|select-string|compare-object)\b")
        .is_match(line)
        && names_a_pin(line)
}

/// Only a comment that opens a line is removed: elsewhere `<#` may be inside a string.
fn without_block_comments(text: &Text) -> Text {
    text.replacing_matches(pattern!(r"(?ms)^[ \t]*<#.*?#>"), |_| Text::default())
}

/// Nothing is known about variables here, so each `${NAME:-default}` counts as its default.
fn with_defaults(text: &Text) -> Text {
    if !text.contains("${") {
        return text.clone();
    }
    text.replacing_matches(pattern!(r"\$\{\w+:?[-=]([^{}\n]*)\}"), |found| {
        found.slice(found.find(['-', '=']).unwrap_or_default() + 1..found.len() - 1)
    })
}

impl Scanner<'_> {
    pub(super) fn loosely(&mut self, text: &Text) {
        let text = &with_defaults(&without_block_comments(text));
        self.setting_lines(text);
        // Values are not followed here, so any comparison with a pin excuses the scans set aside.
        let mut set_aside = Taint::default();
        for line in text.each_line().filter(|line| !is_comment(line)) {
            let line = line.part(line.split(" #").next().unwrap_or_default());
            if !set_aside.is_empty() && compares_with_pin(&line) {
                self.keyscans.compare(&set_aside);
            }
            if is_relevant(&line) && !matches!(&*name(&words(&line)), "name:" | "description:") {
                set_aside.add(&self.loose_line(&line));
            }
        }
    }

    /// Returns the scans that are written to a file other than known_hosts.
    fn loose_line(&mut self, line: &Text) -> Taint {
        let group_end = line.captured(pattern!(r"[)}]\s*[>|].*")).next();
        let group_writes = group_end.is_some_and(|end| writes(&end));
        let is_for_known_hosts = names_known_hosts(line);
        let mut set_aside = Taint::default();
        for statement in statements(line) {
            let writes = group_writes || writes(&statement);
            if writes {
                self.written_settings(&statement);
            }
            for command in self.commands(&statement, writes) {
                let words = words(&command);
                self.arguments(&words);
                self.inline_settings(&command);
                let looks_for_it =
                    pattern!(r"(?i)^(where|which|get-command)$").is_match(&name(&words));
                if let Some(word) = words.iter().find(|word| program(word) == keyscan::PROGRAM)
                    && (is_for_known_hosts || writes)
                    && !looks_for_it
                {
                    let taint = self.keyscans.start(word);
                    self.keyscans.keep(&taint);
                    if !is_for_known_hosts {
                        set_aside.add(&taint);
                    }
                }
            }
        }
        set_aside
    }

    /// The parts of a pipeline that do more than talk. What is piped into them is judged here.
    fn commands(&mut self, statement: &Text, writes: bool) -> Vec<Text> {
        let stages = split(statement, pattern!(r"\|"));
        let mut commands = Vec::new();
        for (index, stage) in stages.iter().enumerate() {
            if !writes && is_only_talk(stage) {
                commands.extend(stage.captured(pattern!(r"\$\([^()]*\)")));
                continue;
            }
            // A pipe may also be inside quotes, as in `cmd /c "echo y | plink"`.
            let before = stages[..index].last().cloned();
            let pieces: Vec<_> =
                before.into_iter().chain(stage.split('|').map(|piece| stage.part(piece))).collect();
            pieces.windows(2).for_each(|pair| self.loose_pipe(&pair[0], &pair[1]));
            commands.push(stage.clone());
        }
        commands
    }

    fn loose_pipe(&mut self, from: &Text, to: &Text) {
        let answer =
            pattern!(r#"(?i)(\b(?:echo|printf|write-output)[ .]+\S+?|["']\w+["']|^\s*yes)[\s)]*$"#);
        if let Some(answer) = from.captured(answer).next() {
            let command = pattern!(r#""[^"]*"|'[^']*'|[^\s&"']+"#).find_iter(to);
            let command: Vec<_> = command.map(|word| word.as_str()).collect();
            self.piped_answer(&answer.part(answer.trim_start()), &command);
        }
    }

    fn written_settings(&mut self, statement: &Text) {
        // Batch's echo takes no quotes.
        let echoed = statement.captured(pattern!(r"(?i)\becho[ .]+([^>|)]*)")).next();
        if let Some(echoed) = echoed.filter(|echoed| !echoed.contains(['"', '\'', '\\'])) {
            self.setting_lines(&echoed);
        }
        let text = statement.with_c_escapes().replacing("`n", "\n");
        for piece in text.replacing("\"", "\n").replacing("'", "\n").each_line() {
            self.setting_lines(&piece);
        }
    }
}
