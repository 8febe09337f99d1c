//! What a host has at some paths, in a form that can be compared with another host's.

use std::collections::BTreeMap;

use swarmctl_core::problem::Fault;

use super::{PATHS_PER_CALL, QUICK, SLOW};
use crate::live::swarm::shell::Shell;

/// Every node is read at each look, so a larger path is not compared, and counts as the only copy.
const MOST_KIB_COMPARED: &str = "262144";

#[derive(Debug, PartialEq, Eq)]
pub enum Contents {
    Absent,
    /// It holds no file and no link.
    Empty,
    /// With a checksum of their names and contents.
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
    /// As root, or else as the login, which sees less.
    async fn read_as_anyone(
        &self,
        what: &str,
        script: &str,
        words: &[&str],
    ) -> Result<String, Fault> {
        match self.run_as_root(what, SLOW, script, words).await {
            Ok(said) => Ok(said),
            Err(_) => self.run(what, SLOW, script, words).await,
        }
    }

    /// Each path with its links resolved. One that does not exist stands for itself.
    pub async fn real_paths(&self, paths: &[String]) -> Result<Vec<String>, Fault> {
        let what = "resolve the bind mounts";
        let script = r#"for path; do
            if [ -e "$path" ]; then path=$(readlink -f -- "$path"); fi; printf '%s\0' "$path"
        done"#;
        let mut real = Vec::new();
        for paths in paths.chunks(PATHS_PER_CALL) {
            let words: Vec<_> = paths.iter().map(String::as_str).collect();
            let said = self.read_as_anyone(what, script, &words).await?;
            real.extend(said.split_terminator('\0').map(String::from));
        }
        match real.len() == paths.len() {
            true => Ok(real),
            false => Err(self.cannot(what, "its answer is not understood").into()),
        }
    }

    /// Has an entry for each path. A login without root compares what it can read.
    pub async fn contents(&self, paths: &[String]) -> Result<BTreeMap<String, Contents>, Fault> {
        let (what, script) = ("read the read-only bind mounts", script!("data_contents.sh"));
        let mut contents = BTreeMap::new();
        for paths in paths.chunks(PATHS_PER_CALL) {
            let arguments = [MOST_KIB_COMPARED].into_iter().chain(paths.iter().map(String::as_str));
            let said = self.read_as_anyone(what, script, &Vec::from_iter(arguments)).await?;
            let lines: Option<Vec<_>> = said.lines().map(parse).collect();
            let lines = lines.filter(|lines| lines.len() == paths.len());
            let lines = lines.ok_or_else(|| self.cannot(what, "its answer is not understood"))?;
            contents.extend(paths.iter().cloned().zip(lines));
        }
        Ok(contents)
    }

    /// The host's name, and each of its addresses.
    pub async fn own_names(&self) -> Result<Vec<String>, Fault> {
        let script = r#"PATH=$PATH:/usr/sbin:/sbin; uname -n; addresses=$(ip -o address)
                        printf '%s\n' "$addresses" | awk '{ sub("/.*", "", $4); print $4 }'"#;
        let said = self.run("list the addresses", QUICK, script, &[]).await?;
        Ok(said.lines().map(String::from).collect())
    }
}
