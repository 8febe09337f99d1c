//! `ci-check lint`: finds the places where host-key checking is switched off.

mod discover;
mod exception;
mod file;
mod fix;
mod keyword;
mod output;
mod position;
mod problem;
mod read;
mod report;
mod repository;
mod rule;
mod scan;

use std::path::PathBuf;

use rayon::prelude::*;

use self::exception::{Baseline, Config, Policy};
use self::file::File;
use self::position::Cursor;
use self::problem::{Level, Problem};
use self::read::Reading;
use self::report::{Finding, Report};
use self::repository::Repository;
pub use self::scan::actions::{Form, pinning};
use self::scan::{Kind, Scan, SharedVariables};
use crate::arguments::lint::Options;
use crate::outcome::{Outcome, Unusable};

pub fn run(paths: &[PathBuf], options: &Options) -> Result<Outcome, Unusable> {
    // With this thread in the pool, a short run saves starting one and waking it at each step.
    let _ = rayon::ThreadPoolBuilder::new().use_current_thread().build_global();
    rayon::spawn(scan::warm_up);
    let repository = Repository::around(paths.first());
    let paths = if paths.is_empty() { std::slice::from_ref(&repository.shown) } else { paths };
    let mut selection = discover::Selection::new(paths, &options.exclude)?;
    let (mut files, problems) = selection.files();

    let config = (!options.no_exceptions).then(|| Config::load(&repository)).transpose()?;
    let policy = if config.is_some() { Policy::as_of_today() } else { Policy::Forbid };
    let excluded = files.extract_if(.., |file| config.iter().any(|it| it.excludes(file)));
    selection.left_out = excluded.map(|file| file.real_path).collect();
    let without_allowed = |mut report: Report| {
        report.findings.retain(|finding| !config.iter().any(|it| it.allows(finding)));
        report
    };
    let lint_text = |file: &File, kind, text: &str| {
        let scan = scan::scan(kind, text, &SharedVariables::of(&[]));
        without_allowed(judge(Scanned { file, kind, text: text.into(), scan }, &repository, policy))
    };
    let fixed = options.fix.then(|| fix::run(&files, &repository, &lint_text, options.dry_run));
    let fixed = fixed.transpose()?;

    let mut report = without_allowed(check(&files, problems, &repository, policy));
    if options.no_exceptions {
        report.findings.extend(exception::forbid_files(&repository)?);
    } else {
        if options.write_baseline {
            Baseline::write(&repository, &selection, &report)?;
        }
        Baseline::load(&repository)?.apply(&selection, &mut report);
    }
    if report.files_checked == 0 && report.is_complete() {
        report.problems.push(Problem::error(
            &paths[0],
            "nothing to check: found no CI file, script, program or config",
            "run this in a checked-out repository, or name the files: ci-check lint PATH",
        ));
    }

    // In a dry run, stdout holds the diff alone.
    output::print(&report, Some(options.format()).filter(|_| !options.dry_run))
        .map_err(Unusable::cannot("write the report", "check where stdout goes"))?;
    fixed.inspect(fix::Fixed::tell);
    Ok(match (report.is_complete(), report.findings.is_empty()) {
        (false, _) => Outcome::Incomplete,
        (true, false) => Outcome::Failed,
        (true, true) => Outcome::Passed,
    })
}

struct Scanned<'a> {
    file: &'a File,
    kind: Kind,
    text: String,
    scan: Scan,
}

fn check(
    files: &[File],
    problems: Vec<Problem>,
    repository: &Repository,
    policy: Policy,
) -> Report {
    let shared = shared_variables(files);
    let scan_one = |file| {
        Ok(match read::source(file, &shared)? {
            Reading::Concerns(kind, text) => {
                let scan = scan::scan(kind, &text, &shared);
                (
                    usize::from(kind != Kind::Prose),
                    Some(Box::new(Scanned { file, kind, text, scan })),
                )
            }
            Reading::Unconcerned => (1, None),
            Reading::Skipped => (0, None),
        })
    };
    let (mut report, mut scanned) = (Report { problems, ..Report::default() }, Vec::new());
    for result in files.par_iter().map(scan_one).collect::<Vec<Result<_, Problem>>>() {
        match result {
            Ok((count, one)) => {
                report.files_checked += count;
                scanned.extend(one.map(|one| *one));
            }
            Err(problem) => report.problems.push(problem),
        }
    }
    let documents = scanned.iter().filter(|one| one.kind == Kind::Prose);
    let used = repository.named_in_code(documents.map(|one| one.file).collect());
    scanned.retain(|one| one.kind != Kind::Prose || used.contains(&one.file.real_path));
    report.files_checked += used.len();
    // A keyscan that one file stores and another runs is reported where it is written.
    let borrowed: Vec<_> =
        scanned.iter_mut().flat_map(|one| one.scan.borrowed.split_off(0)).collect();
    for (real_path, finding) in borrowed {
        if let Ok(index) = scanned
            .binary_search_by_key(&real_path.as_os_str(), |one| one.file.real_path.as_os_str())
        {
            scanned[index].scan.add(finding);
        }
    }
    let parts: Vec<_> = scanned.into_par_iter().map(|one| judge(one, repository, policy)).collect();
    for part in parts {
        report.files_checked -= usize::from(!part.is_complete());
        report.findings.extend(part.findings);
        report.problems.extend(part.problems);
    }
    report
}

fn shared_variables(files: &[File]) -> SharedVariables {
    let holders =
        files.par_iter().filter(|file| SharedVariables::are_held_by(file.name_for_kind()));
    let texts: Vec<_> =
        holders.filter_map(|file| Some((&*file.real_path, read::text(&file.path).ok()?))).collect();
    SharedVariables::of(&texts)
}

fn judge(scanned: Scanned, repository: &Repository, policy: Policy) -> Report {
    let Scanned { file, kind, ref text, mut scan } = scanned;
    scan.findings.retain(|finding| !finding.void_if.iter().any(|clue| repository.has(clue)));
    scan.doubts.sort_by_key(|doubt| doubt.offset);
    let is_complete = !scan.doubts.iter().any(|doubt| doubt.is_fatal);

    let mut cursor = Cursor::new(text);
    let problems = scan.doubts.into_iter().map(|doubt| {
        let (level, hint) = if doubt.is_fatal {
            (Level::Error, "correct the file, or leave it out with --exclude")
        } else {
            (Level::Warning, "look over this place yourself, or simplify it")
        };
        let position = Some(cursor.advance_to(doubt.offset));
        Problem { level, path: file.path.clone(), position, message: doubt.message, hint }
    });
    let problems = problems.collect();
    let hits = exception::apply(text, kind.is_yaml(), scan.findings, policy, is_complete);
    Report { findings: Finding::all_in(file, text, hits), problems, ..Report::default() }
}
