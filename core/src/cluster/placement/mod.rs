//! Predicts what a drain, or the loss of nodes, does to each service, by the scheduler's own filters.

mod contest;
pub mod loss;

use std::collections::HashMap;

use derive_more::Display;

use super::restarts::has_no_attempt_left;
use super::{
    Availability, Constraint, Mode, Node, NodeId, NodeState, Platform, Resources, Service, Task,
    TaskState, Workloads,
};

/// One reason why a node cannot take a task.
#[derive(Clone, Debug, PartialEq, Eq, Display)]
pub enum Misfit {
    #[display("is not Ready")]
    NotReady,
    #[display("is not Active")]
    NotActive,
    #[display("does not meet `{_0}`")]
    Constraint(String),
    #[display("has another platform")]
    Platform,
    #[display("lacks the plugin {_0}")]
    Plugin(String),
    #[display("has too little unreserved {_0}")]
    Resource(String),
    #[display("already uses host port {_0}")]
    Port(String),
    #[display("has its maximum of replicas")]
    MaxReplicas,
    /// Its other misfits arise only in some of the orders that the scheduler may take.
    #[display("if other tasks of this drain get there first")]
    TakenByOtherTasks,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Replicas elsewhere keep serving.
    KeepsServing,
    /// A drain would stop all its replicas, but an update keeps one of them running.
    MovesFirst,
    /// It has no replica until the next one has started, for this reason.
    Gap(&'static str),
    /// A task fits on no other node. Holds every reason, by host name.
    Stranded(Vec<(String, Vec<Misfit>)>),
    /// Nothing takes over from the stopped task, for this reason.
    NotReplaced(&'static str),
    /// Nothing takes over from a task that has used up its restart attempts.
    OutOfRestarts,
}

impl Effect {
    /// Whether every other node is ruled out for good, and not only until there is room.
    pub fn is_tied_to_node(&self) -> bool {
        let is_lasting =
            |misfit: &Misfit| matches!(misfit, Misfit::Constraint(_) | Misfit::Platform);
        matches!(self, Self::Stranded(reasons) if reasons.iter().all(|it| it.1.iter().any(is_lasting)))
    }

    /// Whether it is stranded or not depends on the order in which the scheduler takes the tasks.
    pub fn is_contested(&self) -> bool {
        matches!(self, Self::Stranded(reasons) if reasons.iter().any(|it| it.1.contains(&Misfit::TakenByOtherTasks)))
    }
}

/// A node and what its tasks leave free.
#[derive(Clone)]
struct Room<'a> {
    node: &'a Node,
    free: Resources,
    ports: Vec<&'a String>,
    replicas: HashMap<&'a str, usize>,
    tasks: usize,
}

impl<'a> Room<'a> {
    fn take(
        &mut self,
        service_id: &'a str,
        reserved: &Resources,
        ports: &'a [String],
        is_wanted: bool,
    ) {
        self.free.nano_cpus -= reserved.nano_cpus;
        self.free.memory_bytes -= reserved.memory_bytes;
        for (kind, count) in &reserved.generic {
            *self.free.generic.entry(kind.clone()).or_default() -= count;
        }
        self.ports.extend(ports);
        if is_wanted {
            *self.replicas.entry(service_id).or_default() += 1;
            self.tasks += 1;
        }
    }

    fn replicas_of(&self, service: &Service) -> usize {
        self.replicas.get(service.id.as_str()).copied().unwrap_or(0)
    }

