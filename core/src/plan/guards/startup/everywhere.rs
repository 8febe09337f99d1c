//! Whether each service would start on each node that Swarm might send it to, with nobody to help.

use std::collections::{BTreeMap, HashMap};

use super::{Hosts, Prospect, Start, images, judge_given};
use crate::cluster::needs::Lack;
use crate::cluster::placement::loss;
use crate::cluster::{Node, NodeId, Service, Workloads};
use crate::plan::protocol::{Context, ImageSource, Phase, Pull};

/// What a task would meet on one node.
#[derive(Debug, Default)]
pub struct Welcome {
    pub lacks: Vec<Lack>,
    pub unknowns: Vec<String>,
    /// The node has to fetch the image from its registry.
    pub needs_pull: bool,
}

/// The keys are the node's ID, and then the service's name.
pub struct Welcomes(BTreeMap<NodeId, BTreeMap<String, Welcome>>);

impl Welcomes {
    /// There is none where the scheduler would not send the service.
    pub fn of(&self, service: &Service, node: &Node) -> Option<&Welcome> {
        self.0.get(&node.id)?.get(&service.name)
    }
}

/// The hosts and the registries are each asked once, whichever node is then supposed to die.
pub fn welcomes(context: &Context, nodes: &[Node], workloads: &Workloads) -> Phase<Welcomes> {
    let mut starts = loss::refuges(nodes, workloads);
    starts.retain(|(_, refuges)| !refuges.is_empty());
    let hosts = Hosts::ask(context, nodes, starts.iter().map(|(service, _)| *service))?;
    let pulls = images::check_pulls(context, &hosts, &starts)?;

    let answering: BTreeMap<_, _> = hosts.answering().map(|(node, _)| (&node.id, node)).collect();
    let origins: HashMap<_, _> = (workloads.tasks.iter().filter(|task| task.is_serving()))
        .filter_map(|task| Some((&task.service_id, *answering.get(task.host()?)?)))
        .collect();
    let mut by_node = BTreeMap::<_, Vec<Start>>::new();
    for (service, refuges) in &starts {
        for node in refuges {
            by_node.entry(&node.id).or_default().push((service, vec![node]));
        }
    }

    let origin_of = |service: &Service| origins.get(&service.id).copied();
    let judge = |(id, starts): (&NodeId, Vec<Start>)| {
        let mut prospects = judge_given(context, &hosts, workloads, &pulls, &starts, origin_of);
        let welcome = |(service, nodes): &Start| {
            let prospect = prospects.services.remove(&service.name).unwrap_or_default();
            let check = pulls.get(&Pull::of(service, nodes[0]));
            let refusal = check.and_then(|check| images::refusal(check, nodes[0]));
            (service.name.clone(), unaided(prospect, refusal))
        };
        (id.clone(), starts.iter().map(welcome).collect())
    };
    Ok(Welcomes(by_node.into_iter().map(judge).collect()))
}

/// A drain copies an image that cannot be pulled from another node, and Swarm alone does not.
fn unaided(prospect: Prospect, refusal: Option<String>) -> Welcome {
    let lacks = prospect.lacks.into_values().flatten().collect();
    let mut welcome = Welcome { lacks, unknowns: prospect.unknowns, needs_pull: false };
    for fetch in prospect.fetches {
        let (image, host) = (fetch.image, fetch.to);
        match (fetch.source, refusal.clone()) {
            (ImageSource::Registry, _) => welcome.needs_pull = true,
            (ImageSource::Node(_), Some(why)) => welcome.lacks.push(Lack::Image { image, why }),
            (ImageSource::Node(_), None) => welcome.unknowns.push(format!(
                "{host} does not have the image {image}, and the login that a pull would use \
                 cannot be read"
            )),
        }
    }
    welcome
}
