//! What the cures of a node do on its host.

use swarmctl_core::plan::protocol::DiskUse;
use swarmctl_core::problem::Fault;
use swarmctl_core::text::one_line;

use super::SLOW;
use crate::live::swarm::shell::Shell;

impl Shell<'_> {
    pub async fn stop_docker(&self) -> Result<(), Fault> {
        self.run_as_root("stop Docker", SLOW, script!("stop.sh"), &[]).await.map(drop)
    }

    /// Returns the swarm folder as a tar.gz, which is not written to the host's disk.
    pub async fn fetch_state(&self) -> Result<Vec<u8>, Fault> {
        let (what, script) = ("read the swarm state", script!("fetch_state.sh"));
        self.exchange(what, SLOW, script, &[], tokio::io::empty()).await
    }

    pub async fn drop_task_cache(&self) -> Result<(), Fault> {
        let (what, script) = ("delete the cache of tasks", script!("drop_task_cache.sh"));
        self.run_as_root(what, SLOW, script, &[]).await.map(drop)
    }

    pub async fn prune(&self) -> Result<(), Fault> {
        self.run_as_root("free space", SLOW, script!("prune.sh"), &[]).await.map(drop)
    }

    pub async fn disk_use(&self) -> Result<DiskUse, Fault> {
        let said = self.run_as_root("measure the disk", SLOW, script!("disk_use.sh"), &[]).await?;
        let row = |line: &str| {
            let (kib, path) = line.split_once('\t')?;
            Some((kib.parse::<u64>().ok()? / 1024, one_line(path)))
        };
        Ok(DiskUse(said.lines().filter_map(row).filter(|(mib, _)| *mib > 0).collect()))
    }
}
