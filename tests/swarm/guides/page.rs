//! A page's `console` blocks: each command is run, and must print what the page shows below it.
//!
//! A line `...` on the page stands for any output. With `UPDATE_DOCS=1`, output that no longer fits
//! is written into the page.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{env, fs};

use regex_lite::Regex;

use super::terminal::Terminal;
use crate::support::masked;

const ELLIPSIS: &str = "...";

pub struct Page {
    path: PathBuf,
    lines: Vec<String>,
    /// The first line that has not been run.
    position: usize,
}

fn words(text: &str) -> String {
    masked(text).split_whitespace().map(|word| format!(" {word}")).collect()
}

/// Line breaks do not count, since a path or a name of another length moves them.
fn fits(shown: &[String], printed: &str) -> bool {
    let parts = shown
        .split(|line| line.trim() == ELLIPSIS)
        .map(|part| regex_lite::escape(&words(&part.join("\n"))));
    let pattern = format!("^{}$", parts.collect::<Vec<_>>().join(".*"));
    Regex::new(&pattern).unwrap().is_match(&words(printed))
}

/// Hides the progress lines, since the machine's speed decides which waits get one.
fn without_progress(printed: &str) -> Vec<String> {
    let progress = Regex::new(r"(?m)(^ *\d+\.\ds .*\n( {4,}[^ \d].*\n)*)+").unwrap();
    progress.replace_all(printed, "...\n").lines().map(|line| line.trim_end().to_owned()).collect()
}

impl Page {
    pub fn open(path: &str) -> Self {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
        let lines = fs::read_to_string(&path).unwrap().lines().map(String::from).collect();
        Self { path, lines, position: 0 }
    }

    /// The next command, and the lines of its output.
    fn next(&self) -> Option<(String, Range<usize>)> {
        let find = |from: usize, is_it: fn(&str) -> bool| {
            Some(from + self.lines[from..].iter().position(|line| is_it(line))?)
        };
        let first = find(self.position, |line| line.starts_with("$ "))?;
        let last = find(first, |line| !line.ends_with('\\'))?;
        let end = find(last + 1, |line| line.starts_with("$ ") || line == "```")?;
        Some((self.lines[first..=last].join("\n")[2..].to_owned(), last + 1..end))
    }

    fn line_of(&self, heading: &str) -> usize {
        let is_it = |line: &String| {
            line.starts_with('#') && line.trim_start_matches(['#', ' ']).starts_with(heading)
        };
        let found = self.lines.iter().position(is_it);
        found.unwrap_or_else(|| panic!("{:?} has no heading {heading:?}", self.path))
    }

    pub fn skip_to(&mut self, heading: &str) {
        self.position = self.line_of(heading);
    }

    /// Runs the commands up to the heading that starts with `heading`. Returns what the last one
    /// printed.
    pub fn follow_to(&mut self, heading: &str, terminal: &Terminal) -> String {
        let mut printed = String::new();
        while self.next().is_some_and(|(_, output)| output.start <= self.line_of(heading)) {
            printed = self.run_next(terminal);
        }
        printed
    }

    pub fn follow(mut self, terminal: &Terminal) {
        assert!(self.next().is_some(), "{:?} has no further command", self.path);
        while self.next().is_some() {
            self.run_next(terminal);
        }
    }

    /// The first block in this language that follows the commands run so far.
    pub fn block(&self, language: &str) -> String {
        let opening = format!("```{language}");
        let rest = self.lines[self.position..].iter().skip_while(|line| **line != opening).skip(1);
        let block: String =
            rest.take_while(|line| *line != "```").map(|line| format!("{line}\n")).collect();
        assert!(!block.is_empty(), "{:?} has no further {language} block", self.path);
        block
    }

    pub fn skip_next(&mut self) {
        self.position = self.next().unwrap().1.start;
    }

    fn run_next(&mut self, terminal: &Terminal) -> String {
        let (command, _) = self.next().unwrap();
        let (has_succeeded, printed) = terminal.run(&command);
        println!("$ {command}\n{printed}");
        let is_fault = |line: &str| {
            ["error", "WARNING ", "CRITICAL "].iter().any(|sign| line.starts_with(sign))
        };
        let shown = self.check_next(&printed);
        assert!(has_succeeded || shown.lines().any(is_fault), "`{command}` has failed");
        printed
    }

    /// Takes `printed` for the output of the next command. Returns what the page showed for it.
    pub fn check_next(&mut self, printed: &str) -> String {
        let (command, output) = self.next().unwrap();
        self.position = output.start;
        let shown = self.lines[output.clone()].join("\n");
        if fits(&self.lines[output.clone()], printed) {
            return shown;
        }
        assert!(
            env::var_os("UPDATE_DOCS").is_some(),
            "{:?} shows other output for `{command}`\nhint: run this test with UPDATE_DOCS=1, and \
             read the diff",
            self.path
        );
        self.lines.splice(output, without_progress(printed));
        fs::write(&self.path, self.lines.join("\n") + "\n").unwrap();
        shown
    }
}

#[test]
fn only_an_ellipsis_or_a_volatile_value_hides_a_difference() {
    let fits =
        |shown: &str, printed| fits(&shown.lines().map(String::from).collect::<Vec<_>>(), printed);
    assert!(fits("a 1.5 s\n...\nd", "a 20.0 s\nb\nc\nd\n"));
    assert!(!fits("a\nd", "a\nb\nd\n"));
    assert!(!fits("a\n...\nd", "a\nb\nd\ne\n"));
    assert!(!fits("", "a\n"));
}
