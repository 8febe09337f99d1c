//! Published ports, tried at each node and at the containers behind them.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};

use super::probe::{Answer, Namespace, Probe};
use super::routes::{Miss, Misses, Route};
use super::services::serving_at;
use super::survey::{Outcomes, Survey, Trials};
use super::{Defect, Gap, Health, HostPort, Kind, Sighting, Subject};
use crate::cluster::quorum::Level;
use crate::cluster::{PublishedPort, Service, Task};
use crate::problem::{Hint, hint, listed, quoted, shell};

/// A published port, and the service or plain container that it leads to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Door<'a> {
    port: &'a PublishedPort,
    owner: &'a str,
    is_service: bool,
}

pub(super) enum Purpose<'a> {
    /// At one of its containers. dockerd and docker-proxy accept connections whatever is there.
    Behind(Door<'a>),
    AtOwnNode(Door<'a>),
    /// At this other node, which shows a firewall that its own traffic does not pass through.
    AtNode(Door<'a>, &'a str),
}

/// What was seen of one port, by node.
#[derive(Default)]
struct Seen {
    behind: Vec<(String, Answer)>,
    own: BTreeMap<String, Answer>,
    /// Each also names the node that tried.
    from_outside: BTreeMap<String, (String, Answer)>,
}

/// So many ports in a row are a range, of which a program uses a few at a time.
const LEAST_IN_RANGE: usize = 5;

/// Those of one owner's ports that must accept a connection.
fn testable<'p>(ports: impl Iterator<Item = &'p PublishedPort>) -> Vec<&'p PublishedPort> {
    let mut tcp: Vec<_> = ports.filter(|port| port.protocol == "tcp").collect();
    tcp.sort();
    let rows = tcp.chunk_by(|one, next| next.number - one.number <= 1);
    rows.filter(|row| row.len() < LEAST_IN_RANGE).flatten().copied().collect()
}

/// A host's own ports that must accept a connection.
fn testable_on(sighting: &Sighting) -> impl Iterator<Item = &HostPort> {
    sighting.host_ports.chunk_by(|one, next| one.owner == next.owner).flat_map(|own| {
        let ports = testable(own.iter().map(|it| &it.port));
        own.iter().filter(move |it| ports.contains(&&it.port))
    })
}

fn ingress_ports(service: &Service) -> impl Iterator<Item = &PublishedPort> {
    service.ports.iter().filter(|port| port.is_ingress)
}

/// Names the published ports that no probe can try.
pub(super) fn note_untestable(health: &mut Health, survey: &Survey) {
    let running = survey.services.iter().filter(|(service, _)| !service.is_scaled_to_zero());
    let mesh = running.flat_map(|(service, _)| ingress_ports(service));
    let own = survey.seen.values().flat_map(|it| &it.host_ports).map(|it| &it.port);
    let of_mesh = survey.services.iter().flat_map(|(service, _)| testable(ingress_ports(service)));
    let of_hosts = survey.seen.values().flat_map(|it| testable_on(it)).map(|it| &it.port);
    let tested: BTreeSet<_> = of_mesh.chain(of_hosts).collect();
    let others = mesh.chain(own).filter(|port| !tested.contains(port));
    let others = Vec::from_iter(BTreeSet::from_iter(others.map(|it| (&it.protocol, it.number))));
    let rows = others.chunk_by(|one, next| one.0 == next.0 && next.1 - one.1 == 1);
    let names = listed(rows.map(|row| match (row[0], row[row.len() - 1]) {
        (first, last) if first == last => format!("{}/{}", first.1, first.0),
        (first, last) => format!("{}-{}/{}", first.1, last.1, first.0),
    }));
    if !others.is_empty() {
        let why = "only a single TCP port must answer without a request";
        health.gaps.push(Gap::inherent(format!("port {names}"), why));
    }
}

struct Planner<'s, 'a> {
    survey: &'s Survey<'a>,
    trials: Trials<Purpose<'a>>,
}

impl<'a> Planner<'_, 'a> {
    /// Tries the port from its own node, and from the next one.
    fn knock(&mut self, door: Door<'a>, node: &'a str, own: &Sighting, bound_to: Option<IpAddr>) {
        let at = |address| SocketAddr::new(address, door.port.number);
        if let Some(address) = bound_to.or(own.bridge).or(own.address).map(at) {
            let probe = if door.port.is_ingress {
                Probe::Ingress(address)
            } else {
                Probe::Connect(address)
            };
            self.trials.add(node, Namespace::Host, probe, Purpose::AtOwnNode(door));
        }
        let seen = &self.survey.seen;
        let next = seen.range(node..).chain(seen).map(|(name, _)| *name).find(|name| *name != node);
        // The mesh carries only IPv4, and a port that is bound to one address is not for all.
        let address = own.address.filter(|it| it.is_ipv4() && bound_to.is_none());
        if let (Some(next), Some(address)) = (next, address) {
            self.trials.add(
                next,
                Namespace::Host,
                Probe::Connect(at(address)),
                Purpose::AtNode(door, node),
            );
        }
    }

    fn behind_mesh(&mut self, door: Door<'a>, task: &Task) -> Option<()> {
        let node = &serving_at(task, &self.survey.up)?.hostname;
        let ingress = self.survey.seen.get(node.as_str())?.ingress()?;
        let to = SocketAddr::new(*task.addresses.get(&ingress.id)?, door.port.target);
        self.trials.add(
            node,
            Namespace::balancer(ingress),
            Probe::Connect(to),
            Purpose::Behind(door),
        );
        Some(())
    }
}

