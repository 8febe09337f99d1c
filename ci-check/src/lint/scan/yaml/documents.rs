//! Getting a tree out of a YAML or JSON file, and what happens when there is none.

use super::{Place, Reader};
use crate::lint::scan::template::without_template_comments;
use crate::lint::scan::text::Text;
use crate::lint::scan::tree::{self, Error, Item};
use crate::lint::scan::vocabulary::{concerns, names_a_deployer};
use crate::lint::scan::{Kind, Language, Scanner, pattern};

const MOST_MENDINGS: usize = 32;

/// libyaml, which most tools use, lets a quoted or bracketed value go on at any indentation.
fn parse_leniently(text: &Text) -> Result<Vec<Item>, Error> {
    let mut result = tree::parse(text);
    let mut mended = None;
    for _ in 0..MOST_MENDINGS {
        let text = mended.as_ref().unwrap_or(text);
        let Some(error) =
            result.as_ref().err().filter(|it| it.message.starts_with("invalid indentation"))
        else {
            break;
        };
        let line_start = text[..error.index].rfind('\n').unwrap_or(0);
        let quoted =
            pattern!(r#"^(?s:"(?:\\.|[^"\\])*"|'(?:''|[^'])*')"#).find(&text[error.index..]);
        let (lines, width) = match quoted.filter(|_| error.message.contains("quoted")) {
            Some(value) => (error.index..error.index + value.end(), error.index - line_start),
            None => (line_start..line_start + 1, 8),
        };
        let breaks = text[lines.clone()].match_indices('\n').map(|(at, _)| lines.start + at + 1);
        let indented = text.substituted(breaks.map(|at| at..at), |at| {
            Text::made_up(&" ".repeat(width.min(200)), text.origin(at.start))
        });
        result = tree::parse(&indented);
        mended = Some(indented);
    }
    result
}

/// In a CI file, `${{ }}` and `${ }` are the CI system's own, and leave the YAML whole.
fn is_template(text: &str, is_ci: bool) -> bool {
    let has = |signs: &[&str]| signs.iter().any(|sign| text.contains(sign));
    has(&["{%", "<%", "{{-"])
        || (!is_ci && has(&["{{", "${", "%{"]))
        || text.lines().any(|line| line.trim_start().starts_with("{{"))
}

fn without_comment_lines(text: &str) -> String {
    text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with('#')).collect()
}

impl Scanner<'_> {
    /// `kind` is `Template` for YAML inside a string or another kind of file.
    pub(in crate::lint::scan) fn yaml(&mut self, text: &Text, kind: Kind) {
        let is_ci = kind == Kind::CiYaml;
        let parsed = parse_leniently(text).or_else(|error| {
            if error.is_limit || !is_template(text, is_ci) {
                return Err(error);
            }
            let text = self.without_interpolation(&without_template_comments(text));
            parse_leniently(&self.without_expressions(&text)).map_err(|_| error)
        });
        match parsed {
            Ok(documents) => {
                if is_ci && names_a_deployer(text) {
                    documents.iter().for_each(|document| self.deployers(document));
                }
                self.documents(text, &documents);
            }
            Err(error) if error.is_limit => self.refuse(error.offset, error.message),
            Err(_) if !concerns(kind, &without_comment_lines(text)) => {}
            Err(error) if kind == Kind::Template || is_template(text, is_ci) => {
                let message =
                    "this template is not YAML until it is filled in, so it was read line by line";
                self.doubt(error.offset, message, false);
                let text = self.without_expressions(&without_template_comments(text));
                self.loosely(&text);
            }
            Err(error) => {
                let message = format!("this does not parse as YAML ({})", error.message);
                self.doubt(error.offset, message, true);
                self.loosely(text);
            }
        }
    }

    fn documents(&mut self, text: &Text, documents: &[Item]) {
        let mut reader = Reader::new(self, text);
        documents.iter().for_each(|document| reader.item(document, Place::default()));
    }

    pub(in crate::lint::scan) fn json(&mut self, text: &Text) {
        match parse_json(text) {
            Some(documents) => {
                self.library_defaults(text, Language::JavaScript);
                self.documents(text, &documents);
            }
            // Many tools allow comments, and any JSON is JavaScript.
            None => self.program(text, Language::JavaScript),
        }
    }

    pub(in crate::lint::scan) fn package_json(&mut self, text: &Text) {
        if let Err(error) = serde_json::from_str::<serde::de::IgnoredAny>(text) {
            self.doubt(0, format!("this does not parse as JSON ({error})"), true);
        }
        let Some(documents) = parse_json(text) else { return self.loosely(text) };
        let sections = documents.iter().flat_map(|it| ["scripts", "config"].map(|key| it.get(key)));
        // A script's name is no key with a meaning, even if it is `description`.
        let scripts: Vec<_> =
            sections.flatten().flat_map(Item::entries).map(|(_, script)| script.clone()).collect();
        self.documents(text, &scripts);
    }
}

/// JSON is YAML, whose parser keeps positions.
fn parse_json(text: &Text) -> Option<Vec<Item>> {
    serde_json::from_str::<serde::de::IgnoredAny>(text).ok()?;
    tree::parse(&text.replacing("\t", " ")).ok()
}
