//! The repository around the files that are checked.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fs};

use ignore::WalkBuilder;
use ignore::overrides::OverrideBuilder;
use regex_lite::Regex;

use super::file::{BASELINE, CONFIG, File, is_top};
use super::read;
use super::scan::names::names_in;
use super::scan::{Clue, Kind};

pub struct Repository {
    /// The real path of its top folder.
    pub top: PathBuf,
    /// The same folder as the user would type it.
    pub shown: PathBuf,
    clues: Mutex<HashMap<Clue, bool>>,
}

impl Repository {
    /// Outside Git, the top is the nearest folder with a config or a baseline, or else the folder
    /// checked.
    pub fn around(path: Option<&PathBuf>) -> Self {
        let here = env::current_dir().and_then(fs::canonicalize).unwrap_or_default();
        let folder =
            path.and_then(|path| if path.is_dir() { Some(&**path) } else { path.parent() });
        let folder = folder.and_then(|it| it.canonicalize().ok()).unwrap_or(here.clone());
        let is_set_up = |it: &&Path| {
            it.starts_with(&here) && (it.join(CONFIG).exists() || it.join(BASELINE).exists())
        };
        let top =
            folder.ancestors().find(|it| is_top(it)).or_else(|| folder.ancestors().find(is_set_up));
        let top = top.unwrap_or(&folder).to_owned();
        let shown = match (here.strip_prefix(&top), top.strip_prefix(&here)) {
            (Ok(below), _) => Path::new(".").join("../".repeat(below.iter().count())),
            (_, Ok(below)) => below.to_owned(),
            _ => top.clone(),
        };
        Self { top, shown, clues: Mutex::default() }
    }

    /// A file in the top folder.
    pub fn file(&self, name: &str) -> File {
        let path = self.shown.join(name);
        File {
            path: path.strip_prefix(".").unwrap_or(&path).to_owned(),
            real_path: self.top.join(name),
            path_in_repository: Some(name.into()),
            is_named: false,
        }
    }

    /// The path by which the config and the baseline name a file, unless it is outside.
    pub fn path_of<'a>(&self, file: &'a File) -> Option<&'a Path> {
        file.real_path.strip_prefix(&self.top).ok()
    }

    /// Searches the whole repository, whichever part of it is being checked.
    pub fn has(&self, clue: &Clue) -> bool {
        let mut clues = self.clues.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        *clues.entry(clue.clone()).or_insert_with(|| self.search(clue).unwrap_or(false))
    }

    /// The real paths of those files whose names some script, program or config holds.
    pub fn named_in_code(&self, files: Vec<&File>) -> HashSet<PathBuf> {
        let mut wanted: HashSet<_> =
            files.iter().filter_map(|it| it.path.file_name()?.to_str()).collect();
        let mut walk = WalkBuilder::new(&self.top);
        walk.hidden(false)
            .ignore(false)
            .git_global(false)
            .filter_entry(|it| it.file_name() != ".git");
        let mut entries = walk.build().flatten();
        while !wanted.is_empty()
            && let Some(entry) = entries.next()
        {
            let path = entry.path().strip_prefix(&self.top).unwrap_or(entry.path());
            if Kind::of_path(path, false)
                .is_some_and(|it| it.is_for_deploys() || matches!(it, Kind::Program(_)))
            {
                let text = read::text(entry.path()).unwrap_or_default();
                let code = text
                    .lines()
                    .filter(|it| it.contains('.') && !it.trim_start().starts_with(['#', '/', '*']));
                code.flat_map(names_in).for_each(|name| _ = wanted.remove(name));
            }
        }
        let is_named = |file: &&File| {
            file.path.file_name().and_then(|it| it.to_str()).is_some_and(|it| !wanted.contains(it))
        };
        files.iter().copied().filter(is_named).map(|file| file.real_path.clone()).collect()
    }

    fn search(&self, clue: &Clue) -> Option<bool> {
        match clue {
            Clue::InFile { path, pattern } => {
                let pattern = Regex::new(pattern).ok()?;
                let path = self.top.join(path);
                let candidates = [path.join("action.yml"), path.join("action.yaml"), path];
                Some(candidates.iter().any(|path| holds(path, &pattern)))
            }
            Clue::InAnyFile { globs, pattern } => {
                let (pattern, mut wanted) =
                    (Regex::new(pattern).ok()?, OverrideBuilder::new(&self.top));
                for glob in *globs {
                    wanted.add(glob).ok()?;
                }
                let mut walk = WalkBuilder::new(&self.top);
                walk.ignore(false).git_global(false).overrides(wanted.build().ok()?);
                Some(walk.build().flatten().any(|entry| holds(entry.path(), &pattern)))
            }
        }
    }
}

fn holds(path: &Path, pattern: &Regex) -> bool {
    read::text(path).is_ok_and(|text| pattern.is_match(&text))
}
