//! What a job will do to the services, written into its proposal.

use std::collections::BTreeSet;

use super::blockers::{self, Blocker};
use super::services::is_pinned_by_id;
use super::startup::{self, Prospects, new_server};
use super::staying;
use crate::cluster::placement::{self, Effect};
use crate::cluster::{Availability, Mode, Node, Service, Task, Workloads};
use crate::plan::protocol::{Fetch, Phase, View, describe_fetches};
use crate::plan::record::{Proposal, Server};
use crate::problem::{Problem, listed};

const DOCKER_SOCKET: &str = "/docker.sock";

pub struct DrainOutlook {
    pub problems: Vec<Problem>,
    /// These images are fetched before any task stops.
    pub fetches: Vec<Fetch>,
}

/// Adds the moves, outages and images of a drain to the proposal, and returns what blocks it.
pub fn drain(
    view: &View,
    nodes: &[Node],
    workloads: &Workloads,
    node: &Node,
    proposal: &mut Proposal,
) -> Phase<DrainOutlook> {
    let staying = note_staying(view, nodes, workloads, node, proposal)?;
    let planned = staying::applied(workloads, &staying);
    let prospects = startup::elsewhere(view, nodes, &planned, node)?;
    let mut outlook = blockers::outlook(view.config, nodes, &planned, node, &prospects);
    proposal.forecast.waiting = staying;
    note_waiting(view, workloads, node, &mut outlook, proposal);
    let forecast = &mut proposal.forecast;
    if proposal.request.maintenance.is_some() {
        let tied = outlook.effects.iter().filter(|(_, effect)| effect.is_tied_to_node());
        forecast.tied.services = tied.map(|(service, _)| service.name.clone()).collect();
        // One that is stopped already has no task to forecast.
        forecast.tied.services.extend(forecast.tied.held.iter().cloned());
        for blocker in &mut outlook.blockers {
            if blocker.is_outage() && forecast.tied.services.contains(&blocker.subject) {
                blocker.reword_as_passing_stop(&node.hostname);
            }
        }
    }
    for (service, effect) in outlook.effects {
        let name = service.name.clone();
        let is_moved = forecast.relocation.iter().any(|it| it.services.contains_key(&name));
        match effect {
            Effect::Gap(_) if is_moved => {
                forecast.outages.insert(name, "down while its data is moved".into());
            }
            Effect::MovesFirst => drop(forecast.moves.insert(name)),
            Effect::Gap(why) => {
                forecast
                    .outages
                    .insert(name, format!("down until it has started elsewhere: {why}"));
            }
            _ => {}
        }
    }
    note_unknowns(proposal, &prospects);
    proposal.forecast.warnings.extend(blockers::attachment_warnings(&prospects, node));
    let is_required = |name: &String| !view.accepts_outage(name);
    let mut fetches = prospects.fetches(is_required);
    let mut blockers = outlook.blockers;
    // The pin to its ID has a refusal of its own, which no flag lifts.
    blockers.retain(|blocker| {
        !(blocker.is_outage()
            && proposal.ends_server()
            && !blocker.is_lifted(view.overrides())
            && is_pinned_by_id(workloads, &blocker.subject, &node.id))
    });
    if proposal.needs().server == Server::Replaced {
        let later = new_server::prospects(view, nodes, workloads, node, !proposal.is_worker)?;
        note_unknowns(proposal, &later);
        // An accepted outage is meant to end, so these images are kept in any case.
        let kept = later.fetches(|_| true);
        fetches.extend(kept.into_iter().filter(|it| !fetches.contains(it)).collect::<Vec<_>>());
        blockers.extend(blockers::cannot_return(&later));
    }
    proposal.forecast.images = describe_fetches(&fetches);
    Ok(DrainOutlook { problems: unlifted(view, blockers, proposal), fetches })
}

/// Plans the ties of the replicas that stay with their data, and returns their services.
fn note_staying(
    view: &View,
    nodes: &[Node],
    workloads: &Workloads,
    node: &Node,
    proposal: &mut Proposal,
) -> Phase<BTreeSet<String>> {
    if proposal.ends_server() {
        return Ok(BTreeSet::new());
    }
    let services = staying::in_operation(view, workloads, node)?;
    let tie = |it: &&Service| Some((it.name.clone(), staying::tie(nodes, workloads, it)?));
    proposal.forecast.ties.extend(services.iter().filter_map(tie));
    Ok(services.iter().map(|service| service.name.clone()).collect())
}

