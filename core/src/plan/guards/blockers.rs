//! Every reason why a node cannot simply be drained, each with its remedy and its flag.

use std::collections::BTreeSet;

use serde::Serialize;

use super::consent::{Names, not_ignored, valued};
use super::startup::{Prospect, Prospects};
use super::staying;
use crate::cluster::needs::Lack;
use crate::cluster::placement::{self, Effect, Misfit};
use crate::cluster::{DO_NOT_DISRUPT, is_set};
use crate::cluster::{Mode, Node, Service, Workloads};
use crate::config::Config;
use crate::plan::protocol::{Counterpart, LocalItem};
use crate::plan::record::{LocalKind, Overrides};
use crate::problem::{Cause, Hint, Override, Problem, hint, listed, quoted, shell, swarmctl};

pub const OUT_OF_RESTARTS: &str = "it has used up its restart attempts, and a drain counts as one";
const MOST_NODES_NAMED: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Unavailable,
    Constraint,
    Capacity,
    MaxReplicas,
    Port,
    Platform,
    Plugin,
    Image,
    Path,
    Volume,
    Share,
    Network,
    Addresses,
    CpuLimit,
    NoRestart,
    RestartAttempts,
    Job,
    LastGlobalTask,
    LocalData,
    DoNotDisrupt,
    Edge,
    NotInspected,
}

#[derive(Clone, Debug)]
pub struct Blocker {
    /// A task that fits nowhere may have a different reason on each node.
    pub kinds: BTreeSet<Kind>,
    /// The service, data or node that its flag names.
    pub subject: String,
    /// The flag also takes this longer name of data, such as `volume:db`.
    key: Option<String>,
    pub message: String,
    pub remedy: Hint,
    /// The override that lifts it, if any does.
    pub flag: Option<Override>,
    /// What the plan says of the service once the operator has accepted this.
    pub outage: Option<String>,
    /// The scheduler would find no node for the task.
    pub is_stranded: bool,
}

pub struct Outlook<'a> {
    pub effects: Vec<(&'a Service, Effect)>,
    pub blockers: Vec<Blocker>,
}

impl Kind {
    pub fn of(misfit: &Misfit) -> Self {
        match misfit {
            Misfit::NotReady | Misfit::NotActive => Self::Unavailable,
            Misfit::Constraint(_) => Self::Constraint,
            Misfit::Platform => Self::Platform,
            Misfit::Plugin(_) => Self::Plugin,
            Misfit::Resource(_) | Misfit::TakenByOtherTasks => Self::Capacity,
            Misfit::Port(_) => Self::Port,
            Misfit::MaxReplicas => Self::MaxReplicas,
        }
    }

    /// Why a service that is not rescheduled gets no successor.
    pub fn of_unreplaced(service: &Service) -> Self {
        match service.mode {
            Mode::Job => Self::Job,
            Mode::Global => Self::LastGlobalTask,
            Mode::Replicated(_) => Self::NoRestart,
        }
    }

    pub fn of_lack(lack: &Lack) -> Self {
        match lack {
            Lack::Image { .. } | Lack::Login { .. } => Self::Image,
            Lack::Path(_) => Self::Path,
            Lack::Volume(_) => Self::Volume,
            Lack::Share { .. } => Self::Share,
            Lack::Addresses { .. } => Self::Addresses,
            Lack::Plugin(_) => Self::Plugin,
            Lack::Network(_) => Self::Network,
            Lack::Port(_) => Self::Port,
            Lack::Cpus => Self::CpuLimit,
        }
    }

