//! What a host has at some paths, in a form that can be compared with another host's.

use std::collections::BTreeMap;

use swarmctl_core::problem::Fault;

use super::data_paths::one_for_each;
use super::{QUICK, SLOW};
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
    /// Each path with its links resolved. One that does not exist stands for itself.
    pub async fn real_paths(&self, paths: &[String]) -> Result<Vec<String>, Fault> {
        let what = "resolve the bind mounts";
        let script = r#"for path; do
            if [ -e "$path" ]; then path=$(readlink -f -- "$path"); fi; printf '%s\0' "$path"
        done"#;
        let parse = |batch, said: &str| {
            one_for_each(batch, said.split_terminator('\0').map(|it| Some(it.into())))
        };
        self.ask_about_paths(what, SLOW, script, paths, parse).await
    }

    /// Has an entry for each path. A login without root compares what it can read.
    pub async fn contents(&self, paths: &[String]) -> Result<BTreeMap<String, Contents>, Fault> {
        let (what, script) = ("read the read-only bind mounts", script!("data_contents.sh"));
        let lines = |batch, said: &str| one_for_each(batch, said.lines().map(parse));
        let contents = self.ask_about_paths(what, SLOW, script, paths, lines).await?;
        Ok(paths.iter().cloned().zip(contents).collect())
    }

    /// The host's name, and each of its addresses.
    pub async fn own_names(&self) -> Result<Vec<String>, Fault> {
        let script = r#"PATH=$PATH:/usr/sbin:/sbin; uname -n; addresses=$(ip -o address)
                        printf '%s\n' "$addresses" | awk '{ sub("/.*", "", $4); print $4 }'"#;
        let said = self.run("list the addresses", QUICK, script, &[]).await?;
        Ok(said.lines().map(String::from).collect())
    }
}
