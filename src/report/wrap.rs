//! Breaking long lines between words, and never inside a command that is to be copied.

use swarmctl_core::problem::Rendered;
use unicode_width::UnicodeWidthStr;

/// Each word with the spaces before it. Code in backticks counts as one word. `mask` is the line
/// with whatever else must stay whole blotted out.
fn words<'a>(line: &'a str, mask: &str) -> Vec<&'a str> {
    let (mut words, mut start, mut is_in_code) = (Vec::new(), 0, false);
    for (at, c) in mask.char_indices() {
        if c == '`' {
            is_in_code = !is_in_code && mask[at + 1..].contains('`');
        } else if c == ' ' && !is_in_code && !mask[start..at].trim_matches(' ').is_empty() {
            words.push(&line[start..at]);
            start = at;
        }
    }
    words.extend(Some(&line[start..]).filter(|last| !last.trim_matches(' ').is_empty()));
    words
}

/// `indent` goes before each line but the first.
fn broken(line: &str, mask: &str, width: usize, indent: &str) -> Vec<String> {
    if line.width() <= width {
        return vec![line.to_owned()];
    }
    let mut lines = Vec::<String>::new();
    for word in words(line, mask) {
        match lines.last_mut() {
            Some(last) if last.width() + word.width() <= width => last.push_str(word),
            Some(_) => lines.push(format!("{indent}{}", word.trim_start())),
            None => lines.push(word.to_owned()),
        }
    }
    lines
}

pub fn cell(text: &str, width: usize) -> Vec<String> {
    broken(text, text, width, "")
}

/// A line goes on further in than it began, so that no text of a user's can pose as a line of ours.
pub fn prose(text: &Rendered, width: usize) -> String {
    let blotted = |(prose, command): &(String, Option<String>)| {
        prose.clone() + &"x".repeat(command.as_ref().map_or(0, String::len))
    };
    let (mask, text): (String, _) = (text.0.iter().map(blotted).collect(), text.to_string());
    let wrapped = text.split('\n').zip(mask.split('\n')).flat_map(|(line, mask)| {
        let margin = line.len() - line.trim_start_matches(' ').len();
        broken(line, mask, width, &" ".repeat(margin + 4))
    });
    wrapped.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use swarmctl_core::problem::{Override, hint, swarmctl};

    use super::*;

    #[test]
    fn words_and_commands_stay_whole() {
        let resume = swarmctl!("resume", Override::Dead.of("a; b"));
        let hint =
            hint!("hint: read `journalctl -u docker` there, then go on: {}; or stop", resume);
        assert_eq!(
            prose(&hint.render(""), 24).split('\n').collect::<Vec<_>>(),
            [
                "hint: read",
                "    `journalctl -u docker`",
                "    there, then go on:",
                "    swarmctl resume --dead 'a; b';",
                "    or stop",
            ]
        );
        assert_eq!(prose(&"short  and\n\n  whole".into(), 24), "short  and\n\n  whole");
    }
}
