//! Finding a host's volumes and bind paths, and moving them to another by way of an archive here.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;

use swarmctl_core::cluster::Raft;
use swarmctl_core::plan::protocol::{LocalItem, Presence};
use swarmctl_core::plan::record::LocalKind;
use swarmctl_core::problem::Fault;

use super::docker::Docker;
use super::fleet::Fleet;
use super::host::data::Item;
use crate::files::{self, checksum, plain_name};

/// Fit for a file name whatever the text, and different for different texts.
fn file_stem(item: &Item) -> String {
    let readable = plain_name(item.name.trim_start_matches('/'));
    format!("{}-{readable:.64}-{:.12}", item.kind(), checksum(item.name))
}

/// Names one move's files on the hosts.
fn move_id(operation: &str, item: &Item) -> String {
    format!("{:.24}", checksum(format!("{operation}/{}", file_stem(item))))
}

impl Fleet {
    pub fn local_items(&self, node: &str) -> Result<Vec<LocalItem>, Fault> {
        let cluster = &self.config.cluster;
        // A recovery from a backup makes its first server while there is no swarm to ask.
        let specs = match Raft::of(&self.last_snapshot(), &cluster.id) {
            Ok(_) => self.on_manager(Docker::spec_mounts)?,
            Err(_) => Vec::new(),
        };
        self.on_host(node, async |docker| {
            docker.local_items(&specs, &cluster.required_plugins).await
        })
    }

    pub fn presence(
        &self,
        operation: &str,
        node: &str,
        kind: LocalKind,
        name: &str,
    ) -> Result<Presence, Fault> {
        let item = Item { kind, name };
        self.on_host(node, async |docker| {
            docker.shell().presence(&move_id(operation, &item), &item).await
        })
    }

    pub fn digest(&self, node: &str, kind: LocalKind, name: &str) -> Result<String, Fault> {
        let item = Item { kind, name };
        self.on_host(node, async |docker| {
            self.unless_interrupted(docker.shell().digest(&item)).await
        })
    }

    pub fn taken(
        &self,
        node: &str,
        items: &BTreeMap<String, LocalKind>,
    ) -> Result<Vec<String>, Fault> {
        self.on_host(node, async |docker| {
            let mut taken = Vec::new();
            for (name, kind) in items {
                if docker.shell().has(&Item { kind: *kind, name }).await? {
                    taken.push(name.clone());
                }
            }
            Ok(taken)
        })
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
        let (stem, id) = (file_stem(&item), move_id(operation, &item));
        // The operation's ID comes from the cluster.
        let folder = self.config.state_dir.join("archives").join(plain_name(operation));
        let part = folder.join(format!("{stem}.tar.part"));

        let labels =
            self.on_host(from, async |docker| docker.shell().require_movable(&item).await)?;
        let create =
            || File::options().write(true).create(true).truncate(true).mode(0o600).open(&part);
        let mut archive = files::create_private_dir(&folder)
            .and_then(|()| create())
            .map_err(files::problem("write", &part))?;
        let packed = self.change_host(from, async |docker| {
            let shell = docker.shell();
            let packed = self.transfer(shell.pack(&id, &item, &mut archive)).await?;
            shell.require_movable(&item).await.and(Ok(packed))
        });
        let packed = packed.inspect_err(|_| drop(std::fs::remove_file(&part)))?;
        // An archive of what the item held earlier is kept.
        let stem = format!("{stem}-{:.8}", packed.listing);
        let [path, sum] = ["tar", "tar.sha256"].map(|end| folder.join(format!("{stem}.{end}")));
        (archive.sync_all().and_then(|()| std::fs::rename(&part, &path)))
            .map_err(files::problem("write", &path))?;
        files::store(&sum, &format!("{}  {stem}.tar\n", packed.archive))?;

        let archive = File::open(&path).map_err(files::problem("read", &path))?;
        self.change_host(to, async |docker| {
            let (shell, archive) = (docker.shell(), tokio::fs::File::from_std(archive));
            self.transfer(shell.unpack(&id, &item, &labels, &packed, archive)).await
        })
    }

    async fn transfer<T>(&self, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        self.unless_interrupted(self.permit.guard(work)).await
    }
}
