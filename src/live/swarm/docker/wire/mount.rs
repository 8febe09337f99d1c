//! A service's mounts, and what they ask of a host.

use std::collections::BTreeMap;

use serde::Deserialize;
use swarmctl_core::cluster::mounts::is_shared_type;
use swarmctl_core::cluster::{Needs, UntestableMount};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Mount {
    r#type: String,
    /// It is empty for an anonymous volume, or a tmpfs.
    #[serde(default)]
    pub source: String,
    #[serde(default)]
    pub read_only: bool,
    #[serde(default)]
    volume_options: VolumeOptions,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct VolumeOptions {
    driver_config: Driver,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub(super) struct Driver {
    pub name: Option<String>,
    pub options: Options,
}

/// A volume's driver options.
#[derive(Debug, Default, Deserialize)]
pub struct Options(BTreeMap<String, String>);

impl Options {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    fn of_mount(&self) -> impl Iterator<Item = &str> {
        self.get("o").into_iter().flat_map(|text| text.split(','))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_in_memory(&self) -> bool {
        self.get("type") == Some("tmpfs")
    }

    /// The folder that a volume with the option `o=bind` stands for.
    pub fn bound_folder(&self) -> Option<&str> {
        self.get("device").filter(|_| self.of_mount().any(|it| matches!(it, "bind" | "rbind")))
    }

    /// The address or name of the file server that keeps it, or an empty text if no single one does.
    pub fn file_server(&self) -> Option<&str> {
        let device = self.get("device").unwrap_or_default();
        let in_device = match self.get("type")? {
            "nfs" | "nfs4" => device.rsplit_once(":/").map(|(server, _)| server),
            "cifs" | "smb3" => device.trim_start_matches('/').split('/').next(),
            kind if is_shared_type(kind) => return Some(""),
            _ => return None,
        };
        self.of_mount().find_map(|it| it.strip_prefix("addr=")).or(in_device).or(Some(""))
    }
}

impl Mount {
    pub(super) fn driver(&self) -> &Driver {
        &self.volume_options.driver_config
    }

    /// An external volume's driver is not in the spec, so any named volume may be a plugin's.
    pub fn may_attach_once(&self) -> bool {
        let is_named = self.r#type == "volume" && !self.source.is_empty();
        self.r#type == "cluster" || (is_named && self.driver().name.as_deref() != Some("local"))
    }

    /// The path on the host that it mounts, directly or through a volume.
    pub fn host_path(&self) -> Option<&str> {
        match self.r#type.as_str() {
            "bind" => Some(&self.source),
            _ => self.driver().options.bound_folder(),
        }
    }

    /// Whether it mounts this volume, with any text for each template such as `{{.Task.Slot}}`.
    pub fn may_be_volume(&self, volume: &str) -> bool {
        let is_named = match self.source.split_once("{{") {
            None => self.source == volume,
            Some((start, rest)) => {
                let end = rest.rsplit_once("}}").map_or("", |(_, end)| end);
                // A source that is all templates would match every volume. Its containers tell.
                !(start.is_empty() && end.is_empty())
                    && volume.strip_prefix(start).is_some_and(|rest| rest.ends_with(end))
            }
        };
        self.r#type == "volume" && is_named
    }

    pub fn may_hold_data(&self) -> bool {
        let is_writable_bind = self.r#type == "bind" && !self.read_only;
        !self.source.is_empty() && (self.r#type == "volume" || is_writable_bind)
    }
}

pub(super) fn needs<'m>(mounts: impl Iterator<Item = &'m Mount>) -> Needs {
    let mut needs = Needs::default();
    for mount in mounts {
        let (source, driver) = (mount.source.clone(), mount.driver());
        let is_plain = driver.name.as_deref() == Some("local") && driver.options.is_empty();
        let server = driver.options.file_server().filter(|server| !server.is_empty());
        needs.file_servers.extend(server.map(|server| (source.clone(), server.into())));
        let mut untestable =
            |kind: fn(String) -> _| needs.untestable_mounts.push(kind(source.clone()));
        match mount.r#type.as_str() {
            "bind" if source.contains("{{") => untestable(UntestableMount::TemplatedPath),
            "cluster" => untestable(UntestableMount::ClusterVolume),
            "volume" if driver.options.file_server().is_some() => {
                untestable(UntestableMount::FileServerVolume)
            }
            "bind" => needs.paths.push(source),
            "volume" if driver.options.bound_folder().is_some() => {
                needs.paths.extend(mount.host_path().map(String::from))
            }
            "volume" if driver.name.is_none() || is_plain => needs.volumes.push(source),
            _ => {}
        }
    }
    needs
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_of_mount_becomes_what_the_host_must_have() {
        let volume = |name, options| json!({ "Type": "volume", "Source": name, "VolumeOptions": { "DriverConfig": { "Name": "local", "Options": options } } });
        let mounts = json!([
            { "Type": "bind", "Source": "/srv/a", "ReadOnly": true },
            { "Type": "bind", "Source": "/srv/{{.Task.Slot}}" },
            { "Type": "volume", "Source": "external" },
            { "Type": "tmpfs" },
            volume("bound", json!({ "o": "ro,bind", "device": "/srv/b" })),
            volume("share", json!({ "type": "nfs", "device": ":/export" })),
        ]);
        let needs = needs(Vec::<Mount>::deserialize(mounts).unwrap().iter());
        assert_eq!(needs.paths, ["/srv/a", "/srv/b"]);
        assert_eq!(needs.volumes, ["external"]);
        assert_eq!(
            needs.untestable_mounts.iter().map(ToString::to_string).collect::<Vec<_>>(),
            ["the path /srv/{{.Task.Slot}}", "the file server's volume share"]
        );
    }
}