/// One replica that fits no other node is no outage, if the others serve and its node comes back.
fn note_waiting(
    view: &View,
    workloads: &Workloads,
    node: &Node,
    outlook: &mut blockers::Outlook,
    proposal: &mut Proposal,
) {
    if proposal.maintenance.is_none() && proposal.needs().server != Server::Replaced {
        return;
    }
    let waiting = &mut proposal.forecast.waiting;
    // The job itself pauses the node for a move.
    let work = view.operation.current.as_ref().filter(|work| *work.node() == node.hostname);
    if work.map_or(node.availability, |work| work.availability) != Availability::Active {
        let blocker = |name: &String| blockers::waits_for_paused_node(name, &node.hostname);
        return outlook.blockers.extend(waiting.iter().map(blocker));
    }
    let can_spare_one = |(service, tasks): &(&Service, Vec<&Task>)| {
        tasks.iter().filter(|task| task.is_wanted_on(&node.id)).count() == 1
            && placement::serves_elsewhere(tasks, &node.id)
            && !view.accepts_outage(&service.name)
    };
    let covered: BTreeSet<_> =
        workloads.wanted_on(&node.id).filter(can_spare_one).map(|it| &it.0.name).collect();
    let waits = |blocker: &mut Blocker| blocker.is_stranded && covered.contains(&blocker.subject);
    waiting.extend(outlook.blockers.extract_if(.., waits).map(|blocker| blocker.subject));
}

/// An outage that the operator has accepted goes into the proposal instead.
fn unlifted(view: &View, blockers: Vec<Blocker>, proposal: &mut Proposal) -> Vec<Problem> {
    let mut problems = Vec::new();
    for blocker in blockers {
        match (blocker.is_lifted(view.overrides()), &blocker.outage) {
            (true, Some(why)) => {
                drop(proposal.forecast.outages.insert(blocker.subject, why.clone()))
            }
            (true, None) => {}
            (false, _) => problems.push(blocker.problem()),
        }
    }
    problems
}

fn note_unknowns(proposal: &mut Proposal, prospects: &Prospects) {
    for (name, prospect) in prospects.services.iter().filter(|(_, it)| !it.unknowns.is_empty()) {
        let unknowns = proposal.forecast.unknowns.entry(name.clone()).or_default();
        unknowns.extend(prospect.unknowns.clone());
    }
}

/// Forecasts a server that takes no running task's place: one that is added, or follows a dead one.
/// Nothing that runs is at stake, so nothing here blocks.
pub fn extra_server(
    view: &View,
    workloads: &Workloads,
    node: &Node,
    proposal: &mut Proposal,
) -> Phase {
    let later = new_server::prospects(view, view.raft.nodes, workloads, node, !proposal.is_worker)?;
    note_unknowns(proposal, &later);
    let stuck = blockers::cannot_return(&later).into_iter();
    proposal.forecast.warnings.extend(stuck.map(|blocker| blocker.message.replace('\n', ": ")));
    Ok(())
}

/// What a task of the service gets from its host, for an operator who did not expect it there.
fn reach(service: &Service) -> String {
    let has_socket = service.needs.paths.iter().any(|path| path.ends_with(DOCKER_SOCKET));
    let ports = service.host_ports.iter().map(|port| format!("host port {port}"));
    let parts: Vec<_> =
        has_socket.then(|| "the Docker socket".into()).into_iter().chain(ports).collect();
    if parts.is_empty() { String::new() } else { format!(", with {}", listed(parts)) }
}

/// The tasks that come to a node, or leave it, because its role changes.
pub fn role_change(
    view: &View,
    workloads: &Workloads,
    node: &Node,
    as_manager: bool,
    proposal: &mut Proposal,
) -> Phase {
    let host = &node.hostname;
    let role = if as_manager { "a manager" } else { "a worker" };
    let is_drawn = |service: &&Service| {
        (service.mode == Mode::Global || view.accepts_outage(&service.name))
            && placement::is_allowed(service, node, as_manager)
            && !placement::is_allowed(service, node, !as_manager)
    };
    let arriving: Vec<_> = workloads.services.iter().filter(is_drawn).collect();
    let prospects = startup::on_node(view, view.raft.nodes, workloads, &arriving, node)?;
    for service in arriving {
        let (name, reach) = (&service.name, reach(service));
        let lacks = prospects.services.get(name).and_then(|prospect| prospect.lacks.get(host));
        proposal.forecast.warnings.insert(match lacks {
            None => format!("while {host} is {role}, service {name} runs there too{reach}"),
            Some(lacks) => format!(
                "while {host} is {role}, service {name} is sent there too{reach}, but cannot \
                 start: {host} {}",
                listed(lacks)
            ),
        });
    }
    for (service, _) in placement::predict_role_change(node, workloads, as_manager) {
        proposal.forecast.warnings.insert(format!(
            "when {host} becomes {role}, its task of service {} is stopped, since its constraints \
             forbid that role",
            service.name
        ));
    }
    Ok(())
}
