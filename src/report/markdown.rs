//! Markdown that holds users' text.

use swarmctl_core::text::one_line;

/// Users' text cannot become markup or leave its cell.
pub fn escaped(text: &str) -> String {
    one_line(text)
        .chars()
        .map(|c| match c {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '#' | '$' => {
                format!("\\{c}")
            }
            _ => c.to_string(),
        })
        .collect()
}

pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let line =
        |cells: [String; N]| format!("| {} |\n", cells.map(|cell| escaped(&cell)).join(" | "));
    let head = line(header.map(String::from)) + &"|---".repeat(N) + "|\n";
    rows.into_iter().map(line).fold(head, |text, row| text + &row)
}

/// The last line of a report on a swarm that was only looked at.
pub fn signature() -> String {
    format!("Written by swarmctl {}, which changed nothing.", env!("CARGO_PKG_VERSION"))
}
