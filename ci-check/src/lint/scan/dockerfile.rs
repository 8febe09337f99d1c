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
            let words = instruction.trim_start().trim_start_matches("ONBUILD ");
            let (name, rest) = words.split_once(char::is_whitespace).unwrap_or_default();
            let mut rest = instruction.part(rest.trim_start());
            let heredoc = pattern!(r#"(?:^|[^<])<<-?["']?([A-Za-z_]\w*)"#);
            // Without a line to end it, this is a shift or mere text.
            let is_ended = |end: &Text| followers.get(&**end).is_some_and(|it| *it < lines.len());
            let delimiter = rest.captured(heredoc).next().filter(is_ended);
            let body: Vec<_> = match delimiter.as_deref() {
                Some(end) => lines.by_ref().take_while(|line| line.trim() != end).collect(),
                None => Vec::new(),
            };
            self.content(&Text::joined(&body, "\n"));
            let is_list = rest.starts_with("[\"") || rest.starts_with("[ \"");
            match name.to_uppercase().as_str() {
                "RUN" | "CMD" | "ENTRYPOINT" if is_list => {
                    self.program(&rest, Language::JavaScript)
                }
                "RUN" | "CMD" | "ENTRYPOINT" => {
                    while rest.starts_with("--") {
                        let (_, after) = rest.split_once(char::is_whitespace).unwrap_or_default();
                        rest = rest.part(after.trim_start());
                    }
                    let read = if delimiter.is_some() { Self::fragment } else { Self::script };
                    self.scoped(|scanner| read(scanner, &rest));
                }
                "ENV" | "ARG" => match rest.split_once(char::is_whitespace) {
                    Some((name, value)) if !name.contains('=') => {
                        let value = value.trim().trim_matches(['"', '\'']);
                        self.assign(&rest.part(name), rest.part(value));
                    }
                    _ => self.fragment(&rest),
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
        let continued = line.trim_end().strip_suffix('\\');
        instruction.append(&line.part(continued.unwrap_or(&line)));
        if continued.is_none() {
            break;
        }
    }
    Some(instruction).filter(|instruction| !instruction.is_empty())
}