    pub fn remedy(self, subject: &str) -> Hint {
        let service = quoted(subject);
        match self {
            Self::Image => {
                return hint!(
                    "if the registry login has expired, run `docker login` on a manager, then: {}; \
                     or run the image by its tag alone, since one that is pinned to a digest \
                     cannot be copied between nodes",
                    shell!("docker service update --with-registry-auth {service}")
                );
            }
            Self::RestartAttempts => {
                return hint!(
                    "reset the count, which restarts its tasks: {}",
                    shell!("docker service update --force {service}")
                );
            }
            Self::Path => {
                "make that path there, or keep the service off those nodes with a constraint"
            }
            Self::Volume => "create the volume there with the same driver and options",
            Self::Share => "mount it there, or keep the service off those nodes with a constraint",
            Self::Addresses => {
                "scale a service on that network down, or make it again with a larger --subnet"
            }
            Self::Network => {
                "create that network there, with `docker network create --config-only`"
            }
            Self::CpuLimit => {
                "lower its --limit-cpu, or keep the service off those nodes with a constraint"
            }
            Self::Unavailable => "bring back or activate another node",
            Self::Constraint => "label another node, or change the constraint",
            Self::Capacity => "lower reservations, or add a node",
            Self::MaxReplicas => "raise --replicas-max-per-node, or scale down",
            Self::Port => "free that host port elsewhere, or add a node",
            Self::Platform => "add a node of that platform, or use a multi-platform image",
            Self::Plugin => "install and enable the plugin on another node",
            Self::NoRestart => "let it end, or change its --restart-condition",
            Self::Job => "let the job finish",
            Self::LastGlobalTask => "let another node meet its constraints",
            Self::LocalData => {
                return hint!(
                    "move it with `{}` or `{}`, or list it in `cluster.ignore_data`",
                    swarmctl!("retire"),
                    swarmctl!("replace OLD --with NEW")
                );
            }
            Self::DoNotDisrupt => "ask its owner to remove the label",
            Self::Edge => "point DNS at another edge node first",
            Self::NotInspected => {
                return hint!(
                    "list the node in swarmctl.toml, and check: {}",
                    swarmctl!("keys show")
                );
            }
        }
        .into()
    }

    fn blocks(self, subject: &str, message: String) -> Blocker {
        Blocker::new([self].into(), subject, message)
    }
}

impl Blocker {
    fn new(kinds: BTreeSet<Kind>, subject: &str, message: String) -> Self {
        let flag = match kinds.first() {
            Some(Kind::LocalData) => Some(Override::DiscardData),
            Some(Kind::DoNotDisrupt) => Some(Override::Disrupt),
            Some(Kind::Edge) => Some(Override::DnsMoved),
            Some(Kind::NotInspected) => None,
            _ => Some(Override::AcceptOutage),
        };
        let remedy = Hint::join(kinds.iter().map(|kind| kind.remedy(subject)), "; or ");
        let subject = subject.into();
        Self { kinds, subject, key: None, message, remedy, flag, outage: None, is_stranded: false }
    }

    /// `details` holds a line for each node.
    fn outage(kinds: BTreeSet<Kind>, service: &str, what: String, details: Vec<String>) -> Self {
        let mut message = format!("service {service}: {what}");
        message.extend(details.iter().take(MOST_NODES_NAMED).map(|line| format!("\n{line}")));
        if details.len() > MOST_NODES_NAMED {
            message += &format!("\nand {} more", details.len() - MOST_NODES_NAMED);
        }
        Self { outage: Some(what), ..Self::new(kinds, service, message) }
    }

    fn data(names: &Names, item: &LocalItem, services: &[Service], message: String) -> Self {
        let label = names.label(item.kind, &item.name);
        let mut blocker = Self { key: Some(item.key()), ..Kind::LocalData.blocks(&label, message) };
        // A hint must not lead to `retire`, which would refuse these in turn.
        let mut users = services.iter().filter(|it| item.users.contains(&it.name));
        if item.kind == LocalKind::Container || users.any(|it| !it.can_move_with(&item.name)) {
            blocker.remedy = "move it yourself, or list it in `cluster.ignore_data`".into();
        }
        if item.kind == LocalKind::Plugin {
            blocker.remedy = "get the plugin to answer".into();
        } else if item.is_read_only {
            blocker.remedy = hint!("copy it to the other nodes, {}", &blocker.remedy);
        } else if item.has_driver {
            blocker.remedy =
                "move it yourself; or, if a plugin keeps it off the server, list that \
                 in `cluster.remote_volume_plugins`"
                    .into();
        }
        blocker
    }

