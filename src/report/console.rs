//! The only writer to the terminal. Data goes to stdout, everything else to stderr.
//!
//! A closed pipe must not end an operation half way, so write errors are ignored.

use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};

use crate::problem::Problem;

static STATUS: LazyLock<ProgressBar> = LazyLock::new(|| {
    let status = if is_live() { ProgressBar::new_spinner() } else { ProgressBar::hidden() };
    status.with_style(
        ProgressStyle::with_template("{wide_msg}").unwrap_or(ProgressStyle::default_spinner()),
    )
});

/// Whether a line on stderr can be redrawn.
pub fn is_live() -> bool {
    io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb")
}

/// Users' text cannot move the cursor or change colours.
fn plain(text: &str) -> String {
    text.chars()
        .map(|c| {
            if c.is_control() && c != '\n' && c != '\t' {
                c.escape_default().to_string()
            } else {
                c.to_string()
            }
        })
        .collect()
}

fn write(mut stream: impl Write, text: &str) {
    STATUS.set_message("");
    STATUS.suspend(|| {
        let _ = stream.write_all(text.as_bytes()).and_then(|()| stream.flush());
    });
}

fn labelled(label: &str, colour: AnsiColor, text: &str) {
    let style = Style::new().fg_color(Some(colour.into())).bold();
    write(
        anstream::stderr(),
        &format!("{style}{label}{style:#} {}\n", plain(text).replace('\n', "\n    ")),
    );
}

pub fn data(text: &str) {
    write(io::stdout(), &(plain(text) + "\n"));
}

pub fn json(value: &serde_json::Value) {
    write(io::stdout(), &format!("{value:#}\n"));
}

pub fn note(text: &str) {
    write(io::stderr(), &(plain(text) + "\n"));
}

pub fn prompt(text: &str) {
    status("");
    let _ = io::stderr().write_all(format!("\r{text}").as_bytes());
}

pub fn step(elapsed: Duration, text: &str) {
    labelled(&format!("{:>6.1}s", elapsed.as_secs_f64()), AnsiColor::Green, text);
}

/// One line that the next replaces.
pub fn status(text: &str) {
    STATUS.set_message(plain(text).replace('\n', " "));
}

pub fn warn(text: &str) {
    labelled("warning:", AnsiColor::Yellow, text);
}

pub fn hint(text: &str) {
    labelled("hint:", AnsiColor::Cyan, text);
}

pub fn problem(problem: &Problem) {
    labelled("error:", AnsiColor::Red, &problem.message);
    hint(&problem.hint);
}
