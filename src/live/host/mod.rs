//! What is done on a host outside Docker's API.

macro_rules! script {
    ($($file:literal),+) => {
        concat!(include_str!("common.sh"), $(include_str!($file)),+)
    };
}

pub mod data;
pub mod erase;
pub mod node_key;
pub mod probe;

use std::io;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::backup_file::{MAX_BYTES, Manifest, TOO_LARGE, checksum};
use super::shell::Shell;
use super::unlock::{self, UnlockKey};
use crate::plan::{CopyState, KeyFit};
use crate::problem::{Cause, Fault, Problem};
use crate::secrecy;

const RECEIVE: &str = script!("receive.sh");
const HOME: &str = "/var/lib/swarmctl";
const NOTE: &str = "/var/lib/swarmctl/recovery.json";
const UPLOAD: &str = "/var/lib/swarmctl/restore.tar.gz";
const QUICK: Duration = Duration::from_secs(30);
/// For moving an archive, or stopping and starting Docker.
const SLOW: Duration = Duration::from_mins(15);

/// Whatever the id holds, this is one folder inside ours.
fn copy_folder(id: &str) -> String {
    format!("{HOME}/copy-{}", id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_"))
}

pub fn cold_copy_path(id: &str) -> String {
    format!("{}/swarm.tar.gz", copy_folder(id))
}

impl Shell<'_> {
    /// Returns before Docker has even stopped.
    pub async fn restart_docker(&self) -> Result<(), Fault> {
        let job = script!("restart_job.sh");
        self.run_as_root("restart Docker", QUICK, script!("restart.sh"), &[job]).await.map(drop)
    }

    pub async fn restart_docker_and_wait(&self) -> Result<(), Fault> {
        self.run_as_root("restart Docker", SLOW, script!("restart_job.sh"), &[]).await.map(drop)
    }

    pub async fn start_cold_copy(&self, id: &str, manifest: &Manifest) -> Result<(), Fault> {
        let arguments = [&copy_folder(id), &manifest.to_json(), script!("copy_job.sh")];
        self.run_as_root("start a cold copy", QUICK, script!("copy_start.sh"), &arguments)
            .await
            .map(drop)
    }

    pub async fn cold_copy(&self, id: &str) -> Result<CopyState, Fault> {
        let folder = copy_folder(id);
        let answer = self
            .run_as_root("look at the cold copy", QUICK, script!("copy_state.sh"), &[&folder])
            .await?;
        Ok(match answer.trim() {
            "absent" => CopyState::Absent,
            "running" => CopyState::Running,
            "done" => CopyState::Done,
            "failed" => CopyState::Failed(
                "it ended without a word, as after a reboot or on a full disk".into(),
            ),
            said => CopyState::Failed(secrecy::redact(said.trim_start_matches("failed\n"))),
        })
    }

    pub async fn fetch_cold_copy(&self, id: &str) -> Result<Vec<u8>, Fault> {
        let what = "fetch the cold copy";
        let (folder, path) = (copy_folder(id), cold_copy_path(id));
        let answer = self.run_as_root(what, QUICK, script!("copy_describe.sh"), &[&folder]).await?;
        let (expected, size) = answer.trim().split_once(' ').unwrap_or_default();
        let by_hand = |why: &str| {
            Cause::Backup.problem(
                format!("{path} on {} {why}", self.host),
                "copy it by hand, and check it against the file sha256 beside it",
            )
        };
        if size.trim().parse().is_ok_and(|size: u64| size > MAX_BYTES) {
            return Err(by_hand(TOO_LARGE).permanent());
        }
        let archive =
            self.exchange(what, SLOW, r#"cat "$1""#, &[&path], tokio::io::empty()).await?;
        if checksum(&archive) != expected {
            return Err(by_hand("arrived cut short or changed").transient());
        }
        Ok(archive)
    }

    pub async fn discard_cold_copy(&self, id: &str) -> Result<(), Fault> {
        let folder = copy_folder(id);
        self.run_as_root("remove the cold copy", QUICK, script!("copy_discard.sh"), &[&folder])
            .await
            .map(drop)
    }

    /// Returns once Docker has started on the restored state.
    pub async fn restore_state(&self, archive: &[u8]) -> Result<(), Fault> {
        self.upload("upload the backup", SLOW, RECEIVE, &[UPLOAD], archive).await?;
        self.run_as_root("restore the backup", SLOW, script!("restore.sh"), &[UPLOAD])
            .await
            .map(drop)
    }

    pub async fn read_note(&self) -> Result<Option<String>, Fault> {
        let script = r#"[ ! -e "$1" ] || cat "$1""#;
        let text = self.run_as_root("read the recovery record", QUICK, script, &[NOTE]).await?;
        Ok(Some(text).filter(|text| !text.is_empty()))
    }

    pub async fn write_note(&self, text: &str) -> Result<(), Fault> {
        self.upload("write the recovery record", QUICK, RECEIVE, &[NOTE], text.as_bytes()).await
    }

    async fn node_key(&self) -> Result<String, Fault> {
        self.run_as_root("test the unlock key", QUICK, script!("node_key.sh"), &[]).await
    }

    /// Needs neither a quorum nor dockerd.
    pub async fn node_key_lock(&self, key: Option<&UnlockKey>) -> Result<KeyFit, Fault> {
        Ok(match (self.node_key().await?.trim(), key) {
            ("plain" | "unlocked", _) => KeyFit::NotLocked,
            ("absent", _) => KeyFit::Unknown,
            (_, None) => KeyFit::NoKey,
            (pem, Some(key)) => node_key::fit(pem, key.bytes()),
        })
    }

    /// Whether a forced cluster must ask for autolock. Forcing with the key still encrypted
    /// would fail, and leave the engine outside any Swarm until its next restart.
    pub async fn autolock_to_keep(&self) -> Result<bool, Fault> {
        match self.node_key().await?.trim() {
            "plain" | "absent" => Ok(false),
            "unlocked" => Ok(true),
            _ => Err(Cause::Unlock
                .problem(
                    format!("cannot force a new cluster on {}: its node key is locked", self.host),
                    format!("set {}, and run this again", unlock::VARIABLE),
                )
                .permanent()),
        }
    }

    /// Restarts Docker with its node key decrypted, unless it already is. Without a quorum,
    /// dockerd's own unlock never ends, and `--force-new-cluster` waits behind it for ever.
    pub async fn unlock_on_disk(&self, key: &UnlockKey) -> Result<(), Fault> {
        let pem = self.node_key().await?;
        if matches!(pem.trim(), "plain" | "unlocked") {
            return Ok(());
        }
        let host = self.host;
        let pem = node_key::unlocked(&pem, key.bytes()).map_err(|fit| match fit {
            KeyFit::DoesNotFit => unlock::wrong_key(host),
            _ => Cause::Unlock.problem(
                format!("the node key of {host} is missing, or in an unknown format"),
                "bring back a second manager, and run `docker swarm unlock` on both",
            ),
        })?;
        self.upload("unlock the node key", SLOW, script!("replace_key.sh"), &[], pem.as_bytes())
            .await
    }

    /// The script gets the checksum as its last argument, and prints it to confirm.
    async fn upload(
        &self,
        what: &str,
        deadline: Duration,
        script: &str,
        arguments: &[&str],
        bytes: &[u8],
    ) -> Result<(), Fault> {
        let sum = checksum(bytes);
        let arguments = [arguments, &[&sum]].concat();
        let said = self.exchange(what, deadline, script, &arguments, bytes).await?;
        match String::from_utf8_lossy(&said).trim() {
            said if said == sum => Ok(()),
            "" => Err(self.cannot(what, "the host did not confirm it").uncertain()),
            said => Err(self.cannot(what, said).transient()),
        }
    }

    /// Gives a script its stdin, and returns its stdout.
    async fn exchange(
        &self,
        what: &str,
        deadline: Duration,
        script: &str,
        arguments: &[&str],
        mut input: impl AsyncRead + Unpin,
    ) -> Result<Vec<u8>, Fault> {
        let talk = async {
            let stream = self.stream_as_root(script, arguments).await?;
            let (reader, mut writer) = tokio::io::split(stream);
            let (mut reader, mut output) = (reader.take(MAX_BYTES), Vec::new());
            // A script that gives up stops reading, and its output says why.
            let send = async {
                let _ = tokio::io::copy(&mut input, &mut writer).await;
                let _ = writer.shutdown().await;
                std::future::pending().await
            };
            tokio::select! {
                read = reader.read_to_end(&mut output) => read,
                never = send => never,
            }?;
            Ok::<_, io::Error>(output)
        };
        let why = match tokio::time::timeout(deadline, talk).await {
            Ok(Ok(output)) => return Ok(output),
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("not done within {deadline:?}"),
        };
        Err(self.cannot(what, &why).uncertain())
    }

    fn cannot(&self, what: &str, why: &str) -> Problem {
        let host = self.host;
        Cause::Command.problem(
            format!("cannot {what} on {host}: {}", secrecy::redact(why)),
            format!("on {host}, check the free space in {HOME}, and that `sudo -n true` works"),
        )
    }
}
