//! Questions about a host that is to be given work.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use swarmctl_core::problem::Fault;

use super::data_paths::one_for_each;
use super::{QUICK, yes_or_no};
use crate::live::swarm::shell::Shell;

impl Shell<'_> {
    /// A field of `docker info`, such as `Swarm.NodeAddr`.
    pub async fn engine_info(&self, field: &str) -> Result<String, Fault> {
        let script = concat!(include_str!("common.sh"), r#"engine info -f "{{.$1}}""#);
        self.read(&format!("read Docker's {field}"), script, &[field]).await
    }

    pub async fn host_name(&self) -> Result<String, Fault> {
        Ok(self.run("read the host name", QUICK, "uname -n", &[]).await?.trim().to_owned())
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
        let exists =
            |line: &str| if line == "hidden" { Some(None) } else { yes_or_no(line).map(Some) };
        let lines = |batch, said: &str| one_for_each(batch, said.lines().map(exists));
        let seen = paths.iter().zip(self.ask_about_paths(what, QUICK, script, paths, lines).await?);
        Ok(seen.filter_map(|(path, exists)| Some((path.clone(), exists?))).collect())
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
