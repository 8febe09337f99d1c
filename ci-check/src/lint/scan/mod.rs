//! Finds the ways in which one file skips host key checks.
//!
//! Each reader cuts its format into scripts and settings. Text keeps its place in the file through
//! unquoting and expansion, so a finding points at where it was written.

mod arguments;
mod dockerfile;
mod keyscan;
mod kind;
mod lines;
mod loose;
mod makefile;
mod names;
mod setting;
mod shell;
mod strings;
mod template;
mod text;
mod variables;
mod yaml;

use std::collections::BTreeMap;
use std::ops::Range;

use keyscan::Keyscans;
pub use kind::Kind;
use text::Text;
use variables::Variables;

use super::rule::Rule;

const MOST_NESTING: usize = 200;
/// Scripts inside scripts are read again, and variables repeat text: this many times the file in all.
const MOST_REREADING: usize = 64;
const SPARE_BYTES: usize = 1 << 20;

pub struct Finding {
    pub rule: Rule,
    pub span: Range<usize>,
    pub message: String,
}

/// A part that did not parse. Unless that is fatal, it was read line by line instead.
pub struct Doubt {
    pub offset: usize,
    pub message: String,
    pub is_fatal: bool,
}

pub struct Scan {
    pub findings: Vec<Finding>,
    pub doubts: Vec<Doubt>,
}

struct Scanner<'a> {
    source: &'a str,
    findings: BTreeMap<(usize, Rule), Finding>,
    doubts: Vec<Doubt>,
    variables: Variables,
    keyscans: Keyscans,
    depth: usize,
    /// `None` once a limit is passed.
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
use pattern;

pub fn scan(kind: Kind, source: &str) -> Scan {
    let mut scanner = Scanner {
        source,
        findings: BTreeMap::new(),
        doubts: Vec::new(),
        variables: Variables::default(),
        keyscans: Keyscans::default(),
        depth: 0,
        budget: Some(source.len() * MOST_REREADING + SPARE_BYTES),
    };
    let text = Text::of_file(source);
    match kind {
        Kind::CiYaml | Kind::Yaml => scanner.yaml(&text, kind == Kind::CiYaml),
        Kind::PackageJson => scanner.package_json(&text),
        Kind::Shell => {
            let script = scanner.without_expressions(&text);
            scanner.script(&script);
        }
        _ if !is_relevant(source) => {}
        Kind::Makefile => scanner.makefile(&text),
        Kind::Dockerfile => scanner.dockerfile(&text),
        Kind::Settings => scanner.settings_file(&text),
        Kind::Template => scanner.template_file(&text),
        Kind::Strings => scanner.strings(&text),
        Kind::ForeignScript => scanner.loosely(&text),
        Kind::Batch => scanner.loosely(&text.replacing(";", " ")),
    }
    scanner.report_keyscans();
    Scan { findings: scanner.findings.into_values().collect(), doubts: scanner.doubts }
}

/// Whether any rule could match, however the words are quoted. Most text can be passed over.
fn is_relevant(text: &str) -> bool {
    let kept = text.bytes().filter(|byte| {
        !matches!(byte, b'"' | b'\'' | b'\\' | b'_' | b'-' | b' ' | b'\t' | b'\r' | b'\n')
    });
    let mut squeezed = Vec::with_capacity(text.len());
    squeezed.extend(kept.map(|byte| byte.to_ascii_lowercase()));
    squeezed.iter().enumerate().any(|(index, first)| {
        let stems: &[&[u8]] = match first {
            b'a' => &[b"autoconfirm", b"allowanyhosts", b"accepthostkey", b"acceptnewhostkey"],
            b'c' => &[b"continueconnecting"],
            b'd' => &[b"dbclient"],
            b'h' => &[
                b"hostkeycheck",
                b"hostkeyauto",
                b"hostkeydns",
                b"hostkeypolicy",
                b"hostkey=",
                b"hostauthentication",
            ],
            b'k' => &[b"knownhostsfile", b"knownhostscommand", b"keyscan"],
            b'l' => return squeezed[index..].strip_prefix(b"ln").is_some_and(links_to_null),
            b'p' => &[b"plink", b"pscp", b"psftp"],
            b's' => &[b"sftp://", b"scp://"],
            b'y' => &[b"yes/no"],
            _ => return false,
        };
        stems.iter().any(|stem| {
            squeezed.get(index + 1) == stem.get(1) && squeezed[index..].starts_with(stem)
        })
    })
}

/// Whether /dev/null follows the flags of `ln`, of which only letters are left.
fn links_to_null(squeezed: &[u8]) -> bool {
    let flags = squeezed.iter().take(64).take_while(|byte| byte.is_ascii_alphabetic()).count();
    squeezed[flags..].starts_with(b"/dev/null")
}

impl Scanner<'_> {
    fn report(&mut self, rule: Rule, span: Range<usize>, message: impl Into<String>) {
        let start = self.source.floor_char_boundary(span.start);
        let line = self.source[start..].bytes().take(span.len()).take_while(|byte| *byte != b'\n');
        let span = start..self.source.ceil_char_boundary(start + line.count());
        self.findings.entry((start, rule)).or_insert_with(|| Finding {
            rule,
            span,
            message: message.into(),
        });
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
            None => self.refuse(offset, format!("its scripts and variables expand to over {MOST_REREADING} times its size, which is the limit")),
        }
        self.budget.is_some()
    }

    /// Counts one level of nesting, which the caller gives back if this is true.
    fn descend(&mut self, offset: usize) -> bool {
        if self.depth >= MOST_NESTING {
            self.refuse(
                offset,
                format!("it is nested deeper than the limit of {MOST_NESTING} levels"),
            );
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
