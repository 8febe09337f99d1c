//! A swarm of three nodes, whose hosts answer each probe as a test says.

use std::net::IpAddr;

use jiff::{SignedDuration, Timestamp};

use super::*;
use crate::cluster::{
    Availability, Mode, NodeId, NodeState, PublishedPort, Service, Task, TaskState, Update,
    UpdateState,
};
use crate::problem::Cause;

const NAMES: [&str; 3] = ["a", "b", "c"];
const HOSTS: u8 = 9;
const INGRESS: u8 = 0;
const FRONT: u8 = 1;

/// The nodes are 1 to 3 on each network, and their tasks 11 to 13.
fn address(network: u8, last: u8) -> IpAddr {
    [10, 0, network, last].into()
}

fn on_both(last: u8) -> BTreeMap<String, IpAddr> {
    [("ingress".into(), address(INGRESS, last)), ("front".into(), address(FRONT, last))].into()
}

fn port(number: u16, protocol: &str) -> PublishedPort {
    PublishedPort { number, protocol: protocol.into(), target: 8080, is_ingress: true }
}

fn service(name: &str, mode: Mode) -> Service {
    Service { id: name.into(), name: name.into(), mode, ..Service::default() }
}

fn task(service: &str, node: &str, slot: u64) -> Task {
    let (service_id, node_id) = (service.into(), Some(NodeId(node.into())));
    Task {
        service_id,
        node_id,
        slot,
        state: TaskState::Running,
        is_wanted: true,
        ..Task::default()
    }
}

struct Swarm {
    nodes: Vec<Node>,
    workloads: Workloads,
    sightings: Sightings,
}

/// `web` runs on a and b, and c has no task.
fn swarm() -> Swarm {
    let node = |name: &str| Node {
        id: NodeId(name.into()),
        hostname: name.into(),
        state: NodeState::Ready,
        ..Node::default()
    };
    let web = Service {
        ports: vec![port(80, "tcp")],
        uses_mesh: true,
        virtual_ips: on_both(100),
        ..service("web", Mode::Replicated(2))
    };
    let tasks = [("a", 1), ("b", 2)].map(|(node, slot)| Task {
        addresses: on_both(10 + slot),
        ..task("web", node, slot.into())
    });
    let sighting = |(name, last): (&str, u8)| {
        let overlay = |name: &str, network| Overlay {
            id: name.into(),
            name: name.into(),
            is_ingress: network == INGRESS,
            link_mtu: 1500,
            address: Some(address(network, last)),
            peers: NAMES
                .into_iter()
                .zip(1..)
                .map(|(name, it)| (name.into(), address(HOSTS, it)))
                .collect(),
            client: Some(1),
            ..Overlay::default()
        };
        let front = (name != "c").then(|| overlay("front", FRONT));
        let overlays = [overlay("ingress", INGRESS)].into_iter().chain(front).collect();
        let address = Some(address(HOSTS, last));
        (
            name.to_owned(),
            Ok(Sighting { address, data_path: address, overlays, ..Sighting::default() }),
        )
    };
    Swarm {
        nodes: NAMES.map(node).into(),
        workloads: Workloads { services: vec![web], tasks: tasks.into() },
        sightings: NAMES.into_iter().zip(1..).map(sighting).collect(),
    }
}

fn usual(trial: &Trial) -> Answer {
    let network =
        if trial.namespace == Namespace::Balancer("ingress_sbox".into()) { INGRESS } else { FRONT };
    match trial.probe {
        Probe::Connect(_) | Probe::Ingress(_) => Answer::Accepted,
        Probe::VirtualIp { .. } | Probe::FullSize { .. } => Answer::Refused,
        Probe::Resolve(_) => Answer::Addresses([address(FRONT, 100)].into()),
        Probe::Backends => Answer::Addresses([11, 12].map(|it| address(network, it)).into()),
        Probe::Link(_) => Answer::Link { name: "eth0".into(), mtu: 1500 },
        Probe::GossipComplaints => Answer::Names(Vec::new()),
        Probe::StoppedByHand(_) => Answer::Flag(true),
    }
}

