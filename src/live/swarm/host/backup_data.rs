//! The scripts that copy an item for a backup, and put it back.

use std::io;
use std::time::Duration;

use swarmctl_core::problem::Fault;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::data::UNLIMITED;
use super::{PATHS_PER_CALL, QUICK, yes_or_no};
use crate::live::swarm::remote_command::{Stream, posix_word};
use crate::live::swarm::shell::Shell;

macro_rules! restore_script {
    ($file:literal) => {
        script!("data_common.sh", "restore_common.sh", $file)
    };
}

/// What a host says of itself and of some paths.
#[derive(Default)]
pub struct Look {
    pub has_zstd: bool,
    pub machine_id: Option<String>,
    /// In the order of the paths. One that is neither a file nor a folder has none.
    pub places: Vec<Option<Place>>,
}

#[derive(Clone)]
pub struct Place {
    pub is_file: bool,
    /// Its inode and the time of its birth.
    pub identity: String,
    pub bytes: u64,
}

impl Look {
    /// How the scripts are told whether the host compresses.
    pub fn form(&self) -> &'static str {
        if self.has_zstd { "zstd" } else { "plain" }
    }
}

/// What is at the place of an item that is being restored.
#[derive(PartialEq, Eq)]
pub enum Standing {
    Vacant,
    /// Holds the identity of what is there.
    Occupied(String),
    Staged,
    Restored,
}

/// One item's place on a host. `id` names this restore's files there.
pub struct Site {
    pub id: String,
    pub path: String,
    /// The name of the volume, if Docker keeps its folder.
    pub volume: String,
}

/// While it is open, containers stay paused or prepared. The host ends that if we are gone.
pub struct Hold(Stream);

impl Hold {
    /// Fails if the hold has not lasted until now.
    pub async fn end(mut self) -> io::Result<()> {
        // If the host has ended it, its answer says why.
        let _ = self.0.write_all(b"done\n").await;
        let _ = self.0.shutdown().await;
        self.0.read_to_end(&mut Vec::new()).await.map(drop)
    }
}

/// A docker command as a line for the shell. Without arguments, it does nothing.
fn docker_line(words: &[&str]) -> String {
    match words {
        [] => "true".into(),
        _ => {
            words.iter().fold("engine".into(), |line, word| format!("{line} {}", posix_word(word)))
        }
    }
}

