//! A swarm that is described by hand, and answers the look-ups of `risks`.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::Value;
use swarmctl_core::cluster::hazards::HostFacts;
use swarmctl_core::cluster::mounts::{Folders, Mount};
use swarmctl_core::cluster::needs::{Network, Supplies};
use swarmctl_core::cluster::{
    Engine, HostStatus, Mode, Needs, Node, NodeId, NodeState, Resources, Role, Seat, Service,
    Snapshot, SwarmState, Task, TaskState, Workloads,
};
use swarmctl_core::config::Config;
use swarmctl_core::plan::protocol::{
    Evidence, Finding, Inquiry, LocalItem, PullCheck, SwarmSettings, answer,
};
use swarmctl_core::plan::record::LocalKind;
use swarmctl_core::plan::risks;
use swarmctl_core::problem::Cause;

use crate::report::risks::Report;

pub const MEMORY: i64 = 10;

#[derive(Default)]
pub struct Swarm {
    pub nodes: Vec<Node>,
    pub workloads: Workloads,
    pub disks: BTreeMap<String, Vec<LocalItem>>,
    /// Each host with an image or a path that it lacks.
    pub missing: BTreeSet<(&'static str, &'static str)>,
    pub has_registry: bool,
    /// A host that is left out has nothing wrong with it.
    pub facts: BTreeMap<String, HostFacts>,
    /// By host, the lines of its /proc/mounts.
    pub mounts: BTreeMap<&'static str, &'static str>,
    pub networks: Vec<Network>,
    /// The hosts that swarmctl has no key for.
    pub unpinned: BTreeSet<&'static str>,
}

impl Swarm {
    /// The nodes whose names start with `m` are managers, and the first of them leads.
    pub fn of(names: &[&str]) -> Self {
        let node = |name: &&str| {
            let seat = name.starts_with('m').then(|| Seat {
                is_leader: *name == names[0],
                is_reachable: true,
                address: (*name).into(),
            });
            Node {
                id: NodeId((*name).into()),
                hostname: (*name).into(),
                role: if seat.is_some() { Role::Manager } else { Role::Worker },
                seat,
                state: NodeState::Ready,
                resources: Resources { memory_bytes: MEMORY, ..Resources::default() },
                ..Node::default()
            }
        };
        Self { nodes: names.iter().map(node).collect(), ..Self::default() }
    }

    pub fn five() -> Self {
        Self::of(&["m1", "m2", "m3", "w1", "w2"])
    }

    pub fn label(&mut self, label: &str, value: &str, hosts: &[&str]) {
        for node in self.nodes.iter_mut().filter(|node| hosts.contains(&&*node.hostname)) {
            node.labels.insert(label.into(), value.into());
        }
    }

    /// Adds a service with a replica on each of these hosts. Its image has its name.
    pub fn run(&mut self, name: &str, hosts: &[&str], tweak: impl FnOnce(&mut Service)) {
        let mut service = Service {
            id: name.into(),
            name: name.into(),
            mode: Mode::Replicated(hosts.len()),
            needs: Needs { image: name.into(), ..Needs::default() },
            ..Service::default()
        };
        tweak(&mut service);
        for (host, slot) in hosts.iter().zip(1..) {
            self.workloads.tasks.push(Task {
                service_id: name.into(),
                slot,
                node_id: Some(NodeId((*host).into())),
                state: TaskState::Running,
                is_wanted: true,
                reservations: service.reservations.clone(),
                host_ports: service.host_ports.clone(),
                ..Task::default()
            });
            service.mounts.iter().for_each(|source| self.store(host, source, name));
        }
        self.workloads.services.push(service);
    }

    pub fn store(&mut self, host: &str, source: &str, user: &str) {
        let kind = if source.starts_with('/') { LocalKind::Bind } else { LocalKind::Volume };
        self.put(host, LocalItem { users: vec![user.into()], ..LocalItem::new(kind, source) });
    }

    pub fn put(&mut self, host: &str, item: LocalItem) {
        self.disks.entry(host.into()).or_default().push(item);
    }

    fn host(&self, node: &Node) -> HostStatus {
        if self.unpinned.contains(&*node.hostname) {
            return HostStatus::Unpinned("no host key is pinned".into());
        }
        let is_manager = node.seat.is_some();
        HostStatus::Up(Engine {
            hostname: node.hostname.clone(),
            state: SwarmState::Active,
            node_id: Some(node.id.clone()),
            is_manager,
            address: None,
            known_managers: Vec::new(),
            cluster_id: is_manager.then(|| "prod".into()),
            nodes: if is_manager { Ok(self.nodes.clone()) } else { Err("a worker".into()) },
        })
    }