impl Swarm {
    fn within(&self, scope: &Scope, unusual: impl Fn(&str, &Probe) -> Option<Answer>) -> Health {
        let answer = |it: &&Trial| unusual(&it.node, &it.probe).unwrap_or_else(|| usual(it));
        Health::of(&self.nodes, &self.workloads, &self.sightings, scope, |all| {
            all.iter().map(answer).collect()
        })
    }

    fn health(&self, unusual: impl Fn(&str, &Probe) -> Option<Answer>) -> Health {
        self.within(&Scope::All, unusual)
    }

    fn host(&mut self, name: &str) -> &mut Sighting {
        self.sightings.get_mut(name).unwrap().as_mut().unwrap()
    }
}

fn messages(health: &Health) -> Vec<&str> {
    health.defects.iter().map(|defect| defect.message.as_str()).collect()
}

fn subjects(health: &Health) -> Vec<String> {
    health.defects.iter().map(|defect| defect.subject.to_string()).collect()
}

/// All overlay traffic to and from c is lost.
fn without_vxlan_on_c(node: &str, probe: &Probe) -> Option<Answer> {
    let is_lost = match probe {
        Probe::Connect(to) if to.port() == 80 => to.ip() == address(HOSTS, 3),
        Probe::Connect(to) => to.port() == 9 && (node == "c" || to.ip() == address(INGRESS, 3)),
        Probe::FullSize { to, .. } => node == "c" || *to == address(INGRESS, 3),
        Probe::Ingress(_) => node == "c",
        _ => false,
    };
    is_lost.then_some(Answer::Silent)
}

#[test]
fn a_healthy_swarm_of_any_ordinary_shape_has_no_defect() {
    let mut swarm = swarm();
    swarm.nodes[2].availability = Availability::Drain;
    let Workloads { services, tasks } = &mut swarm.workloads;
    services[0].ports.extend((3000..3010).map(|it| port(it, "tcp")).chain([port(53, "udp")]));
    let idle = Service { ports: vec![port(81, "tcp")], ..service("idle", Mode::Replicated(0)) };
    let once = Service { may_finish: true, ..service("once", Mode::Replicated(1)) };
    services.extend([idle, once, service("agent", Mode::Global), service("job", Mode::Job)]);
    let done = |name| Task { state: TaskState::Ended, has_completed: true, ..task(name, "a", 1) };
    tasks.extend([task("agent", "a", 0), task("agent", "b", 0), done("job"), done("once")]);

    let health = swarm.health(|_, _| None);
    assert_eq!(messages(&health), [""; 0]);
    assert_eq!(
        (health.open_gaps().count(), &*health.gaps[0].what),
        (0, "port 3000-3009/tcp, 53/udp")
    );
    assert_eq!((health.ports["c"].len(), health.crossings.len()), (1, 8));
    assert_eq!(health.baseline(), Baseline::default());
}

#[test]
fn a_broken_node_is_named_once_without_its_effects() {
    let health = swarm().health(without_vxlan_on_c);
    assert_eq!(messages(&health), ["no traffic passes between c and a, b on ingress"]);
    assert_eq!(["a", "c"].map(|node| health.path_defects(node).count()), [0, 1]);
}

#[test]
fn gossip_is_judged_by_its_port_by_the_log_and_by_the_peers_that_a_node_knows() {
    let closed = swarm().health(|_, probe| {
        (*probe == Probe::Connect((address(HOSTS, 3), 7946).into())).then_some(Answer::Silent)
    });
    assert!(messages(&closed)[0].starts_with("gossip (7946/tcp) does not pass from a, b to c"));

    let logged = |names: &'static [&str]| {
        swarm().health(|node, probe| {
            let names = names.iter().map(|it| it.to_string()).collect();
            (node == "c" && *probe == Probe::GossipComplaints).then_some(Answer::Names(names))
        })
    };
    let often = logged(&["a", "b", "a", "b"]);
    assert_eq!(subjects(&often), ["gossip on c"]);
    assert!(often.defects[0].is_passing);
    assert_eq!(subjects(&logged(&["a"])), [""; 0]);

    let mut alone = swarm();
    alone.host("c").overlays[0].peers.retain(|name, _| name == "c");
    let [defect] = &alone.health(without_vxlan_on_c).defects[..] else { panic!() };
    assert!(defect.hint.text().contains("swarmctl roll c --reboot never"), "{defect:?}");
    assert!(defect.is_passing && !closed.defects[0].is_passing);
}

