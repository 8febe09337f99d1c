//! The data on one host, from its volumes, its containers and the specs of all services.
//!
//! Containers alone miss a service that is scaled to 0, a job whose containers were pruned, and
//! everything on a host that has left the swarm.

mod drivers;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use swarmctl_core::cluster::system_paths::{holds_no_data, surely_holds_no_data};
use swarmctl_core::plan::protocol::LocalItem;
use swarmctl_core::plan::record::LocalKind;
use swarmctl_core::problem::Fault;

use self::drivers::Drivers;
use super::wire::{Container, Plugin, SpecMounts, Volume, Volumes};
use super::{Docker, SLOW};

/// A path that a service or container mounts. It counts only if something is there.
struct Claim<'a> {
    user: &'a str,
    is_read_only: bool,
}

#[derive(Default)]
struct Found<'a> {
    items: BTreeMap<(LocalKind, String), LocalItem>,
    /// They are keyed by source, which may hold templates.
    claims: BTreeMap<String, Vec<Claim<'a>>>,
}

/// Spells a path as Docker does in a container's mounts.
fn cleaned(path: &str) -> String {
    Path::new(path).components().collect::<PathBuf>().to_string_lossy().into_owned()
}

fn note_user(item: &mut LocalItem, user: &str) {
    if !item.users.iter().any(|known| known == user) {
        item.users.push(user.into());
    }
}

impl<'a> Found<'a> {
    fn add(&mut self, kind: LocalKind, name: &str) -> &mut LocalItem {
        let new =
            || LocalItem { is_read_only: kind == LocalKind::Bind, ..LocalItem::new(kind, name) };
        self.items.entry((kind, name.into())).or_insert_with(new)
    }

    fn add_volume(&mut self, volume: &Volume) {
        let item = self.add(LocalKind::Volume, &volume.name);
        item.has_driver = volume.driver != "local" || !volume.options.is_empty();
        item.path = volume.folder().map(cleaned);
    }

    /// Notes the user of each local volume that `is_meant` picks by its name.
    fn use_volumes(&mut self, user: &str, is_meant: impl Fn(&str) -> bool) {
        let volumes = self.items.values_mut().filter(|it| it.kind == LocalKind::Volume);
        volumes.filter(|it| is_meant(&it.name)).for_each(|item| note_user(item, user));
    }

    fn add_bind(&mut self, path: &str, claim: &Claim) {
        let item = self.add(LocalKind::Bind, path);
        item.path = Some(path.into());
        item.is_read_only &= claim.is_read_only;
        note_user(item, claim.user);
    }

    fn claim(&mut self, source: &str, claim: Claim<'a>) {
        if source.starts_with('/') && !surely_holds_no_data(source, claim.is_read_only) {
            self.claims.entry(cleaned(source)).or_default().push(claim);
        }
    }

    fn add_container(&mut self, container: &'a Container) {
        let user = container.user();
        if !container.is_task() {
            let item = self.add(LocalKind::Container, user);
            item.is_running = container.is_running();
            item.ports = container.published_ports().collect();
        }
        for mount in &container.mounts {
            match (mount.r#type.as_str(), &mount.name) {
                ("bind", _) if mount.is_writable && !surely_holds_no_data(&mount.source, false) => {
                    // It may be empty now, and written to a moment later.
                    self.add_bind(&mount.source, &Claim { user, is_read_only: false })
                }
                // Its own name may hold what looks like a template, which matches itself too.
                ("bind", _) => self.claim(&mount.source, Claim { user, is_read_only: true }),
                (_, Some(name)) => self.use_volumes(user, |it| it == name),
                _ => {}
            }
        }
    }

