//! Getting a new server the images that it cannot pull, and its services back to their counts.

use super::replicas::{self, Shortfall};
use crate::cluster::{Node, placement};
use crate::plan::guards::startup::{self, Prospects, new_server};
use crate::plan::protocol::{Action, Fact, ImageSource, Phase, View, WaitKind};
use crate::plan::record::JobRecord;
use crate::problem::{Override, hint, listed, swarmctl};

/// Examines the services that are sent to the new node, once it has its labels and its role.
fn prospects(view: &View, work: &JobRecord, node: &Node) -> Phase<Prospects> {
    let workloads = view.workloads()??;
    let mut node = node.clone();
    node.labels.extend(work.labels.clone());
    let as_manager = !work.approved.is_worker;
    let mut services = new_server::expected(view.raft.nodes, workloads, &node, as_manager);
    // A server that has joined by itself may have rejected a task already, and be between two
    // tries.
    let short = replicas::short_of_spec(workloads).into_iter().map(|it| it.service);
    services.extend(short.filter(|service| placement::is_allowed(service, &node, as_manager)));
    startup::on_node(view, view.raft.nodes, workloads, &services, &node)
}

/// Swarm itself pulls whatever can be pulled.
pub fn copy_images(view: &View, work: &JobRecord, node: &Node) -> Phase {
    if work.admission.has_images {
        return Ok(());
    }
    let mut fetches = prospects(view, work, node)?.fetches(|_| true);
    fetches.retain(|fetch| matches!(fetch.source, ImageSource::Node(_)));
    let copy = Action::FetchImages { fetches: fetches.clone(), is_required: false };
    Err(match fetches.is_empty() || view.evidence.has_tried(&copy) {
        true => Fact::HasImages(node.hostname.clone()).into(),
        false => copy.into(),
    })
}

/// A service whose outage was accepted is given time too, unless it is known not to come back.
pub fn await_services(view: &View, work: &JobRecord, node: &Node) -> Phase {
    let workloads = view.workloads()??;
    let mut short = replicas::shortfalls(work, workloads);
    short.retain(|it| !it.runs_wherever_it_can(view.raft.nodes));
    let is_accepted = |it: &&Shortfall| view.accepts_outage(&it.service.name);
    let has_failed_here = |it: &&Shortfall| {
        it.tasks.iter().any(|task| task.has_failed && task.node_id.as_ref() == Some(&node.id))
    };
    let failing: Vec<_> = short.iter().filter(has_failed_here).map(|it| it.service).collect();
    let prospects = startup::on_node(view, view.raft.nodes, workloads, &failing, node)?;
    let lacks = |shortfall: &Shortfall| {
        let prospect = prospects.services.get(&shortfall.service.name)?;
        // Its own task may be what listens on the port.
        let runs_here = shortfall.tasks.iter().any(|task| task.serves_on(&node.id));
        prospect.lacks.get(&node.hostname).filter(|_| !runs_here)
    };
    if let Some(shortfall) = short.iter().find(|it| !is_accepted(it)) {
        let (host, name) = (&node.hostname, &shortfall.service.name);
        // The server's own set-up may still be running.
        return Err(lacks(shortfall).map_or_else(
            || shortfall.wait_or_refuse_on(&node.id),
            |lacks| {
                WaitKind::Tasks.wait(
                    format!("service {name} to start on {host}, which {}", listed(lacks)),
                    hint!(
                        "correct that on {host}, and in whatever sets its server up; or go on \
                         without the service there: {}",
                        swarmctl!("resume", Override::AcceptOutage.of(name))
                    ),
                )
            },
        ));
    }
    if let Some(shortfall) = short.iter().find(|it| lacks(it).is_none() && !it.is_given_up()) {
        replicas::wait_a_while(view, work, shortfall)?;
    }
    replicas::note_down(view, work)
}