#[test]
fn a_small_link_is_named_although_the_kernel_hides_it_but_only_if_an_overlay_needs_more() {
    let small = |_: &str, probe: &Probe| {
        matches!(probe, Probe::Link(_)).then(|| Answer::Link { name: "eth0".into(), mtu: 1450 })
    };
    let mut swarm = swarm();
    assert_eq!(subjects(&swarm.health(small)), ["full-size packets"]);

    swarm.workloads.services[0].uses_mesh = false;
    for name in ["a", "b"] {
        swarm.host(name).overlays[1].link_mtu = 1450;
    }
    let health = swarm.health(|node, probe| match probe {
        Probe::FullSize { mtu: 1401.., .. } => Some(Answer::Silent),
        _ => small(node, probe),
    });
    assert_eq!(messages(&health), [""; 0]);
}

#[test]
fn a_port_is_blamed_on_its_program_or_else_on_its_node() {
    let deaf = swarm().health(|_, probe| match probe {
        Probe::Connect(to) if [80, 8080].contains(&to.port()) => Some(Answer::Refused),
        Probe::Ingress(_) => Some(Answer::Refused),
        _ => None,
    });
    assert_eq!(
        messages(&deaf),
        ["port 80/tcp leads to port 8080 of web, where nothing listens on a, b"]
    );

    let held = swarm().health(|node, probe| {
        (node == "c" && matches!(probe, Probe::Ingress(_))).then_some(Answer::NotForwarded)
    });
    assert_eq!(subjects(&held), ["port 80/tcp on c"]);
    assert!(!held.ports.contains_key("c"));
}

#[test]
fn a_firewall_is_a_defect_only_where_the_nodes_differ() {
    let closed_at = |lasts: &[u8]| {
        swarm().health(|_, probe| {
            let is_at = |last: &u8| *probe == Probe::Connect((address(HOSTS, *last), 80).into());
            lasts.iter().any(is_at).then_some(Answer::Silent)
        })
    };
    assert_eq!(
        messages(&closed_at(&[2])),
        ["port 80/tcp of web does not answer at b: from c, no answer"]
    );
    let everywhere = closed_at(&[1, 2, 3]);
    assert_eq!(
        (everywhere.defects.len(), &*everywhere.gaps[0].what),
        (0, "port 80/tcp from outside")
    );
}

#[test]
fn a_wrong_name_and_a_balancer_that_lacks_a_task_or_keeps_a_dead_one_are_seen() {
    let on_b = |is_it: fn(&Probe) -> bool, lasts: &[u8]| {
        let both = lasts.iter().flat_map(|it| on_both(*it).into_values());
        let answer = Answer::Addresses(both.collect());
        subjects(
            &swarm().health(|node, probe| (node == "b" && is_it(probe)).then(|| answer.clone())),
        )
    };
    assert_eq!(on_b(|it| matches!(it, Probe::Resolve(_)), &[99]), ["service DNS of web on b"]);
    assert_eq!(on_b(|it| *it == Probe::Backends, &[11]), ["virtual IP of web on b"]);
    assert_eq!(on_b(|it| *it == Probe::Backends, &[11, 12, 13]), ["virtual IP on b"]);
}

#[test]
fn a_container_is_missed_unless_it_was_stopped_on_purpose() {
    let mut swarm = swarm();
    let stopped = |name: &str| PlainContainer {
        id: name.into(),
        name: name.into(),
        state: ContainerState::Stopped,
        restarts: true,
        folder: Some(name.into()),
        ..PlainContainer::default()
    };
    swarm.host("a").containers = vec![
        PlainContainer { error: Some("no network".into()), ..stopped("failed") },
        PlainContainer { restarts: false, ..stopped("finished") },
        stopped("forgotten"),
        stopped("parked"),
    ];
    let health = swarm.health(|_, probe| match probe {
        Probe::StoppedByHand(name) => Some(Answer::Flag(name == "parked")),
        _ => None,
    });
    assert_eq!(subjects(&health), ["container failed on a", "container forgotten on a"]);
}

