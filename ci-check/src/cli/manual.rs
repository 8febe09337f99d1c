//! Shell completions and man pages, made from the arguments' definitions.

use std::fs;
use std::path::Path;

use clap::CommandFactory;
use clap_complete::{Generator, Shell};

use super::Cli;
use crate::console;
use crate::outcome::{Outcome, Unusable};

pub fn completions(shell: Shell) -> Result<Outcome, Unusable> {
    let mut command = Cli::command().bin_name("ci-check");
    command.build();
    console::print(|out| shell.try_generate(&command, out))
        .map_err(Unusable::cannot("print the script", "redirect it to a file"))?;
    Ok(Outcome::Passed)
}

pub fn pages(dir: &Path) -> Result<Outcome, Unusable> {
    let action = format!("write the man pages into {}", dir.display());
    fs::create_dir_all(dir)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), dir))
        .map_err(Unusable::cannot(action, "name a folder that you may write to"))?;
    Ok(Outcome::Passed)
}
