//! What a host has at some paths, in a form that can be compared with another host's.

use std::collections::BTreeMap;

use swarmctl_core::problem::Fault;

use super::SLOW;
use super::data_paths::one_for_each;
use crate::live::swarm::shell::Shell;

#[derive(Debug, PartialEq, Eq)]
pub enum Contents {
    Absent,
    /// It holds no file and no link.
    Empty,
    /// The text is a checksum of the files' names and contents.
    Files(String),
    Unknown,
}

fn parse(line: &str) -> Option<Contents> {
    Some(match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["absent"] => Contents::Absent,
        ["empty"] => Contents::Empty,
        ["unknown"] => Contents::Unknown,
        ["files", sum, "-"] => Contents::Files(sum.into()),
        _ => return None,
    })
}

impl Shell<'_> {
    /// Has an entry for each path. A login without root compares what it can read.
    pub async fn contents(&self, paths: &[String]) -> Result<BTreeMap<String, Contents>, Fault> {
        let (what, script) = ("read the read-only bind mounts", script!("data_contents.sh"));
        let lines = |batch, said: &str| one_for_each(batch, said.lines().map(parse));
        let contents = self.ask_about_paths(what, SLOW, script, paths, lines).await?;
        Ok(paths.iter().cloned().zip(contents).collect())
    }
}
