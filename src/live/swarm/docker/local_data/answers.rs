//! The parts of Docker's answers that say where data lies. A field without a default is one that
//! every engine sends, so an answer that lacks it is an error.

use std::collections::BTreeMap;

use serde::Deserialize;

const TASK_LABEL: &str = "com.docker.swarm.task.id";
const SERVICE_LABEL: &str = "com.docker.swarm.service.name";

type Options = Option<BTreeMap<String, String>>;

fn option<'a>(options: &'a Options, key: &str) -> Option<&'a str> {
    options.as_ref()?.get(key).map(String::as_str)
}

fn mount_options(options: &Options) -> impl Iterator<Item = &str> {
    option(options, "o").into_iter().flat_map(|text| text.split(','))
}

/// The folder that a volume with the option `o=bind` stands for.
fn bound_folder(options: &Options) -> Option<&str> {
    option(options, "device").filter(|_| mount_options(options).any(|it| it.ends_with("bind")))
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Volumes {
    /// It may be null, but not missing.
    #[serde(deserialize_with = "Option::deserialize")]
    volumes: Option<Vec<Volume>>,
    warnings: Option<Vec<String>>,
}

impl Volumes {
    pub fn all(&self) -> impl Iterator<Item = &Volume> {
        self.volumes.iter().flatten()
    }

    /// Docker warns of each as `list PLUGIN: why`, and leaves its volumes out.
    pub fn silent_plugins(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().flatten().map(|warning| {
            let named = warning.strip_prefix("list ").and_then(|rest| rest.split_once(": "));
            named.map_or("unnamed", |(plugin, _)| plugin)
        })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Volume {
    pub name: String,
    pub driver: String,
    pub scope: String,
    #[serde(default)]
    mountpoint: String,
    options: Options,
}

impl Volume {
    pub fn options(&self) -> impl Iterator<Item = &String> {
        self.options.iter().flat_map(BTreeMap::keys)
    }

    pub fn is_in_memory(&self) -> bool {
        option(&self.options, "type") == Some("tmpfs")
    }

    /// The address or name of the NFS or CIFS server that keeps it.
    pub fn file_server(&self) -> Option<&str> {
        let device = option(&self.options, "device").unwrap_or_default();
        let in_device = match option(&self.options, "type")? {
            "nfs" | "nfs4" => device.rsplit_once(":/").map(|(server, _)| server),
            "cifs" | "smb3" => device.trim_start_matches('/').split('/').next(),
            _ => return None,
        };
        mount_options(&self.options).find_map(|it| it.strip_prefix("addr=")).or(in_device)
    }

    /// A plugin's mount point is not one on the host.
    pub fn folder(&self) -> Option<&str> {
        (self.driver == "local").then(|| bound_folder(&self.options).unwrap_or(&self.mountpoint))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Plugin {
    /// Its alias, if it was installed under one.
    pub name: String,
    pub plugin_reference: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Container {
    id: String,
    /// One that is being removed has none.
    names: Option<Vec<String>>,
    labels: Options,
    state: String,
    #[serde(deserialize_with = "null_as_empty")]
    pub mounts: Vec<ContainerMount>,
}

fn null_as_empty<'de, D: serde::Deserializer<'de>>(it: D) -> Result<Vec<ContainerMount>, D::Error> {
    Option::deserialize(it).map(Option::unwrap_or_default)
}

impl Container {
    pub fn is_plain(&self) -> bool {
        option(&self.labels, TASK_LABEL).is_none()
    }

    pub fn is_running(&self) -> bool {
        !matches!(self.state.as_str(), "created" | "exited" | "dead")
    }

    /// Its service, or else its own name. Its further names are links, such as `/web/db`.
    pub fn user(&self) -> &str {
        let names = self.names.iter().flatten().map(|name| name.trim_start_matches('/'));
        let own = names.into_iter().find(|name| !name.contains('/')).unwrap_or(&self.id);
        option(&self.labels, SERVICE_LABEL).filter(|_| !self.is_plain()).unwrap_or(own)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ContainerMount {
    #[serde(rename = "Type")]
    pub kind: String,
    pub name: Option<String>,
    #[serde(default)]
    pub source: String,
    #[serde(rename = "RW")]
    pub is_writable: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Service {
    spec: Spec,
    previous_spec: Option<Spec>,
}

impl Service {
    pub fn name(&self) -> &str {
        &self.spec.name
    }

    pub fn mounts(&self) -> impl Iterator<Item = &SpecMount> {
        self.spec.mounts()
    }

    pub fn previous_mounts(&self) -> impl Iterator<Item = &SpecMount> {
        self.previous_spec.iter().flat_map(Spec::mounts)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Spec {
    name: String,
    task_template: TaskTemplate,
}

impl Spec {
    fn mounts(&self) -> impl Iterator<Item = &SpecMount> {
        self.task_template.container_spec.iter().flat_map(|it| it.mounts.iter().flatten())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct TaskTemplate {
    container_spec: Option<ContainerSpec>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ContainerSpec {
    mounts: Option<Vec<SpecMount>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct SpecMount {
    #[serde(rename = "Type")]
    pub kind: String,
    /// Empty for an anonymous volume or a tmpfs.
    #[serde(default)]
    pub source: String,
    #[serde(default)]
    pub read_only: bool,
    volume_options: Option<VolumeOptions>,
}

impl SpecMount {
    pub fn host_path(&self) -> Option<&str> {
        match self.kind.as_str() {
            "bind" => Some(&self.source),
            _ => bound_folder(&self.volume_options.as_ref()?.driver_config.as_ref()?.options),
        }
    }

    /// Whether its source names this volume, with any text for each template such as
    /// `{{.Task.Slot}}`.
    pub fn may_be(&self, volume: &str) -> bool {
        let Some((start, rest)) = self.source.split_once("{{") else {
            return self.source == volume;
        };
        let end = rest.rsplit_once("}}").map_or("", |(_, end)| end);
        // A source that is all templates would match every volume. Its containers tell which.
        !(start.is_empty() && end.is_empty())
            && volume.strip_prefix(start).is_some_and(|rest| rest.ends_with(end))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct VolumeOptions {
    driver_config: Option<DriverConfig>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct DriverConfig {
    options: Options,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_answer_that_lacks_its_list_is_no_empty_disk() {
        assert!(Volumes::deserialize(json!({ "Volumes": null })).is_ok());
        for answer in [json!({}), json!(null), json!({ "Volumes": [{ "Driver": "local" }] })] {
            assert!(Volumes::deserialize(&answer).is_err(), "{answer}");
        }
        assert!(Container::deserialize(json!({ "Id": "a", "State": "running" })).is_err());
    }

    #[test]
    fn a_plugin_that_does_not_list_its_volumes_is_named() {
        let warnings = ["list disks:latest: connection refused", "something else"];
        let volumes = Volumes::deserialize(json!({ "Volumes": [], "Warnings": warnings })).unwrap();
        assert_eq!(Vec::from_iter(volumes.silent_plugins()), ["disks:latest", "unnamed"]);
    }
}
