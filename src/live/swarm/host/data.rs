//! Packing and restoring a volume or a bind path.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use sha2::{Digest, Sha256};
use swarmctl_core::plan::protocol::Presence;
use swarmctl_core::plan::record::LocalKind;
use swarmctl_core::problem::{Cause, Fault, Override, hint, listed, swarmctl};
use swarmctl_core::secrecy;
use tokio::io::{AsyncRead, AsyncReadExt, BufReader};

use super::QUICK;
use crate::live::swarm::frame::Unfinished;
use crate::live::swarm::shell::Shell;
use crate::report::console;

/// Data can be of any size. A host that dies is noticed by its keepalives.
pub(super) const UNLIMITED: Duration = Duration::MAX;
/// What data_unpack.sh says when the place holds something that it may not replace.
const OCCUPIED: &str = "occupied";
const CHUNK: usize = 256 * 1024;

macro_rules! data_script {
    ($file:literal) => {
        script!("data_common.sh", $file)
    };
}

pub struct Item<'a> {
    pub kind: LocalKind,
    pub name: &'a str,
}

/// Whether a host could restore an item.
pub enum Landing {
    Free { kib: u64, file_system: String },
    Taken,
    MountPoint,
    VolumesApart,
    ReadOnly,
}

pub struct Packed {
    /// The checksum of the listing of its files.
    pub listing: String,
    /// Tells the source from one that was later made anew under its name.
    origin: String,
}

pub type Labels = BTreeMap<String, String>;

/// A line of data_describe.sh: a volume or a container.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Described {
    name: String,
    mountpoint: Option<PathBuf>,
    labels: Option<Labels>,
    options: Option<Labels>,
    mounts: Option<Vec<Mount>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Mount {
    source: PathBuf,
}

impl Item<'_> {
    pub fn kind(&self) -> &'static str {
        if self.kind == LocalKind::Volume { "volume" } else { "bind" }
    }
}