impl Shell<'_> {
    pub async fn look_at(&self, paths: &[&str], measures: bool) -> Result<Look, Fault> {
        let (what, script) = ("look at the data", script!("data_common.sh", "backup_look.sh"));
        let mut look = Look::default();
        for chunk in paths.chunks(PATHS_PER_CALL).chain(paths.is_empty().then_some(paths)) {
            let arguments = [&[if measures { "measure" } else { "glance" }], chunk].concat();
            let said = self.run_as_root(what, UNLIMITED, script, &arguments).await?;
            let (first, rest) = said.split_once('\n').unwrap_or_default();
            let (zstd, machine) = first.split_once(' ').unwrap_or_default();
            look.has_zstd = yes_or_no(zstd).ok_or_else(|| self.not_understood(what, first))?;
            look.machine_id = Some(machine.to_owned()).filter(|id| id != "-");
            let place = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
                ["other"] => Some(None),
                [form @ ("file" | "folder"), identity, kib] => {
                    let bytes = kib.parse::<u64>().ok()?.saturating_mul(1024);
                    Some(Some(Place { is_file: form == "file", identity: identity.into(), bytes }))
                }
                _ => None,
            };
            look.places.extend(self.parse_lines::<_, Vec<_>>(what, rest, place)?);
        }
        match look.places.len() == paths.len() {
            true => Ok(look),
            false => Err(self.cannot(what, "the host has left a path out").into()),
        }
    }

    /// `what` is a function of backup_pack.sh, with its arguments.
    pub async fn pack_for_backup(&self, look: &Look, what: &[&str]) -> io::Result<Stream> {
        let arguments = [&[look.form()], what].concat();
        self.stream_as_root(script!("data_common.sh", "backup_pack.sh"), &arguments).await
    }

    /// Runs the docker command `begin` now, and `end` when the hold ends or `limit` has passed.
    pub async fn hold(&self, begin: &[&str], end: &[&str], limit: Duration) -> io::Result<Hold> {
        let arguments = [limit.as_secs().to_string(), docker_line(begin), docker_line(end)];
        let arguments = arguments.each_ref().map(String::as_str);
        let mut stream = self.stream_as_root(script!("backup_hold.sh"), &arguments).await?;
        stream.read_exact(&mut [0; "ready\n".len()]).await?;
        Ok(Hold(stream))
    }

    async fn at_site(
        &self,
        what: &str,
        script: &str,
        site: &Site,
        more: &[&str],
    ) -> Result<String, Fault> {
        let (what, arguments) =
            (format!("{what} {}", site.path), [&[&*site.id, &*site.path], more].concat());
        self.run_as_root(&what, UNLIMITED, script, &arguments).await
    }

    pub async fn standing(&self, site: &Site) -> Result<Standing, Fault> {
        let said = self.at_site("look at", restore_script!("restore_look.sh"), site, &[]).await?;
        match said.split_whitespace().collect::<Vec<_>>()[..] {
            ["vacant"] => Ok(Standing::Vacant),
            ["occupied", identity] => Ok(Standing::Occupied(identity.into())),
            ["staged"] => Ok(Standing::Staged),
            ["restored"] => Ok(Standing::Restored),
            _ => Err(self.not_understood("look at the data", &said)),
        }
    }

    /// Takes the archive on the stream's input. It counts only after `confirm_staged`.
    pub async fn stage(&self, look: &Look, site: &Site, bytes: u64) -> io::Result<Stream> {
        let arguments = [&*site.id, &site.path, look.form(), &(bytes / 1024).to_string()];
        self.stream_as_root(restore_script!("restore_stage.sh"), &arguments).await
    }

    pub async fn confirm_staged(&self, site: &Site) -> Result<(), Fault> {
        let script = restore_script!("restore_stage.sh");
        self.at_site("keep the copy for", script, site, &["confirm"]).await.map(drop)
    }

    /// Stops the plain `containers` first, and notes them under `note`.
    pub async fn place(
        &self,
        site: &Site,
        is_file: bool,
        suffix: &str,
        note: &str,
        containers: &[&str],
    ) -> Result<(), Fault> {
        let form = if is_file { "file" } else { "folder" };
        let more = [&[form, suffix, &site.volume, note], containers].concat();
        self.at_site("restore", restore_script!("restore_place.sh"), site, &more).await.map(drop)
    }

    /// The name under which `place` has kept the earlier copy, if there was one.
    pub async fn kept_as(&self, site: &Site, suffix: &str) -> Result<Option<String>, Fault> {
        let script = restore_script!("restore_aside.sh");
        let name = self.at_site("look beside", script, site, &[suffix, &site.volume]).await?;
        Ok(Some(name).filter(|name| !name.is_empty()))
    }

    pub async fn empty_restored(&self, site: &Site) -> Result<(), Fault> {
        self.at_site("empty", restore_script!("restore_empty.sh"), site, &[]).await.map(drop)
    }

    pub async fn take_back(&self, site: &Site, suffix: &str) -> Result<(), Fault> {
        let script = restore_script!("restore_undo.sh");
        self.at_site("put back", script, site, &[suffix, &site.volume]).await.map(drop)
    }

    pub async fn start_noted(&self, note: &str) -> Result<(), Fault> {
        let (what, script) = ("start the plain containers again", script!("restore_start.sh"));
        self.run_as_root(what, QUICK * 10, script, &[note]).await.map(drop)
    }

    /// Starts a docker command that reads the stream's input.
    pub async fn feed_docker(&self, look: &Look, arguments: &[&str]) -> io::Result<Stream> {
        self.stream_as_root(script!("restore_feed.sh"), &[&[look.form()], arguments].concat()).await
    }
}
