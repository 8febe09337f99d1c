//! What a service's spec asks of a host.

use std::collections::BTreeMap;

use swarmctl_core::cluster::Needs;

use super::service::Spec;

pub(super) fn needs(spec: &Spec) -> Needs {
    let template = &spec.task_template;
    let networks = template.networks.iter().chain(&spec.networks);
    let mut needs = Needs {
        image: template.container_spec.as_ref().map(|it| it.image.clone()).unwrap_or_default(),
        networks: networks.map(|network| network.target.clone()).collect(),
        nano_cpu_limit: template.resources.limits.nano_cpus,
        ..Needs::default()
    };
    for mount in template.mounts() {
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
pub fn is_bound(options: &BTreeMap<String, String>) -> bool {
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
        let spec = json!({
            "Name": "web", "Labels": {}, "Mode": { "Global": {} },
            "TaskTemplate": { "ForceUpdate": 0, "ContainerSpec": { "Image": "web", "Mounts": mounts } },
        });
        let needs = needs(&serde_json::from_value(spec).unwrap());
        assert_eq!(needs.paths, ["/srv/a", "/srv/b"]);
        assert_eq!(needs.volumes, ["external"]);
        assert_eq!(
            needs.untestable_mounts,
            ["the path /srv/{{.Task.Slot}}", "the file server's volume share"]
        );
    }
}