    fn misfits(&self, service: &Service) -> Vec<Misfit> {
        let (node, wanted) = (self.node, &service.reservations);
        let reserves = wanted != &Resources::default();
        let is_full =
            service.max_replicas_per_node.is_some_and(|most| self.replicas_of(service) >= most);
        let lacks_memory = reserves && wanted.memory_bytes > self.free.memory_bytes;
        let mut misfits: Vec<_> = [
            (node.state != NodeState::Ready, Misfit::NotReady),
            (node.availability != Availability::Active, Misfit::NotActive),
            (!has_platform(node, service), Misfit::Platform),
            (reserves && wanted.nano_cpus > self.free.nano_cpus, Misfit::Resource("CPU".into())),
            (lacks_memory, Misfit::Resource("memory".into())),
            (is_full, Misfit::MaxReplicas),
        ]
        .into_iter()
        .filter_map(|(applies, misfit)| applies.then_some(misfit))
        .collect();
        misfits.extend(unmet(service, node, node.seat.is_some()).cloned().map(Misfit::Constraint));
        for (kind, count) in &wanted.generic {
            if self.free.generic.get(kind).is_none_or(|free| free < count) {
                misfits.push(Misfit::Resource(kind.clone()));
            }
        }
        let missing = service.plugins.iter().filter(|plugin| !has_plugin(node, plugin));
        misfits.extend(missing.map(|(_, name)| Misfit::Plugin(name.clone())));
        let taken = service.host_ports.iter().filter(|port| self.ports.contains(port));
        misfits.extend(taken.cloned().map(Misfit::Port));
        misfits
    }
}

fn unmet<'s>(
    service: &'s Service,
    node: &Node,
    as_manager: bool,
) -> impl Iterator<Item = &'s String> {
    let is_met = move |text: &str| {
        Constraint::parse(text).is_some_and(|constraint| constraint.is_met(node, as_manager))
    };
    service.constraints.iter().filter(move |text| !is_met(text))
}

pub fn suits(wanted: &Platform, actual: &Platform) -> bool {
    fn architecture(platform: &Platform) -> &str {
        match platform.architecture.as_str() {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => other,
        }
    }
    (wanted.architecture.is_empty() || architecture(wanted) == architecture(actual))
        && (wanted.os.is_empty() || wanted.os == actual.os)
}

fn has_platform(node: &Node, service: &Service) -> bool {
    service.platforms.is_empty() || service.platforms.iter().any(|it| suits(it, &node.platform))
}

fn has_plugin(node: &Node, (kind, name): &(String, String)) -> bool {
    node.plugins.iter().any(|(its_kind, its_name)| {
        its_kind == kind && (its_name == name || its_name.strip_suffix(":latest") == Some(name))
    })
}

fn rooms<'a>(nodes: &'a [Node], workloads: &'a Workloads, except: &NodeId) -> Vec<Room<'a>> {
    let mut rooms: Vec<_> = nodes
        .iter()
        .filter(|node| node.id != *except)
        .map(|node| Room {
            node,
            free: node.resources.clone(),
            ports: Vec::new(),
            replicas: HashMap::new(),
            tasks: 0,
        })
        .collect();
    let positions: HashMap<_, _> =
        rooms.iter().enumerate().map(|(position, room)| (&room.node.id.0, position)).collect();
    for task in workloads.tasks.iter().filter(|task| task.state != TaskState::Ended) {
        if let Some(position) = task.node_id.as_ref().and_then(|id| positions.get(&id.0)) {
            let Task { service_id, reservations, host_ports, is_wanted, .. } = task;
            rooms[*position].take(service_id, reservations, host_ports, *is_wanted);
        }
    }
    rooms
}

pub fn serves_elsewhere(tasks: &[&Task], node: &NodeId) -> bool {
    tasks.iter().any(|task| task.is_serving() && !task.occupies(node))
}

/// Why no task takes over from the service's last one, unless it is rescheduled.
fn why_not_replaced(service: &Service) -> Option<&'static str> {
    match service.mode {
        Mode::Job => Some("it is a running job"),
        Mode::Global => Some("it is global and runs nowhere else"),
        Mode::Replicated(_) => service.never_restarts.then_some("its restart condition is none"),
    }
}

