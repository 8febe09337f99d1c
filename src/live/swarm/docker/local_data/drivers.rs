//! Whether a volume's driver keeps it on the host's own disk. It does unless we know otherwise.

use swarmctl_core::cluster::mounts::is_own_server;

use crate::live::swarm::docker::wire::{Plugin, Volume};

/// Plugins that keep every volume at a provider or on a file server, by their images' names.
/// `hetzner` is the alias that its manual installs the first of them under.
const KNOWN_REMOTE: [&str; 6] = [
    "costela/docker-volume-hetzner",
    "hetzner",
    "hetznercloud/hcloud-csi-driver",
    "rexray/dobs",
    "rexray/ebs",
    "rexray/efs",
];

pub struct Drivers<'a> {
    pub plugins: Vec<Plugin>,
    pub remote_plugins: &'a [String],
    /// The host's addresses and names, if any volume names a file server.
    pub own_addresses: Vec<String>,
}

fn without_tag(reference: &str) -> &str {
    let name = reference.split('@').next().unwrap_or(reference);
    name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(name, |(name, _)| name)
}

impl Drivers<'_> {
    pub fn is_remote(&self, driver: &str) -> bool {
        let installed = self.plugins.iter().find(|it| without_tag(&it.name) == without_tag(driver));
        let image = installed.and_then(|it| it.plugin_reference.as_deref()).map(without_tag);
        let is_known = |known: &&str| {
            without_tag(driver) == *known
                || image.and_then(|it| it.split_once('/')).is_some_and(|(_, path)| path == *known)
        };
        self.remote_plugins.iter().any(|name| name == driver || name == without_tag(driver))
            || KNOWN_REMOTE.iter().any(is_known)
    }

    /// With the scope `global`, a driver says that every node has the same volume.
    pub fn keeps_here(&self, volume: &Volume) -> bool {
        match volume.options.file_server() {
            _ if volume.driver != "local" => {
                volume.scope != "global" && !self.is_remote(&volume.driver)
            }
            Some(server) => is_own_server(&self.own_addresses, server),
            None => !volume.options.is_in_memory(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::{Value, json};

    use super::*;

    fn is_kept_here(driver: &str, scope: &str, options: Value) -> bool {
        let reference = "ghcr.io/costela/docker-volume-hetzner:0.1-amd64";
        let drivers = Drivers {
            plugins: vec![Plugin {
                name: "disks:latest".into(),
                enabled: true,
                plugin_reference: Some(reference.into()),
            }],
            remote_plugins: &["sshfs".into()],
            own_addresses: vec!["10.0.0.5".into()],
        };
        let volume = json!({
            "Name": "a", "Driver": driver, "Scope": scope, "Mountpoint": "", "Options": options,
        });
        drivers.keeps_here(&Volume::deserialize(volume).unwrap())
    }

    #[test]
    fn a_plugins_volume_is_local_unless_its_scope_its_name_or_the_config_says_otherwise() {
        for (driver, scope, is_local) in [
            ("local-persist:latest", "local", true),
            ("rexray:latest", "global", false),
            ("sshfs:latest", "local", false),
            ("hetzner:latest", "local", false),
            ("disks:latest", "local", false),
        ] {
            assert_eq!(is_kept_here(driver, scope, Value::Null), is_local, "{driver}");
        }
    }

    #[test]
    fn a_file_servers_volume_is_local_on_the_file_server() {
        for (options, is_local) in [
            (json!({ "type": "nfs", "o": "rw,addr=10.0.0.9", "device": ":/export" }), false),
            (json!({ "type": "nfs", "o": "rw,addr=10.0.0.5", "device": ":/export" }), true),
            (json!({ "type": "nfs4", "device": "localhost:/export" }), true),
            (json!({ "type": "cifs", "device": "//nas/share" }), false),
            (json!({ "type": "ceph", "device": "10.0.0.5:/" }), false),
            (json!({ "type": "tmpfs" }), false),
            (json!({ "type": "ext4", "device": "/dev/sdb" }), true),
        ] {
            assert_eq!(is_kept_here("local", "local", options.clone()), is_local, "{options}");
        }
    }
}
