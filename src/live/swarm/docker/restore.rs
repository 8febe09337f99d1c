//! Making volumes, networks and containers again from what a backup says of them.

use std::collections::BTreeMap;

use bollard::query_parameters::{RemoveContainerOptions, TagImageOptionsBuilder};
use serde_json::{Map, Value, json};
use swarmctl_core::cluster::NodeId;
use swarmctl_core::problem::Fault;

use super::images::{TRANSFER, with_tag};
use super::moving::definition;
use super::{Docker, SLOW};

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn name_of(container: &Value) -> &str {
    text(&container["Name"]).trim_start_matches('/')
}

fn only(object: &Value, keys: &[&str]) -> Value {
    keys.iter().map(|key| ((*key).to_owned(), object[key].clone())).collect::<Map<_, _>>().into()
}

impl Docker {
    /// A volume that is there stays as it is.
    pub async fn create_volume(&self, volume: &Value) -> Result<(), Fault> {
        if self.volume(text(&volume["Name"])).await?.is_some() {
            return Ok(());
        }
        let mut request = only(volume, &["Name", "Driver", "Labels"]);
        request["DriverOpts"] = volume["Options"].clone();
        self.post("/volumes/create", &request).await
    }

    /// Returns a name for the very image that the container had.
    async fn image_for(&self, container: &Value) -> Result<String, Fault> {
        let (name, digest) = (text(&container["Config"]["Image"]), text(&container["ImageDigest"]));
        let mut id = text(&container["Image"]).to_owned();
        if !self.has_image(&id).await? {
            // Another kind of image store gives the same image another ID.
            let source = if digest.is_empty() { name } else { digest };
            let is_loaded = !self.has_image(source).await? && self.has_image(name).await?;
            if !self.has_image(source).await?
                && let Err(fault) = self.pull(source, None).await
            {
                return if is_loaded { Ok(name.into()) } else { Err(fault) };
            }
            id = self.image(source).await?.map(|it| it.id).unwrap_or_default();
        }
        match self.image(name).await? {
            Some(named) if named.id == id => return Ok(name.into()),
            None if !name.contains('@') && !name.starts_with("sha256:") => {}
            _ => return Ok(id),
        }
        let tagged = with_tag(name);
        let (repository, tag) = tagged.rsplit_once(':').unwrap_or_default();
        let options = TagImageOptionsBuilder::new().repo(repository).tag(tag).build();
        self.call(SLOW, self.api().tag_image(&id, Some(options))).await?;
        Ok(name.into())
    }

    /// `others` are the definitions that it may refer to by ID. One of its name is kept.
    pub async fn restore_container(
        &self,
        old: &Value,
        others: &[&Value],
        networks: &[Value],
        starts: bool,
    ) -> Result<(), Fault> {
        let name = name_of(old);
        if self.inspect(name).await?.is_none() {
            let used = old["NetworkSettings"]["Networks"].as_object().cloned().unwrap_or_default();
            for network in networks.iter().filter(|it| used.contains_key(text(&it["Name"]))) {
                if self
                    .find::<Value>(SLOW, &format!("/networks/{}", text(&network["Name"])))
                    .await?
                    .is_none()
                {
                    let keys = [
                        "Name",
                        "Driver",
                        "IPAM",
                        "Options",
                        "Labels",
                        "Internal",
                        "Attachable",
                        "EnableIPv6",
                    ];
                    self.post("/networks/create", &only(network, &keys)).await?;
                }
            }
            let aliases = |(network, endpoint): (&String, &Value)| {
                let aliases = endpoint["Aliases"].as_array().into_iter().flatten().map(text);
                let own = aliases.filter(|alias| !text(&old["Id"]).starts_with(alias));
                (network.clone(), own.map(String::from).collect())
            };
            let mut new =
                definition(old, &used.iter().map(aliases).collect(), &self.image_for(old).await?);
            // Docker notes the address that Swarm has lent on an overlay as if it had been asked for,
            // and a task of the restored swarm may have it by now.
            for overlay in used.keys().filter(|name| networks.iter().all(|it| it["Name"] != **name))
            {
                new["NetworkingConfig"]["EndpointsConfig"][overlay]["IPAMConfig"] = Value::Null;
            }
            let mode = text(&old["HostConfig"]["NetworkMode"]);
            let has_id = |it: &&Value, id: &str| !id.is_empty() && text(&it["Id"]).starts_with(id);
            if let Some(other) = others
                .iter()
                .find(|it| mode.strip_prefix("container:").is_some_and(|id| has_id(it, id)))
            {
                new["HostConfig"]["NetworkMode"] = format!("container:{}", name_of(other)).into();
                new["Hostname"] = "".into();
            } else if let Some(network) = networks.iter().find(|it| text(&it["Id"]) == mode) {
                new["HostConfig"]["NetworkMode"] = network["Name"].clone();
            }
            // With its restart policy, the next boot would start it without its data.
            if !starts && old["State"]["Running"] == true {
                new["HostConfig"]["RestartPolicy"] = json!({ "Name": "no" });
            }
            self.post(&format!("/containers/create?name={name}"), &new).await?;
        }
        if starts {
            self.call(SLOW, self.api().start_container(name, None)).await?;
        }
        Ok(())
    }

