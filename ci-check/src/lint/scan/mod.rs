//! Finds the ways in which one file skips host key checks.
//!
//! Each reader cuts its format into scripts and settings. Text keeps its place in the file through
//! unquoting and expansion, so a finding points at where it was written.

mod arguments;
mod dockerfile;
mod keyscan;
mod kind;
mod language;
mod lines;
mod loose;
mod makefile;
pub mod matrix;
mod named;
pub mod names;
mod program;
mod setting;
mod shared;
mod shell;
mod template;
pub mod text;
mod tools;
pub mod tree;
mod variables;
mod vocabulary;
mod yaml;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::path::PathBuf;

use keyscan::Keyscans;
pub use kind::Kind;
use language::Language;
use regex_lite::Regex;
pub use shared::SharedVariables;
pub use shell::syntax::{children, parse as parse_shell};
use text::Text;
pub use tools::{actions, unlisted};
use variables::Variables;
pub use vocabulary::concerns;
use vocabulary::is_relevant;

use super::rule::Rule;

const MOST_NESTING: usize = 200;
/// Scripts inside scripts are read again, and variables repeat text: this many times the file in
/// all.
const MOST_REREADING: usize = 64;
const SPARE_BYTES: usize = 1 << 20;

/// A place where a rule is broken. It becomes a finding unless an exception lifts it.
pub struct Violation {
    pub rule: Rule,
    pub span: Range<usize>,
    pub message: String,
    /// It is no finding if the repository holds any of these.
    pub void_if: Vec<Clue>,
}

/// Text that another file may hold.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Clue {
    /// It is in a script or a local action, whose path starts at the top of the repository.
    InFile {
        path: String,
        pattern: &'static str,
    },
    InAnyFile {
        globs: &'static [&'static str],
        pattern: &'static str,
    },
}

/// A part that did not parse. Unless that is fatal, it was read line by line instead.
pub struct Doubt {
    pub offset: usize,
    pub message: String,
    pub is_fatal: bool,
}

pub struct Scan {
    pub findings: Vec<Violation>,
    pub doubts: Vec<Doubt>,
    /// Findings in other files, by their real paths, whose variables this one uses.
    pub borrowed: Vec<(PathBuf, Violation)>,
}

impl Scan {
    pub fn add(&mut self, finding: Violation) {
        let place = (finding.span.start, finding.rule);
        if !self.findings.iter().any(|it| (it.span.start, it.rule) == place) {
            self.findings.push(finding);
        }
    }
}

struct Scanner<'a> {
    source: &'a str,
    findings: BTreeMap<(usize, Rule), Violation>,
    doubts: Vec<Doubt>,
    variables: Variables,
    shared: &'a SharedVariables,
    /// Where a keyscan from another file is used, and where it is written.
    borrowed: HashMap<usize, &'a (PathBuf, usize)>,
    /// The findings that rest on a setting's name alone, each with where its value ends.
    by_name: Vec<(Violation, usize)>,
    /// Where the values end that have been reported as an option of ssh.
    reported_values: HashSet<usize>,
    /// Where lftp is given an ssh that never asks, so that its answer does not matter.
    strict_lftp: BTreeSet<usize>,
    keyscans: Keyscans,
    depth: usize,
    /// How many more bytes may be read, or `None` once a limit is passed.
    budget: Option<usize>,
}

/// A regular expression that is compiled on first use.
macro_rules! pattern {
    ($pattern:literal) => {{
        static PATTERN: std::sync::LazyLock<regex_lite::Regex> = std::sync::LazyLock::new(|| {
            regex_lite::Regex::new($pattern).expect("a constant pattern")
        });
        &*PATTERN
    }};
}
pub(super) use pattern;

/// Builds the searches that nearly every run needs, and that all other threads would wait for.
pub fn warm_up() {
    concerns(Kind::CiYaml, "");
    is_relevant("");
}

