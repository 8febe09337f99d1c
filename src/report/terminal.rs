//! The standard streams. The unit tests have a recording one in place of this module.

use std::io::{self, IsTerminal, Write};

use terminal_size::{Width, terminal_size_of};

#[derive(Clone, Copy)]
pub enum Stream {
    Out,
    Err,
}

impl Stream {
    /// A closed pipe must not end an operation half way, so errors are ignored.
    pub fn write(self, text: &str) {
        let stream: &mut dyn Write = match self {
            Self::Out => &mut io::stdout(),
            Self::Err => &mut anstream::stderr(),
        };
        let _ = stream.write_all(text.as_bytes()).and_then(|()| stream.flush());
    }

    /// Returns `None` for a file or a pipe.
    pub fn width(self) -> Option<usize> {
        let size = match self {
            Self::Out => terminal_size_of(io::stdout()),
            Self::Err => terminal_size_of(io::stderr()),
        };
        size.map(|(Width(columns), _)| columns.into())
    }
}

/// Whether a line on stderr can be redrawn.
pub fn is_live() -> bool {
    io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb")
}

/// Whether someone can be asked a question.
pub fn has_keyboard() -> bool {
    io::stdin().is_terminal()
}

/// Whether someone would also see a question that nothing has led them to expect.
pub fn is_attended() -> bool {
    has_keyboard() && io::stderr().is_terminal()
}

/// Keeps what was typed before a question was shown from answering it.
pub fn discard_typed() {
    let _ = rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush);
}

pub fn read_line() -> Option<String> {
    io::stdin().lines().next()?.ok()
}
