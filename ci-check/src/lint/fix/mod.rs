//! `ci-check lint --fix`: rewrites what it safely can, so that it uses pins or stops.
//!
//! Every rewritten file is linted again, and is kept only if it is better in each respect.

mod action;
mod advice;
mod callers;
mod edit;
mod hosts;
mod job;
mod layout;
mod plain;
mod save;
mod script;
mod secret;
mod setting;
mod variables;
mod workflow;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use rayon::prelude::*;

use self::advice::Obstacle;
use self::callers::Callers;
use self::edit::Edit;
use super::file::File;
use super::read;
use super::report::{Finding, Report};
use super::repository::Repository;
use super::rule::Rule;
use super::scan::Kind;
use crate::console::tell;
use crate::outcome::Unusable;

/// ssh takes an option's first value, so mending one can uncover the next.
const MOST_ROUNDS: usize = 4;

/// Lints one text, with the exceptions that apply to its file.
pub type Lint<'a> = &'a (dyn Fn(&File, Kind, &str) -> Report + Sync);

struct Source<'f> {
    file: &'f File,
    kind: Kind,
    runs_elsewhere: bool,
    before: String,
    text: String,
    /// The hosts that a mended script names.
    hosts: BTreeSet<String>,
    /// Each is a line in the file as the user will find it, and why it was left alone.
    left: Vec<(usize, Obstacle)>,
}

/// One round's work on one file.
struct Mending {
    edits: Vec<Edit>,
    left: Vec<(usize, Obstacle)>,
}

/// What there is to say once the remaining findings have been printed.
pub struct Fixed {
    summary: String,
    /// These mended workflows get their secrets from others.
    reusable: Vec<String>,
    left: BTreeMap<Obstacle, Vec<String>>,
    wanted: Option<BTreeMap<secret::Secret, BTreeSet<String>>>,
    hosts: BTreeSet<String>,
}

impl Mending {
    fn of(
        findings: &[Finding],
        mut mend: impl FnMut(&Finding) -> Result<Vec<Edit>, Obstacle>,
    ) -> Self {
        let mut mending = Self { edits: Vec::new(), left: Vec::new() };
        for finding in findings.iter().filter(|it| Rule::named(it.topic.id).is_ok()) {
            match mend(finding) {
                Ok(edits) => mending.edits.extend(edits),
                Err(obstacle) => mending.left.push((finding.position.line, obstacle)),
            }
        }
        mending
    }
}

fn is_for_ansible(source: &Source) -> bool {
    let is_script = matches!(source.kind, Kind::Shell | Kind::Makefile);
    let names_it = |text: &str| text.to_ascii_lowercase().contains("ansible");
    !is_script && (names_it(&source.file.path.to_string_lossy()) || names_it(&source.before))
}

/// Whether nothing in `after` is new.
fn is_no_worse(before: &Report, after: &Report) -> bool {
    let count = |report: &Report, id| report.findings.iter().filter(|it| it.topic.id == id).count();
    let rules: BTreeSet<_> = after.findings.iter().map(|it| it.topic.id).collect();
    after.is_complete()
        && after.problems.len() <= before.problems.len()
        && rules.into_iter().all(|id| count(after, id) <= count(before, id))
}

impl<'f> Source<'f> {
    fn read(file: &'f File) -> Option<Self> {
        let (kind, text) = read::whole(file)?;
        let (hosts, left) = Default::default();
        Some(Self { file, kind, runs_elsewhere: false, before: text.clone(), text, hosts, left })
    }

    fn is_workflow(&self) -> bool {
        self.kind.is_yaml()
            && self.text.lines().any(|line| line.starts_with("jobs:"))
            && ["runs-on", "uses:"].iter().any(|word| self.text.contains(word))
    }

    fn is_changed(&self) -> bool {
        self.text != self.before
    }

