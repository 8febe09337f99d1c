//! The only writer to the terminal. Data goes to stdout, everything else to stderr.
//!
//! Nothing that passes through here can move the cursor, change colours or hide text.

use std::io::{self, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};

use swarmctl_core::problem::{Problem, Rendered};
use swarmctl_core::text::{self, keeping_lines, one_line};

use super::terminal::{Stream, is_live};
use super::wrap;

static STATUS: LazyLock<ProgressBar> =
    LazyLock::new(|| if is_live() { ProgressBar::new_spinner() } else { ProgressBar::hidden() });

static IS_QUIET: AtomicBool = AtomicBool::new(false);

/// While it is set, only warnings, errors, hints and JSON are written.
pub fn set_quiet(is_quiet: bool) {
    IS_QUIET.store(is_quiet, Ordering::Relaxed);
}

pub fn is_quiet() -> bool {
    IS_QUIET.load(Ordering::Relaxed)
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(&format!("{{prefix}}{template}"))
        .expect("the templates are constant")
}

fn write(stream: Stream, text: &str) {
    status("");
    STATUS.suspend(|| stream.write(text));
}

/// A terminal would break a long line inside a word. A file or a pipe gets each line whole.
fn fitted(stream: Stream, mut text: Rendered) -> String {
    text.0.iter_mut().for_each(|(prose, _)| *prose = keeping_lines(prose));
    stream.width().map_or_else(|| text.to_string(), |columns| wrap::prose(&text, columns))
}

/// Further lines are indented, so that only our own can start with a label.
fn labelled(label: &str, colour: AnsiColor, mut text: Rendered) {
    let style = Style::new().fg_color(Some(colour.into())).bold();
    text.0.iter_mut().for_each(|(prose, _)| *prose = prose.replace('\n', "\n    "));
    text.0.insert(0, (format!("{label} "), None));
    let text = fitted(Stream::Err, text);
    write(
        Stream::Err,
        &format!("{style}{label}{style:#}{}\n", text.strip_prefix(label).unwrap_or(&text)),
    );
}

pub fn data(text: &str) {
    if is_quiet() {
        return;
    }
    write(Stream::Out, &(keeping_lines(text) + "\n"));
}

/// Data that is for reading, such as a plan or a report. Unlike a file's content, it may be
/// wrapped.
pub fn report(text: impl Into<Rendered>) {
    data(&fitted(Stream::Out, text.into()));
}

pub fn json(value: &serde_json::Value) {
    write(Stream::Out, &(text::json(value) + "\n"));
}

/// An object with one list, of which only one item is in memory at a time.
pub fn json_list(name: &str, items: impl Iterator<Item = serde_json::Value>) {
    write(Stream::Out, &format!("{{\n  \"{name}\": ["));
    for (position, item) in items.enumerate() {
        let comma = if position == 0 { "" } else { "," };
        write(Stream::Out, &format!("{comma}\n{}", text::json(&item)).replace('\n', "\n    "));
    }
    write(Stream::Out, "\n  ]\n}\n");
}

pub fn note(text: impl Into<Rendered>) {
    if is_quiet() {
        return;
    }
    write(Stream::Err, &(fitted(Stream::Err, text.into()) + "\n"));
}

pub fn prompt(text: &str) {
    show_board(&[]);
    status("");
    Stream::Err.write(&format!("\r{}", keeping_lines(text)));
}

pub fn step(elapsed: Duration, text: &str) {
    if is_quiet() {
        return;
    }
    labelled(&format!("{:>6.1}s", elapsed.as_secs_f64()), AnsiColor::Green, one_line(text).into());
}

/// Lines that stay above the status, until the next call replaces them.
pub fn show_board(lines: &[String]) {
    let lines = lines.iter().filter(|_| !is_quiet());
    let text: String = lines.map(|line| one_line(line) + "\n").collect();
    let text = if text.is_empty() { text } else { format!("\n{text}") };
    if STATUS.prefix() != text {
        // Unlike a plain change, this is drawn at once.
        STATUS.set_prefix(text);
        STATUS.suspend(|| ());
    }
}

/// A status that counts its own seconds, for a step that reports nothing while it runs.
pub fn counting(text: &str) {
    STATUS.set_style(style("{elapsed:>7} {wide_msg}"));
    STATUS.reset_elapsed();
    STATUS.set_message(one_line(text));
    STATUS.enable_steady_tick(Duration::from_millis(500));
}

/// One line that the next replaces.
pub fn status(text: &str) {
    STATUS.disable_steady_tick();
    STATUS.set_style(style("{wide_msg}"));
    STATUS.set_message(one_line(text));
}

pub fn warn(text: impl Into<Rendered>) {
    labelled("warning:", AnsiColor::Yellow, text.into());
}

pub fn hint(text: impl Into<Rendered>) {
    labelled("hint:", AnsiColor::Cyan, text.into());
}

pub fn problems(problems: &[Problem], swarm_flags: &str) {
    for Problem { message, hint: next_step, .. } in problems {
        labelled("error:", AnsiColor::Red, message.into());
        hint(next_step.render(swarm_flags));
    }
}

/// Where the log goes. `tracing` writes each event in one call, and each stays one line.
pub struct Log;

impl Write for Log {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = one_line(String::from_utf8_lossy(event).trim_end_matches('\n')) + "\n";
        STATUS.suspend(|| Stream::Err.write(&line));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
