//! Making a plain container again on another host.

use std::collections::{BTreeMap, BTreeSet};

use bollard::query_parameters::RemoveImageOptions;
use hyper::Method;
use serde_json::{Map, Value, json};
use swarmctl_core::plan::record::RanBefore;
use swarmctl_core::problem::{Cause, Fault, hint, quoted, shell, swarmctl};

use super::images::TRANSFER;
use super::{Docker, SLOW};

/// Its value is the operation that has made the container.
const MOVED_BY: &str = "swarmctl.moved-by";

impl Docker {
    /// With its restart policy, it would start again when Docker does.
    pub async fn stop_for_good(&self, name: &str) -> Result<(), Fault> {
        if self.inspect(name).await?.is_some() {
            self.set_restart_policy(name, "no").await?;
            self.call(TRANSFER, self.api().stop_container(name, None)).await?;
        }
        Ok(())
    }

    pub(super) async fn inspect(&self, name: &str) -> Result<Option<Value>, Fault> {
        let found = self.find::<Value>(SLOW, &format!("/containers/{name}/json")).await?;
        // Docker takes a name that no container has for the start of an ID.
        Ok(found.filter(|it| it["Name"] == format!("/{name}")))
    }

    /// The paths of the host that the container mounts.
    pub async fn bound_paths(&self, container: &RanBefore) -> Result<Vec<String>, Fault> {
        let old = self.inspect(&container.name).await?.unwrap_or_default();
        let binds = mounts(&old, "bind").filter_map(|it| it["Source"].as_str());
        Ok(binds.map(String::from).collect())
    }

    /// Its image is a commit of the old container, so that the files which it has written stay.
    pub async fn copy_container(
        &self,
        source: &Self,
        container: &RanBefore,
        operation: &str,
    ) -> Result<(), Fault> {
        let RanBefore { id, name, restart_policy, .. } = container;
        match self.inspect(name).await? {
            Some(it) if it["Config"]["Labels"][MOVED_BY] == operation => {}
            Some(_) => {
                let host = &self.host;
                let rename = shell!("docker rename {} NEW", quoted(name));
                let hint = hint!("on {host}: {}; then: {}", rename, swarmctl!("resume"));
                let message = format!("{host} already has a container {name}");
                return Err(Cause::LocalData.problem(message, hint).into());
            }
            None => {
                let old: Value = source.read(SLOW, &format!("/containers/{id}/json")).await?;
                let tag = format!("{id:.12}");
                let path = format!("/commit?container={id}&repo=swarmctl-moved&tag={tag}");
                source.call(TRANSFER, source.exchange(Method::POST, &path, "{}".into())).await?;
                let (api, image) = (source.api(), format!("swarmctl-moved:{tag}"));
                let loaded = self.load_from(source, &image).await;
                let remove = api.remove_image(&image, None::<RemoveImageOptions>, None);
                loaded.and(source.call(SLOW, remove).await)?;
                let mut definition = definition(&old, &container.networks, &image);
                definition["Labels"][MOVED_BY] = operation.into();
                self.post(&format!("/containers/create?name={name}"), &definition).await?;
            }
        }
        self.set_restart_policy(name, restart_policy.as_deref().unwrap_or("no")).await
    }
}

fn mounts<'a>(container: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    container["Mounts"].as_array().into_iter().flatten().filter(move |it| it["Type"] == kind)
}

/// The request that makes the inspected container again, with these aliases on these networks.
pub(super) fn definition(
    old: &Value,
    networks: &BTreeMap<String, BTreeSet<String>>,
    image: &str,
) -> Value {
    let mut new = old["Config"].clone();
    new["Image"] = image.into();
    new["HostConfig"] = old["HostConfig"].clone();

    // An anonymous volume has moved under its name, and Docker would make an empty one instead.
    let list = |key: &str| old["HostConfig"][key].as_array().cloned().unwrap_or_default();
    let (mut binds, mut declared) = (list("Binds"), list("Mounts"));
    for volume in mounts(old, "volume") {
        let target = &volume["Destination"];
        let is_its =
            |bind: &Value| bind.as_str().and_then(|it| it.split(':').nth(1)) == target.as_str();
        if let Some(mount) = declared.iter_mut().find(|it| it["Target"] == *target) {
            mount["Source"] = volume["Name"].clone();
        } else if let (Some(name), Some(path)) = (volume["Name"].as_str(), target.as_str())
            && !binds.iter().any(is_its)
        {
            binds.push(format!("{name}:{path}").into());
        }
    }
    (new["HostConfig"]["Binds"], new["HostConfig"]["Mounts"]) = (binds.into(), declared.into());

    let endpoint = |(network, aliases): (&String, _)| {
        let asked = &old["NetworkSettings"]["Networks"][network];
        let settings = json!({
            "Aliases": aliases,
            "IPAMConfig": asked["IPAMConfig"],
            "Links": asked["Links"],
            "DriverOpts": asked["DriverOpts"],
        });
        (network.clone(), settings)
    };
    let endpoints: Map<_, _> = networks.iter().map(endpoint).collect();
    new["NetworkingConfig"] = json!({ "EndpointsConfig": endpoints });
    new
}
