//! Every reason why a node cannot simply be drained, each with its remedy and its flag.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Overrides;
use super::data::{self, LocalItem};
use crate::cluster::placement::{self, Effect, Misfit};
use crate::cluster::{Labels, Mode, Node, Service, Workloads};
use crate::config::Config;
use crate::problem::{Cause, Problem, listed, quoted};

pub const DO_NOT_DISRUPT: &str = "swarmctl.do-not-disrupt";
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
    NoRestart,
    Job,
    LastGlobalTask,
    LocalData,
    DoNotDisrupt,
    Edge,
    NotInspected,
}

#[derive(Clone, Debug, Serialize)]
pub struct Blocker {
    /// A task that fits nowhere may have a different reason on each node.
    pub kinds: BTreeSet<Kind>,
    /// The service, data or node that its flag names.
    pub subject: String,
    pub message: String,
    pub remedy: String,
    /// Empty if none lifts it.
    pub flag: &'static str,
}

pub struct Outlook<'a> {
    pub effects: Vec<(&'a Service, Effect)>,
    pub blockers: Vec<Blocker>,
}

impl Kind {
    fn of(misfit: &Misfit) -> Self {
        match misfit {
            Misfit::NotReady | Misfit::NotActive => Self::Unavailable,
            Misfit::Constraint(_) => Self::Constraint,
            Misfit::Platform => Self::Platform,
            Misfit::Plugin(_) => Self::Plugin,
            Misfit::Resource(_) | Misfit::Outrun => Self::Capacity,
            Misfit::Port(_) => Self::Port,
            Misfit::MaxReplicas => Self::MaxReplicas,
        }
    }

    fn remedy(self) -> &'static str {
        match self {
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
                "move it with `swarmctl retire` or `swarmctl replace OLD --with NEW`, or list it in `cluster.ignore_data`"
            }
            Self::DoNotDisrupt => "ask its owner to remove the label",
            Self::Edge => "point DNS at another edge node first",
            Self::NotInspected => "list the node in swarmctl.toml, and check: swarmctl keys show",
        }
    }

    fn blocks(self, subject: &str, message: String) -> Blocker {
        Blocker::new([self].into(), subject, message)
    }
}

impl Blocker {
    fn new(kinds: BTreeSet<Kind>, subject: &str, message: String) -> Self {
        let flag = match kinds.first() {
            Some(Kind::LocalData) => "--discard-data",
            Some(Kind::DoNotDisrupt) => "--disrupt",
            Some(Kind::Edge) => "--dns-moved",
            Some(Kind::NotInspected) => "",
            _ => "--accept-outage",
        };
        let remedy = kinds.iter().map(|kind| kind.remedy()).collect::<Vec<_>>().join("; or ");
        Self { kinds, subject: subject.into(), message, remedy, flag }
    }

    pub fn is_outage(&self) -> bool {
        self.flag == "--accept-outage"
    }

    pub fn is_lifted(&self, overrides: &Overrides) -> bool {
        overrides
            .named()
            .iter()
            .any(|(flag, names)| *flag == self.flag && names.contains(&self.subject))
    }

    pub fn problem(&self) -> Problem {
        let cause = match self.kinds.first() {
            Some(Kind::LocalData) => Cause::LocalData,
            Some(Kind::DoNotDisrupt) => Cause::DoNotDisrupt,
            Some(Kind::Edge) => Cause::Edge,
            _ => Cause::Outage,
        };
        cause.problem(
            &self.message,
            format!("{}; or pass {} {}", self.remedy, self.flag, quoted(&self.subject)),
        )
    }
}

pub fn is_set(labels: &Labels, key: &str) -> bool {
    labels.get(key).is_some_and(|value| !value.trim().eq_ignore_ascii_case("false"))
}

