//! Breaking long lines between words, and never inside a command that is to be copied.

use std::sync::LazyLock;

use regex_lite::Regex;
use unicode_width::UnicodeWidthStr;

/// A word with the spaces before it. Code in backticks counts as one, and so does a command after
/// a colon, up to the end of its clause.
fn pieces(line: &str) -> Vec<&str> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            r"^ *(?:`[^`]*`|[^ ])+",
            r"^ *(?:swarmctl|docker|terraform|tofu|gh|ssh|ssh-keygen|systemctl|journalctl|cd|rm) (?:'[^']*'|[^;]|;[^ ])*;?",
        ]
        .map(|pattern| Regex::new(pattern).expect("the patterns are constant"))
    });
    let [word, command] = &*PATTERNS;
    let (mut pieces, mut rest) = (Vec::<&str>::new(), line);
    while let Some(found) = (pieces.last().filter(|last| last.ends_with(':')))
        .and_then(|_| command.find(rest))
        .or_else(|| word.find(rest))
    {
        pieces.push(found.as_str());
        rest = &rest[found.end()..];
    }
    pieces
}

/// `indent` goes before each line but the first.
pub fn lines(line: &str, width: usize, indent: &str) -> Vec<String> {
    if line.width() <= width {
        return vec![line.to_owned()];
    }
    let mut lines = Vec::<String>::new();
    for piece in pieces(line) {
        match lines.last_mut() {
            Some(last) if last.width() + piece.width() <= width => last.push_str(piece),
            Some(_) => lines.push(format!("{indent}{}", piece.trim_start())),
            None => lines.push(piece.to_owned()),
        }
    }
    lines
}

/// A line goes on further in than it began, so that no text of a user's can pose as a line of ours.
pub fn prose(text: &str, width: usize) -> String {
    let wrapped = text.split('\n').flat_map(|line| {
        let margin = line.len() - line.trim_start_matches(' ').len();
        lines(line, width, &" ".repeat(margin + 4))
    });
    wrapped.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_and_commands_stay_whole() {
        let node = "'a; b'";
        let hint = format!(
            "hint: read `journalctl -u docker` there, then go on: swarmctl resume --dead {node}; \
             or stop"
        );
        assert_eq!(
            prose(&hint, 24).split('\n').collect::<Vec<_>>(),
            [
                "hint: read",
                "    `journalctl -u docker`",
                "    there, then go on:",
                "    swarmctl resume --dead 'a; b';",
                "    or stop",
            ]
        );
        assert_eq!(prose("short  and\n\n  whole", 24), "short  and\n\n  whole");
    }
}
