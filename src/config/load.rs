//! Finding, reading and parsing swarmctl.toml.

use std::env;
use std::path::{Path, PathBuf};

use super::Config;
use crate::files;
use crate::problem::{Cause, Problem, nearest};

const FILE_NAME: &str = "swarmctl.toml";
const MAX_BYTES: u64 = 1 << 20;
const REFERENCE: &str = "docs/config.md lists every key";

impl Config {
    pub fn load(given: Option<&Path>) -> Result<Self, Problem> {
        let path = match given {
            Some(path) => path.to_owned(),
            None => find_upwards()?,
        };
        Self::at(&path, &read(&path).map_err(in_file(&path))?)
    }

    /// As if `text` had been read from `path`.
    pub fn at(path: &Path, text: &str) -> Result<Self, Problem> {
        Self::parse(text).map_err(in_file(path))?.placed_at(path)
    }

    /// For `init`, which reads Terraform's state before it knows any node.
    pub fn unchecked(path: &Path, text: &str) -> Result<Self, Problem> {
        toml::from_str::<Self>(text).map_err(|error| explain(text, &error))?.placed_at(path)
    }

    fn placed_at(mut self, path: &Path) -> Result<Self, Problem> {
        let absolute = std::path::absolute(path).unwrap_or(path.into());
        self.resolve_paths(absolute.parent().unwrap_or(Path::new("/")))?;
        Ok(Self { path: absolute, ..self })
    }

    pub fn parse(text: &str) -> Result<Self, Problem> {
        let config: Self = toml::from_str(text).map_err(|error| explain(text, &error))?;
        config.validate()?;
        Ok(config)
    }

    fn resolve_paths(&mut self, dir: &Path) -> Result<(), Problem> {
        let resolve = |path: &Path| match (path.strip_prefix("~"), env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => dir.join(path),
        };
        self.dir = dir.to_owned();
        self.terraform.dir = resolve(&self.terraform.dir);
        self.terraform.var_files.iter_mut().for_each(|file| *file = resolve(file));
        if self.terraform.command.contains('/') {
            self.terraform.command = resolve(self.terraform.command.as_ref()).display().to_string();
        }
        self.ssh.identity_file = self.ssh.identity_file.as_deref().map(resolve);
        self.state_dir = if self.state_dir.as_os_str().is_empty() {
            default_state_home()?.join("swarmctl").join(&self.cluster.id)
        } else {
            resolve(&self.state_dir)
        };
        self.backup.dir = if self.backup.dir.as_os_str().is_empty() {
            self.state_dir.join("backups")
        } else {
            resolve(&self.backup.dir)
        };
        Ok(())
    }
}

fn in_file(path: &Path) -> impl FnOnce(Problem) -> Problem + '_ {
    move |problem| Problem {
        message: format!("{}: {}", path.display(), problem.message),
        ..problem
    }
}

pub fn default_state_home() -> Result<PathBuf, Problem> {
    env::var_os("XDG_STATE_HOME")
        .filter(|home| !home.is_empty())
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".local/state")))
        .ok_or_else(|| {
            Cause::Config.problem("there is no home folder for the journal", "set `state_dir`")
        })
}

pub fn find_upwards() -> Result<PathBuf, Problem> {
    let start = env::current_dir().unwrap_or_default();
    start.ancestors().map(|dir| dir.join(FILE_NAME)).find(|path| path.exists()).ok_or_else(|| {
        Cause::Config.problem(
            format!("no {FILE_NAME} in {} or above it", start.display()),
            "write one with `swarmctl init`, or pass --config FILE",
        )
    })
}

fn read(path: &Path) -> Result<String, Problem> {
    files::read_text_up_to(path, MAX_BYTES).map_err(|error| {
        Cause::Config.problem(error, "pass --config with the right file, readable and in UTF-8")
    })
}

/// What web pages and word processors put in place of a space or a quote.
fn is_lookalike(c: &char) -> bool {
    !c.is_ascii() && (c.is_whitespace() || "\u{200b}\u{feff}‘’“”".contains(*c))
}

/// Gives the line's number and key but not its value, which could be a pasted token.
fn explain(text: &str, error: &toml::de::Error) -> Problem {
    let message = &crate::secrecy::redact(error.message());
    let mut names = message.split('`').skip(1).step_by(2);
    let meant = names
        .next()
        .filter(|_| message.starts_with("unknown field"))
        .and_then(|typed| nearest(typed, names));
    let hint = meant.map_or(REFERENCE.to_owned(), |meant| format!("did you mean `{meant}`?"));
    let Some(before) = error.span().and_then(|span| text.get(..span.start)) else {
        return Cause::Config.problem(message, hint);
    };
    let line = before.matches('\n').count() + 1;
    let key = before.rsplit('\n').next().and_then(|start| start.split_once('='));
    let key = key.map(|(key, _)| format!(", key `{}`", key.trim())).unwrap_or_default();
    let whole_line = text.lines().nth(line - 1).unwrap_or_default();
    let hint = whole_line.chars().find(is_lookalike).map_or(hint, |c| {
        format!(
            "that line holds U+{:04X}; retype it with plain spaces and straight quotes",
            u32::from(c)
        )
    });
    Cause::Config.problem(format!("line {line}{key}: {message}"), hint)
}
