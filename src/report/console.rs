//! The only writer to the terminal. Data goes to stdout, everything else to stderr.
//!
//! A closed pipe must not end an operation half way, so write errors are ignored.

use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};

use crate::problem::Problem;

static STATUS: LazyLock<ProgressBar> =
    LazyLock::new(|| if is_live() { ProgressBar::new_spinner() } else { ProgressBar::hidden() });

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are constant")
}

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
    status("");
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

/// A status that counts its own seconds, for a step that reports nothing while it runs.
pub fn counting(text: &str) {
    STATUS.set_style(style("{elapsed:>7} {wide_msg}"));
    STATUS.reset_elapsed();
    STATUS.set_message(plain(text));
    STATUS.enable_steady_tick(Duration::from_millis(500));
}

/// One line that the next replaces.
pub fn status(text: &str) {
    STATUS.disable_steady_tick();
    STATUS.set_style(style("{wide_msg}"));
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