    /// It has the container's image, settings and data, and no network.
    pub async fn start_twin_container(&self, old: &Value, name: &str) -> Result<(), Fault> {
        let mut twin = definition(old, &BTreeMap::new(), &self.image_for(old).await?);
        twin["Labels"] = json!({});
        twin["Healthcheck"] = json!({ "Test": ["NONE"] });
        for (key, value) in [
            ("NetworkMode", json!("none")),
            ("PortBindings", json!({})),
            ("Links", json!([])),
            ("RestartPolicy", json!({ "Name": "no" })),
            ("AutoRemove", json!(false)),
        ] {
            twin["HostConfig"][key] = value;
        }
        self.post(&format!("/containers/create?name={name}"), &twin).await?;
        self.call(SLOW, self.api().start_container(name, None)).await
    }

    /// Stops it cleanly first.
    pub async fn remove_container(&self, name: &str) -> Result<(), Fault> {
        if self.inspect(name).await?.is_some() {
            self.call(TRANSFER, self.api().stop_container(name, None)).await?;
            self.call(SLOW, self.api().remove_container(name, None::<RemoveContainerOptions>))
                .await?;
        }
        Ok(())
    }

    /// One task of the service on that node, with its secrets and these volumes, and no network or port.
    pub async fn create_twin_service(
        &self,
        service: &str,
        name: &str,
        node: &NodeId,
        volumes: &BTreeMap<String, String>,
    ) -> Result<(), Fault> {
        let service: Value = self.read(SLOW, &format!("/services/{service}")).await?;
        let mut container = service["Spec"]["TaskTemplate"]["ContainerSpec"].clone();
        container["Labels"] = json!({});
        container["Healthcheck"] = json!({ "Test": ["NONE"] });
        // A volume's name may be made from the service's.
        for mount in container["Mounts"].as_array_mut().into_iter().flatten() {
            if let Some(volume) = volumes
                .get(text(&mount["Target"]))
                .filter(|_| text(&mount["Source"]).contains("{{"))
            {
                mount["Source"] = volume.as_str().into();
            }
        }
        let twin = json!({
            "Name": name,
            "Mode": { "Replicated": { "Replicas": 1 } },
            "EndpointSpec": { "Mode": "dnsrr" },
            "TaskTemplate": {
                "ContainerSpec": container,
                "Placement": { "Constraints": [format!("node.id=={node}")] },
                "RestartPolicy": { "Condition": "none" },
            },
        });
        self.post("/services/create", &twin).await
    }

    pub async fn remove_service(&self, name: &str) -> Result<(), Fault> {
        self.unless_absent(SLOW, self.api().delete_service(name)).await.map(drop)
    }
}
