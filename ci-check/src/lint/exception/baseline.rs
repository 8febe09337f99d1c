//! ci-check-baseline.toml: the findings that a repository had when it took up the gate.

use std::collections::{HashMap, HashSet};
use std::fs;

use serde::Deserialize;
use toml::{Spanned, Value};

use super::stored::{Stored, VERSION};
use crate::console::tell;
use crate::lint::discover::Selection;
use crate::lint::file::BASELINE;
use crate::lint::report::{Finding, Hit, Report};
use crate::lint::repository::Repository;
use crate::lint::rule::{Rule, STALE};
use crate::outcome::Unusable;

const HEADER: &str =
    "# Findings that ci-check lets stand. Delete a line when you have fixed its finding.\n";

#[derive(Default, Deserialize)]
struct Document {
    findings: Vec<Spanned<KnownFinding>>,
}

/// An entry excuses one finding. Equal findings need an entry each.
#[derive(Clone, Deserialize, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct KnownFinding {
    path: String,
    rule: String,
    fingerprint: String,
}

pub struct Baseline<'a> {
    repository: &'a Repository,
    stored: Option<Stored>,
    entries: Vec<Spanned<KnownFinding>>,
}

impl<'a> Baseline<'a> {
    pub fn load(repository: &'a Repository) -> Result<Self, Unusable> {
        let stored = Stored::read(repository, BASELINE)?;
        let hint = "restore it from Git; or delete it, and run: ci-check lint --write-baseline";
        let document = stored.as_ref().map(|it| it.parse::<Document>(hint)).transpose()?;
        Ok(Self { repository, stored, entries: document.unwrap_or_default().findings })
    }

    /// A faulty exception is mended, and never recorded.
    fn entry_for(&self, finding: &Finding) -> Option<KnownFinding> {
        Some(KnownFinding {
            path: self.repository.path_of(&finding.file)?.to_string_lossy().into_owned(),
            rule: Rule::named(finding.topic.id).ok()?.id().into(),
            fingerprint: finding.fingerprint.clone(),
        })
    }

    /// Tells whether this run has seen all of an entry's file.
    fn judge(&self, selection: &Selection, report: &Report) -> impl Fn(&KnownFinding) -> bool {
        let unread = report.problems.iter().filter(|it| it.position.is_none() || it.is_error());
        let unread: HashSet<_> = unread.filter_map(|it| it.path.canonicalize().ok()).collect();
        move |entry| {
            let path = self.repository.top.join(&entry.path);
            selection.covers(&path) && !unread.contains(&path)
        }
    }

    /// Keeps the entries of the files that this run has not seen.
    pub fn write(
        repository: &'a Repository,
        selection: &Selection,
        report: &Report,
    ) -> Result<(), Unusable> {
        let old = Self::load(repository)?;
        let was_checked = old.judge(selection, report);
        let found: Vec<_> = report.findings.iter().filter_map(|it| old.entry_for(it)).collect();
        let is_new: HashSet<_> = found.iter().collect();
        let entries = old.entries.iter().map(Spanned::get_ref);
        let kept = entries.filter(|it| !was_checked(it) && !is_new.contains(it));
        let mut entries: Vec<_> = kept.chain(&found).collect();
        entries.sort();

        let lines = entries.iter().map(|it| {
            let [path, rule, fingerprint] = [&*it.path, &it.rule, &it.fingerprint].map(Value::from);
            format!("  {{ path = {path}, rule = {rule}, fingerprint = {fingerprint} }},\n")
        });
        let text =
            format!("{HEADER}version = {VERSION}\nfindings = [\n{}]\n", lines.collect::<String>());
        let file = repository.file(BASELINE);
        let path = file.path.display();
        fs::write(&file.real_path, text)
            .map_err(Unusable::cannot(format!("write {path}"), "check the folder's permissions"))?;
        tell(format_args!("Wrote {path}. Commit it, and later runs fail only on new findings."));
        Ok(())
    }

    /// Lifts the findings that it holds, and reports the entries whose findings are gone.
    pub fn apply(&self, selection: &Selection, report: &mut Report) {
        let Some(Stored { file, text }) = &self.stored else { return };
        let mut unused = HashMap::<&KnownFinding, Vec<_>>::new();
        for entry in self.entries.iter().rev() {
            unused.entry(entry.get_ref()).or_default().push(entry.span());
        }
        let before = report.findings.len();
        report.findings.retain(|finding| {
            self.entry_for(finding).and_then(|entry| unused.get_mut(&entry)?.pop()).is_none()
        });
        report.in_baseline = before - report.findings.len();

        let was_checked = self.judge(selection, report);
        let mut stale = Vec::new();
        for (entry, spans) in unused.into_iter().filter(|(entry, _)| was_checked(entry)) {
            let message = format!("{} no longer has this {} finding", entry.path, entry.rule);
            let hit = |span| Hit { topic: STALE, span, message: message.clone() };
            stale.extend(spans.into_iter().map(hit));
        }
        stale.sort_by_key(|hit| hit.span.start);
        drop(was_checked);
        report.findings.extend(Finding::all_in(file, text, stale));
    }
}
