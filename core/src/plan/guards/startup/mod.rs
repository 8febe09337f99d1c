//! Whether each task will really start where it must, and which images must be fetched first.

pub mod everywhere;
mod images;
mod networks;
pub mod new_server;

use std::collections::{BTreeMap, BTreeSet};

use crate::cluster::hazards::addresses::{self, Addresses};
use crate::cluster::hazards::shares;
use crate::cluster::needs::{Lack, Supplies};
use crate::cluster::{Mode, Node, NodeState, Service, Workloads, placement};
use crate::plan::protocol::{Context, Fetch, HostSupplies, Phase, SupplyQuery, some_of};

#[derive(Debug, Default)]
pub struct Prospect {
    /// What each host lacks, if the task would not work there, and what each full network lacks.
    pub lacks: BTreeMap<String, Vec<Lack>>,
    /// What could not be found out, in words.
    pub unknowns: Vec<String>,
    pub fetches: Vec<Fetch>,
}

#[derive(Debug, Default)]
pub struct Prospects {
    /// The keys are the services' names.
    pub services: BTreeMap<String, Prospect>,
    /// The plain containers of the node that is left, each with a swarm network that it uses.
    pub attached_containers: Vec<(String, String)>,
}

/// A service, and the nodes on which a task of it may have to start.
type Start<'a> = (&'a Service, Vec<&'a Node>);

/// The swarm's nodes, with what their hosts have of the things that some services need.
struct Hosts<'a> {
    nodes: &'a [Node],
    supplies: &'a HostSupplies,
}

impl<'a> Hosts<'a> {
    fn ask<'s>(
        context: &Context<'a>,
        nodes: &'a [Node],
        services: impl Iterator<Item = &'s Service>,
    ) -> Phase<Self> {
        let mut query = SupplyQuery { hosts: ready_hosts(nodes), ..Default::default() };
        let mut needs: Vec<_> = services.map(|service| &service.needs).collect();
        // One question then serves the forecasts of all the nodes.
        if context.operation.proposals().count() > 1 {
            needs.extend(
                context.workloads()?.into_iter().flat_map(|it| &it.services).map(|it| &it.needs),
            );
        }
        for needs in needs {
            query.images.extend(Some(needs.image.clone()).filter(|image| !image.is_empty()));
            query.paths.extend(needs.paths.iter().cloned());
        }
        Ok(Self { nodes, supplies: context.supplies(query)?? })
    }

    fn of(&self, node: &Node) -> Result<&'a Supplies, &'a str> {
        match self.supplies.get(&node.hostname) {
            Some(found) => found.as_ref().map_err(String::as_str),
            None if node.id.is_planned() => Err("it is checked once it has been added"),
            None => Err("it is not Ready"),
        }
    }

    fn answering(&self) -> impl Iterator<Item = (&'a Node, &'a Supplies)> {
        self.nodes.iter().filter_map(|node| Some((node, self.of(node).ok()?)))
    }
}

impl Prospects {
    /// Lists each image once for each host, however many services use it.
    pub fn fetches(&self, is_wanted: impl Fn(&String) -> bool) -> Vec<Fetch> {
        let wanted = self.services.iter().filter(|(name, _)| is_wanted(name));
        let mut seen = BTreeSet::new();
        let all = wanted.flat_map(|(_, prospect)| &prospect.fetches);
        all.filter(|fetch| seen.insert((&fetch.image, &fetch.to))).cloned().collect()
    }
}

/// The Ready nodes whose hosts answer, with their networks and the folders of these services.
pub fn supplied<'a, 's>(
    context: &Context<'a>,
    nodes: &'a [Node],
    services: impl Iterator<Item = &'s Service>,
) -> Phase<Vec<(&'a Node, &'a Supplies)>> {
    Ok(Hosts::ask(context, nodes, services)?.answering().collect())
}

fn ready_hosts(nodes: &[Node]) -> BTreeSet<String> {
    let ready = nodes.iter().filter(|it| it.state == NodeState::Ready && !it.id.is_planned());
    ready.map(|node| node.hostname.clone()).collect()
}

