//! A service with three replicas, one a node, each with a local volume.

use std::ops::Range;

use fastrand::Rng;
use swarmctl_core::cluster::{self, Mode, NodeId, TaskState, Workloads};

use super::swarm::Swarm;
use super::truth::{Record, Service, Spec, Store, Task};
use crate::harness::timestamp;

pub const STORE: &str = "store";
pub const ROWS: &str = "rows";

#[derive(Clone, Debug)]
pub struct Layout {
    pub homes: [&'static str; 3],
    pub constraints: &'static [&'static str],
    pub is_one_per_node: bool,
    pub is_global: bool,
    /// One replica fails for this time.
    pub illness: Option<(usize, Range<i64>)>,
}

impl Layout {
    /// Its spec leaves it no other place.
    pub const FIXED: Self = Self {
        homes: ["m1", "m2", "w2"],
        constraints: &["node.hostname!=m3", "node.hostname!=w1"],
        is_one_per_node: true,
        is_global: false,
        illness: None,
    };

    pub fn random(rng: &mut Rng) -> Self {
        let is_one_per_node = rng.bool();
        let begins = if rng.bool() { 0 } else { rng.i64(0..60_000) };
        let illness = rng.bool().then(|| (rng.usize(..3), begins..begins + rng.i64(5000..40_000)));
        let fixed = Self { is_one_per_node, illness, ..Self::FIXED };
        match rng.u8(..4) {
            0 => fixed,
            1 => Self { constraints: &[], ..fixed },
            2 => Self { homes: ["m1", "m2", "m3"], constraints: &["node.role==manager"], ..fixed },
            _ => Self { is_global: true, is_one_per_node: false, ..fixed },
        }
    }
}

impl Swarm {
    pub fn stage_store(&mut self, layout: &Layout) {
        let spec = Spec {
            replicas: 3,
            constraints: layout.constraints.iter().map(|it| (*it).into()).collect(),
            most_per_node: layout.is_one_per_node.then_some(1),
            force_updates: 0,
        };
        let task = |home| Task { node: self.named(home).unwrap().id, ..Task::default() };
        self.store = Some(Store {
            service: Service { spec, ..Service::default() },
            homes: layout.homes.map(String::from),
            replicas: layout.homes.map(|home| Some(task(home))),
            is_global: layout.is_global,
            illness: layout.illness.clone(),
        });
    }

    /// A replica goes to a node with the fewest, and given the choice, not to its data.
    pub fn schedule_store(&mut self) {
        let Some(mut store) = self.store.take() else { return };
        let spec = store.service.spec.clone();
        let may_stay = |node: &Record| !node.is_removed && !node.is_drained && spec.allows(node);
        for slot in 0..store.replicas.len() {
            store.replicas[slot].take_if(|task| !self.record(task.node).is_some_and(may_stay));
            let count = |node: &Record| {
                store.replicas.iter().flatten().filter(|it| it.node == node.id).count()
            };
            let is_home = |node: &Record| node.name == store.homes[slot];
            let fits = |node: &&Record| {
                may_stay(node)
                    && !node.is_paused
                    && self.is_alive(node)
                    && spec.most_per_node.is_none_or(|most| count(node) < most)
                    && (!store.is_global || is_home(node))
            };
            let place = self.records.iter().filter(fits).min_by_key(|it| (count(it), is_home(it)));
            if let (None, Some(node)) = (&store.replicas[slot], place.map(|node| node.id)) {
                let runs_at = self.soon() + 2000;
                store.replicas[slot] = Some(Task { node, runs_at, ..Task::default() });
            }
        }
        self.store = Some(store);
    }
}

/// `service` is the store as far as every service is described alike.
pub fn add(swarm: &Swarm, store: &Store, service: cluster::Service, workloads: &mut Workloads) {
    let mode = if store.is_global { Mode::Global } else { service.mode };
    workloads.services.push(cluster::Service { mode, mounts: vec![ROWS.into()], ..service });
    for (index, replica) in store.replicas.iter().enumerate() {
        let slot = if store.is_global { 0 } else { index as u64 + 1 };
        let any = cluster::Task { service_id: STORE.into(), slot, ..cluster::Task::default() };
        let is_ill = store.is_ill(index, swarm.now);
        let is_running = store.is_healthy(index, swarm.now);
        if !is_running {
            let home = swarm.named(&store.homes[index]).map(|it| NodeId(it.id.to_string()));
            let state = TaskState::Ended;
            workloads.tasks.push(cluster::Task {
                node_id: home,
                state,
                has_failed: is_ill,
                ..any.clone()
            });
        }
        if replica.is_some() || !store.is_global {
            workloads.tasks.push(cluster::Task {
                node_id: replica.as_ref().map(|task| NodeId(task.node.to_string())),
                state: if is_running { TaskState::Running } else { TaskState::Starting },
                is_wanted: true,
                created_at: timestamp(0),
                ..any
            });
        }
    }
}
