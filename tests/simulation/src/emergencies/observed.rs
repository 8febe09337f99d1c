//! What the model tells swarmctl, in swarmctl's types.

use swarmctl_core::cluster::{
    Availability, Engine, HostKey, HostStatus, Machine, Mode, Node, NodeId, NodeState, PeerReport,
    Role, Seat, Service, Snapshot, SwarmState, Task, TaskState, Workloads,
};

use super::ailments::address;
use super::database::{SERVICE, VOLUME};
use super::model::Model;
use super::truth::{Cluster, Record, Truth};
use crate::harness::{CLUSTER, timestamp};

pub fn host_key(key: u32) -> HostKey {
    HostKey { openssh: key.to_string(), fingerprint: format!("SHA256:{key:043}") }
}

pub fn nodes(truth: &Truth, cluster: &Cluster) -> Vec<Node> {
    let describe = |record: &Record| Node {
        id: NodeId(record.id.to_string()),
        hostname: record.name.clone(),
        address: record.name.clone(),
        role: if record.wants_seat { Role::Manager } else { Role::Worker },
        seat: record.has_seat.then(|| Seat {
            is_leader: cluster.leader == record.id,
            is_reachable: !truth.is_missed(record) && !record.is_newcomer(truth.now),
            address: address(&record.name, record.has_moved).to_string(),
        }),
        state: if truth.is_missed(record) { NodeState::Down } else { NodeState::Ready },
        availability: if record.is_drained { Availability::Drain } else { Availability::Active },
        labels: record.labels.clone(),
        ..Node::default()
    };
    cluster.log.records.iter().map(describe).collect()
}

impl Model {
    fn status(&self, name: &str) -> HostStatus {
        let Some(host) = self.truth.reachable(name) else {
            return HostStatus::Unreachable("no route".into());
        };
        if !self.pins[name].contains(&host.key) {
            return HostStatus::WrongKey {
                why: "mismatch".into(),
                presented: host.key.to_string(),
            };
        }
        if host.is_docker_stopped || host.ailments.is_disk_full {
            return HostStatus::EngineDown("Docker is not running".into());
        }
        let damage = host.is_damaged.then_some("the log is damaged");
        let load_error = host.ailments.load_error().or(damage).filter(|_| host.node.is_some());
        let log = host.log.as_ref().filter(|_| load_error.is_none());
        let is_member = |it: &&Cluster| {
            log.is_some_and(|log| log.lineage == it.log.lineage)
                && it.log.seats().any(|node| Some(node.id) == host.node && host.is_found_as(node))
        };
        let cluster = self.truth.ours().filter(is_member);
        HostStatus::Up(Engine {
            hostname: name.into(),
            state: match (load_error.is_some(), host.node) {
                (true, _) => SwarmState::Error,
                (_, Some(_)) => SwarmState::Active,
                (_, None) => SwarmState::Inactive,
            },
            node_id: host.node.filter(|_| load_error.is_none()).map(|id| NodeId(id.to_string())),
            is_manager: log.is_some(),
            address: None,
            known_managers: Vec::new(),
            cluster_id: cluster.map(|_| CLUSTER.into()),
            nodes: cluster
                .map(|it| nodes(&self.truth, it))
                .ok_or_else(|| load_error.unwrap_or("it has no node list").into()),
        })
    }

    pub fn snapshot<'n>(&self, names: impl Iterator<Item = &'n String>) -> Snapshot {
        Snapshot {
            now: timestamp(self.truth.now),
            hosts: names.map(|name| (name.clone(), self.status(name))).collect(),
        }
    }

    /// Every host is probed from our side. No machine remembers the roster.
    pub fn peer_report(&self) -> PeerReport {
        let (truth, mut report) = (&self.truth, PeerReport::default());
        if self.config.nodes.keys().any(|name| truth.reachable(name).is_some()) {
            for name in self.config.nodes.keys() {
                let answers = truth
                    .hosts
                    .get(name)
                    .is_some_and(|it| truth.runs_swarm(it) && it.log.is_some() && !it.is_cut_off);
                let is_closed = truth.hosts.get(name).is_some_and(|it| it.ailments.is_port_closed);
                report.closed.extend((answers && is_closed).then(|| name.clone()));
                let has_moved = truth
                    .hosts
                    .get(name)
                    .is_some_and(|it| it.ailments.has_moved != it.ailments.knows_of_move);
                if answers && !has_moved { &mut report.running } else { &mut report.silent }
                    .insert(name.clone());
            }
        }
        report
    }

    pub fn workloads(&self, cluster: &Cluster) -> Workloads {
        let Some(database) = &cluster.log.database else { return Workloads::default() };
        let service = Service {
            id: SERVICE.into(),
            name: SERVICE.into(),
            version: database.version,
            mode: Mode::Replicated(1),
            mounts: vec![VOLUME.into()],
            constraints: database.constraints.clone(),
            ..Service::default()
        };
        let task = Task {
            service_id: SERVICE.into(),
            node_id: database.node.map(|id| NodeId(id.to_string())),
            state: if database.node.is_some() { TaskState::Running } else { TaskState::Starting },
            is_wanted: true,
            ..Task::default()
        };
        Workloads { services: vec![service], tasks: vec![task] }
    }

    pub fn machine(&self, name: &str) -> Machine {
        let Some(host) = self.truth.hosts.get(name) else { return Machine::default() };
        Machine {
            server_id: Some(host.server.to_string()),
            host: Some(name.into()),
            addresses: [name.to_owned()].into(),
            ..Machine::default()
        }
    }
}
