//! What a service's spec asks of a host, and of the restart supervisor.

use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::SignedDuration;
use serde_json::Value;
use swarmctl_core::cluster::Needs;
use swarmctl_core::cluster::RestartLimit;

use super::{read, text};
use crate::live::items;

pub fn needs(spec: &Value) -> Needs {
    let template = &spec["TaskTemplate"];
    let networks = items(&template["Networks"]).chain(items(&spec["Networks"]));
    let mut needs = Needs {
        image: read(&template["ContainerSpec"]["Image"]),
        networks: networks.filter_map(|network| text(&network["Target"])).collect(),
        nano_cpu_limit: read(&template["Resources"]["Limits"]["NanoCPUs"]),
        ..Needs::default()
    };
    for mount in items(&template["ContainerSpec"]["Mounts"]) {
        let source: String = read(&mount["Source"]);
        let driver = &mount["VolumeOptions"]["DriverConfig"];
        let options = &driver["Options"];
        let untestable = match mount["Type"].as_str() {
            Some("bind") if source.contains("{{") => "the path",
            Some("cluster") => "the cluster volume",
            Some("volume") if is_file_server(options) => "the file server's volume",
            Some("bind") => {
                needs.paths.push(source);
                continue;
            }
            Some("volume") if is_bound(options) => {
                needs.paths.extend(text(&options["device"]));
                continue;
            }
            Some("volume") if text(&driver["Name"]).is_none() => {
                needs.volumes.push(source);
                continue;
            }
            _ => continue,
        };
        needs.untestable_mounts.push(format!("{untestable} {source}"));
    }
    needs
}

pub fn restart_limit(policy: &Value) -> Option<RestartLimit> {
    let window = SignedDuration::from_nanos(read(&policy["Window"]));
    let limit = RestartLimit {
        attempts: read(&policy["MaxAttempts"]),
        window: Some(window).filter(|window| !window.is_zero()),
    };
    (limit.attempts > 0).then_some(limit)
}

/// Only a restart limit makes it matter, and most tasks have none.
pub fn spec_digest(task_spec: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    if restart_limit(&task_spec["RestartPolicy"]).is_some() {
        let parts = task_spec.as_object().into_iter().flatten();
        parts.filter(|(name, _)| *name != "Placement").for_each(|part| part.hash(&mut hasher));
    }
    hasher.finish()
}

/// Whether a volume's driver options make it a bind mount of their `device`.
pub fn is_bound(options: &Value) -> bool {
    read::<String>(&options["o"]).split(',').any(|it| matches!(it, "bind" | "rbind"))
}

pub fn is_file_server(options: &Value) -> bool {
    matches!(options["type"].as_str(), Some("nfs" | "nfs4" | "cifs"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_of_mount_becomes_what_the_host_must_have() {
        let volume = |name, options| json!({ "Type": "volume", "Source": name, "VolumeOptions": { "DriverConfig": { "Name": "local", "Options": options } } });
        let needs = needs(&json!({ "TaskTemplate": { "ContainerSpec": { "Mounts": [
            { "Type": "bind", "Source": "/srv/a", "ReadOnly": true },
            { "Type": "bind", "Source": "/srv/{{.Task.Slot}}" },
            { "Type": "volume", "Source": "external" },
            { "Type": "tmpfs" },
            volume("bound", json!({ "o": "ro,bind", "device": "/srv/b" })),
            volume("share", json!({ "type": "nfs", "device": ":/export" })),
        ] } } }));
        assert_eq!(needs.paths, ["/srv/a", "/srv/b"]);
        assert_eq!(needs.volumes, ["external"]);
        assert_eq!(
            needs.untestable_mounts,
            ["the path /srv/{{.Task.Slot}}", "the file server's volume share"]
        );
    }
}
