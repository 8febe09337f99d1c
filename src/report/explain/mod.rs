//! The result of `explain`. Its fields are the JSON.

mod render;

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use serde::Serialize;
use swarmctl_core::cluster::placement::Effect;
use swarmctl_core::cluster::{Drain, Inventory, Node, TaskState, Workloads};
use swarmctl_core::config::Config;
use swarmctl_core::plan::guards::blockers::{self, Blocker, Kind};
use swarmctl_core::plan::guards::startup::{Prospect, Prospects};
use swarmctl_core::plan::guards::staying;
use swarmctl_core::plan::jobs;
use swarmctl_core::plan::protocol::{LocalItem, describe_fetches};
use swarmctl_core::problem::{Hint, Override, Problem};
use swarmctl_core::run::lock::{Ledger, let_it_finish};

use super::nodes::{self, Row};

#[derive(Serialize)]
pub struct Explanation {
    cluster: String,
    #[serde(skip)]
    swarm_flags: String,
    checked_at: Timestamp,
    node: Row,
    drain: Option<Drain>,
    /// This is `None` if the lock could not be read.
    operations: Option<Vec<Unfinished>>,
    services: Vec<Resident>,
    /// This is `None` if the host was not inspected.
    local_data: Option<Vec<LocalItem>>,
    /// These block a drain, and so every job that includes one.
    blockers: Vec<Obstacle>,
    /// These block only `replace` and `retire`.
    removal_blockers: Vec<Obstacle>,
    /// These side effects do not block a drain.
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Unfinished {
    id: String,
    title: String,
    operator: String,
    reason: Option<String>,
    started_at: Timestamp,
    is_running: bool,
    standing: Vec<Hint>,
    #[serde(skip)]
    next_step: Hint,
    /// This is `next_step` as it is printed.
    hint: String,
}

/// A service with tasks on the node.
#[derive(Serialize)]
struct Resident {
    name: String,
    tasks: Vec<ResidentTask>,
    host_ports: BTreeSet<String>,
    effect: &'static str,
    detail: &'static str,
    /// `swarmctl drain` makes these pulls and copies first.
    images: Vec<String>,
    /// Why it cannot be known whether its task will start elsewhere.
    unknowns: Vec<String>,
}

#[derive(Serialize)]
struct ResidentTask {
    state: TaskState,
    is_stopping: bool,
    error: Option<String>,
}

#[derive(Serialize)]
struct Obstacle {
    kinds: BTreeSet<Kind>,
    subject: String,
    message: String,
    remedy: Hint,
    flag: Option<Override>,
}

impl From<Blocker> for Obstacle {
    fn from(Blocker { kinds, subject, message, remedy, flag, .. }: Blocker) -> Self {
        Self { kinds, subject, message, remedy, flag }
    }
}

fn describe(effect: Option<&Effect>, prospect: &Prospect) -> (&'static str, &'static str) {
    match effect {
        Some(Effect::MovesFirst | Effect::Gap(_)) if !prospect.lacks.is_empty() => {
            ("cannot-start", "it may be sent to a node where it cannot start")
        }
        Some(Effect::MovesFirst | Effect::Gap(_)) if !prospect.unknowns.is_empty() => {
            ("unknown", "it is not known whether it can start elsewhere")
        }
        None => ("stopping", "it was told to stop, and has not yet"),
        Some(Effect::KeepsServing) => ("keeps-serving", "it has replicas elsewhere"),
        Some(Effect::MovesFirst) => ("moves-first", "`swarmctl drain` starts its successor first"),
        Some(Effect::Gap(why)) => ("gap", why),
        Some(effect) if effect.is_contested() => ("contested", "other tasks may take its room"),
        Some(Effect::Stranded(_)) => ("stranded", "it fits no other node"),
        Some(Effect::NotReplaced(why)) => ("not-replaced", why),
        Some(Effect::OutOfRestarts) => ("not-replaced", blockers::OUT_OF_RESTARTS),
    }
}

fn residents<'a>(
    workloads: &Workloads,
    node: &Node,
    effect_on: impl Fn(&str) -> Option<&'a Effect>,
    prospects: &Prospects,
) -> Vec<Resident> {
    let (mut residents, unremarkable) = (Vec::new(), Prospect::default());
    for (service, mut tasks) in workloads.by_service() {
        tasks.retain(|task| task.occupies(&node.id));
        if tasks.is_empty() {
            continue;
        }
        let prospect = prospects.services.get(&service.name).unwrap_or(&unremarkable);
        let (effect, detail) = describe(effect_on(&service.id), prospect);
        residents.push(Resident {
            name: service.name.clone(),
            host_ports: tasks.iter().flat_map(|task| task.host_ports.clone()).collect(),
            tasks: tasks
                .iter()
                .map(|task| ResidentTask {
                    state: task.state,
                    is_stopping: !task.is_wanted,
                    error: task.error.clone(),
                })
                .collect(),
            effect,
            detail,
            images: describe_fetches(&prospect.fetches),
            unknowns: prospect.unknowns.clone(),
        });
    }
    residents.sort_by(|one, other| one.name.cmp(&other.name));
    residents
}

