//! Local data that moves off a node, and the services that go with it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::cluster::{Constraint, Mode, Node, Service, Workloads};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LocalKind {
    Container,
    Volume,
    Bind,
    /// A volume plugin that does not list its volumes.
    Plugin,
}

impl LocalKind {
    pub const ALL: [Self; 4] = [Self::Container, Self::Volume, Self::Bind, Self::Plugin];

    /// How `--discard-data` names an item of this kind, such as `volume:db`.
    pub fn key(self, name: &str) -> String {
        let kind = match self {
            Self::Container => "container",
            Self::Volume => "volume",
            Self::Bind => "bind",
            Self::Plugin => "plugin",
        };
        format!("{kind}:{name}")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Relocation {
    pub to: String,
    pub items: BTreeMap<String, LocalKind>,
    /// The services that use them, by name, as they were.
    pub services: BTreeMap<String, Scheduling>,
    /// The running plain containers that move too, by name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub containers: BTreeMap<String, MovingContainer>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct MovingContainer {
    /// What starts it again on the source.
    pub ran: super::RanBefore,
    /// The items of the relocation that it mounts, whole or in part.
    pub items: BTreeSet<String>,
    pub ports: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scheduling {
    pub replicas: usize,
    pub constraints: Vec<String>,
}

impl Scheduling {
    pub fn of(service: &Service) -> Option<Self> {
        let Mode::Replicated(replicas) = service.mode else { return None };
        Some(Self { replicas, constraints: service.constraints.clone() })
    }

    pub fn stopped(&self) -> Self {
        Self { replicas: 0, ..self.clone() }
    }

    pub fn is_pinned_to(&self, hostname: &str) -> bool {
        self.unpinned_from(hostname) != *self
    }

    pub fn unpinned_from(&self, hostname: &str) -> Self {
        let is_pin =
            |text: &&String| Constraint::parse(text).is_some_and(|it| it.pins_to_name(hostname));
        Self {
            constraints: self.constraints.iter().filter(|text| !is_pin(text)).cloned().collect(),
            ..*self
        }
    }

    /// It stays with its data from then on, or a later restart would find an empty volume.
    pub fn moved(&self, from: &Node, to: &str) -> Self {
        let is_old_pin = |text: &&String| {
            Constraint::parse(text).is_some_and(|constraint| {
                constraint.pins_to(&from.id) || constraint.pins_to_name(&from.hostname)
            })
        };
        let kept = self.constraints.iter().filter(|text| !is_old_pin(text)).cloned();
        Self { constraints: kept.chain([format!("node.hostname=={to}")]).collect(), ..*self }
    }
}

impl Relocation {
    /// The items and the plain containers.
    pub fn all(&self) -> impl Iterator<Item = (LocalKind, &str)> {
        let containers = self.containers.keys().map(|name| (LocalKind::Container, name.as_str()));
        self.items.iter().map(|(name, kind)| (*kind, name.as_str())).chain(containers)
    }

    /// The services as they will be, for a forecast of the drain.
    pub fn applied_to(&self, workloads: &Workloads, from: &Node) -> Workloads {
        let mut planned = workloads.clone();
        for service in &mut planned.services {
            if let Some(scheduling) = self.services.get(&service.name) {
                service.constraints = scheduling.moved(from, &self.to).constraints;
                (service.has_attached_volume, service.never_restarts) = (true, false);
                service.restart_limit = None;
                let is_moved =
                    |path| self.items.keys().any(|item| Path::new(path).starts_with(item));
                let kept = service.needs.paths.iter().filter(|path| !is_moved(*path)).cloned();
                service.needs.paths = kept.collect();
            }
        }
        planned
    }
}
