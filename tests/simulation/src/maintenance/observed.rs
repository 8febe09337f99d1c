//! What the model tells swarmctl, in swarmctl's types.

use swarmctl_core::cluster::{
    Availability, Engine, HostKey, HostStatus, Machine, Mode, Node, NodeId, NodeState,
    PreviousSpec, Role, Seat, Service, SwarmState, Task, TaskState, Workloads,
};

use super::swarm::Swarm;
use super::truth::{self, Record, Resources, VOLUME};
use super::{balancer, store};
use crate::harness::{CLUSTER, timestamp};

const SERVICE: &str = "web";
pub const DATABASE: &str = "db";
pub const PIN: &str = "node.hostname==";
const POOL: &str = "pool";

fn node_id(id: u32) -> NodeId {
    NodeId(id.to_string())
}

pub fn nodes(swarm: &Swarm) -> Vec<Node> {
    let describe = |record: &Record| {
        let (is_described, is_missed) = (record.described_at <= swarm.now, swarm.is_missed(record));
        Node {
            id: node_id(record.id),
            hostname: match &record.other_name {
                _ if !is_described => String::new(),
                Some((other, until)) if *until > swarm.now => other.clone(),
                _ => record.name.clone(),
            },
            created_at: timestamp(record.created_at),
            address: swarm
                .hosts
                .get(&record.name)
                .filter(|host| host.node == Some(record.id))
                .map(|_| swarm.state[&record.name].address.to_string())
                .unwrap_or_default(),
            role: if record.wants_seat { Role::Manager } else { Role::Worker },
            seat: record.has_seat.then(|| Seat {
                is_leader: swarm.leader == Some(record.id),
                is_reachable: !is_missed,
                address: record.name.clone(),
            }),
            state: match (is_missed, is_described) {
                (true, _) => NodeState::Down,
                (_, true) => NodeState::Ready,
                _ => NodeState::Unknown,
            },
            availability: match (record.is_drained, record.is_paused) {
                (true, _) => Availability::Drain,
                (_, true) => Availability::Pause,
                _ => Availability::Active,
            },
            labels: record.labels.clone(),
            ..Node::default()
        }
    };
    swarm.records.iter().filter(|record| !record.is_removed).map(describe).collect()
}

pub fn host(swarm: &Swarm, name: &str, pin: Option<&u32>, list: &[Node]) -> HostStatus {
    let host = match (pin, swarm.host_up(name)) {
        (None, _) => return HostStatus::Unknown("no pin".into()),
        (_, None) => return HostStatus::Unreachable("no route".into()),
        (Some(pin), Some(host)) if host.key != *pin => {
            return HostStatus::WrongKey {
                why: "mismatch".into(),
                presented: host.key.to_string(),
            };
        }
        (_, Some(host)) => host,
    };
    if host.lacks_docker {
        return HostStatus::EngineDown("docker: not found".into());
    }
    let hostname = host.other_name.clone().unwrap_or(name.into());
    if host.has_own_swarm {
        let id = NodeId(format!("stray{}", host.key));
        let seat = Some(Seat { is_leader: true, is_reachable: true, address: name.into() });
        let node = Node {
            id: id.clone(),
            hostname: hostname.clone(),
            role: Role::Manager,
            seat,
            ..Node::default()
        };
        return HostStatus::Up(Engine {
            hostname,
            state: SwarmState::Active,
            node_id: Some(id),
            is_manager: true,
            address: None,
            known_managers: Vec::new(),
            cluster_id: Some("stray".into()),
            nodes: Ok(vec![node]),
        });
    }
    let is_manager = host.node.and_then(|id| swarm.record(id)).is_some_and(|node| node.has_seat);
    HostStatus::Up(Engine {
        hostname,
        state: if host.node.is_some() { SwarmState::Active } else { SwarmState::Inactive },
        node_id: host.node.map(node_id),
        is_manager,
        address: None,
        known_managers: Vec::new(),
        cluster_id: is_manager.then(|| CLUSTER.into()),
        nodes: match (is_manager, swarm.leader) {
            (false, _) => Err("not a manager".into()),
            (_, None) => Err("the swarm does not have a leader".into()),
            _ => Ok(list.to_vec()),
        },
    })
}

pub fn workloads(swarm: &Swarm) -> Workloads {
    let service = Service { starts_first: true, uses_mesh: true, ..described(SERVICE, &swarm.web) };
    let describe = |service: &str, task: &truth::Task| Task {
        service_id: service.into(),
        node_id: Some(node_id(task.node)),
        state: if task.runs_at <= swarm.now { TaskState::Running } else { TaskState::Starting },
        is_wanted: task.stops_at.is_none(),
        constraints: task.spec.constraints.clone(),
        force_updates: task.spec.force_updates,
        ..Task::default()
    };
    let mut tasks: Vec<_> = swarm.tasks.iter().map(|task| describe(SERVICE, task)).collect();
    let mut services = vec![service];
    if let Some(database) = &swarm.database {
        tasks.extend(database.task.iter().map(|task| describe(DATABASE, task)));
        services.push(Service {
            mounts: vec![VOLUME.into()],
            ..described(DATABASE, &database.service)
        });
    }
    if let Some(pool) = &swarm.pool {
        let task = truth::Task { node: pool.node, ..Default::default() };
        tasks.extend([describe(POOL, &task), describe(POOL, &task)]);
        services.push(Service {
            force_updates: pool.rolls,
            update_parallelism: Some(1),
            has_update_status: pool.rolls > 0 && pool.rolling.start <= swarm.now,
            unfinished_update: pool.rolling.contains(&swarm.now).then(|| "updating".into()),
            ..replicated(POOL, 2)
        });
    }
    let mut workloads = Workloads { services, tasks };
    if let Some(it) = &swarm.store {
        store::add(swarm, it, described(store::STORE, &it.service), &mut workloads);
    }
    balancer::add_proxy(swarm, &mut workloads);
    workloads
}

fn described(name: &str, service: &truth::Service) -> Service {
    let previous = service.previous.as_ref().map(|spec| PreviousSpec {
        mode: Mode::Replicated(spec.replicas),
        constraints: spec.constraints.clone(),
        max_replicas_per_node: spec.most_per_node,
        force_updates: spec.force_updates,
        ..PreviousSpec::default()
    });
    Service {
        version: service.version,
        constraints: service.spec.constraints.clone(),
        max_replicas_per_node: service.spec.most_per_node,
        force_updates: service.spec.force_updates,
        previous,
        ..replicated(name, service.spec.replicas)
    }
}

fn replicated(name: &str, replicas: usize) -> Service {
    let mode = Mode::Replicated(replicas);
    Service { id: name.into(), name: name.into(), mode, ..Service::default() }
}

pub fn machine(name: &str, resources: Resources) -> Machine {
    let key = resources.key.map(|key| key.to_string());
    Machine {
        server_id: resources.server.map(|id| id.to_string()),
        is_tainted: resources.is_tainted,
        key: key.clone().map(|key| HostKey { openssh: key.clone(), fingerprint: key }),
        key_id: key,
        host: Some(name.into()),
        ..Machine::default()
    }
}