/// Examines the tasks that a drain of `node` moves. The scheduler may choose any node that passes
/// its filters, so all of those must be able to start the task.
pub fn elsewhere(
    context: &Context,
    nodes: &[Node],
    workloads: &Workloads,
    node: &Node,
) -> Phase<Prospects> {
    let starts = placement::destinations(nodes, workloads, &node.id);
    let hosts = Hosts::ask(context, nodes, starts.iter().map(|(service, _)| *service))?;
    let mut prospects = judge(context, &hosts, workloads, &starts, Some(node))?;
    let supplied: Vec<_> = hosts.answering().collect();
    let demands = addresses::of_drain(nodes, workloads, node);
    for shortage in Addresses::of(&supplied, nodes, workloads).shortages(&demands, None) {
        for service in &shortage.services {
            let lacks = &mut prospects.services.entry((*service).clone()).or_default().lacks;
            lacks.insert(format!("the network {}", shortage.network.name), vec![shortage.lack()]);
        }
    }
    if let Ok(supplies) = hosts.of(node) {
        prospects.attached_containers = supplies.attached_containers.clone();
    }
    Ok(prospects)
}

/// Examines services that are to start on a node that is in the swarm.
pub fn on_node(
    context: &Context,
    nodes: &[Node],
    workloads: &Workloads,
    services: &[&Service],
    node: &Node,
) -> Phase<Prospects> {
    if services.is_empty() {
        return Ok(Prospects::default());
    }
    let hosts = Hosts::ask(context, nodes, services.iter().copied())?;
    let starts: Vec<_> = services.iter().map(|service| (*service, vec![node])).collect();
    judge(context, &hosts, workloads, &starts, None)
}

fn judge(
    context: &Context,
    hosts: &Hosts,
    workloads: &Workloads,
    starts: &[Start],
    origin: Option<&Node>,
) -> Phase<Prospects> {
    let pulls = images::check_pulls(context, hosts, starts)?;
    Ok(judge_given(context, hosts, workloads, &pulls, starts, |_| origin))
}

/// `origin_of` gives the node that a service's task leaves.
fn judge_given<'n>(
    context: &Context,
    hosts: &Hosts,
    workloads: &Workloads,
    pulls: &images::PullChecks,
    starts: &[Start],
    origin_of: impl Fn(&Service) -> Option<&'n Node>,
) -> Prospects {
    let networks = networks::Networks::of(hosts);
    let supplied: Vec<_> = hosts.answering().collect();
    let serving: BTreeSet<_> = (workloads.tasks.iter().filter(|task| task.is_serving()))
        .filter_map(|task| Some((&task.service_id, task.node_id.as_ref()?)))
        .collect();
    let mut prospects = Prospects::default();
    for (service, destinations) in starts.iter().filter(|(_, nodes)| !nodes.is_empty()) {
        let origin = origin_of(service);
        let mut prospect = Prospect::default();
        let (mut unasked, mut untried) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        let runs_on = |node: &Node| serving.contains(&(&service.id, &node.id));
        // A global service may mean each node's own folder.
        let usual = |source: &str| {
            shares::usual(&supplied, service, runs_on, source)
                .filter(|_| service.mode != Mode::Global)
        };
        let folders: Vec<_> = shares::sources(service).map(|it| (it, usual(it))).collect();
        for node in destinations {
            let host = &node.hostname;
            let is_proven = runs_on(node);
            untried.extend((!is_proven).then_some(host));
            let supplies = match hosts.of(node) {
                Ok(supplies) => supplies,
                Err(_) if is_proven => continue,
                Err(why) => {
                    unasked.entry(why).or_default().push(host);
                    continue;
                }
            };
            let left = origin.and_then(|origin| hosts.of(origin).ok());
            let mut lacks = supplies.lacks(service, node, &networks.used_by(service), left);
            lacks.extend(folders.iter().filter_map(|(folder, usual)| {
                let share = supplies.folders.lacks(folder, usual.as_ref())?.source.clone();
                Some(Lack::Share { folder: (*folder).clone(), share })
            }));
            lacks.extend(match images::refused_login(context, pulls, service, node) {
                None => images::provide(hosts, pulls, service, node, origin, &mut prospect),
                lack => lack,
            });
            if !lacks.is_empty() {
                prospect.lacks.insert(host.clone(), lacks);
            }
            let hidden = service.needs.paths.iter().filter(|it| !supplies.paths.contains_key(*it));
            prospect.unknowns.extend(hidden.map(|path| format!("{path} cannot be seen on {host}")));
            if supplies.ports.is_none() && !service.host_ports.is_empty() {
                prospect.unknowns.push(format!("the ports in use on {host} cannot be read"));
            }
        }
        prospect.unknowns.extend(unasked.into_iter().map(|(why, hosts)| {
            format!("{} cannot be asked for its image and mounts ({why})", some_of(&hosts))
        }));
        let untestable = service.needs.untestable_mounts.iter().filter(|_| !untried.is_empty());
        prospect.unknowns.extend(
            untestable.map(|mount| format!("{mount} has not been tried on {}", some_of(&untried))),
        );
        prospects.services.insert(service.name.clone(), prospect);
    }
    prospects
}
