//! What a backup's tar.gz holds. Root unpacks it on a host, so anything unexpected is refused.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use swarmctl_core::problem::{Cause, Problem, hint, swarmctl};

use super::{Index, MAX_BYTES, damaged};
use crate::live::store::private_tar;

/// A backup with the nodes' data has format 2, so that an older release does not restore it without.
const FORMAT: u32 = 2;
pub const INDEX: &str = "data.json";
/// An item takes about half a KiB, and a plain container 10 KiB.
const MAX_INDEX_BYTES: u64 = 64 << 20;
const MANIFEST: &str = "manifest.json";
const MAX_MANIFEST_BYTES: u64 = 1 << 16;
const MAX_UNPACKED_BYTES: u64 = 4 * MAX_BYTES;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// A stored format: fields may be added, never renamed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub cluster_id: String,
    pub node: String,
    pub taken_at: Timestamp,
    pub is_autolocked: bool,
}

impl Manifest {
    pub fn new(
        cluster_id: impl Into<String>,
        node: impl Into<String>,
        taken_at: Timestamp,
        is_autolocked: bool,
        has_data: bool,
    ) -> Self {
        let (cluster_id, node) = (cluster_id.into(), node.into());
        Self {
            format: if has_data { FORMAT } else { 1 },
            cluster_id,
            node,
            taken_at,
            is_autolocked,
        }
    }

    pub fn to_json(&self) -> String {
        json!(self).to_string()
    }

    fn read(entry: impl Read) -> Result<Self, Problem> {
        let mut bytes = Vec::new();
        entry.take(MAX_MANIFEST_BYTES).read_to_end(&mut bytes).map_err(damaged)?;
        let unreadable = |error| foreign(&format!("its manifest cannot be read ({error})"));
        let fields: Value = serde_json::from_slice(&bytes).map_err(unreadable)?;
        if let Some(format) = fields["format"].as_u64().filter(|format| *format > FORMAT.into()) {
            return Err(Cause::Backup.problem(
                format!("has format {format}, and this swarmctl reads up to {FORMAT}"),
                "use the swarmctl that took the backup, or a newer one",
            ));
        }
        serde_json::from_value(fields).map_err(unreadable)
    }
}

fn foreign(why: &str) -> Problem {
    Cause::Backup.problem(
        format!("is not a swarmctl backup: {why}"),
        hint!("name a file that `{}` wrote", swarmctl!("backup")),
    )
}

pub fn inspect(bytes: &[u8]) -> Result<(Manifest, Option<Index>), Problem> {
    if !bytes.starts_with(&GZIP_MAGIC) {
        return Err(foreign("it is neither a binary age file nor a tar.gz"));
    }
    let mut archive = tar::Archive::new(MultiGzDecoder::new(bytes).take(MAX_UNPACKED_BYTES));
    let manifest = inspect_entries(&mut archive);
    // gzip's own checksum comes last, and damage explains whatever else looked wrong.
    let mut rest = archive.into_inner();
    io::copy(&mut rest, &mut io::sink()).map_err(damaged)?;
    if rest.limit() == 0 {
        return Err(foreign("it unpacks to more than the limit of 8 GiB"));
    }
    manifest
}

/// `None` unless the file is an unencrypted backup. Only its start is read.
pub fn manifest_of(path: &Path) -> Option<Manifest> {
    let mut archive = tar::Archive::new(MultiGzDecoder::new(File::open(path).ok()?));
    first_entry(&mut archive.entries().ok()?).ok()
}

fn first_entry(entries: &mut tar::Entries<impl Read>) -> Result<Manifest, Problem> {
    let first = entries.next().transpose().map_err(damaged)?;
    first
        .filter(|entry| *entry.path_bytes() == *MANIFEST.as_bytes())
        .ok_or_else(|| foreign("it does not start with a manifest"))
        .and_then(Manifest::read)
}

fn inspect_entries(
    archive: &mut tar::Archive<impl Read>,
) -> Result<(Manifest, Option<Index>), Problem> {
    let mut entries = archive.entries().map_err(damaged)?;
    let manifest = first_entry(&mut entries)?;
    let (mut has_raft, mut index) = (false, None);
    for entry in entries {
        let entry = entry.map_err(damaged)?;
        if manifest.format >= 2 && *entry.path_bytes() == *INDEX.as_bytes() {
            if entry.size() > MAX_INDEX_BYTES {
                return Err(foreign("its index is larger than the limit of 64 MiB"));
            }
            let mut bytes = Vec::new();
            entry.take(MAX_INDEX_BYTES).read_to_end(&mut bytes).map_err(damaged)?;
            index = Some(Index::parse(&bytes).map_err(|why| foreign(&why))?);
            continue;
        }
        let (path, kind) = (entry.path().map_err(damaged)?, entry.header().entry_type());
        if !is_inside_swarm(&path) || !(kind.is_file() || kind.is_dir()) {
            return Err(foreign(&format!("{path:?} is not a plain file or folder in swarm/")));
        }
        has_raft |= kind.is_file() && path.starts_with("swarm/raft");
    }
    match has_raft {
        false => Err(foreign("it holds no Raft state")),
        true if manifest.format >= 2 && index.is_none() => {
            Err(foreign("it has no index of its data"))
        }
        true => Ok((manifest, index)),
    }
}

/// The host's tar.gz, with the index as its last entry.
pub fn with_index(archive: &[u8], index: &Index) -> io::Result<Vec<u8>> {
    let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for entry in tar::Archive::new(MultiGzDecoder::new(archive)).entries()? {
        let entry = entry?;
        let (mut header, path) = (entry.header().clone(), entry.path()?.into_owned());
        builder.append_data(&mut header, path, entry)?;
    }
    let text = serde_json::to_vec_pretty(index)?;
    if text.len() as u64 > MAX_INDEX_BYTES {
        return Err(io::Error::other("its index is larger than the limit of 64 MiB"));
    }
    private_tar::append(&mut builder, INDEX, &text)?;
    builder.into_inner()?.finish()
}

fn is_inside_swarm(path: &Path) -> bool {
    path.starts_with("swarm") && path.components().all(|part| matches!(part, Component::Normal(_)))
}
