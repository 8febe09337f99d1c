//! Turns the failures of ports, DNS and virtual IPs into as few defects as explain them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::defect::restart_hint;
use super::paths::Cuts;
use super::services::serving_at;
use super::survey::Survey;
use super::{Defect, Health, Kind, Subject};
use crate::cluster::quorum::Level;
use crate::problem::{Hint, hint, listed, quoted, shell};

/// A way to a service that each node's Docker sets up: an ingress port, a name or a virtual IP.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Route {
    pub kind: Kind,
    /// The port, or else the service.
    pub name: String,
    pub service: String,
}

pub(super) struct Miss {
    pub why: String,
    /// What mends it, where a restart of Docker would not.
    pub hint: Option<Hint>,
    pub level: Level,
    /// Docker has left a running task out.
    pub omits_task: bool,
}

impl Miss {
    pub fn new(why: String) -> Self {
        Self { why, hint: None, level: Level::Critical, omits_task: false }
    }
}

#[derive(Default)]
pub(super) struct Misses {
    /// For each route, the nodes at which it was tried, each with its first failure.
    routes: BTreeMap<Route, BTreeMap<String, Option<Miss>>>,
    /// Host ports depend on no other node, so each is blamed on its own.
    host_ports: Vec<(Route, String, Miss)>,
    /// By node, the addresses of no task to which its balancers still send connections.
    pub stale: BTreeMap<String, Vec<String>>,
}

impl Misses {
    pub fn note(&mut self, route: Route, node: &str, miss: Option<Miss>) {
        let first = self.routes.entry(route).or_default().entry(node.to_owned()).or_default();
        *first = first.take().or(miss);
    }

    pub fn note_host_port(&mut self, route: Route, node: &str, miss: Miss) {
        self.host_ports.push((route, node.to_owned(), miss));
    }

    pub fn report(self, health: &mut Health, survey: &Survey) {
        let hosts: BTreeMap<_, BTreeSet<_>> = (survey.services.iter())
            .map(|(service, tasks)| {
                let nodes = tasks.iter().filter_map(|task| serving_at(task, &survey.up));
                (&service.name, nodes.map(|node| &node.hostname).collect())
            })
            .collect();
        let cuts = Cuts::of(health);
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (route, mut tried) in self.routes {
            let hosts = || hosts.get(&route.service).into_iter().flatten();
            tried.retain(|node, _| !hosts().any(|host| cuts.separate(node, host)));
            let is_everywhere = tried.len() > 1 && tried.values().all(Option::is_some);
            let misses = tried.into_iter().filter_map(|(node, miss)| Some((node, miss?)));
            for (node, miss) in misses.take(if is_everywhere { 1 } else { usize::MAX }) {
                let nodes = BTreeSet::from_iter(Some(node).filter(|_| !is_everywhere));
                groups.entry((route.kind, nodes)).or_default().push((route.clone(), miss));
            }
        }
        for (route, node, miss) in self.host_ports {
            groups.entry((route.kind, [node].into())).or_default().push((route, miss));
        }
        // News of a task that has ended cannot pass a cut.
        for (node, addresses) in self.stale.into_iter().filter(|_| cuts.is_empty()) {
            let nodes = BTreeSet::from([node.clone()]);
            if !groups.contains_key(&(Kind::VirtualIp, nodes.clone())) {
                let message = format!(
                    "virtual IPs on {node} still lead to {}, where no task is, so some connections fail",
                    listed(addresses)
                );
                health.defects.push(defect(
                    Subject { kind: Kind::VirtualIp, name: None, nodes },
                    message,
                    None,
                ));
            }
        }
        health
            .defects
            .extend(groups.into_iter().map(|((kind, nodes), misses)| merged(kind, nodes, misses)));
    }
}

fn defect(subject: Subject, message: String, hint: Option<Hint>) -> Defect {
    let hint = hint.unwrap_or_else(|| {
        hint!(
            "check that no firewall has replaced Docker's rules; to have them made again, {}",
            restart_hint(&subject.nodes)
        )
    });
    Defect::new(subject, Level::Critical, message, hint)
}

fn merged(kind: Kind, nodes: BTreeSet<String>, mut misses: Vec<(Route, Miss)>) -> Defect {
    const MOST_NAMED: usize = 8;
    let place = nodes.first().map_or("any node", String::as_str);
    let label = |(route, _): &(Route, Miss)| match kind {
        Kind::Port => format!("{} of {}", route.name, route.service),
        _ => route.name.clone(),
    };
    let mut names = listed(misses.iter().take(MOST_NAMED).map(label));
    if misses.len() > MOST_NAMED {
        names += &format!(" and {} more", misses.len() - MOST_NAMED);
    }
    let (extent, services) = (misses.len(), misses.iter().map(|it| it.0.service.clone()).collect());
    misses.sort_by_key(|(_, miss)| Reverse(miss.level));
    let (route, Miss { why, hint, level, omits_task }) = misses.swap_remove(0);
    // If no node knows of a task, its own has never announced it.
    let hint = hint.or((omits_task && nodes.is_empty()).then(|| {
        let update = shell!("docker service update --force {}", quoted(&route.service));
        hint!(
            "Docker does that to a task that starts during an election, so start it again: {}",
            update
        )
    }));
    let message = match (kind, extent) {
        (Kind::Port, 1) => format!("port {names} does not answer at {place}: {why}"),
        (Kind::Port, _) => format!("ports {names} do not answer at {place}: {why}"),
        (Kind::Dns, _) => format!("service DNS does not find {names} on {place}: {why}"),
        (_, 1) => format!("the virtual IP of {names} does not work on {place}: {why}"),
        _ => format!("the virtual IPs of {names} do not work on {place}: {why}"),
    };
    let subject = Subject { kind, name: (extent == 1).then_some(route.name), nodes };
    Defect { level, extent, services, ..defect(subject, message, hint) }
}
