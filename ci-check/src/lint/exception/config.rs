//! ci-check.toml: the files to leave out, and the rules allowed for a path.

use ignore::gitignore::Gitignore;
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;

use super::stored::Stored;
use crate::lint::discover;
use crate::lint::file::{CONFIG, File};
use crate::lint::report::Finding;
use crate::lint::repository::Repository;
use crate::lint::rule::Rule;
use crate::outcome::Unusable;

const HINT: &str = "ci-check.toml holds `exclude = [PATTERN]`, and `[[allow]]` tables with \
                    `paths`, `rules` and `reason`";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(rename = "version")]
    _version: Option<IgnoredAny>,
    exclude: Option<Spanned<Vec<String>>>,
    #[serde(default)]
    allow: Vec<Allowance>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Allowance {
    paths: Spanned<Vec<String>>,
    rules: Vec<Spanned<String>>,
    reason: Spanned<String>,
}

pub struct Config<'a> {
    repository: &'a Repository,
    excluded: Option<Gitignore>,
    allowed: Vec<(Gitignore, Vec<Rule>)>,
}

impl<'a> Config<'a> {
    pub fn load(repository: &'a Repository) -> Result<Self, Unusable> {
        let mut config = Self { repository, excluded: None, allowed: Vec::new() };
        let Some(stored) = Stored::read(repository, CONFIG)? else { return Ok(config) };
        let document: Document = stored.parse(HINT)?;
        let patterns = |lines: &Spanned<Vec<String>>| {
            let hint = "write the pattern as in .gitignore, such as \"vendor/\"";
            discover::patterns(lines.get_ref()).map_err(|why| stored.fault(lines.span(), why, hint))
        };
        let rule = |id: &Spanned<String>| {
            Rule::named(id.get_ref()).map_err(|unknown| {
                stored.fault(id.span(), format!("this names {unknown}"), "correct the rule's name")
            })
        };
        config.excluded = document.exclude.as_ref().map(patterns).transpose()?;
        for Allowance { paths, rules, reason } in &document.allow {
            if reason.get_ref().trim().is_empty() {
                let hint = "say why these files may skip the check";
                return Err(stored.fault(reason.span(), "the reason is empty", hint));
            }
            let paths = patterns(paths)?;
            config.allowed.push((paths, rules.iter().map(rule).collect::<Result<_, _>>()?));
        }
        Ok(config)
    }

    fn matches(&self, patterns: &Gitignore, file: &File) -> bool {
        self.repository.path_of(file).is_some_and(|path| discover::matches(patterns, path))
    }

    pub fn excludes(&self, file: &File) -> bool {
        !file.is_named && self.excluded.as_ref().is_some_and(|it| self.matches(it, file))
    }

    pub fn allows(&self, finding: &Finding) -> bool {
        self.allowed.iter().any(|(paths, rules)| {
            rules.iter().any(|rule| rule.id() == finding.topic.id)
                && self.matches(paths, &finding.file)
        })
    }
}