pub fn scan(kind: Kind, source: &str, shared: &SharedVariables) -> Scan {
    let mut scanner = Scanner {
        source,
        findings: BTreeMap::new(),
        doubts: Vec::new(),
        variables: Variables::default(),
        shared,
        borrowed: HashMap::new(),
        by_name: Vec::new(),
        reported_values: HashSet::new(),
        strict_lftp: BTreeSet::new(),
        keyscans: Keyscans::default(),
        depth: 0,
        budget: Some(source.len() * MOST_REREADING + SPARE_BYTES),
    };
    let text = Text::of_file(source);
    match kind {
        Kind::CiYaml | Kind::Yaml => scanner.yaml(&text, kind),
        Kind::PackageJson => scanner.package_json(&text),
        Kind::Json => scanner.json(&text),
        Kind::Shell => {
            let script = scanner.without_expressions(&text);
            scanner.script(&script);
        }
        Kind::Makefile => scanner.makefile(&text),
        Kind::Dockerfile => scanner.dockerfile(&text),
        Kind::Settings => scanner.settings_file(&text),
        Kind::Template => scanner.template_file(&text),
        Kind::Program(language) => scanner.program(&text, language),
        Kind::ForeignScript => {
            let script = scanner.with_unsafe_variables(&text.replacing(" `\n", " "));
            scanner.loosely(&script);
        }
        Kind::Batch => {
            let script =
                scanner.with_unsafe_variables(&text.replacing(" ^\n", " ").replacing(";", " "));
            scanner.loosely(&script);
        }
        Kind::Other | Kind::Prose => {
            let text = scanner.without_expressions(&text.with_lines_joined());
            scanner.loosely(&text);
        }
    }
    scanner.finish()
}

impl Scanner<'_> {
    fn finish(mut self) -> Scan {
        self.report_keyscans();
        self.excuse_strict_lftp();
        // A variable that only feeds an option is reported once, at the option.
        for (finding, value_end) in std::mem::take(&mut self.by_name) {
            if !self.reported_values.contains(&value_end) {
                self.add(finding);
            }
        }
        let mut scan = Scan { findings: Vec::new(), doubts: self.doubts, borrowed: Vec::new() };
        for finding in self.findings.into_values() {
            let written_at = self.borrowed.get(&finding.span.start);
            match written_at.filter(|_| finding.rule == Rule::KeyscanTrusted) {
                Some((path, start)) => {
                    let span = *start..start + keyscan::PROGRAM.len();
                    scan.borrowed.push((path.clone(), Violation { span, ..finding }));
                }
                None => scan.findings.push(finding),
            }
        }
        scan
    }

    fn report(&mut self, rule: Rule, span: Range<usize>, message: impl Into<String>) {
        self.add(Violation { rule, span, message: message.into(), void_if: Vec::new() });
    }

    /// Each finding is at the group `at`, if the pattern has one.
    fn report_matches(&mut self, rule: Rule, text: &Text, pattern: &Regex, message: &str) {
        for found in pattern.captures_iter(text).filter_map(|it| it.name("at").or(it.get(0))) {
            self.report(rule, text.slice(found.range()).span(), message);
        }
    }

    fn add(&mut self, finding: Violation) {
        let start = self.source.floor_char_boundary(finding.span.start);
        let line =
            self.source[start..].bytes().take(finding.span.len()).take_while(|byte| *byte != b'\n');
        let span = start..self.source.ceil_char_boundary(start + line.count());
        self.findings.entry((start, finding.rule)).or_insert(Violation { span, ..finding });
    }

    fn doubt(&mut self, offset: usize, message: impl Into<String>, is_fatal: bool) {
        let offset = self.source.floor_char_boundary(offset);
        self.doubts.push(Doubt { offset, message: message.into(), is_fatal });
    }

    fn refuse(&mut self, offset: usize, message: String) {
        if self.budget.take().is_some() {
            self.doubt(offset, message, true);
        }
    }

    /// Whether `bytes` more may be read.
    fn afford(&mut self, offset: usize, bytes: usize) -> bool {
        match self.budget.and_then(|left| left.checked_sub(bytes)) {
            Some(left) => self.budget = Some(left),
            None => self.refuse(
                offset,
                format!(
                    "its scripts and variables expand to over {MOST_REREADING} times its size, \
                     which is the limit"
                ),
            ),
        }
        self.budget.is_some()
    }

    /// Counts one level of nesting, which the caller gives back if this is true.
    fn descend(&mut self, offset: usize) -> bool {
        if self.depth >= MOST_NESTING {
            let message = format!("it is nested deeper than the limit of {MOST_NESTING} levels");
            self.refuse(offset, message);
        }
        self.depth += usize::from(self.budget.is_some());
        self.budget.is_some()
    }

    /// Variables set inside are forgotten afterwards.
    fn scoped(&mut self, read: impl FnOnce(&mut Self)) {
        let mark = self.variables.mark();
        read(self);
        self.variables.undo_to(mark);
    }
}