/// The effect of draining `target` on each service that has a task there.
pub fn predict_drain<'a>(
    nodes: &'a [Node],
    workloads: &'a Workloads,
    target: &NodeId,
) -> Vec<(&'a Service, Effect)> {
    let mut present = Vec::new();
    for (service, tasks) in workloads.wanted_on(target) {
        let here = || tasks.iter().filter(|task| task.is_wanted_on(target));
        let is_spent = here().any(|task| has_no_attempt_left(service, task, &tasks));
        present.push((service, here().count(), serves_elsewhere(&tasks, target), is_spent));
    }
    let moving = present.iter().filter(|it| it.0.is_rescheduled()).map(|it| (it.0, it.1));
    let mut placed = contest::play(&rooms(nodes, workloads, target), moving.collect(), |_, _| true);
    let mut effects = Vec::new();
    for (service, here, is_covered, is_spent) in present {
        let is_in_batches = service.update_parallelism.is_some_and(|batch| batch < here);
        // An update is not a restart, so it needs no attempt.
        let moves_first =
            !is_covered && (service.starts_first || is_in_batches) && !service.has_attached_volume;
        let effect = match why_not_replaced(service) {
            Some(_) if service.mode == Mode::Global && is_covered => Effect::KeepsServing,
            Some(why) => Effect::NotReplaced(why),
            None => match placed.remove(service.id.as_str()).and_then(|it| it.reasons) {
                None if moves_first => Effect::MovesFirst,
                _ if is_spent => Effect::OutOfRestarts,
                Some(reasons) => Effect::Stranded(reasons),
                None if is_covered => Effect::KeepsServing,
                None if service.has_attached_volume => Effect::Gap("its volume must detach first"),
                None => Effect::Gap("its update order is stop-first"),
            },
        };
        effects.push((service, effect));
    }
    effects
}

/// For each service whose tasks a drain of `target` moves, the nodes that the scheduler may choose.
pub fn destinations<'a>(
    nodes: &'a [Node],
    workloads: &'a Workloads,
    target: &NodeId,
) -> Vec<(&'a Service, Vec<&'a Node>)> {
    let rooms = rooms(nodes, workloads, target);
    let moving = workloads.wanted_on(target).filter(|(service, _)| service.is_rescheduled());
    let fitting = |service| {
        rooms.iter().filter(|room| room.misfits(service).is_empty()).map(|room| room.node).collect()
    };
    moving.map(|(service, _)| (service, fitting(service))).collect()
}

/// Whether the service's constraints and platforms let it run on the node, in that role.
pub fn is_allowed(service: &Service, node: &Node, as_manager: bool) -> bool {
    unmet(service, node, as_manager).next().is_none() && has_platform(node, service)
}

/// Whether they let it run there in the role that has taken effect.
pub fn is_allowed_now(service: &Service, node: &Node) -> bool {
    is_allowed(service, node, node.seat.is_some())
}

/// Whether the node would take one more task of the service, were it Active.
pub fn would_fit(nodes: &[Node], workloads: &Workloads, service: &Service, id: &NodeId) -> bool {
    let rooms = rooms(nodes, workloads, &NodeId::default());
    let room = rooms.iter().find(|room| room.node.id == *id);
    room.is_some_and(|room| room.misfits(service).iter().all(|misfit| *misfit == Misfit::NotActive))
}

