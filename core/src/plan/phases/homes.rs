//! Where a service's data is, and whether the service is still there.

use std::collections::{BTreeMap, BTreeSet};

use crate::cluster::system_paths::holds_no_data;
use crate::cluster::{
    Availability, Constraint, GIVEN_UP_LABEL, Labels, Mode, Node, NodeId, NodeState, Service, Task,
    TaskState, placement,
};
use crate::plan::guards::consent::{Names, valued};
use crate::plan::protocol::{Fact, LocalItem, Phase, View, refuse_if_any};
use crate::plan::record::{JobRecord, LocalKind};
use crate::problem::{Cause, Override, Problem, hint, listed, quoted, shell};

/// A global service has a volume on each node by design.
pub fn may_have_data(service: &Service) -> bool {
    matches!(service.mode, Mode::Replicated(_)) && !service.mounts.is_empty()
}

fn hostname<'a>(view: &View<'a>, task: &Task) -> Option<&'a String> {
    Some(&view.raft.node(task.node_id.as_ref()?)?.hostname)
}

/// Returns, for each replica, the host where it serves, or else where it last ran.
pub fn of_tasks(view: &View, tasks: &[&Task]) -> BTreeSet<String> {
    let nodes = nodes_of_tasks(tasks).into_iter().filter_map(|id| view.raft.node(id));
    nodes.map(|node| node.hostname.clone()).collect()
}

/// The same as node IDs, which the swarm may no longer list.
pub fn nodes_of_tasks<'t>(tasks: &[&'t Task]) -> BTreeSet<&'t NodeId> {
    let is_stopped = !tasks.iter().any(|task| task.is_wanted);
    let slots: BTreeSet<_> =
        tasks.iter().filter(|task| task.is_wanted || is_stopped).map(|task| task.slot).collect();
    let home = |slot: u64| {
        let placed = tasks.iter().filter(|task| task.slot == slot && task.node_id.is_some());
        let has_run = |task: &Task| task.state != TaskState::Starting;
        // Of equals this takes the last, which is the newest.
        placed.max_by_key(|task| (task.is_serving(), has_run(task)))?.node_id.as_ref()
    };
    slots.into_iter().filter_map(home).collect()
}

/// The node that its one replica ran on before, unless someone has pinned it where it is now.
pub fn last_left<'a>(view: &View<'a>, service: &Service, tasks: &[&Task]) -> Option<&'a Node> {
    let now = of_tasks(view, tasks);
    if service.mode != Mode::Replicated(1) || now.iter().any(|host| is_pinned_to(service, host)) {
        return None;
    }
    let mut nodes = tasks.iter().rev().filter_map(|task| view.raft.node(task.node_id.as_ref()?));
    nodes.find(|node| !now.contains(&node.hostname))
}

/// The hosts of its tasks. But a service that a drain has taken away from `returning` still belongs
/// there, unless that drain gave its data up.
pub fn before_drain(
    view: &View,
    service: &Service,
    tasks: &[&Task],
    returning: &Node,
) -> BTreeSet<String> {
    let (typed, names) = (given_up(&returning.labels), Names::of(&[]));
    let is_given_up =
        |item: &LocalItem| typed.iter().any(|it| names.stands_for(it, item.kind, &item.name));
    let has_left = returning.availability == Availability::Drain
        && last_left(view, service, tasks).is_some_and(|it| it.hostname == returning.hostname)
        && !mounted(view, service).iter().any(is_given_up);
    if has_left { [returning.hostname.clone()].into() } else { of_tasks(view, tasks) }
}

fn given_up(labels: &Labels) -> BTreeSet<String> {
    let stored = labels.get(GIVEN_UP_LABEL);
    stored.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}

pub fn pin_to<'s>(service: &'s Service, host: &str) -> Option<&'s String> {
    let is_pin = |text: &&String| Constraint::parse(text).is_some_and(|it| it.pins_to_name(host));
    service.constraints.iter().find(is_pin)
}

pub fn is_pinned_to(service: &Service, host: &str) -> bool {
    pin_to(service, host).is_some()
}

