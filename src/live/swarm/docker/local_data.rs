//! The data on one host, from its volumes, its containers and the specs of all services.
//!
//! Containers alone miss a service that is scaled to 0, a job whose containers were pruned, and
//! everything on a host that has left the swarm.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::Value;
use swarmctl_core::cluster::needs::is_system_path;
use swarmctl_core::plan::protocol::LocalItem;
use swarmctl_core::plan::record::LocalKind;
use swarmctl_core::problem::Fault;

use super::wire::{FromWire, TASK_LABEL, container_name, container_user, is_bound, is_file_server};
use super::{Docker, SLOW, is_plugin_named};
use crate::live::items;

/// What one service's spec would write to, on whichever node it ran.
#[derive(Default)]
pub struct SpecMounts {
    service: String,
    volumes: BTreeSet<String>,
    /// Each with the volume that binds it, if any. They may hold templates.
    paths: BTreeSet<(String, Option<String>)>,
}

impl FromWire for SpecMounts {
    fn from_wire(service: &Value) -> Self {
        let mounts = |spec: &str| items(&service[spec]["TaskTemplate"]["ContainerSpec"]["Mounts"]);
        let volumes = mounts("Spec").filter(|mount| mount["Type"] == "volume");
        Self {
            service: text(&service["Spec"]["Name"]),
            volumes: volumes.map(|mount| text(&mount["Source"])).collect(),
            // A rollback would want the paths of the spec before.
            paths: mounts("Spec").chain(mounts("PreviousSpec")).filter_map(host_path).collect(),
        }
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn host_path(mount: &Value) -> Option<(String, Option<String>)> {
    let options = &mount["VolumeOptions"]["DriverConfig"]["Options"];
    let (path, volume) = match mount["Type"].as_str() {
        _ if mount["ReadOnly"] == true => return None,
        Some("bind") => (text(&mount["Source"]), None),
        Some("volume") if is_bound(options) => {
            (text(&options["device"]), Some(text(&mount["Source"])))
        }
        _ => return None,
    };
    // As Docker spells it in a container's mounts.
    let path: PathBuf = Path::new(&path).components().collect();
    // A spec says nothing of this host in particular, and every host has these.
    let is_system = is_system_path(&path.to_string_lossy()) || path == Path::new("/etc/timezone");
    (path.is_absolute() && !is_system).then(|| (path.to_string_lossy().into_owned(), volume))
}

/// A required plugin is the operator's word that its volumes are kept off the server.
fn is_on_this_disk(volume: &Value, required_plugins: &[String]) -> bool {
    let driver = text(&volume["Driver"]);
    if driver == "local" {
        return !is_file_server(&volume["Options"]) && volume["Options"]["type"] != "tmpfs";
    }
    volume["Scope"] != "global"
        && !required_plugins.iter().any(|name| is_plugin_named(&driver, name))
}

#[derive(Default)]
struct Found(BTreeMap<(LocalKind, String), LocalItem>);

impl Found {
    fn add(&mut self, kind: LocalKind, name: String) -> &mut LocalItem {
        let item = LocalItem { kind, name: name.clone(), users: Vec::new(), has_driver: false };
        self.0.entry((kind, name)).or_insert(item)
    }

    fn has_volume(&self, name: &str) -> bool {
        self.0.contains_key(&(LocalKind::Volume, name.to_owned()))
    }

    /// A volume that is not among this host's local ones is left out.
    fn add_user(&mut self, kind: LocalKind, name: &str, user: &String) {
        if kind == LocalKind::Bind || self.has_volume(name) {
            let users = &mut self.add(kind, name.to_owned()).users;
            if !users.contains(user) {
                users.push(user.clone());
            }
        }
    }

    fn add_container(&mut self, container: &Value) {
        let user = container_user(container);
        if container["Labels"][TASK_LABEL].is_null() {
            self.add(LocalKind::Container, container_name(container));
        }
        for mount in items(&container["Mounts"]) {
            match mount["Type"].as_str() {
                Some("bind") if mount["RW"] != false => {
                    self.add_user(LocalKind::Bind, &text(&mount["Source"]), &user)
                }
                Some("volume") => self.add_user(LocalKind::Volume, &text(&mount["Name"]), &user),
                _ => {}
            }
        }
    }
}

impl Docker {
    /// Only a manager can tell.
    pub async fn spec_mounts(&self) -> Result<Vec<SpecMounts>, Fault> {
        self.list(SLOW, "/services").await
    }

    /// Constraints are no reason to pass a service over: it may have run here under earlier ones.
    pub async fn local_items(
        &self,
        specs: &[SpecMounts],
        required_plugins: &[String],
    ) -> Result<Vec<LocalItem>, Fault> {
        let (containers, volumes) = tokio::try_join!(
            self.get(SLOW, "/containers/json?all=true"),
            self.get(SLOW, "/volumes")
        )?;
        let mut found = Found::default();
        for volume in items(&volumes["Volumes"]).filter(|it| is_on_this_disk(it, required_plugins))
        {
            let has_options = volume["Options"].as_object().is_some_and(|it| !it.is_empty());
            found.add(LocalKind::Volume, text(&volume["Name"])).has_driver =
                has_options || volume["Driver"] != "local";
        }
        items(&containers).for_each(|container| found.add_container(container));

        let mut users = BTreeMap::<&str, Vec<&String>>::new();
        for spec in specs {
            for name in &spec.volumes {
                found.add_user(LocalKind::Volume, name, &spec.service);
            }
            for (path, volume) in &spec.paths {
                if !volume.as_ref().is_some_and(|name| found.has_volume(name)) {
                    users.entry(path).or_default().push(&spec.service);
                }
            }
        }
        let sources: Vec<_> = users.keys().copied().collect();
        for (source, path) in self.shell().paths_with_data(&sources).await? {
            users[source].iter().for_each(|user| found.add_user(LocalKind::Bind, &path, user));
        }
        Ok(found.0.into_values().collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_plugins_volume_is_local_unless_its_scope_or_the_config_says_otherwise() {
        for (driver, scope, is_local) in [
            ("local-persist:latest", "local", true),
            ("rexray:latest", "global", false),
            ("sshfs:latest", "local", false),
        ] {
            let volume = json!({ "Driver": driver, "Scope": scope });
            assert_eq!(is_on_this_disk(&volume, &["sshfs".into()]), is_local, "{driver}");
        }
    }
}
