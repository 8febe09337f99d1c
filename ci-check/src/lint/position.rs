//! From byte offsets to lines, columns and excerpts, at a cost that long lines do not multiply.

use std::ops::Range;

use memchr::memchr2_iter;

/// Lines and columns count from 1. Columns count characters.
#[derive(Clone, Copy)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

/// Passes over the text once, however many positions are asked for.
pub struct Cursor<'a> {
    text: &'a str,
    offset: usize,
    position: Position,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, offset: 0, position: Position { line: 1, column: 1 } }
    }

    /// Offsets must come in ascending order.
    pub fn advance_to(&mut self, offset: usize) -> Position {
        let (text, start) = (self.text, self.offset);
        let end = text.ceil_char_boundary(offset).max(start);
        let breaks = memchr2_iter(b'\n', b'\r', &text.as_bytes()[start..end]).map(|at| start + at);
        for at in breaks.filter(|at| !text[*at..].starts_with("\r\n")) {
            (self.offset, self.position) =
                (at + 1, Position { line: self.position.line + 1, column: 1 });
        }
        self.position.column += text[self.offset..end].chars().count();
        self.offset = end;
        self.position
    }
}

/// The line on which a finding starts, cut to what fits on a screen.
pub struct Excerpt {
    pub before: String,
    pub marked: String,
    pub after: String,
}

const CONTEXT_CHARS: usize = 60;
const MARKED_CHARS: usize = 100;

impl Excerpt {
    pub fn around(text: &str, span: Range<usize>) -> Self {
        let (head, tail) = text.split_at(span.start);
        let marked: String = to_line_end(tail[..span.len()].chars()).take(MARKED_CHARS).collect();
        let before: String = context(head.chars().rev()).chars().rev().collect();
        let after = context(tail[marked.len()..].chars());
        Self { before: before.trim_start().to_owned(), marked, after: after.trim_end().to_owned() }
    }
}

fn context(chars: impl Iterator<Item = char>) -> String {
    let mut chars = to_line_end(chars);
    let mut kept: String = chars.by_ref().take(CONTEXT_CHARS).collect();
    kept.extend(chars.next().map(|_| '…'));
    kept
}

fn to_line_end(chars: impl Iterator<Item = char>) -> impl Iterator<Item = char> {
    chars.take_while(|c| !matches!(c, '\r' | '\n'))
}
