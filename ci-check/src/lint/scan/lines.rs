//! Text that is read a line at a time: configs and the contents that scripts write.

use super::setting::SshOption;
use super::text::Text;
use super::{Kind, Rule, Scanner, is_relevant, pattern};

pub fn is_comment(line: &str) -> bool {
    let line = line.trim_start();
    let first_word = line.trim_start_matches('@').get(..4).unwrap_or_default();
    ["#", ";", "//", "::"].iter().any(|start| line.starts_with(start))
        || first_word.eq_ignore_ascii_case("rem ")
}

/// The sides of `name = value` or `name: value`.
fn split_setting(line: &Text) -> Option<(Text, Text)> {
    let sides = pattern!(r#"^\s*(?:- )?["']?([\w.-]+)["']?\s*[=:]\s*(.*?)(?:\s+[#;].*|[\s,]*)$"#);
    line.pairs_of(sides).next()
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

    /// Something that is written to a file or handed to a program: a config, a script or a list of
    /// options.
    pub(super) fn content(&mut self, text: &Text) {
        if is_relevant(text) {
            self.setting_lines(text);
            self.scoped(|scanner| scanner.fragment(text));
        }
    }

    pub(super) fn settings_file(&mut self, text: &Text) {
        if text.starts_with("#cloud-config") {
            return self.yaml(text, Kind::Yaml);
        }
        let text = self.without_expressions(&text.with_lines_joined());
        self.setting_lines(&text);
        for line in text.each_line().filter(|line| !is_comment(line) && is_relevant(line)) {
            let value = split_setting(&line).map_or(line, |(_, value)| value);
            self.fragment(&value);
        }
    }

    pub(super) fn answered_prompts(&mut self, text: &Text) {
        if !text.contains("send") {
            return;
        }
        let answer = pattern!(
            r#"(?m)^[^#\n]*?(?<at>(?:yes/no|continue connecting)[^#]{0,80}?\bsend(?:line)?[\s"'\\(-]+yes)"#
        );
        let message = "expect answers yes to an unknown host key";
        self.report_matches(Rule::AutoAccept, text, answer, message);
    }
}
