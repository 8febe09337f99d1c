//! Services and their tasks.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::Path;

use derive_more::Display;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Labels, NodeId, Platform, Resources};

/// No node meets this constraint, so a service that has it cannot start on an empty volume.
pub const AWAITS_DATA: &str = "node.labels.swarmctl.has-data==true";

#[derive(Clone, Debug, Default)]
pub struct Workloads {
    pub services: Vec<Service>,
    /// The oldest task comes first.
    pub tasks: Vec<Task>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    Replicated(usize),
    #[default]
    Global,
    Job,
}

#[derive(Clone, Debug, Default)]
pub struct Service {
    pub id: String,
    /// The version of its record in the Swarm. An update that names an older one is refused.
    pub version: u64,
    pub name: String,
    pub mode: Mode,
    /// The state of an update or rollback that has not completed.
    pub unfinished_update: Option<String>,
    /// False from a change of its spec until the orchestrator has started on that.
    pub has_update_status: bool,
    /// Each change of its spec clears this, until the orchestrator replaces a task.
    pub last_update: Option<Update>,
    /// When its record last changed, by the leader's clock.
    pub updated_at: Timestamp,
    pub force_updates: u64,
    pub previous: Option<PreviousSpec>,
    /// Its spec has no `Placement` at all, as when it was made through the API.
    pub lacks_placement: bool,
    /// Tasks updated at a time. Absent for all at once.
    pub update_parallelism: Option<usize>,
    /// These include its containers' labels.
    pub labels: Labels,
    /// Named volumes, and the sources of writable bind mounts.
    pub mounts: Vec<String>,
    pub starts_first: bool,
    pub never_restarts: bool,
    /// A task that exits with success is not restarted.
    pub may_finish: bool,
    pub restart_limit: Option<RestartLimit>,
    /// How long a successor waits before it starts, if the spec says so.
    pub restart_delay: Option<SignedDuration>,
    pub needs: Needs,
    pub constraints: Vec<String>,
    /// The number of labels over whose values it asks to be spread.
    pub preferences: usize,
    pub platforms: Vec<Platform>,
    pub max_replicas_per_node: Option<usize>,
    pub reservations: Resources,
    /// Host-mode ports, such as `80/tcp`.
    pub host_ports: Vec<String>,
    /// It publishes a port on the ingress mesh.
    pub uses_mesh: bool,
    /// These include the mesh ports that Swarm has picked, but no host port that a node picks.
    pub ports: Vec<PublishedPort>,
    /// The keys are networks' IDs. With `--endpoint-mode dnsrr` it has none.
    pub virtual_ips: BTreeMap<String, IpAddr>,
    /// Each plugin is given by its type and its name.
    pub plugins: Vec<(String, String)>,
    /// It mounts a plugin's or a cluster volume, which two nodes may not be able to attach at once.
    pub has_attached_volume: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Display)]
#[display("{number}/{protocol}")]
pub struct PublishedPort {
    pub number: u16,
    pub protocol: String,
    /// The port in the container.
    pub target: u16,
    /// It answers at every node, and not only where its container runs.
    pub is_ingress: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Update {
    pub state: UpdateState,
    pub started_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UpdateState {
    Completed,
    Paused,
    RollbackStarted,
    RollbackPaused,
    RollbackCompleted,
    /// Also what a state from a newer engine counts as.
    #[serde(other)]
    Updating,
}

/// The part of the spec that a rollback returns to in which our own changes would show.
#[derive(Clone, Debug, Default)]
pub struct PreviousSpec {
    pub mode: Mode,
    pub image: String,
    pub constraints: Vec<String>,
    pub max_replicas_per_node: Option<usize>,
    pub force_updates: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TaskState {
    Running,
    #[serde(
        alias = "complete",
        alias = "shutdown",
        alias = "failed",
        alias = "rejected",
        alias = "remove",
        alias = "orphaned"
    )]
    Ended,
    /// Not running yet, or a state from a newer engine: it may still hold its node's resources.
    #[default]
    #[serde(other)]
    Starting,
}

#[derive(Clone, Debug, Default)]
pub struct Task {
    pub service_id: String,
    /// The number of its replica. A successor takes it over.
    pub slot: u64,
    /// Equal for tasks whose specs differ at most in their placement.
    pub spec_digest: u64,
    /// These two are as its service had them when the task was made.
    pub constraints: Vec<String>,
    pub force_updates: u64,
    pub created_at: Timestamp,
    /// When its state last changed.
    pub status_at: Timestamp,
    pub node_id: Option<NodeId>,
    pub state: TaskState,
    /// False from the moment it is told to stop, which is before it has.
    pub is_wanted: bool,
    /// It was rejected by its host, or exited with an error.
    pub has_failed: bool,
    /// It exited with success, and was not told to.
    pub has_completed: bool,
    pub error: Option<String>,
    pub reservations: Resources,
    pub host_ports: Vec<String>,
    /// The keys are networks' IDs.
    pub addresses: BTreeMap<String, IpAddr>,
}

impl Service {
    pub fn stack(&self) -> Option<&String> {
        self.labels.get("com.docker.stack.namespace")
    }

