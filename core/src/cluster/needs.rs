//! What a task needs from its host that the scheduler does not check.
//!
//! The scheduler assigns the task all the same. The host's engine then rejects it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use derive_more::Display;

use super::engine_bugs::UNAUTHORIZED_PULL;
use super::mounts::Folders;
use super::{Node, Service};

/// What every Linux host with Docker has.
const SYSTEM_PATHS: [&str; 19] = [
    "/",
    "/dev",
    "/etc",
    "/etc/hostname",
    "/etc/localtime",
    "/etc/machine-id",
    "/etc/os-release",
    "/proc",
    "/run",
    "/run/docker.sock",
    "/sys",
    "/sys/fs/cgroup",
    "/tmp",
    "/var/lib/docker",
    "/var/lib/docker/containers",
    "/var/lib/docker/volumes",
    "/var/log",
    "/var/run",
    "/var/run/docker.sock",
];

pub fn is_system_path(path: &str) -> bool {
    SYSTEM_PATHS.iter().any(|known| Path::new(known) == Path::new(path))
}

/// What one host was found to have, of the things that were asked for.
#[derive(Clone, Debug, Default)]
pub struct Supplies {
    pub images: BTreeSet<String>,
    /// Whether each exists. One that the login may not look for is left out.
    pub paths: BTreeMap<String, bool>,
    /// Where those paths and the host's volumes lie.
    pub folders: Folders,
    /// Volumes whose data is kept by a plugin or a file server.
    pub remote_volumes: BTreeSet<String>,
    /// Volume plugins that are disabled or do not answer, without their tags.
    pub failing_plugins: BTreeSet<String>,
    /// Ports that something listens on, such as `80/tcp`. Absent if they could not be read.
    pub ports: Option<BTreeSet<String>>,
    /// A worker lists its own networks, and a manager all of the swarm's.
    pub networks: Vec<Network>,
    /// Plain containers, stopped ones too, each with the name of a swarm network that it uses.
    pub attached_containers: Vec<(String, String)>,
    /// By a network's name: how many plain containers run on it.
    pub containers_by_network: BTreeMap<String, usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Network {
    pub id: String,
    pub name: String,
    /// The local network that each host must have, as for macvlan.
    pub config_from: Option<String>,
    /// The driver, unless it is built into Docker.
    pub plugin: Option<String>,
    /// How many IPv4 addresses an overlay can hand out.
    pub addresses: Option<usize>,
    pub is_ingress: bool,
}

/// Why a host would reject a task.
#[derive(Clone, Debug, PartialEq, Eq, Display)]
pub enum Lack {
    #[display("does not have the image {image}, and cannot pull it ({why})")]
    Image { image: String, why: String },
    /// Its engine insists on a pull that the registry refuses, even if it has the image.
    #[display(
        "rejects a task whose image {image} it may not pull, even if it has that image \
         ({UNAUTHORIZED_PULL}; {why})"
    )]
    Login { image: String, why: String },
    #[display("does not have the path {_0}")]
    Path(String),
    #[display("does not have the volume {_0}, and would make an empty one")]
    Volume(String),
    /// The task would start, on whatever the bare mount point holds.
    #[display("does not have {share} mounted for {folder}")]
    Share { folder: String, share: String },
    /// This is said of a network. The task would stay in the state New.
    #[display("has {free} of {size} addresses free, and the move needs {needed}")]
    Addresses { free: usize, size: usize, needed: usize },
    #[display("has no working plugin {_0}")]
    Plugin(String),
    #[display("does not have the local network {_0}")]
    Network(String),
    #[display("has another program listening on port {_0}")]
    Port(String),
    #[display("has fewer CPUs than the service's CPU limit")]
    Cpus,
}