/// Services whose tasks on a node stop when it changes its role, and whether each still serves.
pub fn predict_role_change<'a>(
    node: &Node,
    workloads: &'a Workloads,
    as_manager: bool,
) -> Vec<(&'a Service, bool)> {
    workloads
        .wanted_on(&node.id)
        .filter(|(service, _)| unmet(service, node, as_manager).next().is_some())
        .map(|(service, tasks)| (service, serves_elsewhere(&tasks, &node.id)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    type Tweak = fn(&mut Node, &mut Service);

    fn memory(memory_bytes: i64) -> Resources {
        Resources { memory_bytes, ..Resources::default() }
    }

    fn node(name: &str) -> Node {
        Node {
            id: NodeId(name.into()),
            hostname: name.into(),
            state: NodeState::Ready,
            platform: Platform { os: "linux".into(), architecture: "x86_64".into() },
            resources: Resources { nano_cpus: 4, ..memory(10) },
            plugins: vec![("Volume".into(), "disk:latest".into())],
            ..Node::default()
        }
    }

    fn service(id: &str) -> Service {
        Service { id: id.into(), mode: Mode::Replicated(1), ..Service::default() }
    }

    fn task(service: &Service, node: &str) -> Task {
        Task {
            service_id: service.id.clone(),
            node_id: Some(NodeId(node.into())),
            state: TaskState::Running,
            is_wanted: true,
            reservations: service.reservations.clone(),
            host_ports: service.host_ports.clone(),
            ..Task::default()
        }
    }

    fn effects(other: Node, workloads: &Workloads) -> Vec<Effect> {
        let nodes = [node("target"), other];
        predict_drain(&nodes, workloads, &nodes[0].id).into_iter().map(|it| it.1).collect()
    }

    fn stranded(misfits: Vec<Misfit>) -> Effect {
        Effect::Stranded(vec![("other".into(), misfits)])
    }

    /// The service has a task on each of two nodes.
    fn effect_after(tweaks: impl IntoIterator<Item = Tweak>) -> Effect {
        let (mut other, mut web) = (node("other"), service("web"));
        tweaks.into_iter().for_each(|tweak| tweak(&mut other, &mut web));
        let tasks = vec![task(&web, "target"), task(&web, "other")];
        effects(other, &Workloads { services: vec![web], tasks }).remove(0)
    }

    #[test]
    fn each_misfit_is_named_alone_and_among_the_others() {
        let table: [(Tweak, Misfit); 10] = [
            (|node, _| node.state = NodeState::Down, Misfit::NotReady),
            (|node, _| node.availability = Availability::Pause, Misfit::NotActive),
            (
                |_, web| {
                    web.platforms.push(Platform { os: "windows".into(), ..Platform::default() })
                },
                Misfit::Platform,
            ),
            (|_, web| web.reservations.nano_cpus = 3, Misfit::Resource("CPU".into())),
            (|_, web| web.reservations.memory_bytes = 6, Misfit::Resource("memory".into())),
            (|_, web| web.max_replicas_per_node = Some(1), Misfit::MaxReplicas),
            (
                |_, web| web.constraints.push("node.role==manager".into()),
                Misfit::Constraint("node.role==manager".into()),
            ),
            (
                |_, web| web.reservations.generic = [("gpu".into(), 1)].into(),
                Misfit::Resource("gpu".into()),
            ),
            (
                |_, web| web.plugins.push(("Log".into(), "disk".into())),
                Misfit::Plugin("disk".into()),
            ),
            (|_, web| web.host_ports.push("80/tcp".into()), Misfit::Port("80/tcp".into())),
        ];
        for (tweak, misfit) in table.clone() {
            assert_eq!(effect_after([tweak]), stranded(vec![misfit]));
        }
        let (tweaks, misfits): (Vec<_>, Vec<_>) = table.into_iter().unzip();
        assert_eq!(effect_after(tweaks), stranded(misfits));
    }

    #[test]
    fn other_spellings_and_an_exact_fit_are_no_misfits() {
        let tweaks: [Tweak; 3] = [
            |_, web| web.platforms.push(Platform { architecture: "amd64".into(), os: "".into() }),
            |_, web| web.plugins.push(("Volume".into(), "disk".into())),
            |_, web| web.reservations = memory(5),
        ];
        assert_eq!(effect_after(tweaks), Effect::KeepsServing);
    }

    #[test]
    fn several_replicas_on_one_node_are_moved_if_an_update_keeps_one_running() {
        let gap = || Effect::Gap("its update order is stop-first");
        for (batch, effect) in [(Some(1), Effect::MovesFirst), (Some(2), gap()), (None, gap())] {
            let web =
                Service { mode: Mode::Replicated(2), update_parallelism: batch, ..service("web") };
            let tasks = vec![task(&web, "target"); 2];
            assert_eq!(effects(node("other"), &Workloads { services: vec![web], tasks }), [effect]);
        }
    }

    #[test]
    fn either_of_two_rivals_may_lose_the_room() {
        let services = ["first", "second"].map(|id| Service {
            reservations: memory(6),
            starts_first: true,
            ..service(id)
        });
        let tasks = services.iter().map(|service| task(service, "target")).collect();
        assert_eq!(
            effects(node("other"), &Workloads { services: services.into(), tasks }),
            [(); 2].map(|()| stranded(vec![
                Misfit::Resource("memory".into()),
                Misfit::TakenByOtherTasks
            ]))
        );
    }
}