    fn look(&self, inquiry: &Inquiry) -> Option<Finding> {
        Some(match inquiry {
            Inquiry::Workloads => Finding::Workloads(self.workloads.clone()),
            Inquiry::LocalData(host) => {
                Finding::LocalData(self.disks.get(host).cloned().unwrap_or_default())
            }
            Inquiry::Supplies(query) => {
                let supplies = |host: &String| {
                    let has = |it: &str| !self.missing.iter().any(|gap| *gap == (&**host, it));
                    let mounted = Mount::table(self.mounts.get(&**host).unwrap_or(&""));
                    let supplies = Supplies {
                        folders: Folders {
                            declared: mounted.clone(),
                            mounted,
                            real_paths: query
                                .paths
                                .iter()
                                .map(|it| (it.clone(), it.clone()))
                                .collect(),
                            ..Folders::default()
                        },
                        networks: self.networks.clone(),
                        images: query.images.iter().filter(|it| has(it)).cloned().collect(),
                        paths: query.paths.iter().map(|it| (it.clone(), has(it))).collect(),
                        ports: Some(BTreeSet::new()),
                        ..Supplies::default()
                    };
                    let is_pinned = !self.unpinned.contains(&**host);
                    (host.clone(), is_pinned.then_some(supplies).ok_or("it is not pinned".into()))
                };
                Finding::Supplies(query.hosts.iter().map(supplies).collect())
            }
            Inquiry::Pulls(pulls) => {
                let check = match self.has_registry {
                    true => PullCheck::Works(Vec::new()),
                    false => PullCheck::Fails("access denied".into()),
                };
                Finding::Pulls(pulls.iter().map(|pull| (pull.clone(), check.clone())).collect())
            }
            Inquiry::HostFacts(hosts) => {
                let facts = |host| Ok(self.facts.get(host).cloned().unwrap_or_default());
                Finding::HostFacts(hosts.iter().map(|host| (host.clone(), facts(host))).collect())
            }
            Inquiry::PeerReport => Finding::PeerReport(Default::default()),
            Inquiry::Swarm => Finding::Swarm(SwarmSettings::default()),
            _ => return None,
        })
    }

    /// `name` picks one node or zone.
    pub fn report<T>(&self, name: Option<&str>, read: impl FnOnce(Report) -> T) -> T {
        let mut config = Config::parse_unchecked("version = 1\ncluster.id = 'prod'").unwrap();
        self.nodes.iter().for_each(|node| config.discover(&node.hostname, node.role));
        let hosts = self.nodes.iter().map(|node| (node.hostname.clone(), self.host(node)));
        let snapshot = Snapshot { now: Timestamp::UNIX_EPOCH, hosts: hosts.collect() };
        let look = |inquiry: &Inquiry| {
            self.look(inquiry).ok_or_else(|| Cause::Other.problem("it is not described", ""))
        };
        let all = answer(&config, &snapshot, &mut Evidence::default(), look, |it| {
            risks::assess(it, None)
        })
        .unwrap();
        let risks = match name {
            Some(name) => all.only(name).unwrap(),
            None => all,
        };
        read(Report { config: &config, checked_at: snapshot.now, risks: &risks })
    }

    pub fn loss(&self, name: &str) -> Value {
        self.report(Some(name), |report| report.json()["losses"][0].take())
    }

    /// What the JSON says of the service if that node or zone dies.
    pub fn fate(&self, name: &str, service: &str) -> Value {
        let loss = self.loss(name);
        let mut services = loss["services"].as_array().unwrap().iter();
        services.find(|it| it["name"] == service).unwrap().clone()
    }

    /// The message and the fix of each risk of that kind, worst first.
    pub fn risks(&self, kind: &str) -> Vec<String> {
        let report = self.report(None, |report| report.json());
        let risks = report["risks"].as_array().unwrap().iter().filter(|it| it["kind"] == kind);
        let text = |it: &Value| it.as_str().unwrap().to_owned();
        risks.map(|it| format!("{}; {}", text(&it["message"]), text(&it["hint"]))).collect()
    }
}