fn stranded(
    service: &Service,
    node: &Node,
    reasons: &[(String, Vec<Misfit>)],
    is_contested: bool,
) -> Blocker {
    let fits = if is_contested { "may fit" } else { "fits" };
    let mut message =
        format!("service {}: its task on {} {fits} no other node", service.name, node.hostname);
    for (host, misfits) in reasons.iter().take(MOST_NODES_NAMED) {
        message += &format!("\n{host} {}", listed(misfits));
    }
    if reasons.len() > MOST_NODES_NAMED {
        message += &format!("\nand {} more nodes", reasons.len() - MOST_NODES_NAMED);
    }
    let mut kinds: BTreeSet<_> =
        reasons.iter().flat_map(|(_, misfits)| misfits).map(Kind::of).collect();
    if kinds.is_empty() {
        kinds.insert(Kind::Capacity);
    }
    Blocker::new(kinds, &service.name, message)
}

/// What a drain does to each service there, and what stands against it apart from local data.
pub fn outlook<'a>(
    config: &Config,
    nodes: &'a [Node],
    workloads: &'a Workloads,
    node: &Node,
) -> Outlook<'a> {
    let host = &node.hostname;
    let effects = placement::predict_drain(nodes, workloads, &node.id);
    let mut blockers = Vec::new();
    for (service, effect) in &effects {
        let name = &service.name;
        match effect {
            Effect::Stranded(reasons) => {
                blockers.push(stranded(service, node, reasons, effect.is_contested()))
            }
            Effect::NotReplaced(why) => {
                let kind = match service.mode {
                    Mode::Job => Kind::Job,
                    Mode::Global => Kind::LastGlobalTask,
                    Mode::Replicated(_) => Kind::NoRestart,
                };
                blockers.push(kind.blocks(
                    name,
                    format!("service {name}: its task on {host} is not replaced: {why}"),
                ));
            }
            _ => {}
        }
        if is_set(&service.labels, DO_NOT_DISRUPT) {
            blockers.push(
                Kind::DoNotDisrupt
                    .blocks(name, format!("service {name} has the label {DO_NOT_DISRUPT}")),
            );
        }
    }
    if is_set(&node.labels, DO_NOT_DISRUPT) {
        blockers.push(
            Kind::DoNotDisrupt.blocks(host, format!("{host} has the label {DO_NOT_DISRUPT}")),
        );
    }
    if let Some(label) =
        config.cluster.edge_label.as_ref().filter(|label| is_set(&node.labels, label))
    {
        blockers.push(
            Kind::Edge.blocks(host, format!("{host} has the label {label}, so DNS points at it")),
        );
    }
    Outlook { effects, blockers }
}

/// Data that a service would start without on its next node. A drain destroys nothing.
pub fn left_behind(
    config: &Config,
    workloads: &Workloads,
    items: &[LocalItem],
    node: &Node,
) -> Vec<Blocker> {
    let moving: BTreeSet<_> = workloads
        .by_service()
        .filter(|(service, tasks)| {
            service.is_rescheduled()
                && tasks.iter().any(|task| task.is_wanted && task.occupies(&node.id))
        })
        .map(|(service, _)| &service.name)
        .collect();
    let used = data::valued(config, items)
        .filter(|item| item.users.iter().any(|user| moving.contains(user)));
    used.map(|item| {
        Kind::LocalData.blocks(
            &item.name,
            format!("{item} stays on {}, and its service would start without it", node.hostname),
        )
    })
    .collect()
}

/// Data and containers that would die with the node's server.
pub fn destroyed_with(config: &Config, items: &[LocalItem], host: &str) -> Vec<Blocker> {
    data::valued(config, items).map(|item| destroyed(item, host)).collect()
}

pub(super) fn destroyed(item: &LocalItem, host: &str) -> Blocker {
    Kind::LocalData.blocks(&item.name, format!("{item} would be destroyed with {host}"))
}

pub fn not_inspected(host: &str, why: &str) -> Blocker {
    Kind::NotInspected.blocks(host, format!("the local data of {host} was not inspected: {why}"))
}