impl Lack {
    /// The volume or folder that the task would find empty, if the host starts it all the same.
    pub fn missing_data(&self) -> Option<&str> {
        match self {
            Self::Volume(name) | Self::Share { folder: name, .. } => Some(name),
            Self::Image { .. }
            | Self::Login { .. }
            | Self::Addresses { .. }
            | Self::Path(_)
            | Self::Plugin(_)
            | Self::Network(_)
            | Self::Port(_)
            | Self::Cpus => None,
        }
    }
}

/// A plugin is the same with the tag `latest` as with none.
pub fn untagged(plugin: &str) -> &str {
    plugin.strip_suffix(":latest").unwrap_or(plugin)
}

impl Supplies {
    /// Everything but the image, which may yet be fetched. `networks` are the service's, and
    /// `origin` is the host that its task leaves.
    pub fn lacks(
        &self,
        service: &Service,
        node: &Node,
        networks: &[&Network],
        origin: Option<&Self>,
    ) -> Vec<Lack> {
        let needs = &service.needs;
        let paths = needs.paths.iter().filter(|path| self.paths.get(*path) == Some(&false));
        let volumes = needs.volumes.iter().filter(|name| {
            origin.is_some_and(|origin| origin.remote_volumes.contains(*name))
                && !self.remote_volumes.contains(*name)
        });
        let volume_plugins = (service.plugins.iter().map(|(_, name)| name))
            .filter(|name| self.failing_plugins.contains(untagged(name)));
        let network_plugins = (networks.iter().filter_map(|network| network.plugin.as_ref()))
            .filter(|name| !node.plugins.iter().any(|(_, its)| untagged(its) == untagged(name)));
        let local_networks = (networks.iter().filter_map(|network| network.config_from.as_ref()))
            .filter(|name| !self.networks.iter().any(|network| network.name == **name));
        let ports = (service.host_ports.iter())
            .filter(|port| self.ports.as_ref().is_some_and(|taken| taken.contains(*port)));
        (paths.cloned().map(Lack::Path))
            .chain(volumes.cloned().map(Lack::Volume))
            .chain(volume_plugins.chain(network_plugins).cloned().map(Lack::Plugin))
            .chain(local_networks.cloned().map(Lack::Network))
            .chain(ports.cloned().map(Lack::Port))
            .chain((needs.nano_cpu_limit > node.resources.nano_cpus).then_some(Lack::Cpus))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Needs;

    fn names<T: FromIterator<String>>(name: &str) -> T {
        [name.to_owned()].into_iter().collect()
    }

    #[test]
    fn a_host_is_told_everything_that_it_lacks_and_nothing_that_it_has() {
        let service = Service {
            needs: Needs {
                paths: names("/srv"),
                volumes: names("shared"),
                nano_cpu_limit: 4,
                ..Needs::default()
            },
            plugins: vec![("Volume".into(), "disk:latest".into())],
            host_ports: names("80/tcp"),
            ..Service::default()
        };
        let network = Network {
            config_from: Some("vlan".into()),
            plugin: Some("weave".into()),
            ..Network::default()
        };
        let fit = Supplies {
            paths: [("/srv".into(), true)].into(),
            remote_volumes: names("shared"),
            ports: Some(names("80/udp")),
            networks: vec![Network { name: "vlan".into(), ..Network::default() }],
            ..Supplies::default()
        };
        let unfit = Supplies {
            paths: [("/srv".into(), false)].into(),
            failing_plugins: names("disk"),
            ports: Some(names("80/tcp")),
            ..Supplies::default()
        };
        let mut node = Node::default();
        assert_eq!(
            unfit.lacks(&service, &node, &[&network], Some(&fit)),
            [
                Lack::Path("/srv".into()),
                Lack::Volume("shared".into()),
                Lack::Plugin("disk:latest".into()),
                Lack::Plugin("weave".into()),
                Lack::Network("vlan".into()),
                Lack::Port("80/tcp".into()),
                Lack::Cpus,
            ]
        );
        node.resources.nano_cpus = 4;
        node.plugins.push(("Network".into(), "weave:latest".into()));
        assert_eq!(fit.lacks(&service, &node, &[&network], Some(&fit)), []);
    }
}
