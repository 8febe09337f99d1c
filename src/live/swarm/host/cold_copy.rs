//! Taking, fetching and restoring a copy of a manager's Swarm state, and setting that state aside.

use swarmctl_core::plan::protocol::CopyState;
use swarmctl_core::problem::{Cause, Fault};
use swarmctl_core::secrecy;

use super::{QUICK, RECEIVE, SLOW, folder};
use crate::files::checksum;
use crate::live::store::backup_file::{MAX_BYTES, Manifest, TOO_LARGE};
use crate::live::swarm::shell::Shell;

const FOLDER: &str = "copy-";
const UPLOAD: &str = "/var/lib/swarmctl/restore.tar.gz";
/// How long the host keeps a backup's copy, should swarmctl be killed. A fetch that has begun by
/// then is not disturbed.
const UNFETCHED_SECONDS: &str = "600";

/// What a swarm folder is swapped in for.
#[derive(Clone, Copy)]
pub enum Swap {
    Backup,
    Mend,
    /// It does not wait for Docker, which takes 20 s to start while it finds no leader.
    MendAtOnce,
}

impl Shell<'_> {
    pub async fn start_cold_copy(
        &self,
        id: &str,
        manifest: &Manifest,
        stays_on_host: bool,
    ) -> Result<(), Fault> {
        let lifetime = if stays_on_host { "0" } else { UNFETCHED_SECONDS };
        let arguments =
            [&folder(FOLDER, id), &manifest.to_json(), script!("copy_job.sh"), lifetime];
        let (what, script) = ("start a cold copy", script!("copy_start.sh"));
        self.run_as_root(what, QUICK, script, &arguments).await.map(drop)
    }

    pub async fn cold_copy(&self, id: &str) -> Result<CopyState, Fault> {
        let (what, script) = ("look at the cold copy", script!("copy_state.sh"));
        let answer = self.run_as_root(what, QUICK, script, &[&folder(FOLDER, id)]).await?;
        Ok(match answer.trim() {
            "absent" => CopyState::Absent,
            "running" => CopyState::Running,
            "done" => CopyState::Done,
            "failed" => CopyState::Failed(
                "it ended without a word, as after a reboot or on a full disk".into(),
            ),
            said => match said.strip_prefix("failed\n") {
                Some(log) => CopyState::Failed(secrecy::redact(log)),
                None => return Err(self.not_understood(what, said)),
            },
        })
    }

    pub async fn fetch_cold_copy(&self, id: &str) -> Result<Vec<u8>, Fault> {
        let what = "fetch the cold copy";
        let folder = folder(FOLDER, id);
        let path = format!("{folder}/swarm.tar.gz");
        let answer = self.run_as_root(what, QUICK, script!("copy_describe.sh"), &[&folder]).await?;
        let (expected, size) =
            answer.trim().split_once(' ').ok_or_else(|| self.not_understood(what, &answer))?;
        let problem = |why: &str, hint: &str| {
            Cause::Backup.problem(format!("the copy on {} {why}", self.host), hint)
        };
        if size.trim().parse().is_ok_and(|size: u64| size > MAX_BYTES) {
            let hint = "remove the configs and secrets that you no longer use, or back it up by hand, \
                        as Docker's administration guide shows";
            return Err(problem(TOO_LARGE, hint).permanent());
        }
        let archive =
            self.exchange(what, SLOW, r#"cat "$1""#, &[&path], tokio::io::empty()).await?;
        if checksum(&archive) != expected {
            let hint = "check the connection to that host, and run the same command again";
            return Err(problem("arrived cut short or changed", hint).transient());
        }
        Ok(archive)
    }

    pub async fn discard_cold_copy(&self, id: &str) -> Result<(), Fault> {
        let (what, script) = ("remove the cold copy", script!("copy_discard.sh"));
        self.run_as_root(what, QUICK, script, &[&folder(FOLDER, id)]).await.map(drop)
    }

    pub async fn set_state_aside(&self, even_if_loaded: bool) -> Result<(), Fault> {
        let when = if even_if_loaded { "always" } else { "unloadable" };
        let (what, script) = ("set the swarm state aside", script!("set_aside.sh"));
        self.run_as_root(what, SLOW, script, &[when]).await.map(drop)
    }

    /// Restarts Docker on that state.
    pub async fn restore_state(&self, archive: &[u8], swap: Swap) -> Result<(), Fault> {
        self.upload("upload the swarm state", SLOW, RECEIVE, &[UPLOAD], archive).await?;
        let (what, script) = ("swap the swarm state in", script!("restore.sh"));
        let kind = match swap {
            Swap::Backup => "backup",
            Swap::Mend => "mend",
            Swap::MendAtOnce => "mend-at-once",
        };
        self.run_as_root(what, SLOW, script, &[UPLOAD, kind]).await.map(drop)
    }
}