    /// Constraints are no reason to pass a service over: it may have run here under earlier ones.
    fn add_spec(&mut self, specs: &'a SpecMounts) {
        let user = specs.service();
        for mount in specs.current() {
            self.use_volumes(user, |name| mount.may_be_volume(name));
        }
        // A rollback would want the paths of the spec before.
        for mount in specs.current().chain(specs.previous()) {
            let is_made_here = self.items.contains_key(&(LocalKind::Volume, mount.source.clone()));
            if let Some(path) = mount.host_path().filter(|_| !is_made_here) {
                self.claim(path, Claim { user, is_read_only: mount.read_only });
            }
        }
    }

    fn note_running(&mut self, container: &Container) {
        for item in self.items.values_mut() {
            let is_in_use = container.mounts.iter().any(|mount| {
                let mut paths = item.path.iter().chain([&item.name]);
                (item.kind == LocalKind::Volume && mount.name.as_ref() == Some(&item.name))
                    || paths.any(|path| Path::new(&mount.source).starts_with(path))
            });
            item.mounted_by.extend(is_in_use.then(|| container.user().into()));
        }
    }
}

impl Docker {
    /// Only a manager can tell.
    pub async fn spec_mounts(&self) -> Result<Vec<SpecMounts>, Fault> {
        self.read(SLOW, "/services").await
    }

    /// `remote_plugins` is the operator's word on which plugins keep their volumes off the server.
    pub async fn local_items(
        &self,
        specs: &[SpecMounts],
        remote_plugins: &[String],
    ) -> Result<Vec<LocalItem>, Fault> {
        let (containers, volumes, plugins) = tokio::try_join!(
            self.read::<Vec<Container>>(SLOW, "/containers/json?all=true"),
            self.read::<Volumes>(SLOW, "/volumes"),
            self.read::<Vec<Plugin>>(SLOW, "/plugins"),
        )?;
        let has_servers = volumes.volumes.iter().any(|it| it.options.file_server().is_some());
        let own_addresses = if has_servers { self.shell().own_names().await? } else { Vec::new() };
        let drivers = Drivers { plugins, remote_plugins, own_addresses };
        let mut found = Found::default();
        for volume in volumes.volumes.iter().filter(|it| drivers.keeps_here(it)) {
            found.add_volume(volume);
        }
        for plugin in volumes.silent_plugins().filter(|name| !drivers.is_remote(name)) {
            found.add(LocalKind::Plugin, plugin);
        }
        containers.iter().for_each(|container| found.add_container(container));
        let mut found = self.with_claimed_paths(found, specs).await?;
        let running = containers.iter().filter(|it| !it.is_task() && it.is_running());
        running.for_each(|container| found.note_running(container));
        Ok(found.items.into_values().collect())
    }

    /// The part of the items that can be found while this host's Docker is stopped.
    pub async fn items_in_specs(&self, specs: &[SpecMounts]) -> Result<Vec<LocalItem>, Fault> {
        Ok(self.with_claimed_paths(Found::default(), specs).await?.items.into_values().collect())
    }

    async fn with_claimed_paths<'a>(
        &self,
        mut found: Found<'a>,
        specs: &'a [SpecMounts],
    ) -> Result<Found<'a>, Fault> {
        specs.iter().for_each(|spec| found.add_spec(spec));
        let claims = std::mem::take(&mut found.claims);
        let sources: Vec<_> = claims.keys().map(String::as_str).collect();
        for (source, path) in self.shell().paths_with_data(&sources).await? {
            claims[source].iter().for_each(|claim| found.add_bind(&path, claim));
        }
        let paths = found.items.values().filter_map(|item| Some((item.key(), item.path.clone()?)));
        let folders = self.shell().folders(&paths.collect()).await?;
        found.items.retain(|_, item| folders.share(&item.key()).is_none());
        for item in found.items.values_mut().filter(|item| item.kind == LocalKind::Bind) {
            item.path = folders.real_paths.get(&item.key()).cloned();
        }
        found.items.retain(|(kind, _), item| {
            *kind != LocalKind::Bind
                || !item.path.iter().any(|it| holds_no_data(it, item.is_read_only))
        });
        Ok(found)
    }
}
