//! What a node's disk holds, and which of it the other nodes hold too.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use swarmctl_core::cluster::Raft;
use swarmctl_core::plan::protocol::{Counterpart, LocalItem};
use swarmctl_core::problem::Fault;

use super::docker::{Docker, SpecMounts};
use super::fleet::Fleet;
use super::host::data_contents::Contents;

impl Fleet {
    /// In a split each side has its own services, and without a leader none are listed.
    pub(super) fn spec_mounts(&self) -> Result<Vec<SpecMounts>, Fault> {
        let snapshot = self.last_snapshot();
        if Raft::of(&snapshot, &self.config.cluster.id).is_ok() {
            return self.on_manager(Docker::spec_mounts);
        }
        let mut specs = Vec::new();
        for (name, _) in snapshot.engines().filter(|(_, engine)| engine.nodes.is_ok()) {
            specs.extend(self.on_host(name, Docker::spec_mounts)?);
        }
        Ok(specs)
    }

    pub fn local_items(&self, node: &str) -> Result<Vec<LocalItem>, Fault> {
        self.local_items_given(node, &self.spec_mounts()?)
    }

    pub fn local_items_given(
        &self,
        node: &str,
        specs: &[SpecMounts],
    ) -> Result<Vec<LocalItem>, Fault> {
        let remote_plugins = &self.config.cluster.remote_volume_plugins;
        self.on_host(node, async |docker| {
            let mut items = docker.local_items(specs, remote_plugins).await?;
            if items.iter().any(|item| item.is_read_only) {
                self.compare_read_only(node, docker, &mut items).await?;
            }
            Ok(items)
        })
    }

    /// A node that cannot be asked holds no copy.
    async fn compare_read_only(
        &self,
        node: &str,
        docker: &Docker,
        items: &mut Vec<LocalItem>,
    ) -> Result<(), Fault> {
        let read_only = items.iter().filter(|item| item.is_read_only);
        let paths: Vec<_> = read_only.map(|item| item.name.clone()).collect();
        let places = paths.iter().map(|path| (path.clone(), path.clone())).collect();
        let others = self.config.nodes.keys().filter(|name| *name != node).map(async |name| {
            let other = self.docker(name).await.ok()?;
            // One that has left the swarm is about to be given up.
            other.engine().await.ok()?.node_id?;
            let shell = other.shell();
            let mut contents = shell.contents(&paths).await.ok()?;
            let folders = shell.folders(&places).await.ok()?;
            // It may see this very disk, over NFS.
            for (_, seen) in contents.iter_mut().filter(|(path, _)| folders.share(path).is_some()) {
                *seen = Contents::Unknown;
            }
            Some((name, contents))
        });
        let shell = docker.shell();
        let (own, others) = tokio::join!(shell.contents(&paths), join_all(others));
        let (own, others): (_, BTreeMap<_, _>) = (own?, others.into_iter().flatten().collect());
        items.retain(|item| !item.is_read_only || own[&item.name] != Contents::Empty);
        for item in items.iter_mut().filter(|item| item.is_read_only) {
            for (name, contents) in &others {
                let counterpart = match &contents[&item.name] {
                    Contents::Absent => continue,
                    Contents::Empty => Counterpart::Empty,
                    it @ Contents::Files(_) if *it == own[&item.name] => Counterpart::Same,
                    Contents::Files(_) | Contents::Unknown => Counterpart::Different,
                };
                item.elsewhere.insert((*name).clone(), counterpart);
            }
        }
        Ok(())
    }
}
