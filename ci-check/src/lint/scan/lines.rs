//! Text that is read a line at a time: configs, the contents that scripts write, and whatever has no parser.

use super::arguments::{is_inert, program};
use super::keyscan::names_known_hosts;
use super::setting::SshOption;
use super::text::Text;
use super::{Rule, Scanner, is_relevant, pattern};

fn is_comment(line: &str) -> bool {
    let line = line.trim_start();
    ["#", ";", "//", "::", "REM ", "rem "].iter().any(|start| line.starts_with(start))
}

/// The sides of `name = value` or `name: value`.
fn split_setting(line: &Text) -> Option<(Text, Text)> {
    let sides = pattern!(r#"^\s*(?:- )?["']?([\w.-]+)["']?\s*[=:]\s*(.*?)(?:\s+[#;].*|[\s,]*)$"#)
        .captures(line)?;
    Some((line.slice(sides.get(1)?.range()), line.slice(sides.get(2)?.range())))
}

impl Scanner<'_> {
    /// Judges the lines that are ssh's or Ansible's settings.
    pub(super) fn setting_lines(&mut self, text: &Text) {
        let mut block = Vec::new();
        for line in text.each_line().filter(|line| !is_comment(line)) {
            let first = line.split_whitespace().next().unwrap_or_default();
            if first.eq_ignore_ascii_case("host") || first.eq_ignore_ascii_case("match") {
                self.ssh_options(&std::mem::take(&mut block));
            } else if let Some(option) = SshOption::parse(&line) {
                block.push(option);
            } else if is_relevant(line.split(['=', ':']).next().unwrap_or_default())
                && let Some((name, value)) = split_setting(&line)
            {
                self.named_setting(&name, &value);
            }
        }
        self.ssh_options(&block);
        self.answered_prompts(text);
    }

    /// Something that is written to a file or handed to a program: a config, a script or a list of options.
    pub(super) fn content(&mut self, text: &Text) {
        if is_relevant(text) {
            self.setting_lines(text);
            self.scoped(|scanner| scanner.fragment(text));
        }
    }

    pub(super) fn settings_file(&mut self, text: &Text) {
        if text.starts_with("#cloud-config") {
            return self.yaml(text, false);
        }
        let text = self.without_expressions(&text.with_lines_joined());
        self.setting_lines(&text);
        for line in text.each_line().filter(|line| !is_comment(line) && is_relevant(line)) {
            let value = split_setting(&line).map_or(line, |(_, value)| value);
            self.fragment(&value);
        }
    }

    fn answered_prompts(&mut self, text: &Text) {
        if !text.contains("send") {
            return;
        }
        for found in pattern!(
            r#"(?m)^[^#\n]*?((?:yes/no|continue connecting)[^#]{0,80}?\bsend[\s"'\\(-]+yes)"#
        )
        .captures_iter(text)
        .filter_map(|found| found.get(1))
        {
            self.report(
                Rule::AutoAccept,
                text.slice(found.range()).span(),
                "expect answers yes to an unknown host key",
            );
        }
    }

    /// Ansible's settings in the middle of a line of code.
    pub(super) fn inline_settings(&mut self, line: &Text) {
        for found in pattern!(r#"(\w*(?i:host_key_checking))["'\]]*\s*[=:]\s*["']?(\w+)"#)
            .captures_iter(line)
        {
            if let (Some(name), Some(value)) = (found.get(1), found.get(2)) {
                self.named_setting(&line.slice(name.range()), value.as_str());
            }
        }
    }

    /// For languages without a parser, and for what a parser could not make out.
    pub(super) fn loosely(&mut self, text: &Text) {
        self.setting_lines(text);
        for line in text.each_line().filter(|line| !is_comment(line) && is_relevant(line)) {
            let line = line.part(line.split(" #").next().unwrap_or_default());
            let words: Vec<_> = line
                .split(|c: char| c.is_whitespace() || "\"'`,[](){};".contains(c))
                .filter(|word| !word.is_empty())
                .map(|word| line.part(word))
                .collect();
            let first = words
                .iter()
                .find(|word| !matches!(&***word, "-" | "if" | "!" | "run:" | "then" | "else"));
            let writes = pattern!(r"(?i)>\s*[^&\s]|\b(tee|out-file|add-content|set-content)\b")
                .is_match(&line);
            let is_prose =
                first.is_some_and(|first| &**first == "name:" || &**first == "description:");
            if is_prose || (!writes && first.is_some_and(|first| is_inert(first))) {
                continue;
            }
            self.arguments(&words);
            for piece in line
                .with_c_escapes()
                .replacing("`n", "\n")
                .replacing("\"", "\n")
                .replacing("'", "\n")
                .each_line()
                .filter(|_| writes)
            {
                self.setting_lines(&piece);
            }
            self.inline_settings(&line);
            if let Some(word) = words
                .iter()
                .find(|word| program(word) == "ssh-keyscan")
                .filter(|_| names_known_hosts(&line))
            {
                let taint = self.keyscans.start(word);
                self.keyscans.keep(&taint);
            }
        }
    }
}