/// What its spec mounts, and so may be on a disk that cannot be inspected.
pub fn mounted(view: &View, service: &Service) -> Vec<LocalItem> {
    let remote = &view.config.cluster.remote_volume_plugins;
    let has_remote_plugin = service.plugins.iter().any(|(_, name)| remote.contains(name));
    let item = |source: &String| {
        let (kind, is_elsewhere) = match source.starts_with('/') {
            true => (LocalKind::Bind, holds_no_data(source, false)),
            false => (
                LocalKind::Volume,
                service.needs.is_on_file_server(source)
                    || (has_remote_plugin && !service.needs.volumes.contains(source)),
            ),
        };
        (!is_elsewhere).then(|| LocalItem::new(kind, source))
    };
    let items: Vec<_> = service.mounts.iter().filter_map(item).collect();
    valued(view.config, &items).cloned().collect()
}

/// Whether the service keeps its data in the item. An anonymous volume does not count, since it is
/// new in each task, wherever that runs.
pub fn is_data_of(service: &Service, item: &LocalItem) -> bool {
    let has_template = service.mounts.iter().any(|source| source.contains("{{"));
    item.kind != LocalKind::Container
        && !item.is_read_only
        && item.users.contains(&service.name)
        && (has_template || service.has_mount(&item.name))
}

/// The service's data on the host, less what the operator has given up. A disk that cannot be
/// inspected holds all that the service mounts.
pub fn needed_on(view: &View, service: &Service, host: &str) -> Phase<Vec<LocalItem>> {
    let suspected = mounted(view, service);
    let is_ready = |node: &Node| node.hostname == host && node.state == NodeState::Ready;
    let may_answer = match view.snapshot.hosts.contains_key(host) {
        true => view.snapshot.engine(host).is_ok(),
        false => view.raft.nodes.iter().any(is_ready),
    };
    let found = match may_answer && !suspected.is_empty() {
        true => view.local_data(host)?.ok(),
        false => None,
    };
    let names = Names::in_operation(view, found.unwrap_or(&suspected));
    let is_lost =
        view.overrides().names(Override::Dead, host) || names.is_disk_given_up(view, host);
    let is_its = |item: &&LocalItem| is_data_of(service, item);
    let mut items = match found {
        Some(items) => valued(view.config, items).filter(is_its).cloned().collect(),
        None if is_lost => Vec::new(),
        None => suspected,
    };
    items.retain(|item| !names.is_given_up(view, item.kind, &item.name));
    Ok(items)
}

/// This runs before an operation's first job, which is for `node`.
pub fn note(view: &View, node: &Node) -> Phase {
    if view.operation.homes.is_some() {
        return Ok(());
    }
    let services = view.workloads()??.by_service().filter(|(it, _)| may_have_data(it));
    let returns = view.operation.remaining().any(|job| job.activates());
    let home = |(service, tasks): (&Service, Vec<&Task>)| {
        let hosts = match returns {
            true => before_drain(view, service, &tasks, node),
            false => of_tasks(view, &tasks),
        };
        (service.name.clone(), hosts)
    };
    let homes: BTreeMap<_, _> = services.map(home).collect();
    if homes.is_empty() { Ok(()) } else { Err(Fact::Homes(homes).into()) }
}

/// Whether `host` is one of the homes that the operation has noted, and the service runs nowhere
/// else. Its tasks cannot tell: a node that has joined again has a new ID, which none refers to.
pub fn is_awaited_at(view: &View, service: &Service, tasks: &[&Task], host: &str) -> bool {
    let mut now = tasks.iter().filter(|it| it.is_wanted).filter_map(|it| hostname(view, it));
    let homes = view.operation.homes.as_ref().and_then(|all| all.get(&service.name));
    homes.is_some_and(|homes| homes.contains(host) && now.all(|it| homes.contains(it)))
}

/// Whether the job has moved the service's data from `home` to `host`, or has seen it given up.
fn has_left_for_good(view: &View, work: &JobRecord, service: &str, home: &str, host: &str) -> bool {
    let is_undone = work.is_undone || (view.operation.is_aborted && work.finished_at.is_none());
    let has_moved = !work.handover.moved_data.is_empty()
        && (work.approved.forecast.relocation.iter())
            .any(|it| it.to == host && it.services.contains_key(service));
    work.node() == home && (has_moved || (work.approved.ends_server() && !is_undone))
}