    /// The service is tied to a node which comes back, so its outage ends then.
    pub fn reword_as_passing_stop(&mut self, host: &str) {
        let what = format!(
            "it stays with {host}, so it is stopped cleanly, and starts there again once {host} \
             is back"
        );
        (self.message, self.outage) = (format!("service {}: {what}", self.subject), Some(what));
        self.remedy = "wait for a time at which it may be down".into();
    }

    pub fn is_outage(&self) -> bool {
        self.outage.is_some()
    }

    pub fn is_lifted(&self, overrides: &Overrides) -> bool {
        let mut names = self.key.iter().chain([&self.subject]);
        self.flag.is_some_and(|flag| names.any(|name| overrides.names(flag, name)))
    }

    pub fn problem(&self) -> Problem {
        let cause = match self.kinds.first() {
            Some(Kind::LocalData) => Cause::LocalData,
            Some(Kind::DoNotDisrupt) => Cause::DoNotDisrupt,
            Some(Kind::Edge) => Cause::Edge,
            _ => Cause::Outage,
        };
        let or_pass = self.flag.map(|flag| hint!("; or pass {}", flag.of(&self.subject)));
        cause.problem(&self.message, hint!("{}{}", &self.remedy, or_pass.unwrap_or_default()))
    }
}

fn stranded(
    service: &Service,
    node: &Node,
    reasons: &[(String, Vec<Misfit>)],
    is_contested: bool,
) -> Blocker {
    let fits = if is_contested { "may fit" } else { "fits" };
    let what = format!("its task on {} {fits} no other node", node.hostname);
    let mut details: Vec<_> =
        reasons.iter().map(|(host, misfits)| format!("{host} {}", listed(misfits))).collect();
    details.sort();
    let mut kinds: BTreeSet<_> =
        reasons.iter().flat_map(|(_, misfits)| misfits).map(Kind::of).collect();
    if kinds.is_empty() {
        kinds.insert(Kind::Capacity);
    }
    Blocker { is_stranded: true, ..Blocker::outage(kinds, &service.name, what, details) }
}

pub fn waits_for_paused_node(service: &str, host: &str) -> Blocker {
    let what = format!("its replica cannot start again on {host}, which is paused");
    let remedy = hint!("let it take tasks first: {}", swarmctl!("activate", host));
    Blocker { remedy, ..Blocker::outage([Kind::Unavailable].into(), service, what, Vec::new()) }
}

fn cannot_start(service: &str, prospect: &Prospect, what: String) -> Option<Blocker> {
    let kinds: BTreeSet<_> = prospect.lacks.values().flatten().map(Kind::of_lack).collect();
    let details = prospect.lacks.iter().map(|(host, lacks)| format!("{host} {}", listed(lacks)));
    (!kinds.is_empty()).then(|| Blocker::outage(kinds, service, what, details.collect()))
}

/// The services that a new server is meant to run, and could not.
pub fn cannot_return(prospects: &Prospects) -> Vec<Blocker> {
    let what = "its task cannot start on the new server, and stays down there";
    prospects.services.iter().filter_map(|(name, it)| cannot_start(name, it, what.into())).collect()
}

/// They keep running through a drain, so they do not block it.
pub fn attachment_warnings(prospects: &Prospects, node: &Node) -> Vec<String> {
    let warning = |(container, network): &(String, String)| {
        format!(
            "the plain container {container} uses the swarm network {network}, so it cannot be \
             started or restarted while {} is drained",
            node.hostname
        )
    };
    prospects.attached_containers.iter().map(warning).collect()
}

