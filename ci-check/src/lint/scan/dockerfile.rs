//! Dockerfiles: the instructions that run, set or write something.

use std::collections::HashMap;

use super::language::Language;
use super::text::Text;
use super::{Scanner, pattern};

impl Scanner<'_> {
    pub(super) fn dockerfile(&mut self, text: &Text) {
        let mut lines = text.each_line().collect::<Vec<_>>().into_iter();
        // For each line, how many follow its last occurrence.
        let followers: HashMap<_, _> =
            text.lines().map(str::trim).zip((0..lines.len()).rev()).collect();
        while let Some(instruction) = next_instruction(&mut lines) {
            let (name, rest) = instruction
                .trim_start()
                .trim_start_matches("ONBUILD ")
                .split_once(char::is_whitespace)
                .unwrap_or_default();
            let mut rest = instruction.part(rest.trim_start());
            let delimiter = pattern!(r#"(?:^|[^<])<<-?["']?([A-Za-z_]\w*)"#)
                .captures(&rest)
                .map(|found| found[1].to_owned())
                // Without a line to end it, this is a shift or mere text.
                .filter(|end| {
                    followers.get(end.as_str()).is_some_and(|count| *count < lines.len())
                });
            let body: Vec<_> = delimiter
                .as_ref()
                .map(|end| lines.by_ref().take_while(|line| line.trim() != end).collect())
                .unwrap_or_default();
            self.content(&Text::joined(&body, "\n"));
            match name.to_uppercase().as_str() {
                "RUN" | "CMD" | "ENTRYPOINT"
                    if rest.starts_with("[\"") || rest.starts_with("[ \"") =>
                {
                    self.program(&rest, Language::JavaScript)
                }
                "RUN" | "CMD" | "ENTRYPOINT" => {
                    while rest.starts_with("--") {
                        rest = rest.part(
                            rest.split_once(char::is_whitespace).unwrap_or_default().1.trim_start(),
                        );
                    }
                    self.scoped(|scanner| {
                        if delimiter.is_some() {
                            scanner.fragment(&rest)
                        } else {
                            scanner.script(&rest)
                        }
                    });
                }
                "ENV" | "ARG" => match rest
                    .split_once(char::is_whitespace)
                    .filter(|(name, _)| !name.contains('='))
                {
                    Some((name, value)) => {
                        let (name, value) =
                            (rest.part(name), rest.part(value.trim().trim_matches(['"', '\''])));
                        self.assign(&name, value);
                    }
                    None => self.fragment(&rest),
                },
                _ => {}
            }
        }
    }
}

/// Comments and blank lines may stand between the lines of one instruction.
fn next_instruction(lines: &mut impl Iterator<Item = Text>) -> Option<Text> {
    let mut instruction = Text::default();
    for line in lines.filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'))
    {
        match line.trim_end().strip_suffix('\\') {
            Some(start) => instruction.append(&line.part(start)),
            None => {
                instruction.append(&line);
                break;
            }
        }
    }
    Some(instruction).filter(|instruction| !instruction.is_empty())
}