/// The services that have left their data behind since the operation began, by name.
pub fn strays(view: &View) -> Phase<BTreeMap<String, Problem>> {
    let jobs = || view.operation.done.iter().chain(&view.operation.current);
    // Release 0.1 recorded only where the held services belong.
    let held = jobs().flat_map(|work| {
        let names = work.approved.forecast.tied.held.iter();
        names.map(|name| (name.clone(), [work.node().clone()].into()))
    });
    let homes: BTreeMap<_, BTreeSet<_>> =
        held.chain(view.operation.homes.clone().unwrap_or_default()).collect();
    let mut strays = BTreeMap::new();
    if homes.is_empty() {
        return Ok(strays);
    }
    for (service, tasks) in view.workloads()??.by_service() {
        let Some(homes) = homes.get(&service.name) else { continue };
        let wanted = tasks.iter().filter(|task| task.is_wanted);
        let now: BTreeSet<_> = wanted.filter_map(|task| hostname(view, task).cloned()).collect();
        let has_waited = jobs().any(|work| work.approved.forecast.waiting.contains(&service.name));
        let placed = tasks.iter().filter(|task| task.is_wanted && task.node_id.is_some());
        let is_doubled_up = has_waited && placed.count() > now.len();
        let is_listed = |host: &&String| view.raft.lists(host);
        for home in homes.difference(&now).filter(is_listed) {
            let is_meant = |host: &&String| {
                jobs().any(|work| has_left_for_good(view, work, &service.name, home, host))
            };
            if let Some(host) = now.difference(homes).find(|host| !is_meant(host)) {
                let items = needed_on(view, service, home)?;
                if !items.is_empty() {
                    strays.insert(service.name.clone(), stray(view, service, &items, home, host));
                }
            } else if is_doubled_up && !needed_on(view, service, home)?.is_empty() {
                strays.insert(service.name.clone(), doubled_up(view, service, homes, home));
            }
        }
    }
    Ok(strays)
}

/// A deploy has lifted the limit of one replica a node, while one was waiting for `home`.
fn doubled_up(view: &View, service: &Service, homes: &BTreeSet<String>, home: &str) -> Problem {
    let allowed = view.raft.nodes.iter().filter(|node| placement::is_allowed_now(service, node));
    let spares = allowed.map(|node| &node.hostname).filter(|host| !homes.contains(*host));
    let keep_off = |host: &String| {
        format!("--constraint-add {} ", quoted(&Constraint::keeping_off_host(host)))
    };
    let (flags, name) = (spares.map(keep_off).collect::<String>(), &service.name);
    Cause::LocalData.problem(
        format!("service {name} has two replicas on one node, and none on its data on {home}"),
        hint!(
            "spread them again, which restarts each in turn: {}",
            shell!(
                "docker service update --detach --force --replicas-max-per-node 1 {flags}{}",
                quoted(name)
            )
        ),
    )
}

fn stray(view: &View, service: &Service, items: &[LocalItem], home: &str, host: &str) -> Problem {
    let name = &service.name;
    let unpin = pin_to(service, host).map(|pin| format!("--constraint-rm {} ", quoted(pin)));
    let (way_back, then) = match service.mode {
        Mode::Replicated(1) => (Constraint::keeping_on(home), "bring it back"),
        _ => (Constraint::keeping_off_host(host), "take it off that node"),
    };
    let command = shell!(
        "docker service update --detach {}--constraint-add {} {}",
        unpin.unwrap_or_default(),
        quoted(&way_back),
        quoted(name)
    );
    let mut hint = hint!("save what it has written on {host}, and {then} with `{}`", &command);
    if view.operation.current.is_some() {
        let go_on = view.operation.command_to_go_on();
        let flags: Vec<_> = items.iter().map(|it| Override::DiscardData.of(&it.key())).collect();
        let without_data = go_on.clone().with(flags);
        hint.push(hint!(", then: {}; or let it run without that data: {}", go_on, without_data));
    }
    let data = listed(items.iter().map(|item| &item.name));
    Cause::LocalData.problem(
        format!(
            "service {name} has started on another node, {host}, without its data on {home} \
             ({data})"
        ),
        hint,
    )
}

/// No job ends, finished or undone, while a service runs away from its data.
pub fn require_at_home(view: &View) -> Phase {
    refuse_if_any(strays(view)?.into_values().collect())
}
