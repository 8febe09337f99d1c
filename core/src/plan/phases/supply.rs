//! Getting nodes the images that they cannot pull.

use std::collections::BTreeMap;

use super::replicas;
use crate::cluster::needs::Lack;
use crate::cluster::{Availability, Mode, Node, NodeState, Service, placement};
use crate::plan::guards::startup::{self, Prospects, new_server};
use crate::plan::protocol::{Action, Fact, Fetch, ImageSource, Phase, View};
use crate::plan::record::JobRecord;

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

/// By service, and by each node that may run it: what that node lacks for it.
#[derive(Default)]
pub struct Lacks(BTreeMap<String, BTreeMap<String, Vec<Lack>>>);

impl Lacks {
    pub fn of(&self, service: &Service) -> impl Iterator<Item = (&String, &Vec<Lack>)> {
        self.0.get(&service.name).into_iter().flatten().filter(|(_, lacks)| !lacks.is_empty())
    }

    /// Whether a task of the service is known to have no node on which it would start.
    pub fn is_hopeless(&self, service: &Service) -> bool {
        let (lacking, all) =
            (self.of(service).count(), self.0.get(&service.name).map(BTreeMap::len));
        lacking > 0 && (service.mode == Mode::Global || all == Some(lacking))
    }
}

/// Copies the services' images to each node that may run them, and cannot pull them. Each copy is
/// tried once. Returns what else the nodes lack.
pub fn wherever_allowed(view: &View, services: &[&Service]) -> Phase<Lacks> {
    let (workloads, mut lacks, mut fetches) = (view.workloads()??, Lacks::default(), Vec::new());
    let takes_work =
        |it: &&Node| it.state == NodeState::Ready && it.availability == Availability::Active;
    for node in view.raft.nodes.iter().filter(takes_work) {
        let mut allowed = services.to_vec();
        allowed.retain(|service| placement::is_allowed_now(service, node));
        let prospects = startup::on_node(view, view.raft.nodes, workloads, &allowed, node)?;
        fetches.extend(prospects.fetches(|_| true));
        for (service, mut prospect) in prospects.services {
            let here = prospect.lacks.remove(&node.hostname).unwrap_or_default();
            lacks.0.entry(service).or_default().insert(node.hostname.clone(), here);
        }
    }
    let was_tried = |fetch: &Fetch| {
        let is_same = |it: &Fetch| (&it.image, &it.to) == (&fetch.image, &fetch.to);
        let mut tries = view.evidence.tries();
        tries.any(
            |it| matches!(it, Action::FetchImages { fetches, .. } if fetches.iter().any(is_same)),
        )
    };
    fetches.retain(|fetch| matches!(fetch.source, ImageSource::Node(_)) && !was_tried(fetch));
    if fetches.is_empty() {
        return Ok(lacks);
    }
    Err(Action::FetchImages { fetches, is_required: false }.into())
}