    fn mend(&mut self, lint: Lint, callers: &Callers, is_dry_run: bool) {
        let first = lint(self.file, self.kind, &self.text);
        let mut later = None;
        for round in 0..MOST_ROUNDS {
            let findings = &later.as_ref().unwrap_or(&first).findings;
            let Mending { edits, left } = match self.is_workflow() {
                true => workflow::mend(&self.text, findings, callers),
                false if findings.is_empty() || self.runs_elsewhere => {
                    Mending::of(findings, |_| Err(Obstacle::RunsElsewhere))
                }
                false => plain::mend(self, findings),
            };
            if round == 0 || !is_dry_run {
                self.left = left;
            }
            if edits.is_empty() {
                break;
            }
            self.text = edit::apply(&self.text, edits);
            later = Some(lint(self.file, self.kind, &self.text));
        }
        let Some(last) = later else { return };
        let obstacle = match save::holds(self.file, &self.before) {
            true => (!is_no_worse(&first, &last)).then_some(Obstacle::WouldBreak),
            false => Some(Obstacle::NotUtf8),
        };
        if let Some(obstacle) = obstacle {
            self.text = self.before.clone();
            self.left = Mending::of(&first.findings, |_| Err(obstacle.clone())).left;
        } else if !self.is_workflow() {
            self.hosts = plain::hosts(self);
        }
    }
}

/// All of the repository's workflows, as they are after the fix.
fn workflow_texts(repository: &Repository, mended: &[Source]) -> Vec<String> {
    let listed = fs::read_dir(repository.top.join(".github/workflows")).into_iter().flatten();
    let paths = listed.flatten().map(|entry| entry.path());
    let at_hand: BTreeSet<_> = mended.iter().map(|it| &it.file.real_path).collect();
    let others = paths.filter(|path| !at_hand.contains(path));
    let others = others.filter_map(|path| read::text(&path).ok());
    others.chain(mended.iter().map(|it| it.text.clone())).collect()
}

pub fn run(
    files: &[File],
    repository: &Repository,
    lint: Lint,
    is_dry_run: bool,
) -> Result<Fixed, Unusable> {
    // A link's target is mended under its own name, if it is in the repository.
    let files = files.par_iter().filter(|file| file.is_named || !file.path.is_symlink());
    let (mut workflows, mut others): (Vec<_>, Vec<_>) =
        files.filter_map(Source::read).partition(Source::is_workflow);
    let shipped = callers::shipped(workflows.iter().chain(&others));
    for source in others.iter_mut().filter(|it| it.kind == Kind::Shell) {
        source.runs_elsewhere =
            source.file.path.file_name().is_some_and(|it| shipped.contains(&*it.to_string_lossy()));
    }
    others.par_iter_mut().for_each(|it| it.mend(lint, &Callers::default(), is_dry_run));
    let callers = Callers::of(&others);
    workflows.par_iter_mut().for_each(|it| it.mend(lint, &callers, is_dry_run));

    let all = || workflows.iter().chain(&others);
    let changed: Vec<_> = all().filter(|it| it.is_changed()).collect();
    for Source { file, before, text, .. } in &changed {
        if is_dry_run { save::show_diff(file, before, text) } else { save::write(file, text) }?;
    }
    let mut left = BTreeMap::<_, Vec<_>>::new();
    for (source, (line, obstacle)) in
        all().flat_map(|it| it.left.iter().map(move |left| (it, left)))
    {
        left.entry(obstacle.clone())
            .or_default()
            .push(format!("{}:{line}", source.file.path.display()));
    }
    left.values_mut().for_each(Vec::dedup);
    let names: Vec<_> = changed.iter().map(|it| it.file.path.display().to_string()).collect();
    let summary = match (names.is_empty(), is_dry_run) {
        (true, _) => "No file was changed.".into(),
        (false, true) => format!("Without --dry-run, this mends {}", names.join(", ")),
        (false, false) => format!("Mended {}", names.join(", ")),
    };
    let reusable =
        changed.iter().filter(|it| it.is_workflow() && it.text.contains("workflow_call"));
    let reusable = reusable.map(|it| it.file.path.display().to_string()).collect();
    let texts = (!changed.is_empty()).then(|| workflow_texts(repository, &workflows));
    let wanted = texts.map(|texts| secret::wanted_in(texts.iter().map(String::as_str)));
    Ok(Fixed {
        summary,
        reusable,
        left,
        wanted,
        hosts: all().flat_map(|it| it.hosts.clone()).collect(),
    })
}

impl Fixed {
    pub fn tell(&self) {
        tell(&self.summary);
        for path in &self.reusable {
            tell(format_args!(
                "hint: what calls {path} must pass it the new secrets, or have `secrets: inherit`"
            ));
        }
        advice::tell_left_alone(&self.left);
        self.wanted.iter().for_each(|wanted| advice::tell_pin_commands(wanted, &self.hosts));
    }
}
