//! Moving a host's volumes and bind paths to another, by way of an archive here.

use std::collections::BTreeMap;
use std::io::Seek;

use swarmctl_core::plan::protocol::Presence;
use swarmctl_core::plan::record::{LocalKind, RanBefore};
use swarmctl_core::problem::{Cause, Fault, hint, listed, swarmctl};

use super::fleet::Fleet;
use super::host::data::{Item, Landing};
use crate::files::{self, checksum, plain_name};

/// It suits a file name whatever the item is called, and differs for different items.
fn file_stem(item: &Item) -> String {
    let readable = plain_name(item.name.trim_start_matches('/'));
    format!("{}-{readable:.64}-{:.12}", item.kind(), checksum(item.name))
}

/// Names one move's files on the hosts.
fn move_id(operation: &str, item: &Item) -> String {
    format!("{:.24}", checksum(format!("{operation}/{}", file_stem(item))))
}

impl Fleet {
    pub fn presence(
        &self,
        operation: &str,
        node: &str,
        kind: LocalKind,
        name: &str,
    ) -> Result<Presence, Fault> {
        let item = Item { kind, name };
        self.on_shell(node, async |shell| shell.presence(&move_id(operation, &item), &item).await)
    }

    pub fn digest(&self, node: &str, kind: LocalKind, name: &str) -> Result<String, Fault> {
        let item = Item { kind, name };
        self.on_shell(node, async |shell| self.unless_interrupted(shell.digest(&item)).await)
    }

    /// Whatever would stop a move half way, each completing the name of `to`.
    pub fn landing_obstacles(
        &self,
        from: &str,
        to: &str,
        items: &BTreeMap<String, LocalKind>,
    ) -> Result<Vec<String>, Fault> {
        let (mut obstacles, mut taken) = (Vec::new(), Vec::new());
        // By file system, the KiB that are free and those that are needed.
        let mut space = BTreeMap::<_, (u64, u64)>::new();
        let mut largest = 0;
        for (name, kind) in items {
            let item = Item { kind: *kind, name };
            match self.on_shell(to, async |shell| shell.landing(&item).await)? {
                Landing::Taken => taken.push(name),
                Landing::MountPoint => obstacles.push(format!(
                    "has a mount point at {name}, which cannot be filled in one step; mount that \
                     disk one folder higher"
                )),
                Landing::VolumesApart => obstacles.push(format!(
                    "keeps its volumes on another file system than Docker's data root, so {name} \
                     cannot be made in one step"
                )),
                Landing::ReadOnly => obstacles.push(format!("cannot write to {name}")),
                Landing::Free { kib, file_system } => {
                    let size = self.on_shell(from, async |shell| shell.kib(&item).await)?;
                    space.entry(file_system).or_insert((kib, 0)).1 += size;
                    largest = largest.max(size);
                }
            }
        }
        obstacles.extend((!taken.is_empty()).then(|| format!("already has {}", listed(taken))));
        let mib = |kib: u64| kib.div_ceil(1024);
        for (free, needed) in space.into_values().filter(|(free, needed)| needed >= free) {
            obstacles.push(format!("has {} MiB free, and needs {}", mib(free), mib(needed)));
        }
        let folder = &self.config.state_dir;
        let here = folder.ancestors().find_map(|it| rustix::fs::statvfs(it).ok());
        let free = here.map(|it| it.f_bavail.saturating_mul(it.f_frsize) / 1024);
        obstacles.extend(free.filter(|free| largest >= *free).map(|free| {
            format!(
                "gets the data by way of {} on this machine, which has {} MiB free and needs {}",
                folder.display(),
                mib(free),
                mib(largest)
            )
        }));
        Ok(obstacles)
    }

    /// A repeat starts afresh. It replaces only its own earlier copy, and only if that is
    /// untouched.
    pub fn move_data(
        &self,
        operation: &str,
        from: &str,
        to: &str,
        kind: LocalKind,
        name: &str,
    ) -> Result<(), Fault> {
        let item = Item { kind, name };
        let (id, folder) = (move_id(operation, &item), &self.config.state_dir);
        let labels = self.on_shell(from, async |shell| shell.require_movable(&item).await)?;
        // It has no name, so the data is gone from this machine when we are, even after a kill.
        let mut archive = files::create_private_dir(folder)
            .and_then(|()| tempfile::tempfile_in(folder))
            .map_err(files::problem("write to", folder))?;
        let packed = self.change_by_shell(from, async |shell| {
            let packed = self.transfer(shell.pack(&id, &item, &mut archive)).await?;
            shell.require_movable(&item).await.and(Ok(packed))
        })?;
        archive.rewind().map_err(files::problem("read from", folder))?;
        self.change_by_shell(to, async |shell| {
            let archive = tokio::fs::File::from_std(archive);
            self.transfer(shell.unpack(&id, &item, &labels, &packed, archive)).await
        })
    }

    pub fn move_container(
        &self,
        operation: &str,
        from: &str,
        to: &str,
        container: &RanBefore,
    ) -> Result<(), Fault> {
        // Docker would make an empty folder in the place of a path that is missing.
        for path in self.on_host(from, async |docker| docker.bound_paths(container).await)? {
            let presence = |node| self.presence(operation, node, LocalKind::Bind, &path);
            let is_vacant = |it| matches!(it, Presence::Absent | Presence::Empty);
            if is_vacant(presence(to)?) && !is_vacant(presence(from)?) {
                let name = &container.name;
                let message = format!("the plain container {name} mounts {path}, which {to} lacks");
                let (resume, abort) = (swarmctl!("resume"), swarmctl!("abort"));
                let hint = hint!("put it there, then: {}; or go back: {}", resume, abort);
                return Err(Cause::LocalData.problem(message, hint).into());
            }
        }
        self.change_host(to, async |docker| {
            let source = self.docker(from).await?;
            self.transfer(docker.copy_container(&source, container, operation)).await
        })
    }

    async fn transfer<T>(&self, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        self.unless_interrupted(self.permit.guard(work)).await
    }
}
