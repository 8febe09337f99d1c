//! Which files to look at.

use std::collections::HashSet;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use ignore::WalkBuilder;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::file::{File, is_top};
use super::problem::Problem;
use crate::outcome::Unusable;

/// Reads the lines as `.gitignore` patterns.
pub fn patterns(lines: &[String]) -> Result<Gitignore, ignore::Error> {
    let mut builder = GitignoreBuilder::new(".");
    for pattern in lines {
        builder.add_line(None, pattern.strip_prefix("./").unwrap_or(pattern))?;
    }
    builder.build()
}

pub fn matches(patterns: &Gitignore, path_from_top: &Path) -> bool {
    patterns.matched_path_or_any_parents(path_from_top, false).is_ignore()
}

/// What the command line asks to have checked.
pub struct Selection {
    places: Vec<(PathBuf, io::Result<Place>)>,
    excluded: Gitignore,
    /// The real paths of the files that ci-check.toml excludes.
    pub left_out: HashSet<PathBuf>,
}

struct Place {
    real_path: PathBuf,
    is_folder: bool,
    repository: Option<PathBuf>,
}

impl Place {
    fn of(path: &Path) -> io::Result<Self> {
        let is_folder = path.metadata()?.is_dir();
        let real_path = if is_folder { path.canonicalize()? } else { locate_file(path)? };
        let repository = real_path.ancestors().find(|folder| is_top(folder)).map(Path::to_owned);
        Ok(Self { real_path, is_folder, repository })
    }

    fn top(&self) -> &Path {
        self.repository.as_deref().unwrap_or(&self.real_path)
    }
}

impl Selection {
    pub fn new(paths: &[PathBuf], exclude: &[String]) -> Result<Self, Unusable> {
        let excluded = patterns(exclude).map_err(|error| {
            Unusable::new(error, "--exclude takes a pattern as in .gitignore, such as 'vendor/'")
        })?;
        let places = paths.iter().map(|path| (path.clone(), Place::of(path))).collect();
        Ok(Self { places, excluded, left_out: HashSet::new() })
    }

    /// Whether a file there would be checked, if it existed.
    pub fn covers(&self, real_path: &Path) -> bool {
        !self.left_out.contains(real_path)
            && self.places.iter().filter_map(|(_, place)| place.as_ref().ok()).any(|place| {
                real_path == place.real_path
                    || (real_path.starts_with(&place.real_path)
                        && real_path
                            .strip_prefix(place.top())
                            .is_ok_and(|path| !matches(&self.excluded, path)))
            })
    }

    /// Lists each file once, in the byte order of their real paths.
    pub fn files(&self) -> (Vec<File>, Vec<Problem>) {
        let (mut files, mut problems) = (Vec::new(), Vec::new());
        for (path, place) in &self.places {
            match place {
                Ok(place) => files.extend(self.files_of(path, place, &mut problems)),
                Err(error) => problems.push(Problem::unreadable(
                    path,
                    error,
                    "check the path and its permissions",
                )),
            }
        }
        files.sort_by(|a, b| {
            a.real_path.as_os_str().cmp(b.real_path.as_os_str()).then(b.is_named.cmp(&a.is_named))
        });
        files.dedup_by(|a, b| a.real_path.as_os_str() == b.real_path.as_os_str());
        (files, problems)
    }

    fn files_of(&self, path: &Path, place: &Place, problems: &mut Vec<Problem>) -> Vec<File> {
        let shown: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
        let from_top = place.real_path.strip_prefix(place.top()).unwrap_or(Path::new(""));
        let in_repository = |path| place.repository.is_some().then_some(path);
        if !place.is_folder {
            return vec![File {
                path: shown,
                real_path: place.real_path.clone(),
                path_in_repository: in_repository(from_top.to_owned()),
                is_named: true,
            }];
        }
        let file = |inside: PathBuf| {
            let from_top = from_top.join(&inside);
            (!matches(&self.excluded, &from_top)).then(|| File {
                path: shown.join(&inside),
                real_path: place.real_path.join(&inside),
                path_in_repository: in_repository(from_top),
                is_named: false,
            })
        };
        list(path, place.repository.as_deref(), problems).into_iter().filter_map(file).collect()
    }
}

/// The files below a folder, relative to it.
fn list(folder: &Path, repository: Option<&Path>, problems: &mut Vec<Problem>) -> Vec<PathBuf> {
    let mut walker = WalkBuilder::new(folder);
    walker
        .standard_filters(false)
        .git_ignore(true)
        .git_exclude(true)
        .parents(repository.is_some())
        .require_git(repository.is_some())
        .filter_entry(|entry| entry.file_name() != ".git");
    let mut listing = Listing::of(folder, &walker);

    // A tracked file reaches CI whatever .gitignore says. Git is slow to start, and a fresh
    // checkout seldom has anything to ask it about.
    if listing.ignored_any && repository.is_some_and(has_index) {
        match tracked_files(folder) {
            Ok(mut tracked) => {
                let listed: HashSet<_> =
                    listing.files.iter().map(|path| path.as_os_str()).collect();
                tracked.retain(|path| {
                    !listed.contains(path.as_os_str()) && folder.join(path).exists()
                });
                listing.files.extend(tracked);
            }
            Err(error) => {
                let message = format!(
                    "cannot tell which files are tracked, so ignored files are checked too: \
                     {error}"
                );
                let hint = "make `git ls-files` work in this folder";
                problems.push(Problem::warning(folder, message, hint));
                listing = Listing::of(folder, walker.standard_filters(false));
            }
        }
    }
    problems.extend(listing.problems);
    listing.files
}

struct Listing {
    files: Vec<PathBuf>,
    problems: Vec<Problem>,
    ignored_any: bool,
}

impl Listing {
    fn of(folder: &Path, walker: &WalkBuilder) -> Self {
        let (mut files, mut problems) = (Vec::new(), Vec::new());
        // The walker does not say what it ignores, so count what is there and what it gives.
        let (mut present, mut given) = (1, 0);
        for entry in walker.build() {
            given += usize::from(entry.is_ok());
            match entry {
                Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_dir()) => {
                    let children = entry.path().read_dir().into_iter().flatten().flatten();
                    present += children.filter(|child| child.file_name() != ".git").count();
                }
                Ok(entry) => files.extend(entry.path().strip_prefix(folder).map(Path::to_owned)),
                Err(error) if error.is_io() => {
                    let hint = "check its permissions, or add it to .gitignore";
                    problems.push(Problem::error(folder, format!("cannot list {error}"), hint));
                }
                // A .gitignore line that makes no sense hides nothing.
                Err(_) => {}
            }
        }
        Self { files, problems, ignored_any: present != given }
    }
}

/// Resolves the folder alone: a link is checked under its own name.
fn locate_file(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path).canonicalize()?;
    Ok(folder.join(path.file_name().unwrap_or_default()))
}

/// In a worktree or a submodule, `.git` is a file that points to the index.
fn has_index(repository: &Path) -> bool {
    let git = repository.join(".git");
    git.is_file() || git.join("index").exists()
}

fn tracked_files(folder: &Path) -> Result<Vec<PathBuf>, String> {
    let output = Command::new("git")
        .args(["-c", "core.fsmonitor=false", "ls-files", "-z", "--cached", "--recurse-submodules"])
        .current_dir(folder)
        .output()
        .map_err(|error| format!("cannot run git: {error}"))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(said.lines().next().unwrap_or("git failed").to_owned());
    }
    Ok(String::from_utf8_lossy(&output.stdout).split_terminator('\0').map(PathBuf::from).collect())
}