pub(super) fn plan<'a>(survey: &Survey<'a>) -> Trials<Purpose<'a>> {
    let mut planner = Planner { survey, trials: Trials::new() };
    let is_serving = |tasks: &[&Task]| tasks.iter().any(|it| serving_at(it, &survey.up).is_some());
    for (service, tasks) in survey.services.iter().filter(|(_, tasks)| is_serving(tasks)) {
        for port in testable(ingress_ports(service)) {
            let door = Door { port, owner: &service.name, is_service: true };
            for task in tasks {
                planner.behind_mesh(door, task);
            }
            for (node, sighting) in &survey.seen {
                planner.knock(door, node, sighting, None);
            }
        }
    }
    for (node, sighting) in &survey.seen {
        for it in testable_on(sighting) {
            let door = Door { port: &it.port, owner: &it.owner, is_service: it.is_service };
            if let Some(address) = it.behind {
                let probe = Probe::Connect(SocketAddr::new(address, it.port.target));
                planner.trials.add(node, Namespace::Host, probe, Purpose::Behind(door));
            }
            planner.knock(door, node, sighting, it.bound_to);
        }
    }
    planner.trials
}

pub(super) fn judge(health: &mut Health, misses: &mut Misses, outcomes: Outcomes<Purpose>) {
    let mut doors = BTreeMap::<_, Seen>::new();
    for (node, purpose, answer) in outcomes {
        match purpose {
            Purpose::Behind(door) => doors.entry(door).or_default().behind.push((node, answer)),
            Purpose::AtOwnNode(door) => {
                drop(doors.entry(door).or_default().own.insert(node, answer))
            }
            Purpose::AtNode(door, at) => {
                doors.entry(door).or_default().from_outside.insert(at.to_owned(), (node, answer));
            }
        }
    }
    let listens = |seen: &Seen| seen.behind.iter().any(|(_, answer)| *answer == Answer::Accepted);
    let listening: BTreeSet<_> =
        doors.iter().filter(|it| listens(it.1)).map(|it| it.0.owner).collect();
    let mut fenced = Vec::new();
    for (door, seen) in &doors {
        let level = if listening.contains(door.owner) { Level::Warning } else { Level::Critical };
        let deaf = deaf_containers(health, *door, seen, level);
        // The mesh leads from every node to every container.
        let is_explained = |node| deaf.contains(node) || (door.port.is_ingress && !deaf.is_empty());
        let is_open_somewhere = seen.from_outside.values().any(|it| it.1 == Answer::Accepted);
        for (node, answer) in seen.own.iter().filter(|(node, _)| !is_explained(*node)) {
            let outside = seen.from_outside.get(node).filter(|it| it.1 != Answer::Accepted);
            let miss = match outside {
                _ if *answer != Answer::Accepted => Some(Miss::new(answer.failure())),
                Some((from, answer)) if is_open_somewhere => Some(Miss {
                    omits_task: false,
                    why: format!("from {from}, {}", answer.failure()),
                    hint: Some(format!("let {} through the firewall of {node}", door.port).into()),
                    level: Level::Warning,
                }),
                _ => None,
            };
            if miss.is_none() {
                health.ports.entry(node.clone()).or_default().insert(door.port.to_string());
                fenced.extend(outside.map(|_| door.port.to_string()));
            }
            if door.port.is_ingress {
                misses.note(door.route(), node, miss);
            } else if let Some(miss) = miss {
                misses.note_host_port(door.route(), node, miss);
            }
        }
    }
    if !fenced.is_empty() {
        fenced.dedup();
        let what = format!("port {} from outside", listed(fenced));
        health
            .gaps
            .push(Gap::inherent(what, "it answers its own node, but is closed to the others"));
    }
}

impl Door<'_> {
    fn route(self) -> Route {
        Route { kind: Kind::Port, name: self.port.to_string(), service: self.owner.to_owned() }
    }

    fn logs(self, node: &str) -> Hint {
        let name = quoted(self.owner);
        match self.is_service {
            true => hint!("on a manager: {}", shell!("docker service logs --tail 50 {name}")),
            false => hint!("on {node}: {}", shell!("docker logs --tail 50 {name}")),
        }
    }
}

/// Reports the containers in which nothing listens, and gives their nodes.
fn deaf_containers<'s>(
    health: &mut Health,
    door: Door,
    seen: &'s Seen,
    level: Level,
) -> BTreeSet<&'s String> {
    let refusing = || seen.behind.iter().filter(|(_, answer)| *answer == Answer::Refused);
    let deaf: BTreeSet<_> = refusing().map(|(node, _)| node).collect();
    let Door { port, owner, .. } = door;
    let groups = match port.is_ingress {
        true => Vec::from_iter(deaf.first().map(|node| (Vec::new(), listed(&deaf), *node))),
        false => deaf.iter().map(|node| (vec![node.as_str()], (*node).clone(), *node)).collect(),
    };
    for (nodes, place, node) in groups {
        let target = port.target;
        let subject = Subject::new(Kind::Port, Some(&port.to_string()), &nodes);
        let message = format!(
            "port {port} leads to port {target} of {owner}, where nothing listens on {place}"
        );
        let hint = hint!(
            "have it listen on 0.0.0.0:{target}, or do not publish that port; {}",
            door.logs(node)
        );
        health.defects.push(Defect {
            services: BTreeSet::from_iter(door.is_service.then(|| owner.to_owned())),
            ..Defect::new(subject, level, message, hint)
        });
    }
    deaf
}
