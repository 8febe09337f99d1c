//! A service's mounts, and what they ask of a host.

use std::collections::BTreeMap;

use serde::Deserialize;
use swarmctl_core::cluster::Needs;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Mount {
    r#type: String,
    /// Empty for an anonymous volume, or a tmpfs.
    #[serde(default)]
    pub source: String,
    #[serde(default)]
    read_only: bool,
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
    pub options: BTreeMap<String, String>,
}

impl Mount {
    pub fn driver(&self) -> &Driver {
        &self.volume_options.driver_config
    }

    /// An external volume's driver is not in the spec, so any named volume may be a plugin's.
    pub fn may_attach_once(&self) -> bool {
        let is_named = self.r#type == "volume" && !self.source.is_empty();
        self.r#type == "cluster" || (is_named && self.driver().name.as_deref() != Some("local"))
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
        let untestable = match mount.r#type.as_str() {
            "bind" if source.contains("{{") => "the path",
            "cluster" => "the cluster volume",
            "volume" if is_file_server(&driver.options) => "the file server's volume",
            "bind" => {
                needs.paths.push(source);
                continue;
            }
            "volume" if is_bound(&driver.options) => {
                needs.paths.extend(driver.options.get("device").cloned());
                continue;
            }
            "volume" if driver.name.is_none() => {
                needs.volumes.push(source);
                continue;
            }
            _ => continue,
        };
        needs.untestable_mounts.push(format!("{untestable} {source}"));
    }
    needs
}

/// Whether a volume's driver options make it a bind mount of their `device`.
fn is_bound(options: &BTreeMap<String, String>) -> bool {
    options.get("o").is_some_and(|o| o.split(',').any(|it| matches!(it, "bind" | "rbind")))
}

pub fn is_file_server(options: &BTreeMap<String, String>) -> bool {
    matches!(options.get("type").map(String::as_str), Some("nfs" | "nfs4" | "cifs"))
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
            needs.untestable_mounts,
            ["the path /srv/{{.Task.Slot}}", "the file server's volume share"]
        );
    }
}
