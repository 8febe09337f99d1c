//! Finding and reading swarmctl.toml.

use std::env;
use std::path::{Path, PathBuf};

use swarmctl_core::config::{Config, Destination, PublisherTable};
use swarmctl_core::problem::{Cause, Problem, hint, swarmctl};

use crate::files;

const FILE_NAME: &str = "swarmctl.toml";

const MAX_BYTES: u64 = 1 << 20;

pub fn load(given: Option<&Path>) -> Result<Config, Problem> {
    let path = match given {
        Some(path) => path.to_owned(),
        None => find_upwards()?,
    };
    at(&path, &read(&path).map_err(in_file(&path))?)
}

/// Every setting has its default. The cluster ID, the nodes and the folders follow from the swarm.
pub fn without_file(destination: Destination) -> Result<Config, Problem> {
    let mut config = Config::parse_unchecked("version = 1\ncluster.id = ''")?;
    config.dir = env::current_dir().unwrap_or_default();
    config.ssh.host = Some(destination);
    Ok(config)
}

/// Parses `text` as if it had been read from `path`.
pub fn at(path: &Path, text: &str) -> Result<Config, Problem> {
    placed_at(Config::parse(text).map_err(in_file(path))?, path)
}

/// Skips the checks, since `init` reads Terraform's state before it knows any node.
pub fn unchecked(path: &Path, text: &str) -> Result<Config, Problem> {
    placed_at(Config::parse_unchecked(text)?, path)
}

fn placed_at(mut config: Config, path: &Path) -> Result<Config, Problem> {
    let absolute = std::path::absolute(path).unwrap_or(path.into());
    resolve_paths(&mut config, absolute.parent().unwrap_or(Path::new("/")))?;
    Ok(Config { path: Some(absolute), ..config })
}

fn resolve_paths(config: &mut Config, dir: &Path) -> Result<(), Problem> {
    let resolve = |path: &Path| match (path.strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => dir.join(path),
    };
    config.dir = dir.to_owned();
    if let Some(terraform) = &mut config.terraform {
        terraform.dir = resolve(&terraform.dir);
        terraform.var_files.iter_mut().for_each(|file| *file = resolve(file));
        if terraform.command.contains('/') {
            terraform.command = resolve(terraform.command.as_ref()).display().to_string();
        }
    }
    for publisher in &mut config.publishers {
        if let PublisherTable::File(path) = publisher {
            *path = resolve(path);
        }
    }
    config.ssh.config = config.ssh.config.as_deref().map(resolve);
    config.ssh.identity_file = config.ssh.identity_file.as_deref().map(resolve);
    config.state_dir = if config.state_dir.as_os_str().is_empty() {
        files::state_home()?.join(&config.cluster.id)
    } else {
        resolve(&config.state_dir)
    };
    config.backup.dir = if config.backup.dir.as_os_str().is_empty() {
        config.state_dir.join("backups")
    } else {
        resolve(&config.backup.dir)
    };
    Ok(())
}

fn in_file(path: &Path) -> impl FnOnce(Problem) -> Problem + '_ {
    move |it| Problem { message: format!("{}: {}", path.display(), it.message), ..it }
}

pub fn find_upwards() -> Result<PathBuf, Problem> {
    let start = env::current_dir().unwrap_or_default();
    start.ancestors().map(|dir| dir.join(FILE_NAME)).find(|path| path.exists()).ok_or_else(|| {
        Cause::Config.problem(
            format!("no {FILE_NAME} in {} or above it", start.display()),
            hint!(
                "name a manager instead, as in `swarmctl --host root@manager-1 nodes`; or write \
                 the file with `{}`, or pass --config FILE",
                swarmctl!("init")
            ),
        )
    })
}

fn read(path: &Path) -> Result<String, Problem> {
    files::read_text_up_to(path, MAX_BYTES).map_err(|error| {
        Cause::Config.problem(error, "pass --config with the right file, readable and in UTF-8")
    })
}
