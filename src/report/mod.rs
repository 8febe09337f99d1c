//! Text and JSON for people and scripts.

pub mod chat;
pub mod checklist;
pub mod console;

pub mod explain;
pub mod history;
mod markdown;
pub mod metrics;
pub mod nodes;
pub mod outcome;
mod progress;
pub mod proposal;
pub mod quorum;
mod steps;
pub mod survey;

pub use progress::Progress;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    /// For `explain`, `nodes` and `history ID`; elsewhere the same as text
    Markdown,
    /// For `quorum` only
    Prometheus,
}

impl Format {
    /// With JSON, stdout is kept for the one document at the end.
    pub fn show_plan(self, text: &str) {
        match self {
            Self::Json => console::note(text),
            _ => console::data(text),
        }
    }
}

/// Columns padded to their widest cell.
pub fn table<const N: usize>(header: [&str; N], rows: &[[String; N]]) -> String {
    let header = header.map(String::from);
    let rows = || std::iter::once(&header).chain(rows);
    let width = |column: usize| rows().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        row.iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}  "))
            .collect::<String>()
            .trim_end()
            .to_owned()
    };
    rows().map(line).collect::<Vec<_>>().join("\n")
}

/// An enum's name, as JSON has it.
pub fn word(value: impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}
