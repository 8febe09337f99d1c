//! From byte offsets to lines, columns and excerpts, at a cost that long lines do not multiply.

use std::ops::Range;

/// Lines and columns count from 1. Columns count characters.
#[derive(Clone, Copy)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

/// Passes over the text once, however many positions are asked for.
pub struct Cursor<'a> {
    rest: std::str::CharIndices<'a>,
    position: Position,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text.char_indices(), position: Position { line: 1, column: 1 } }
    }

    /// Offsets must come in ascending order.
    pub fn advance_to(&mut self, offset: usize) -> Position {
        while self.rest.offset() < offset {
            match self.rest.next() {
                Some((_, '\r')) if self.rest.as_str().starts_with('\n') => {
                    self.position.column += 1
                }
                Some((_, '\n' | '\r')) => {
                    self.position = Position { line: self.position.line + 1, column: 1 }
                }
                Some(_) => self.position.column += 1,
                None => break,
            }
        }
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
