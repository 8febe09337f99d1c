//! What one engine holds: containers, volumes, networks, plugins and images.

use std::collections::BTreeMap;
use std::net::IpAddr;

use bollard::models::{ErrorDetail, OciPlatform};
use ipnet::IpNet;
use serde::Deserialize;
use serde::de::IgnoredAny;
use swarmctl_core::cluster::Labels;

use super::mount::Options;
use super::{nullable, prefix, unless_empty};

pub const TASK_LABEL: &str = "com.docker.swarm.task.id";
const SERVICE_LABEL: &str = "com.docker.swarm.service.name";

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Container {
    id: String,
    #[serde(deserialize_with = "nullable")]
    names: Vec<String>,
    #[serde(deserialize_with = "nullable")]
    pub labels: Labels,
    #[serde(deserialize_with = "nullable")]
    network_settings: NetworkSettings,
    pub image: String,
    #[serde(rename = "ImageID")]
    pub image_id: String,
    state: String,
    /// It reads like "Up 2 hours (healthy)".
    status: String,
    #[serde(deserialize_with = "nullable")]
    pub mounts: Vec<MountPoint>,
    #[serde(deserialize_with = "nullable")]
    pub ports: Vec<ContainerPort>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ContainerPort {
    #[serde(rename = "IP")]
    pub address: Option<String>,
    pub private_port: u16,
    /// A port that is only exposed has none.
    pub public_port: Option<u16>,
    pub r#type: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct MountPoint {
    pub r#type: String,
    /// Only a volume has a name.
    pub name: Option<String>,
    #[serde(default)]
    pub source: String,
    #[serde(default)]
    pub destination: String,
    #[serde(rename = "RW")]
    pub is_writable: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct NetworkSettings {
    #[serde(deserialize_with = "nullable")]
    networks: BTreeMap<String, IgnoredAny>,
}

impl Container {
    pub fn id(&self) -> &str {
        &self.id
    }

    /// One whose removal has failed has lost its name. Its further names are links, as `/web/db`.
    pub fn name(&self) -> &str {
        let mut names = self.names.iter().map(|name| name.trim_start_matches('/'));
        names.find(|name| !name.contains('/')).unwrap_or(&self.id)
    }

    pub fn state(&self) -> &str {
        &self.state
    }

    /// A state that a newer engine may add counts as running.
    pub fn is_running(&self) -> bool {
        !matches!(self.state.as_str(), "created" | "exited" | "dead")
    }

    /// Whether it runs, and has passed its health check if it has one.
    pub fn serves(&self) -> bool {
        let excuses = ["(health: starting)", "(unhealthy)", "(Paused)"];
        self.status.starts_with("Up") && !excuses.iter().any(|it| self.status.ends_with(it))
    }

    /// Its service, or else its own name.
    pub fn user(&self) -> &str {
        let service = self.labels.get(SERVICE_LABEL).filter(|_| self.is_task());
        service.map_or(self.name(), String::as_str)
    }

    pub fn is_task(&self) -> bool {
        self.labels.contains_key(TASK_LABEL)
    }

    /// The ports that other hosts can reach, such as `80/tcp`.
    pub fn published_ports(&self) -> impl Iterator<Item = String> {
        let is_loopback = |text: &String| text.parse().is_ok_and(|it: IpAddr| it.is_loopback());
        let open = self.ports.iter().filter(move |it| !it.address.iter().any(is_loopback));
        open.filter_map(|port| Some(format!("{}/{}", port.public_port?, port.r#type)))
    }

    pub fn networks(&self) -> impl Iterator<Item = &String> {
        self.network_settings.networks.keys()
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Volumes {
    #[serde(deserialize_with = "nullable")]
    pub volumes: Vec<Volume>,
    /// Listing volumes calls every volume plugin, and warns of those that fail.
    #[serde(deserialize_with = "nullable")]
    pub warnings: Vec<String>,
}

impl Volumes {
    /// Docker warns of each as `list PLUGIN: why`, and leaves its volumes out. A manager without a
    /// leader also warns that it cannot list the cluster volumes, which are on no node's disk.
    pub fn silent_plugins(&self) -> impl Iterator<Item = &str> {
        (self.warnings.iter())
            .filter_map(|warning| Some(warning.strip_prefix("list ")?.split_once(": ")?.0))
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Volume {
    pub name: String,
    pub driver: String,
    pub scope: String,
    mountpoint: String,
    #[serde(deserialize_with = "nullable")]
    pub options: Options,
    pub cluster_volume: Option<IgnoredAny>,
}

impl Volume {
    /// A plugin's mount point is not one on the host.
    pub fn folder(&self) -> Option<&str> {
        (self.driver == "local").then(|| self.options.bound_folder().unwrap_or(&self.mountpoint))
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Plugin {
    pub name: String,
    pub enabled: bool,
    /// The image that it was installed from.
    pub plugin_reference: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Network {
    pub id: String,
    pub name: String,
    pub scope: String,
    /// A swarm network has none until the leader has allocated it.
    #[serde(deserialize_with = "unless_empty")]
    pub driver: Option<String>,
    pub ingress: bool,
    pub config_from: ConfigFrom,
    #[serde(rename = "IPAM")]
    ipam: Ipam,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ConfigFrom {
    #[serde(deserialize_with = "unless_empty")]
    pub network: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Ipam {
    #[serde(deserialize_with = "nullable")]
    config: Vec<Pool>,
}

#[derive(Debug, Deserialize)]
struct Pool {
    #[serde(rename = "Subnet", default, deserialize_with = "prefix")]
    subnet: Option<IpNet>,
    #[serde(rename = "IPRange", default, deserialize_with = "prefix")]
    range: Option<IpNet>,
}

impl Network {
    pub fn is_overlay(&self) -> bool {
        self.driver.as_deref() == Some("overlay")
    }

    /// The ranges from which it hands out addresses.
    pub fn pools(&self) -> impl Iterator<Item = IpNet> {
        self.ipam.config.iter().filter_map(|pool| pool.range.or(pool.subnet))
    }
}

#[derive(Deserialize)]
pub struct Image {
    #[serde(rename = "Id")]
    _id: String,
}

/// What a registry says of an image. bollard's model rejects a `null` for its platforms.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Distribution {
    #[serde(deserialize_with = "nullable")]
    pub platforms: Vec<OciPlatform>,
}

/// One line of a pull's or a load's answer.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    error_detail: Option<ErrorDetail>,
    error: Option<String>,
    stream: Option<String>,
}

impl Progress {
    /// With the containerd image store, a load reports a failed unpack as ordinary output.
    pub fn failure(self) -> Option<String> {
        let failed_unpack = self.stream.filter(|text| text.starts_with("Error"));
        match self.error_detail {
            Some(detail) => detail.message.or(self.error).or(Some("it gave no reason".into())),
            None => self.error.or(failed_unpack),
        }
    }
}
