//! The nodes' data in a backup: one file for each item, in a folder beside the backup.
//!
//! Each file is zstd inside age. It is encrypted to the backup's recipients, and to a key that only
//! the backup's index holds, so that a rehearsal needs no private key.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use age::secrecy::ExposeSecret;
use age::stream::StreamWriter;
use age::{Decryptor, x25519};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use swarmctl_core::cluster::NodeId;
use swarmctl_core::config::{Config, is_plain_name};
use swarmctl_core::plan::protocol::{DataItem, DataKind, NodeData};
use swarmctl_core::problem::{Cause, Problem, quoted};
use swarmctl_core::text::one_line;

use super::{encryption, item_paths};
use crate::files::{self, plain_name};

const BUFFER_BYTES: usize = 256 * 1024;
/// Our own streams need 1 MiB. This keeps a foreign one from taking much more.
const MOST_WINDOW_BITS: u32 = 24;

/// A stored format: fields may be added, never renamed. It holds secrets, so it has no `Debug`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Index {
    /// The name of the folder beside the backup.
    pub folder: String,
    /// The age identity that opens the files. A plaintext backup has none.
    pub key: Option<String>,
    pub nodes: BTreeMap<String, NodeIndex>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeIndex {
    #[serde(flatten)]
    pub data: NodeData,
    pub node_id: NodeId,
    /// The IDs of its machine and its engine, by which the server is known if it has survived.
    pub machine: Option<String>,
    /// The keys are those of the items, here and in `definitions`.
    pub files: BTreeMap<String, StoredFile>,
    /// What Docker says of a volume or a container, and how a dump is loaded.
    pub definitions: BTreeMap<String, Value>,
    /// The networks of this host alone that its plain containers use.
    pub networks: Vec<Value>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredFile {
    pub name: String,
    pub sha256: String,
    pub bytes: u64,
    /// The item is one file, and no folder.
    pub is_file: bool,
    /// The inode and the time of birth of what was copied.
    pub identity: String,
}

impl Index {
    /// The index names files to read here and paths to write on the hosts.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        // An error of serde's may quote a secret.
        let index: Self = serde_json::from_slice(bytes).or(Err("its index cannot be read"))?;
        let is_sound = |item: &DataItem| match item.kind {
            _ if item.left_out.is_some() => true,
            DataKind::Bind => is_plain_path(&item.name),
            DataKind::Volume | DataKind::Container => is_plain_name(&item.name),
            DataKind::Image | DataKind::Dump => true,
        };
        let nodes = || index.nodes.values();
        let names = nodes().flat_map(|node| node.files.values()).map(|file| &file.name);
        let items = nodes().flat_map(|node| &node.data.items).filter(|item| !is_sound(item));
        let unsound = names.chain([&index.folder]).filter(|name| !is_plain_name(name));
        let unsound = unsound.chain(items.map(|item| &item.name)).next().cloned();
        match unsound {
            Some(name) => {
                Err(format!("its index has the name `{}`, which leads elsewhere", one_line(&name)))
            }
            None => Ok(index),
        }
    }

    /// Each item, with the name of its node.
    pub fn items(&self) -> impl Iterator<Item = (&String, &DataItem)> {
        self.nodes.iter().flat_map(|(node, it)| it.data.items.iter().map(move |item| (node, item)))
    }

    pub fn files(&self) -> impl Iterator<Item = &StoredFile> {
        self.nodes.values().flat_map(|node| node.files.values())
    }

    /// The file of this item of that node, if it is meant to have one.
    pub fn file(&self, node: &str, item: &DataItem) -> Option<Result<&StoredFile, Problem>> {
        let has_file =
            item.left_out.is_none() && item.inside.is_none() && item.kind != DataKind::Container;
        let holder = self.nodes.get(item.stored_with.as_deref().unwrap_or(node));
        let lacking =
            || super::unusable(format!("its index names no file for the {item} of {node}"));
        has_file.then(|| holder.and_then(|it| it.files.get(&item.key())).ok_or_else(lacking))
    }
}

/// Whether it is absolute, is not the root, and never goes up.
pub fn is_plain_path(path: &str) -> bool {
    let mut parts = Path::new(path).components();
    parts.next() == Some(Component::RootDir)
        && parts.clone().next().is_some()
        && parts.all(|part| matches!(part, Component::Normal(_)))
}

/// Counts and hashes what passes through.
struct Summed<T> {
    inner: T,
    hash: Sha256,
    bytes: u64,
}

impl<T> Summed<T> {
    fn new(inner: T) -> Self {
        Self { inner, hash: Sha256::new(), bytes: 0 }
    }

    fn add(&mut self, bytes: &[u8]) -> usize {
        self.hash.update(bytes);
        self.bytes += bytes.len() as u64;
        bytes.len()
    }
}

