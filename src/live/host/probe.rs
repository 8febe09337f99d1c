//! Questions about a host that is to be given work.

use std::str::FromStr;

use super::QUICK;
use crate::live::shell::Shell;
use crate::problem::Fault;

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

    async fn read<T: FromStr>(
        &self,
        what: &str,
        script: &str,
        arguments: &[&str],
    ) -> Result<T, Fault> {
        let answer = self.run_as_root(what, QUICK, script, arguments).await?;
        let value = Some(answer.trim()).filter(|text| !text.is_empty());
        (value.and_then(|text| text.parse().ok()))
            .ok_or_else(|| self.cannot(what, &format!("the answer was {answer:?}")).into())
    }
}
