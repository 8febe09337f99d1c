//! A service, and the template from which its tasks are made.

use ipnet::IpNet;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde::de::{IgnoredAny, IntoDeserializer};
use swarmctl_core::cluster::{
    self, Labels, Needs, Platform, PublishedPort, RestartLimit, Update, UpdateState,
};

use super::mount::{self, Driver, Mount};
use super::node::Resources;
use super::{Version, nullable, prefix};

#[derive(Deserialize)]
#[serde(try_from = "Listed")]
pub struct Service(pub cluster::Service);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listed {
    #[serde(rename = "ID")]
    id: String,
    version: Version,
    updated_at: Timestamp,
    spec: Spec,
    endpoint: Endpoint,
    previous_spec: Option<Spec>,
    update_status: Option<UpdateStatus>,
}

/// What one service's spec would mount, on whichever node it ran.
#[derive(Deserialize)]
pub struct SpecMounts(Listed);

impl SpecMounts {
    pub fn service(&self) -> &str {
        &self.0.spec.name
    }

    pub fn current(&self) -> impl Iterator<Item = &Mount> {
        self.0.spec.task_template.mounts()
    }

    pub fn previous(&self) -> impl Iterator<Item = &Mount> {
        self.0.previous_spec.iter().flat_map(|spec| spec.task_template.mounts())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Spec {
    name: String,
    #[serde(deserialize_with = "nullable")]
    labels: Labels,
    task_template: TaskSpec,
    mode: Mode,
    update_config: Option<UpdateConfig>,
    #[serde(default)]
    endpoint_spec: Ports,
    /// Clients before API 1.44 could also name the networks here.
    #[serde(default)]
    networks: Vec<Attachment>,
}

#[derive(Deserialize)]
#[serde(rename_all_fields = "PascalCase")]
enum Mode {
    Replicated { replicas: usize },
    Global {},
    ReplicatedJob {},
    GlobalJob {},
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct UpdateConfig {
    parallelism: usize,
    order: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct UpdateStatus {
    /// Docker leaves out a state that it has no name for.
    state: Option<String>,
    started_at: Option<Timestamp>,
}

impl UpdateStatus {
    fn update(&self) -> Option<Update> {
        let name = self.state.as_deref()?.into_deserializer();
        let state: Result<_, serde::de::value::Error> = UpdateState::deserialize(name);
        Some(Update { state: state.ok()?, started_at: self.started_at })
    }
}

/// What the leader has allocated.
#[derive(Deserialize)]
struct Endpoint {
    #[serde(rename = "Ports", default)]
    ports: Vec<Port>,
    #[serde(rename = "VirtualIPs", default)]
    virtual_ips: Vec<VirtualIp>,
}

#[derive(Deserialize)]
struct VirtualIp {
    #[serde(rename = "NetworkID")]
    network_id: String,
    #[serde(rename = "Addr", default, deserialize_with = "prefix")]
    address: Option<IpNet>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub(super) struct Ports {
    ports: Vec<Port>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Port {
    protocol: String,
    publish_mode: String,
    published_port: Option<u32>,
    #[serde(default)]
    target_port: u32,
}

impl Port {
    fn published(&self) -> Option<PublishedPort> {
        Some(PublishedPort {
            number: self.published_port?.try_into().ok()?,
            protocol: self.protocol.clone(),
            target: self.target_port.try_into().ok()?,
            is_ingress: self.publish_mode == "ingress",
        })
    }
}

impl Ports {
    /// A port reads like `80/tcp`.
    pub fn on_host(&self) -> Vec<String> {
        let on_host = self.ports.iter().filter(|port| port.publish_mode == "host");
        let name = |port: &Port| Some(format!("{}/{}", port.published_port?, port.protocol));
        on_host.filter_map(name).collect()
    }

    fn uses_mesh(&self) -> bool {
        self.ports.iter().any(|port| port.publish_mode == "ingress")
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct TaskSpec {
    pub container_spec: Option<ContainerSpec>,
    /// A service may run a plugin in place of a container.
    plugin_spec: Option<IgnoredAny>,
    /// A plain container's place on a network is a task too.
    pub network_attachment_spec: Option<IgnoredAny>,
    #[serde(default)]
    pub resources: Requirements,
    pub restart_policy: Option<RestartPolicy>,
    placement: Option<Placement>,
    #[serde(default)]
    pub networks: Vec<Attachment>,
    #[serde(default)]
    log_driver: Driver,
    pub force_update: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct ContainerSpec {
    pub image: String,
    #[serde(default)]
    labels: Labels,
    #[serde(default)]
    mounts: Vec<Mount>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub(super) struct Requirements {
    pub limits: Resources,
    pub reservations: Resources,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct RestartPolicy {
    condition: String,
    #[serde(default)]
    max_attempts: usize,
    /// It counts nanoseconds.
    #[serde(default)]
    window: i64,
    delay: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub(super) struct Placement {
    constraints: Vec<String>,
    preferences: Vec<IgnoredAny>,
    platforms: Vec<Platform>,
    max_replicas: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Attachment {
    pub target: String,
}

impl Spec {
    fn mode(&self) -> cluster::Mode {
        match self.mode {
            Mode::Replicated { replicas } => cluster::Mode::Replicated(replicas),
            Mode::Global {} => cluster::Mode::Global,
            Mode::ReplicatedJob {} | Mode::GlobalJob {} => cluster::Mode::Job,
        }
    }

    fn needs(&self) -> Needs {
        let template = &self.task_template;
        let networks = template.networks.iter().chain(&self.networks);
        Needs {
            image: template.container_spec.iter().map(|it| it.image.as_str()).collect(),
            networks: networks.map(|network| network.target.clone()).collect(),
            nano_cpu_limit: template.resources.limits.nano_cpus,
            ..mount::needs(template.mounts())
        }
    }

    fn as_previous(&self) -> cluster::PreviousSpec {
        let template = &self.task_template;
        cluster::PreviousSpec {
            mode: self.mode(),
            image: template.container_spec.iter().map(|it| it.image.as_str()).collect(),
            constraints: template.constraints(),
            max_replicas_per_node: template.max_replicas_per_node(),
            force_updates: template.force_update,
        }
    }
}

impl TaskSpec {
    pub fn mounts(&self) -> impl Iterator<Item = &Mount> {
        self.container_spec.iter().flat_map(|container| &container.mounts)
    }

    pub fn constraints(&self) -> Vec<String> {
        self.placement.iter().flat_map(|it| it.constraints.clone()).collect()
    }

    fn max_replicas_per_node(&self) -> Option<usize> {
        self.placement.as_ref().map(|it| it.max_replicas).filter(|most| *most > 0)
    }

    pub fn restart_limit(&self) -> Option<RestartLimit> {
        let policy = self.restart_policy.as_ref().filter(|policy| policy.max_attempts > 0)?;
        let window = Some(SignedDuration::from_nanos(policy.window)).filter(|it| !it.is_zero());
        Some(RestartLimit { attempts: policy.max_attempts, window })
    }

    /// The type and the name of each plugin that it needs.
    fn plugins(&self) -> Vec<(String, String)> {
        let volume_drivers = self.mounts().filter_map(|mount| mount.driver().name.as_ref());
        let volume_plugins = volume_drivers.filter(|name| *name != "local");
        let log_plugin = self.log_driver.name.iter().filter(|name| *name != "none");
        (volume_plugins.map(|name| ("Volume".into(), name.clone())))
            .chain(log_plugin.map(|name| ("Log".into(), name.clone())))
            .collect()
    }
}

impl TryFrom<Listed> for Service {
    type Error = &'static str;

    fn try_from(service: Listed) -> Result<Self, Self::Error> {
        let (spec, template) = (&service.spec, &service.spec.task_template);
        if template.container_spec.is_none() && template.plugin_spec.is_none() {
            return Err("missing field `ContainerSpec`");
        }
        let restarts = template.restart_policy.as_ref().map(|policy| policy.condition.as_str());
        let container_labels = template.container_spec.iter().flat_map(|it| it.labels.clone());
        let update = spec.update_config.as_ref();
        let unplaced = Placement::default();
        let placement = template.placement.as_ref().unwrap_or(&unplaced);
        Ok(Self(cluster::Service {
            id: service.id,
            version: service.version.index,
            name: spec.name.clone(),
            mode: spec.mode(),
            has_update_status: service.update_status.is_some(),
            last_update: service.update_status.as_ref().and_then(UpdateStatus::update),
            updated_at: service.updated_at,
            unfinished_update: (service.update_status.and_then(|status| status.state))
                .filter(|state| !state.ends_with("completed")),
            force_updates: template.force_update,
            previous: service.previous_spec.as_ref().map(Spec::as_previous),
            lacks_placement: template.placement.is_none(),
            update_parallelism: Some(update.map_or(1, |it| it.parallelism)).filter(|it| *it > 0),
            labels: container_labels.chain(spec.labels.clone()).collect(),
            mounts: (template.mounts().filter(|mount| mount.may_hold_data()))
                .map(|mount| mount.source.clone())
                .collect(),
            starts_first: update.is_some_and(|update| update.order == "start-first"),
            never_restarts: restarts == Some("none"),
            may_finish: matches!(restarts, Some("none" | "on-failure")),
            restart_limit: template.restart_limit(),
            restart_delay: (template.restart_policy.as_ref())
                .and_then(|policy| policy.delay.map(SignedDuration::from_nanos)),
            needs: spec.needs(),
            constraints: template.constraints(),
            preferences: placement.preferences.len(),
            platforms: placement.platforms.clone(),
            max_replicas_per_node: template.max_replicas_per_node(),
            reservations: (&template.resources.reservations).into(),
            host_ports: spec.endpoint_spec.on_host(),
            uses_mesh: spec.endpoint_spec.uses_mesh(),
            ports: service.endpoint.ports.iter().filter_map(Port::published).collect(),
            virtual_ips: (service.endpoint.virtual_ips.iter())
                .filter_map(|it| Some((it.network_id.clone(), it.address?.addr())))
                .collect(),
            has_attached_volume: template.mounts().any(Mount::may_attach_once),
            plugins: template.plugins(),
        }))
    }
}