impl<T: Write> Write for Summed<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.inner.write(bytes)?;
        Ok(self.add(&bytes[..length]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

impl<T: Read> Read for Summed<T> {
    fn read(&mut self, space: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(space)?;
        Ok(self.add(&space[..length]))
    }
}

/// The folder of a backup that is being taken. It is deleted unless it has been renamed.
pub struct Workshop {
    pub folder: PathBuf,
    recipients: Vec<String>,
    key: Option<x25519::Identity>,
}

type Disk = BufWriter<Summed<File>>;

enum Sink {
    Encrypted(Box<StreamWriter<Disk>>),
    Plain(Disk),
}

/// Takes an item's zstd stream.
pub struct ItemWriter {
    name: String,
    sink: Sink,
}

impl Workshop {
    /// Deletes what a killed backup has left. The swarm's lock keeps two backups from sharing it.
    pub fn new(config: &Config) -> Result<Self, Problem> {
        let folder =
            config.backup.dir.join(format!(".partial-{}.data", plain_name(&config.cluster.id)));
        files::if_present(fs::remove_dir_all(&folder))
            .and_then(|_| files::create_private_dir(&folder))
            .map_err(files::problem("write to", &folder))?;
        let mut recipients = config.backup.recipients.clone();
        let key = (!recipients.is_empty()).then(encryption::new_identity);
        recipients.extend(key.iter().map(|key| key.to_public().to_string()));
        Ok(Self { folder, recipients, key })
    }

    pub fn key(&self) -> Option<String> {
        self.key.as_ref().map(|key| key.to_string().expose_secret().to_owned())
    }

    /// `number` tells apart the items whose names read alike.
    pub fn create(&self, node: &str, number: usize, item: &DataItem) -> io::Result<ItemWriter> {
        let readable = plain_name(item.name.trim_start_matches('/'));
        let tar = if item.kind == DataKind::Dump { "" } else { ".tar" };
        let age = if self.key.is_some() { ".age" } else { "" };
        let name = format!("{node}-{number}-{}-{readable:.80}{tar}.zst{age}", item.kind);
        let file = File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(self.folder.join(&name))?;
        let disk = BufWriter::with_capacity(BUFFER_BYTES, Summed::new(file));
        let sink = match self.key {
            Some(_) => {
                let recipients = encryption::recipients(&self.recipients)
                    .map_err(|it| io::Error::other(it.message))?;
                Sink::Encrypted(Box::new(encryption::encrypting(&recipients, disk)?))
            }
            None => Sink::Plain(disk),
        };
        Ok(ItemWriter { name, sink })
    }
}

impl Drop for Workshop {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}

impl Write for ItemWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.sink {
            Sink::Encrypted(sink) => sink.write(bytes),
            Sink::Plain(sink) => sink.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl ItemWriter {
    /// The file is not on the disk for sure until it has been synced, which need not hold a pause up.
    pub fn finish(self) -> io::Result<(StoredFile, File)> {
        let disk = match self.sink {
            Sink::Encrypted(sink) => sink.finish()?,
            Sink::Plain(sink) => sink,
        };
        let Summed { inner, hash, bytes } =
            disk.into_inner().map_err(io::IntoInnerError::into_error)?;
        let sha256 = format!("{:x}", hash.finalize());
        Ok((StoredFile { name: self.name, sha256, bytes, ..StoredFile::default() }, inner))
    }
}

pub fn decompressing(stream: impl Read) -> io::Result<impl Read> {
    let mut decoder = zstd::Decoder::new(stream)?;
    decoder.window_log_max(MOST_WINDOW_BITS)?;
    Ok(decoder)
}

/// A backup's index, and where its files are.
#[derive(Clone)]
pub struct Data {
    pub folder: PathBuf,
    pub index: Index,
}

impl Data {
    fn decrypting<'r>(&self, file: impl Read + 'r) -> io::Result<Box<dyn Read + 'r>> {
        let file = BufReader::with_capacity(BUFFER_BYTES, file);
        let Some(key) = &self.index.key else { return Ok(Box::new(file)) };
        let key: x25519::Identity = key.parse().map_err(io::Error::other)?;
        let opened =
            Decryptor::new_buffered(file).and_then(|it| it.decrypt([&key as _].into_iter()));
        Ok(Box::new(opened.map_err(io::Error::other)?))
    }

    /// The item's zstd stream.
    pub fn open(&self, file: &StoredFile) -> io::Result<Box<dyn Read>> {
        self.decrypting(File::open(self.folder.join(&file.name))?)
    }

    /// Reads the whole file, as a restore would.
    pub fn check(&self, node: &str, item: &DataItem, file: &StoredFile) -> Result<(), Problem> {
        let path = self.folder.join(&file.name);
        let refuse = |why: String, first: &str| {
            Cause::Backup.problem(
                format!(
                    "the backup's {item} of {node} cannot be restored: {} {why}",
                    path.display()
                ),
                format!("{first}; or restore the rest, with --exclude {}", quoted(&item.key())),
            )
        };
        let mut summed = Summed::new(File::open(&path).map_err(|error| {
            let first = format!("put the folder {} beside the backup", self.index.folder);
            refuse(format!("cannot be read: {error}"), &first)
        })?);
        let mut read = || {
            let mut plain = decompressing(self.decrypting(&mut summed)?)?;
            if item.is_files() {
                item_paths::check(&mut plain, file.is_file)?;
            }
            io::copy(&mut plain, &mut io::sink())
        };
        let read = read();
        // Damage explains whatever else looked wrong.
        let is_same = io::copy(&mut summed, &mut io::sink()).is_ok()
            && format!("{:x}", summed.hash.finalize()) == file.sha256;
        let why = match read {
            _ if summed.bytes < file.bytes => {
                format!("is cut short, at {} of {} bytes", summed.bytes, file.bytes)
            }
            _ if !is_same => {
                "does not match its checksum: it is damaged, or another backup's".into()
            }
            Err(error) => format!("is not what swarmctl writes: {}", one_line(&error.to_string())),
            Ok(_) => return Ok(()),
        };
        Err(refuse(why, super::ANOTHER))
    }
}
