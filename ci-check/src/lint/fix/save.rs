//! Writing a mended file, or showing what would change in it.

use std::fs;
use std::io::{self, Write};

use similar::TextDiff;

use crate::console::{self, one_line};
use crate::files;
use crate::lint::file::File;
use crate::outcome::Unusable;

const BOM: &[u8] = "\u{feff}".as_bytes();

/// Whether the text is all that the file holds, byte for byte, after any BOM.
pub fn holds(file: &File, text: &str) -> bool {
    fs::read(&file.path)
        .is_ok_and(|bytes| bytes.strip_prefix(BOM).unwrap_or(&bytes) == text.as_bytes())
}

/// The file changes atomically, and keeps its mode and its BOM.
pub fn write(file: &File, text: &str) -> Result<(), Unusable> {
    let replace = || -> io::Result<()> {
        let bom = if fs::read(&file.path)?.starts_with(BOM) { BOM } else { &[] };
        files::rewrite(&file.path, &[bom, text.as_bytes()].concat())
    };
    let hint = "make its folder writable, and run this again";
    replace().map_err(Unusable::cannot(format!("write {}", file.path.display()), hint))
}

pub fn show_diff(file: &File, before: &str, after: &str) -> Result<(), Unusable> {
    let path = file.path_in_repository.as_deref().unwrap_or(&file.path).display();
    let (old, new) = (one_line(format_args!("a/{path}")), one_line(format_args!("b/{path}")));
    let diff = TextDiff::from_lines(before, after).unified_diff().header(&old, &new).to_string();
    let shown = |line: &str| {
        let line = line.split('\t').map(one_line).collect::<Vec<_>>().join("\t");
        // A runner obeys a line that starts with `::`, after any spaces.
        if line.trim_start().starts_with("::") { line.replacen("::", ": :", 1) } else { line }
    };
    console::print(|out| diff.lines().try_for_each(|line| writeln!(out, "{}", shown(line))))
        .map_err(Unusable::cannot("write the diff", "check where stdout goes"))
}