fn unfinished(config: &Config, ledger: &Ledger, name: &str) -> Vec<Unfinished> {
    let held = ledger.operations.last().filter(|_| ledger.holder.is_some());
    let concerned = ledger.operations.iter().filter(|it| it.nodes().any(|node| node == name));
    concerned
        .map(|operation| {
            let is_running = held.is_some_and(|held| held.id == operation.id);
            let next_step =
                if is_running { let_it_finish() } else { operation.command_to_go_on().into() };
            Unfinished {
                id: operation.id.clone(),
                title: operation.title(),
                operator: operation.operator.clone(),
                reason: operation.reason.clone(),
                started_at: operation.started_at,
                is_running,
                standing: jobs::standing(config, operation),
                hint: next_step.render(&config.swarm_flags).to_string(),
                next_step,
            }
        })
        .collect()
}

impl Explanation {
    pub fn of(
        config: &Config,
        inventory: &Inventory,
        (name, node): (&str, Option<&Node>),
        items: Result<Vec<LocalItem>, String>,
        ledger: Result<Ledger, Problem>,
        (mut elsewhere, on_new_server): (Prospects, Prospects),
    ) -> Self {
        let workloads = &inventory.workloads;
        let known = items.as_deref().unwrap_or_default();
        let mut removal = blockers::destroyed_with(config, known, &workloads.services, name);
        let (mut services, mut against) = (Vec::new(), Vec::new());
        if let Some(node) = node {
            let staying = staying::with_data(config, workloads, known, node);
            let planned = staying::applied(workloads, &staying);
            elsewhere.services.retain(|name, _| !staying.contains(name));
            let outlook = blockers::outlook(config, &inventory.nodes, &planned, node, &elsewhere);
            let effects: HashMap<_, _> =
                outlook.effects.iter().map(|it| (&*it.0.id, &it.1)).collect();
            services = residents(workloads, node, |id| effects.get(id).copied(), &elsewhere);
            for resident in services.iter_mut().filter(|it| staying.contains(&it.name)) {
                resident.detail = "it has replicas elsewhere, and this one waits with its data";
            }
            let needed = blockers::left_behind(config, &inventory.nodes, workloads, known, node);
            removal.retain(|blocker| needed.iter().all(|it| it.subject != blocker.subject));
            against = [outlook.blockers, needed].concat();
        }
        removal.extend(blockers::cannot_return(&on_new_server));
        against.extend(items.as_ref().err().map(|why| blockers::not_inspected(name, why)));
        let is_it = |row: &Row| row.name == name && row.id.as_ref() == node.map(|node| &node.id);
        Self {
            cluster: config.cluster_name().to_owned(),
            swarm_flags: config.swarm_flags.clone(),
            checked_at: inventory.now,
            node: nodes::rows(config, inventory).into_iter().find(is_it).unwrap_or_default(),
            drain: node.and_then(|node| Drain::of(node, &workloads.tasks)),
            operations: ledger.ok().map(|ledger| unfinished(config, &ledger, name)),
            services,
            local_data: items.ok(),
            blockers: against.into_iter().map(Obstacle::from).collect(),
            removal_blockers: removal.into_iter().map(Obstacle::from).collect(),
            warnings: node
                .map(|node| blockers::attachment_warnings(&elsewhere, node))
                .unwrap_or_default(),
        }
    }
}