/// What a drain does to each service there, and what stands against it apart from local data.
pub fn outlook<'a>(
    config: &Config,
    nodes: &'a [Node],
    workloads: &'a Workloads,
    node: &Node,
    prospects: &Prospects,
) -> Outlook<'a> {
    let host = &node.hostname;
    let effects = placement::predict_drain(nodes, workloads, &node.id);
    let mut blockers = Vec::new();
    for (service, effect) in &effects {
        let name = &service.name;
        let not_replaced = |kind: Kind, why: &str| {
            let what = format!("its task on {host} is not replaced: {why}");
            Blocker::outage([kind].into(), name, what, Vec::new())
        };
        match effect {
            Effect::Stranded(reasons) => {
                blockers.push(stranded(service, node, reasons, effect.is_contested()))
            }
            Effect::NotReplaced(why) => {
                blockers.push(not_replaced(Kind::of_unreplaced(service), why))
            }
            Effect::OutOfRestarts => {
                blockers.push(not_replaced(Kind::RestartAttempts, OUT_OF_RESTARTS))
            }
            Effect::KeepsServing | Effect::MovesFirst | Effect::Gap(_) => {}
        }
        let what = format!("its task on {host} may be sent to a node where it cannot start");
        blockers.extend(prospects.services.get(name).and_then(|it| cannot_start(name, it, what)));
        if is_set(&service.labels, DO_NOT_DISRUPT) {
            let message = format!("service {name} has the label {DO_NOT_DISRUPT}");
            blockers.push(Kind::DoNotDisrupt.blocks(name, message));
        }
    }
    if is_set(&node.labels, DO_NOT_DISRUPT) {
        let message = format!("{host} has the label {DO_NOT_DISRUPT}");
        blockers.push(Kind::DoNotDisrupt.blocks(host, message));
    }
    if let Some(label) = &config.cluster.edge_label
        && is_set(&node.labels, label)
        && config.balancer.as_ref().is_none_or(|it| it.label.as_ref() != Some(label))
    {
        let message = format!("{host} has the label {label}, so DNS points at it");
        blockers.push(Kind::Edge.blocks(host, message));
    }
    Outlook { effects, blockers }
}

/// Data that a service would start without on its next node. A drain destroys nothing.
pub fn left_behind(
    config: &Config,
    nodes: &[Node],
    workloads: &Workloads,
    items: &[LocalItem],
    node: &Node,
) -> Vec<Blocker> {
    let workloads =
        &*staying::applied(workloads, &staying::with_data(config, workloads, items, node));
    let moving: Vec<_> = placement::predict_drain(nodes, workloads, &node.id)
        .into_iter()
        .filter(|(service, effect)| service.is_rescheduled() && !effect.is_tied_to_node())
        .map(|(service, _)| service)
        .collect();
    // Where a read-only path is missing, the task is rejected, which is another blocker.
    let may_find_it_empty = |service: &Service, item: &LocalItem| {
        let is_allowed = |it: &Node| placement::is_allowed_now(service, it);
        let mut empty = item.nodes_with(Counterpart::Empty);
        !item.is_read_only
            || empty.any(|name| nodes.iter().any(|it| it.hostname == *name && is_allowed(it)))
    };
    let is_needed = |item: &&LocalItem| {
        moving.iter().any(|it| item.users.contains(&it.name) && may_find_it_empty(it, item))
    };
    let (names, host) = (Names::of(items), &node.hostname);
    let blocker = |item| {
        let message = format!("{item} stays on {host}, and its service would start without it");
        Blocker::data(&names, item, &workloads.services, message)
    };
    not_ignored(config, items).filter(is_needed).map(blocker).collect()
}

/// Data and containers that would die with the node's server.
pub fn destroyed_with(
    config: &Config,
    items: &[LocalItem],
    services: &[Service],
    host: &str,
) -> Vec<Blocker> {
    let names = Names::of(items);
    valued(config, items).map(|item| destroyed(&names, item, services, host)).collect()
}

pub(super) fn destroyed(
    names: &Names,
    item: &LocalItem,
    services: &[Service],
    host: &str,
) -> Blocker {
    let copies =
        if item.is_read_only { ", and no other node is known to hold the same" } else { "" };
    Blocker::data(names, item, services, format!("{item} would be destroyed with {host}{copies}"))
}

pub fn not_inspected(host: &str, why: &str) -> Blocker {
    Kind::NotInspected.blocks(host, format!("the local data of {host} was not inspected: {why}"))
}
