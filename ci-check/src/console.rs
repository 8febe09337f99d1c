//! Writing to stdout and stderr.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, StdoutLock, Write};

/// Writes to stdout. A reader such as `head` may leave early, and the verdict then stands.
pub fn print(write: impl FnOnce(&mut BufWriter<StdoutLock>) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// Writes a line to stderr, whose loss must not change the verdict.
pub fn tell(message: impl Display) {
    let _ = writeln!(io::stderr(), "{}", one_line(message));
}

/// Keeps other people's text from commanding a terminal or CI: it starts no line, reverses no
/// text, and holds no `##[` or `##vso[`, which runners obey anywhere in a line.
pub fn one_line(text: impl Display) -> String {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    text.to_string().replace(steers, " ").replace("##[", "## [").replace("##vso[", "## vso[")
}