#[test]
fn what_was_not_tried_is_a_gap_and_neither_a_pass_nor_a_defect() {
    let (mut swarm, problem) = (swarm(), Cause::Command.problem("no way", "find one"));
    let before = swarm.health(|_, _| None).baseline();
    swarm.sightings.insert("c".into(), Err(problem.clone()));
    let health = swarm.health(|node, _| (node == "b").then(|| Answer::NotTried(problem.clone())));
    assert_eq!((messages(&health), health.gaps_since(&before).len()), (vec![], 2));
    assert_eq!(health.gaps_since(&health.baseline()).len(), 0);
    assert_eq!(Vec::from_iter(health.ports.keys()), ["a"]);
}

#[test]
fn only_what_is_new_or_has_grown_is_worse() {
    let mut swarm = swarm();
    let before = swarm.health(without_vxlan_on_c).baseline();
    let stored = serde_json::to_string(&before).unwrap();
    assert_eq!(stored, r#"{"defects":[[{"kind":"overlay","nodes":["c"]},1]]}"#);
    let from_a = swarm.within(&Scope::node("a"), without_vxlan_on_c);
    assert_eq!(subjects(&from_a), ["overlay traffic between a and c"]);
    assert_eq!(
        (from_a.worse_than(&before).len(), from_a.worse_than(&Baseline::default()).len()),
        (0, 1)
    );

    let mut with_replicas = |count| {
        swarm.workloads.services[0].mode = Mode::Replicated(count);
        swarm.health(|_, _| None)
    };
    let before = with_replicas(4).baseline();
    assert_eq!([3, 4, 5].map(|count| with_replicas(count).worse_than(&before).len()), [0, 0, 1]);
}

#[test]
fn a_deploy_answers_for_its_own_rollback_but_not_for_an_old_one_or_another_stacks() {
    let deployed = |name: &str, second, state| {
        let at = Timestamp::UNIX_EPOCH + SignedDuration::from_secs(second);
        Service {
            labels: [("com.docker.stack.namespace".into(), name[..4].into())].into(),
            last_update: Some(Update { state, started_at: Some(at) }),
            updated_at: at,
            ..service(name, Mode::Replicated(0))
        }
    };
    let (failed, fine) = (UpdateState::RollbackCompleted, UpdateState::Completed);
    let outcome = |services: Vec<Service>, names: &[String]| {
        let workloads = Workloads { services, tasks: Vec::new() };
        let (deploy, health) =
            (Deploy::find(&workloads, names).unwrap(), Health::of_services(&[], &workloads));
        (
            deploy.progress(&workloads, &health),
            health.defects.iter().any(|it| deploy.is_spoilt_by(it)),
        )
    };
    let beside =
        |name, second, state| vec![deployed(name, second, state), deployed("shop_web", 1000, fine)];
    assert_eq!(outcome(beside("shop_api", 998, failed), &[]), (Progress::Ended, true));
    assert_eq!(outcome(beside("shop_api", 100, failed), &[]), (Progress::Ended, false));
    assert_eq!(outcome(beside("blog_api", 998, failed), &[]), (Progress::Ended, false));
    assert_eq!(outcome(beside("blog_api", 100, failed), &["blog".into()]), (Progress::Ended, true));
    assert_eq!(
        outcome(beside("blog_api", 100, UpdateState::Updating), &[]),
        (Progress::Ended, false)
    );
    let busy = Progress::Busy("the update of blog_api".into());
    assert_eq!(outcome(beside("blog_api", 998, UpdateState::Updating), &[]), (busy, false));
    assert!(Deploy::find(&Workloads::default(), &["typo".into()]).is_err());
}