impl Shell<'_> {
    pub async fn landing(&self, item: &Item<'_>) -> Result<Landing, Fault> {
        let (what, script) =
            (format!("look for room for {}", item.name), data_script!("data_landing.sh"));
        let answer = self.run_as_root(&what, QUICK, script, &[item.kind(), item.name]).await?;
        let landing = match answer.split_whitespace().collect::<Vec<_>>()[..] {
            ["taken"] => Some(Landing::Taken),
            ["mount-point"] => Some(Landing::MountPoint),
            ["volumes-apart"] => Some(Landing::VolumesApart),
            ["read-only"] => Some(Landing::ReadOnly),
            ["free", kib, file_system] => {
                kib.parse().ok().map(|kib| Landing::Free { kib, file_system: file_system.into() })
            }
            _ => None,
        };
        landing.ok_or_else(|| self.cannot(&what, "the host gave no verdict").into())
    }

    pub async fn kib(&self, item: &Item<'_>) -> Result<u64, Fault> {
        let (what, script) = (format!("measure {}", item.name), data_script!("data_size.sh"));
        let answer = self.run_as_root(&what, UNLIMITED, script, &[item.kind(), item.name]).await?;
        answer.trim().parse().map_err(|_| self.cannot(&what, "the host gave no size").into())
    }

    pub async fn presence(&self, id: &str, item: &Item<'_>) -> Result<Presence, Fault> {
        let (what, script) = (format!("look for {}", item.name), data_script!("data_presence.sh"));
        match self.run_as_root(&what, QUICK, script, &[id, item.kind(), item.name]).await?.trim() {
            "absent" => Ok(Presence::Absent),
            "empty" => Ok(Presence::Empty),
            "restored" => Ok(Presence::Restored),
            "other" => Ok(Presence::Other),
            _ => Err(self.cannot(&what, "the host gave no verdict").into()),
        }
    }

    /// The checksum of a listing of its files and their contents.
    pub async fn digest(&self, item: &Item<'_>) -> Result<String, Fault> {
        let (what, script) =
            (format!("take the checksum of {}", item.name), data_script!("data_digest.sh"));
        let sum = self.run_as_root(&what, UNLIMITED, script, &[item.kind(), item.name]).await?;
        Ok(sum.trim().to_owned())
    }

    /// Refuses an item that a copy would not stand in for. Returns a volume's labels.
    pub async fn require_movable(&self, item: &Item<'_>) -> Result<Labels, Fault> {
        let (host, name) = (self.host, item.name);
        let (what, script) = (format!("inspect {name}"), script!("data_describe.sh"));
        let answer = self.run_as_root(&what, QUICK, script, &[item.kind(), name]).await?;
        let lines = serde_json::Deserializer::from_str(&answer).into_iter::<Described>();
        let lines: Vec<_> = lines
            .collect::<Result<_, _>>()
            .map_err(|error| self.cannot(&what, &error.to_string()))?;
        let (volume, containers) =
            lines.split_first().ok_or_else(|| self.cannot(&what, "Docker said nothing"))?;
        if volume.options.as_ref().is_some_and(|options| !options.is_empty()) {
            let message = format!("volume {name} on {host} has driver options, so it is not moved");
            let hint = hint!(
                "{}; then move it yourself, and pass {}",
                swarmctl!("abort"),
                Override::DiscardData.of(name)
            );
            return Err(Cause::LocalData.problem(message, hint).into());
        }
        let path = volume.mountpoint.as_deref().unwrap_or(Path::new(name));
        let users = containers.iter().filter(|container| {
            container.mounts.iter().flatten().any(|mount| mount.source.starts_with(path))
        });
        let users = listed(users.map(|container| container.name.trim_start_matches('/')));
        if !users.is_empty() {
            let message = format!("{name} on {host} is still mounted by {users}");
            let hint = hint!("stop that, then: {}", swarmctl!("resume"));
            return Err(Cause::LocalData.problem(message, hint).into());
        }
        Ok(volume.labels.clone().unwrap_or_default())
    }

    /// Writes the item to `archive` as a tar. `id` names this move's files on the host.
    pub async fn pack(
        &self,
        id: &str,
        item: &Item<'_>,
        archive: &mut impl Write,
    ) -> Result<Packed, Fault> {
        let what = format!("archive {}", item.name);
        let lost = |error: std::io::Error| self.cannot(&what, &error.to_string()).transient();
        let script = data_script!("data_pack.sh");
        let mut stream =
            self.stream_as_root(script, &[id, item.kind(), item.name]).await.map_err(lost)?;
        let (mut chunk, mut hash) = (vec![0; CHUNK], Sha256::new());
        // If the script fails, data_packed.sh says why.
        let ended = |error| if Unfinished::is_failure(&error) { Ok(0) } else { Err(lost(error)) };
        while let length @ 1.. = stream.read(&mut chunk).await.or_else(ended)? {
            hash.update(&chunk[..length]);
            archive.write_all(&chunk[..length]).map_err(|error| {
                Cause::File.problem(
                    format!("cannot write the archive of {}: {error}", item.name),
                    hint!("make room in `state_dir`, then: {}", swarmctl!("resume")),
                )
            })?;
        }
        let script = data_script!("data_packed.sh");
        let sums = self.run_as_root(&what, UNLIMITED, script, &[id]).await?;
        let [sent, listing, origin] = sums.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err(self.not_understood(&what, &sums));
        };
        if sent != format!("{:x}", hash.finalize()) {
            return Err(self.cannot(&what, "it arrived cut short or changed").transient());
        }
        Ok(Packed { listing: listing.into(), origin: origin.into() })
    }

    /// Succeeds once the item is in its place with the listing that it was packed with.
    pub async fn unpack(
        &self,
        id: &str,
        item: &Item<'_>,
        labels: &Labels,
        packed: &Packed,
        archive: impl AsyncRead + Unpin,
    ) -> Result<(), Fault> {
        let (host, what) = (self.host, format!("restore {}", item.name));
        let labels: Vec<_> =
            labels.iter().map(|(key, value)| format!("--label={key}={value}")).collect();
        let mut arguments = vec![id, item.kind(), item.name, &packed.listing, &packed.origin];
        arguments.extend(labels.iter().map(String::as_str));
        let script = data_script!("data_unpack.sh");
        let archive = BufReader::with_capacity(CHUNK, archive);
        let said = self.exchange(&what, UNLIMITED, script, &arguments, archive).await?;
        let said = String::from_utf8_lossy(&said);
        // Warnings from tar come first, such as of an attribute that it could not set.
        let (warnings, last) = said.trim().rsplit_once('\n').unwrap_or(("", said.trim()));
        if last.is_empty() {
            return Err(self.cannot(&what, "the host did not confirm it").uncertain());
        }
        let shortened = |text: &str| secrecy::redact(&listed(text.lines().take(10)));
        if last == OCCUPIED {
            let name = item.name;
            let message =
                format!("cannot {what} on {host}: it is there already, with other content");
            let hint = hint!(
                "to keep the original, which is untouched, remove {name} on {host} and resume; to \
                 keep only what is on {host}: {}",
                swarmctl!("resume", Override::DiscardData.of(name))
            );
            return Err(Cause::LocalData.problem(message, hint).into());
        }
        if last != packed.listing {
            let message = format!("cannot {what} on {host}: {}", shortened(&said));
            let hint = hint!(
                "the original is untouched; correct that on {host}, then: {}",
                swarmctl!("resume")
            );
            return Err(Cause::LocalData.problem(message, hint).into());
        }
        if !warnings.is_empty() {
            console::warn(format!("restoring {} on {host}: {}", item.name, shortened(warnings)));
        }
        Ok(())
    }
}