    /// Whether Swarm is replacing its tasks, for an update or a rollback.
    pub fn is_updating(&self) -> bool {
        matches!(self.update_state(), Some(UpdateState::Updating | UpdateState::RollbackStarted))
    }

    pub fn update_state(&self) -> Option<UpdateState> {
        self.last_update.as_ref().map(|update| update.state)
    }

    /// Whether it mounts the volume or path, or writes to a part of it. Compared as paths, since a
    /// spec may end a bind's source with a slash.
    pub fn has_mount(&self, name: &str) -> bool {
        self.mounts.iter().any(|source| Path::new(source).starts_with(name))
            || self.needs.paths.iter().any(|source| Path::new(source) == Path::new(name))
    }

    /// Whether its one task can follow a copy of the data. A templated volume has no fixed name.
    pub fn can_move_with(&self, name: &str) -> bool {
        self.has_mount(name) && matches!(self.mode, Mode::Replicated(0 | 1))
    }

    pub fn awaits_data(&self) -> bool {
        self.constraints.iter().any(|it| it == AWAITS_DATA)
    }

    pub fn is_scaled_to_zero(&self) -> bool {
        self.mode == Mode::Replicated(0)
    }

    /// Whether a task that is stopped gets a successor on another node.
    pub fn is_rescheduled(&self) -> bool {
        matches!(self.mode, Mode::Replicated(_)) && !self.never_restarts
    }
}

impl Task {
    pub fn is_serving(&self) -> bool {
        self.is_wanted && self.state == TaskState::Running
    }

    /// The node that it loads. A plain container's place on a network is a task too, of no service.
    pub fn host(&self) -> Option<&NodeId> {
        let is_work = self.state != TaskState::Ended && !self.service_id.is_empty();
        self.node_id.as_ref().filter(|_| is_work)
    }

    pub fn is_wanted_on(&self, node: &NodeId) -> bool {
        self.is_wanted && self.occupies(node)
    }

    pub fn serves_on(&self, node: &NodeId) -> bool {
        self.is_serving() && self.occupies(node)
    }

    pub fn awaits_node(&self) -> bool {
        self.is_wanted && self.node_id.is_none()
    }

    pub fn occupies(&self, node: &NodeId) -> bool {
        self.host() == Some(node)
    }
}

impl Workloads {
    pub fn service(&self, id: &str) -> Option<&Service> {
        self.services.iter().find(|service| service.id == id)
    }

    /// Every service with its tasks, in one pass.
    pub fn by_service(&self) -> impl Iterator<Item = (&Service, Vec<&Task>)> {
        let mut tasks = std::collections::HashMap::<_, Vec<_>>::new();
        for task in &self.tasks {
            tasks.entry(&task.service_id).or_default().push(task);
        }
        self.services
            .iter()
            .map(move |service| (service, tasks.remove(&service.id).unwrap_or_default()))
    }

    /// The services that have a wanted task on the node, each with all its tasks.
    pub fn wanted_on(&self, node: &NodeId) -> impl Iterator<Item = (&Service, Vec<&Task>)> {
        self.by_service().filter(|(_, tasks)| tasks.iter().any(|task| task.is_wanted_on(node)))
    }

    pub fn updating(&self) -> impl Iterator<Item = (&Service, &String)> {
        self.services
            .iter()
            .filter_map(|service| Some((service, service.unfinished_update.as_ref()?)))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Needs {
    /// This is empty for a service that runs no container, such as a plugin.
    pub image: String,
    /// The sources of bind mounts, and the folders behind volumes with the option `o=bind`.
    pub paths: Vec<String>,
    /// Named volumes for which the spec gives no driver. A host that lacks one makes it, empty.
    pub volumes: Vec<String>,
    /// The networks are given by their IDs.
    pub networks: Vec<String>,
    pub nano_cpu_limit: i64,
    pub untestable_mounts: Vec<UntestableMount>,
    /// By a volume's name: the NFS or CIFS server that the spec gives for it.
    pub file_servers: BTreeMap<String, String>,
}

/// It can be tested only by mounting it.
#[derive(Clone, Debug, PartialEq, Eq, Display)]
pub enum UntestableMount {
    #[display("the path {_0}")]
    TemplatedPath(String),
    #[display("the cluster volume {_0}")]
    ClusterVolume(String),
    #[display("the file server's volume {_0}")]
    FileServerVolume(String),
}

impl Needs {
    pub fn is_on_file_server(&self, volume: &str) -> bool {
        self.untestable_mounts.contains(&UntestableMount::FileServerVolume(volume.to_owned()))
    }

    /// `docker load` does not restore a digest, so a copy of such an image is never found.
    pub fn is_pinned_by_digest(&self) -> bool {
        self.image.contains('@')
    }
}

/// `--restart-max-attempts` and `--restart-window`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RestartLimit {
    pub attempts: usize,
    pub window: Option<SignedDuration>,
}
