//! What a backup of the data asks of Docker.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use swarmctl_core::plan::protocol::{RunningContainer, WritableMount};
use swarmctl_core::problem::Fault;

use super::wire::{self, Container};
use super::{Docker, SLOW};

/// A container that runs, or is paused or restarting.
pub struct Running {
    pub id: String,
    pub user: String,
    pub is_task: bool,
    pub can_be_paused: bool,
    pub is_restarting: bool,
    /// The name of the volume at each path in it.
    pub volumes: BTreeMap<String, String>,
}

#[derive(Deserialize)]
pub struct Image {
    #[serde(rename = "Id")]
    pub id: String,
    #[serde(rename = "RepoTags", default, deserialize_with = "wire::nullable")]
    tags: Vec<String>,
    #[serde(rename = "RepoDigests", default, deserialize_with = "wire::nullable")]
    pub digests: Vec<String>,
    #[serde(rename = "Size")]
    pub bytes: u64,
}

impl Image {
    /// The tag by which it is used, if it still has that. A name without a tag would save them all.
    pub fn name_to_save(&self, used_as: &str) -> String {
        let tag = super::images::with_tag(used_as.split('@').next().unwrap_or_default());
        let is_it = |known: &&String| tag == **known || tag.ends_with(&format!("/{known}"));
        self.tags.iter().find(is_it).unwrap_or(&self.id).clone()
    }
}

impl Docker {
    async fn listed(&self, is_wanted: impl Fn(&Container) -> bool) -> Result<Vec<Running>, Fault> {
        let running = |it: &Container| Running {
            id: it.id().into(),
            user: it.user().into(),
            is_task: it.is_task(),
            can_be_paused: it.state() == "running",
            is_restarting: it.state() == "restarting",
            volumes: it
                .mounts
                .iter()
                .filter_map(|it| Some((it.destination.clone(), it.name.clone()?)))
                .collect(),
        };
        let all: Vec<Container> = self.read(SLOW, "/containers/json").await?;
        Ok(all.iter().filter(|it| is_wanted(it)).map(running).collect())
    }

    /// The containers of these services, and the plain ones of these names.
    pub async fn containers_of(&self, users: &BTreeSet<&String>) -> Result<Vec<Running>, Fault> {
        self.listed(|it| users.iter().any(|user| *user == it.user())).await
    }

    /// The containers that mount the path or a part of it, or the item of this name.
    pub async fn containers_mounting(&self, path: &str, name: &str) -> Result<Vec<Running>, Fault> {
        let is_it = |mount: &wire::MountPoint| {
            let source = Path::new(&mount.source);
            mount.name.as_deref() == Some(name)
                || source.starts_with(path)
                || source.starts_with(name)
        };
        self.listed(|it| it.mounts.iter().any(is_it)).await
    }

    pub async fn running_containers(&self) -> Result<Vec<RunningContainer>, Fault> {
        let mount = |it: &wire::MountPoint| WritableMount {
            volume: it.name.clone(),
            source: it.source.clone(),
            target: it.destination.clone(),
        };
        let container = |it: &Container| RunningContainer {
            user: it.user().into(),
            labels: it.labels.clone(),
            writes: it.mounts.iter().filter(|it| it.is_writable).map(mount).collect(),
        };
        Ok(self
            .read::<Vec<Container>>(SLOW, "/containers/json")
            .await?
            .iter()
            .map(container)
            .collect())
    }

    /// Each is a container's name, with the name and the ID of its image.
    pub async fn images_of_plain_containers(&self) -> Result<Vec<(String, String, String)>, Fault> {
        let all: Vec<Container> = self.read(SLOW, "/containers/json?all=true").await?;
        let plain = all.iter().filter(|it| !it.is_task());
        Ok(plain.map(|it| (it.name().into(), it.image.clone(), it.image_id.clone())).collect())
    }

    pub async fn image(&self, name: &str) -> Result<Option<Image>, Fault> {
        self.find(SLOW, &format!("/images/{name}/json")).await
    }

    /// What Docker says of the volume, and the folder that has its files.
    pub async fn volume(&self, name: &str) -> Result<Option<(Value, String)>, Fault> {
        let Some(raw) = self.find::<Value>(SLOW, &format!("/volumes/{name}")).await? else {
            return Ok(None);
        };
        let folder = self.typed::<wire::Volume>(&raw)?.folder().unwrap_or_default().to_owned();
        Ok(Some((raw, folder)))
    }

    /// What Docker says of the container, with the name under which a registry has its very image.
    pub async fn container_definition(&self, name: &str) -> Result<Option<Value>, Fault> {
        let Some(mut container) = self.inspect(name).await? else { return Ok(None) };
        let image = self.image(container["Image"].as_str().unwrap_or_default()).await?;
        container["ImageDigest"] = image.and_then(|it| it.digests.into_iter().next()).into();
        Ok(Some(container))
    }

    /// The networks of these containers that someone has made on this host alone.
    pub async fn local_networks_of(
        &self,
        definitions: impl Iterator<Item = &Value>,
    ) -> Result<Vec<Value>, Fault> {
        let used = definitions.filter_map(|it| it["NetworkSettings"]["Networks"].as_object());
        let used: BTreeSet<_> =
            used.flat_map(|networks| networks.keys().map(String::as_str)).collect();
        if used.is_empty() {
            return Ok(Vec::new());
        }
        let mut networks: Vec<Value> = self.read(SLOW, "/networks").await?;
        networks.retain(|it| {
            it["Scope"] == "local" && it["Name"].as_str().is_some_and(|name| used.contains(name))
        });
        Ok(networks)
    }
}
