//! Prints a lint report: findings on stdout, in the chosen format, and the rest on stderr.

mod github;
mod json;
mod sarif;
mod text;

use std::io::{self, BufWriter, ErrorKind, Write};

use crate::cli::lint::Format;
use crate::cli::tell;
use crate::lint::report::Report;

pub fn print(report: &Report, format: Format) -> io::Result<()> {
    let written = write_findings(report, format);
    for problem in &report.problems {
        tell(format_args!("{}: {problem}", problem.level.name()));
        tell(format_args!("hint: {}", problem.hint));
    }
    tell(summary(report));
    // A reader such as `head` may leave early; the verdict stands.
    written.or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

fn write_findings(report: &Report, format: Format) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match format {
        Format::Text => text::write(&mut out, report),
        Format::Json => json::write(&mut out, report),
        Format::Github => github::write(&mut out, report),
        Format::Sarif => sarif::write(&mut out, report),
    }?;
    out.flush()
}

fn summary(report: &Report) -> String {
    let count = |n, noun| format!("{n} {noun}{}", if n == 1 { "" } else { "s" });
    let caveat = if report.is_complete() { "" } else { "; the check is incomplete" };
    format!(
        "{} in {}{caveat}",
        count(report.findings.len(), "finding"),
        count(report.files_checked, "file")
    )
}
