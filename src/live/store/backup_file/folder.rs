//! The folder that backups are stored in. Other swarms, and other files, may share it.
//!
//! A backup's name says when it was taken and of which swarm: `swarm-TIME-CLUSTER.tar.gz.age`. One
//! that is to be rehearsed has the further ending `.failed` until it has passed. The nodes' data is
//! in the folder `swarm-TIME-CLUSTER.data`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use jiff::civil::DateTime;
use swarmctl_core::config::Config;
use swarmctl_core::plan::record::BackupFile;
use swarmctl_core::problem::{Cause, Problem};

use super::{Data, Index, Workshop, archive, encryption};
use crate::files::{self, checksum, plain_name};

pub(super) fn sidecar(path: &Path) -> PathBuf {
    path.with_added_extension("sha256")
}

fn data_folder(path: &Path) -> PathBuf {
    let name = file_name(path);
    path.with_file_name(format!("{}.data", name.split('.').next().unwrap_or_default()))
}

/// The backup's file, its checksums, and the folder of its data if it has one.
pub fn parts(path: &Path) -> Vec<PathBuf> {
    let data = Some(data_folder(path)).filter(|folder| folder.is_dir());
    [path.into(), sidecar(path)].into_iter().chain(data).collect()
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

fn entries(dir: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(dir)?.map(|entry| Ok(entry?.path())).collect()
}

/// Checks that a backup could be stored, and creates nothing.
pub fn check_destination(config: &Config) -> Result<(), Problem> {
    encryption::recipients(&config.backup.recipients)?;
    let dir = &config.backup.dir;
    files::can_write_in(dir).map_err(|error| {
        Cause::Backup.problem(
            format!("cannot keep backups in {}: {error}", dir.display()),
            "name a folder that you can write to, with --dir or `backup.dir`",
        )
    })
}

/// A backup that is whole on the disk, and neither counts nor is chosen until it is accepted.
pub struct Written {
    pub path: PathBuf,
    accepted_as: PathBuf,
    checksum: String,
    /// The lines for the files of its data, as `sha256sum` writes them.
    data_checksums: String,
    /// Files are written here and then renamed. The swarm's lock keeps two backups from sharing it.
    workshop: PathBuf,
}

impl Written {
    /// Without recipients, the archive is stored as it is.
    pub fn new(
        config: &Config,
        id: &str,
        archive: &[u8],
        copied: Option<(&Workshop, &Index)>,
    ) -> Result<(Self, Option<Data>), Problem> {
        let recipients = encryption::recipients(&config.backup.recipients)?;
        let (dir, swarm) = (&config.backup.dir, plain_name(&config.cluster.id));
        let folder = format!("swarm-{id}-{swarm}.data");
        let data = copied.map(|(_, index)| Data {
            folder: dir.join(&folder),
            index: Index { folder, ..index.clone() },
        });
        let indexed = data.as_ref().map(|data| archive::with_index(archive, &data.index));
        let indexed = indexed.transpose().map_err(files::problem("write to", dir))?;
        let archive = indexed.as_deref().unwrap_or(archive);
        let line = |data: &Data| {
            data.index
                .files()
                .map(|it| format!("{}  {}/{}\n", it.sha256, data.index.folder, it.name))
                .collect()
        };
        let encrypted;
        let (ending, bytes) = if recipients.is_empty() {
            ("tar.gz", archive)
        } else {
            encrypted = encryption::encrypt(&recipients, archive)?;
            ("tar.gz.age", &*encrypted)
        };
        let accepted_as = dir.join(format!("swarm-{id}-{swarm}.{ending}"));
        let written = Self {
            path: accepted_as.with_added_extension("failed"),
            accepted_as,
            checksum: checksum(bytes),
            data_checksums: data.as_ref().map(line).unwrap_or_default(),
            workshop: dir.join(format!(".partial-{swarm}")),
        };
        written.put(&written.path, bytes).map_err(files::problem("write", &written.accepted_as))?;
        if let Some(((workshop, _), data)) = copied.zip(data.as_ref()) {
            fs::File::open(&workshop.folder)
                .and_then(|folder| folder.sync_all())
                .and_then(|()| fs::rename(&workshop.folder, &data.folder))
                .inspect_err(|_| drop(fs::remove_file(&written.path)))
                .map_err(files::problem("write", &data.folder))?;
        }
        Ok((written, data))
    }

    /// It has the name that it gets once it is accepted.
    pub fn described(&self) -> BackupFile {
        let (path, sha256) = (self.accepted_as.clone(), self.checksum.clone());
        BackupFile { path, sha256, taken_at: jiff::Timestamp::now(), ..BackupFile::default() }
    }

    /// Also deletes the part of a file that a killed backup has left.
    fn put(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let staged = self.workshop.join("whole");
        let _ = fs::remove_dir_all(&self.workshop);
        let outcome = files::create_private_dir(&self.workshop)
            .and_then(|()| files::replace(&staged, bytes, 0o600))
            .and_then(|()| fs::rename(&staged, path));
        let _ = fs::remove_dir_all(&self.workshop);
        outcome.and_then(|()| fs::File::open(path.parent().unwrap_or(path))?.sync_all())
    }

    /// Gives it a backup's name, and its checksum file. If that fails, it is deleted.
    pub fn accept(&self) -> Result<PathBuf, Problem> {
        let path = &self.accepted_as;
        let sums = format!("{}  {}\n{}", self.checksum, file_name(path), self.data_checksums);
        self.put(&sidecar(path), sums.as_bytes())
            .and_then(|()| fs::rename(&self.path, path))
            .and_then(|()| fs::File::open(path.parent().unwrap_or(path))?.sync_all())
            .inspect_err(|_| {
                drop((fs::remove_file(&self.path), fs::remove_dir_all(data_folder(path))))
            })
            .map_err(files::problem("write", path))?;
        Ok(path.clone())
    }
}

/// When this backup of the swarm was taken. `None` for any other file, and if that is not known.
fn taken_at(path: &Path, cluster_id: &str) -> Option<DateTime> {
    let name = file_name(path);
    let stem = name.strip_suffix(".age").unwrap_or(&name).strip_suffix(".tar.gz")?;
    let (time, swarm) = stem.split_at_checked("swarm-20260102-030405".len())?;
    let time = DateTime::strptime("swarm-%Y%m%d-%H%M%S", time).ok()?;
    if !path.is_file() {
        return None;
    }
    let is_ours = match swarm {
        // Release 0.1 named the swarm only inside the archive, which may be encrypted.
        "" => archive::manifest_of(path)?.cluster_id == cluster_id,
        _ => swarm.strip_prefix('-')? == plain_name(cluster_id),
    };
    is_ours.then_some(time)
}

/// Deletes this swarm's backups from before `new`, but for those that make up `keep` with it. One
/// with a later name stays, since either clock may have been wrong. A backup without data never
/// pushes out one that has it.
pub fn prune(config: &Config, new: &Path) -> Result<Vec<PathBuf>, Problem> {
    let (dir, cluster_id) = (&config.backup.dir, &config.cluster.id);
    let (Some(keep), Some(now)) = (config.backup.keep, taken_at(new, cluster_id)) else {
        return Ok(Vec::new());
    };
    let mut older: Vec<_> = entries(dir)
        .map_err(files::problem("read", dir))?
        .into_iter()
        .filter(|path| data_folder(new).is_dir() || !data_folder(path).is_dir())
        .filter_map(|path| Some((taken_at(&path, cluster_id).filter(|at| *at < now)?, path)))
        .collect();
    older.sort();
    // Nor does one without data take the place of one that has it.
    let is_alike = |path: &Path| data_folder(path).is_dir() == data_folder(new).is_dir();
    let kept =
        older.iter().enumerate().rev().filter(|(_, it)| is_alike(&it.1)).take(keep.get() - 1);
    let kept: Vec<_> = kept.map(|(place, _)| place).collect();
    older.truncate(match kept.last() {
        _ if kept.len() < keep.get() - 1 => 0,
        oldest => oldest.copied().unwrap_or(older.len()),
    });
    for (_, path) in &older {
        fs::remove_file(path).map_err(files::problem("delete", path))?;
        let _ = fs::remove_file(sidecar(path));
        let folder = data_folder(path);
        files::if_present(fs::remove_dir_all(&folder))
            .map_err(files::problem("delete", &folder))?;
    }
    Ok(older.into_iter().map(|(_, path)| path).collect())
}
