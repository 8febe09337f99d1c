//! Questions about a host that is to be given work.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use swarmctl_core::problem::Fault;

use super::{PATHS_PER_CALL, QUICK, yes_or_no};
use crate::live::swarm::shell::Shell;

impl Shell<'_> {
    /// A field of `docker info`, such as `Swarm.NodeAddr`.
    pub async fn engine_info(&self, field: &str) -> Result<String, Fault> {
        let script = concat!(include_str!("common.sh"), r#"engine info -f "{{.$1}}""#);
        self.read(&format!("read Docker's {field}"), script, &[field]).await
    }

    pub async fn unix_time(&self) -> Result<i64, Fault> {
        self.read("read the clock", "date +%s", &[]).await
    }

    pub async fn require_space(&self, kib: u64) -> Result<(), Fault> {
        let script = script!("probe_disk.sh");
        self.run_as_root("find room for work", QUICK, script, &[&kib.to_string()]).await.map(drop)
    }

    pub async fn require_port(&self, address: &str, port: &str) -> Result<(), Fault> {
        let what = format!("reach port {port}/tcp of {address}");
        self.run(&what, QUICK, script!("probe_port.sh"), &[address, port]).await.map(drop)
    }

    /// Whether each exists, leaving out those that the login may not look for.
    pub async fn existing_paths(
        &self,
        paths: &BTreeSet<String>,
    ) -> Result<BTreeMap<String, bool>, Fault> {
        let (what, script) = ("look for paths", include_str!("probe_paths.sh"));
        let paths: Vec<_> = paths.iter().map(String::as_str).collect();
        let mut found = BTreeMap::new();
        for paths in paths.chunks(PATHS_PER_CALL) {
            let mut said = self.run(what, QUICK, script, paths).await?;
            if said.contains("hidden") {
                said = self.run_as_root(what, QUICK, script, paths).await.unwrap_or(said);
            }
            let answers: Vec<_> = self.parse_lines(what, &said, |line| match line {
                "hidden" => Some(None),
                other => yes_or_no(other).map(Some),
            })?;
            if answers.len() != paths.len() {
                return Err(self.not_understood(what, &said));
            }
            let seen = paths.iter().zip(answers);
            found.extend(seen.filter_map(|(path, exists)| Some((path.to_string(), exists?))));
        }
        Ok(found)
    }

    pub async fn raft_snapshot_size(&self) -> Result<u64, Fault> {
        self.read("measure the Raft snapshot", script!("snapshot_size.sh"), &[]).await
    }

    async fn read<T: FromStr>(
        &self,
        what: &str,
        script: &str,
        arguments: &[&str],
    ) -> Result<T, Fault> {
        let answer = self.run_as_root(what, QUICK, script, arguments).await?;
        let value = Some(answer.trim()).filter(|text| !text.is_empty());
        value.and_then(|text| text.parse().ok()).ok_or_else(|| self.not_understood(what, &answer))
    }
}
