//! Tables that fit 100 columns.

use swarmctl_core::text::one_line;
use unicode_width::UnicodeWidthStr;

use super::wrap;

pub const WIDTH: usize = 100;
const GAP: usize = 2;
/// Text that is wrapped any narrower is hard to read.
const NARROWEST_WRAPPED: usize = 30;

/// A column's index, and its width.
type Column = (usize, usize);

/// Splits a wide table into parts that go below each other. Each repeats the first column.
fn parts(widths: &[usize], is_prose: impl Fn(usize) -> bool) -> Vec<Vec<Column>> {
    let start = vec![(0, widths[0])];
    let room =
        |part: &[Column]| WIDTH.saturating_sub(part.iter().map(|(_, width)| width + GAP).sum());
    let mut parts = Vec::new();
    let mut part = start.clone();
    for (index, width) in widths.iter().copied().enumerate().skip(1) {
        let needed = if is_prose(index) { width.min(NARROWEST_WRAPPED) } else { width };
        if needed > room(&part) && part.len() > 1 {
            parts.push(std::mem::replace(&mut part, start.clone()));
        }
        part.push((index, width.min(room(&part).max(needed))));
    }
    parts.push(part);
    parts
}

fn row_lines(row: &[String], columns: &[Column]) -> Vec<String> {
    let cells: Vec<_> =
        columns.iter().map(|(index, width)| wrap::cell(&row[*index], *width)).collect();
    let line = |number: usize| {
        let padded = cells.iter().zip(columns).map(|(cell, (_, width))| {
            let text = cell.get(number).map_or("", String::as_str);
            format!("{text}{}", " ".repeat(width.saturating_sub(text.width()) + GAP))
        });
        padded.collect::<String>().trim_end().to_owned()
    };
    (0..cells.iter().map(Vec::len).max().unwrap_or(0)).map(line).collect()
}

/// No cell can leave its column, and only a word that is longer than a line makes it any wider.
pub fn table<const N: usize>(header: [&str; N], rows: &[[String; N]]) -> String {
    let body = rows.iter().map(|row| row.each_ref().map(|cell| one_line(cell)));
    let rows: Vec<_> = std::iter::once(header.map(String::from)).chain(body).collect();
    let widths: [usize; N] =
        std::array::from_fn(|index| rows.iter().map(|row| row[index].width()).max().unwrap_or(0));
    let is_prose = |index: usize| rows[1..].iter().any(|row| row[index].contains(' '));
    let part = |columns: Vec<Column>| {
        rows.iter().flat_map(|row| row_lines(row, &columns)).collect::<Vec<_>>().join("\n")
    };
    parts(&widths, is_prose).into_iter().map(part).collect::<Vec<_>>().join("\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_keeps_to_its_row_and_its_column() {
        let rows = [["a\nb", "1"], ["東京", "2"]].map(|row| row.map(String::from));
        assert_eq!(table(["ZONE", "N"], &rows), "ZONE  N\na\\nb  1\n東京  2");
    }

    #[test]
    fn a_wide_table_fits_and_loses_no_word() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..200 {
            let mut word = |longest| "x".repeat(random.usize(1..longest));
            let mut row = || {
                let prose = (0..word(40).len()).map(|_| word(15)).collect::<Vec<_>>().join(" ");
                [word(40), word(51), prose.replace('x', "y"), word(20), prose.replace('x', "z")]
            };
            let rows = [row(), row()];
            let text = table(["A", "B", "C", "D", "E"], &rows);
            assert!(text.lines().all(|line| line.width() <= WIDTH), "{text}");
            for letter in ['y', 'z'] {
                assert_eq!(
                    text.matches(letter).count(),
                    rows.concat().concat().matches(letter).count()
                );
            }
        }
    }
}
