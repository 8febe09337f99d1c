//! What is advised while the list and the hosts disagree.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use swarmctl_core::cluster::quorum::{Kind, State, Verdict};
use swarmctl_core::cluster::{
    Engine, HostStatus, Inventory, KeyCheck, Node, NodeId, NodeState, PeerReport, Raft, Role, Seat,
    Snapshot, SwarmState, Workloads,
};
use swarmctl_core::config::Config;
use swarmctl_core::plan::guards::cluster::{find, leaderless};
use swarmctl_core::plan::protocol::{Context, Evidence, Step};
use swarmctl_core::plan::record::{Job, JobRequest, Operation};
use swarmctl_core::plan::{self, preflight};

use super::nodes;

const HOSTS: [&str; 5] = ["m1", "m2", "m3", "w1", "w2"];

fn config() -> Config {
    let node = |name: &str| {
        let role = if name.starts_with('m') { "manager" } else { "worker" };
        format!("nodes.{name} = {{ role = '{role}', server = 's.{name}', key = 'k.{name}' }}\n")
    };
    let head = "version = 1\ncluster.id = 'ours'\nterraform = {}\ngithub.repository = 'a/b'\n";
    Config::parse(&(head.to_owned() + &HOSTS.map(node).concat())).unwrap()
}

fn id(host: &str) -> NodeId {
    NodeId(format!("id-{host}"))
}

fn node(name: &str) -> Node {
    let is_manager = name.starts_with('m');
    let seat = Seat { is_leader: name == "m2", is_reachable: true, address: name.into() };
    Node {
        id: id(name),
        hostname: name.into(),
        role: if is_manager { Role::Manager } else { Role::Worker },
        seat: is_manager.then_some(seat),
        state: NodeState::Ready,
        ..Node::default()
    }
}

/// Every host answers truly, and the managers give `list`.
fn snapshot(list: &[Node]) -> Snapshot {
    let status = |name: &str| {
        let is_manager = name.starts_with('m');
        HostStatus::Up(Engine {
            hostname: name.into(),
            state: SwarmState::Active,
            node_id: Some(id(name)),
            is_manager,
            address: None,
            known_managers: Vec::new(),
            cluster_id: is_manager.then(|| "ours".into()),
            nodes: if is_manager { Ok(list.to_vec()) } else { Err("not a manager".into()) },
        })
    };
    let now = Timestamp::UNIX_EPOCH + SignedDuration::from_hours(9000);
    Snapshot { now, hosts: HOSTS.map(|name| (name.to_owned(), status(name))).into() }
}

fn listing(host: &str, name: &str) -> [Node; 5] {
    HOSTS.map(|it| Node { hostname: if it == host { name } else { it }.into(), ..node(it) })
}

fn rename(snapshot: &mut Snapshot, host: &str, name: &str) {
    let Some(HostStatus::Up(engine)) = snapshot.hosts.get_mut(host) else { panic!("no {host}") };
    engine.hostname = name.into();
}

/// During a drain of `target`, having seen `snapshot` so many times.
fn with_context<T>(snapshot: &Snapshot, target: &str, looks: i64, ask: impl Fn(Context) -> T) -> T {
    let mut evidence = Evidence::default();
    for ago in (0..looks).rev().map(SignedDuration::from_secs) {
        evidence.saw(Raft::of(snapshot, "ours").ok().as_ref(), snapshot.now - ago);
    }
    let queue = vec![JobRequest::new(Job::Drain, target, true).into()];
    let (config, operation) = (&config(), &Operation { queue, ..Operation::default() });
    ask(Context { config, operation, parked: &[], snapshot, evidence: &evidence })
}

fn roster_hints(snapshot: &Snapshot, looks: i64) -> String {
    let problems = with_context(snapshot, "w1", looks, |it| it.view().unwrap().roster_problems());
    problems.into_iter().map(|problem| problem.hint.text()).collect()
}

fn concerns(list: &[Node], snapshot: Snapshot) -> String {
    let key =
        |(name, status): (&String, &HostStatus)| (name.clone(), KeyCheck::of(Some(status.clone())));
    let keys: BTreeMap<_, _> = snapshot.hosts.iter().map(key).collect();
    let (now, nodes, workloads) = (snapshot.now, list.to_vec(), Workloads::default());
    let rows = nodes::rows(&config(), &Inventory { now, nodes, workloads, keys, snapshot });
    let concerns = rows.iter().filter_map(nodes::Row::concern);
    concerns.map(|problem| format!("{}; {}\n", problem.message, problem.hint.text())).collect()
}

#[track_caller]
fn assert_harmless(text: &str) {
    for advice in ["demote", "promote", "node rm", "--dead", "swarm leave", "swarmctl add"] {
        assert!(!text.contains(advice), "{text}");
    }
}

#[test]
fn any_node_under_any_other_name_stops_operations_and_gets_only_harmless_advice() {
    for host in HOSTS {
        for name in HOSTS.into_iter().chain(["stranger"]).filter(|name| *name != host) {
            let mut list = listing(host, name);
            // Docker also lists the true owner of the name as Down.
            list.iter_mut()
                .filter(|it| it.id == id(name))
                .for_each(|it| it.state = NodeState::Down);
            let snapshot = snapshot(&list);
            let said = format!("Docker lists node id-{host} as {name}, but {host} says");

            let (step, problems) = with_context(&snapshot, name, 2, |context| {
                let why = context.view().err().unwrap();
                (plan::next(context), leaderless(&context, &why))
            });
            let Step::Wait(wait) = step else { panic!("{step:?}") };
            assert!(wait.reason.is_some_and(|reason| reason.contains(&said)));
            assert!(matches!(&problems[..], [only] if only.message.starts_with(&said)));
            assert_harmless(&problems[0].hint.text());

            let verdict = Verdict::against(&snapshot, &PeerReport::default(), &config().expected());
            assert!(verdict.has_quorum && verdict.needs_second_look());
            assert_eq!(verdict.leader(), Some("m2"));
            assert!(matches!(&verdict.notices[..], [only] if only.kind == Kind::MislistedNode));
            assert_harmless(&(verdict.hint.text() + &verdict.notices[0].hint.text()));

            let concerns = concerns(&list, snapshot);
            assert!(concerns.contains(&said), "{concerns}");
            assert_harmless(&concerns);
        }
    }
}

#[test]
fn swapped_names_and_a_single_managers_wrong_answer_are_noticed() {
    let mut swapped = listing("w1", "w2");
    swapped[4].hostname = "w1".into();
    assert!(Raft::of(&snapshot(&swapped), "ours").is_err());

    let mut mixed = snapshot(&HOSTS.map(node));
    assert!(Raft::of(&mixed, "ours").is_ok());
    mixed.hosts.extend(snapshot(&listing("m2", "m1")).hosts.remove_entry("m3"));
    assert!(Raft::of(&mixed, "ours").is_err());
}

#[test]
fn a_successor_under_the_name_of_the_rebooting_leader_is_not_called_dead() {
    let mut list = listing("m2", "m1");
    list[0].seat.as_mut().unwrap().is_reachable = false;
    let mut snapshot = snapshot(&list);
    snapshot.hosts.insert("m1".into(), HostStatus::Unreachable("no route".into()));
    let verdict = Verdict::against(&snapshot, &PeerReport::default(), &config().expected());
    assert_eq!((verdict.state, verdict.leader()), (State::Degraded, Some("m2")));
    assert_harmless(&verdict.hint.text());
}

#[test]
fn a_renamed_worker_is_found_under_neither_name_and_holds_up_no_other_node() {
    let list: Vec<_> = listing("w1", "w2").into_iter().filter(|it| it.id != id("w2")).collect();
    let mut snapshot = snapshot(&list);
    rename(&mut snapshot, "w1", "w2");
    let resolve = |name| {
        with_context(&snapshot, name, 2, |context| {
            preflight::resolve(&context.view().unwrap(), &JobRequest::new(Job::Retire, name, true))
        })
    };
    for name in ["w1", "w2"] {
        assert!(resolve(name).unwrap_err().hint.text().contains("set its host name to w1"));
    }
    assert_eq!(resolve("m1").unwrap().id, id("m1"));
}

#[test]
fn a_demotion_is_advised_only_after_two_looks_and_the_word_of_every_manager() {
    let list: Vec<_> = HOSTS.into_iter().chain(["m9"]).map(node).collect();
    let mut snapshot = snapshot(&list);
    assert!(roster_hints(&snapshot, 2).ends_with("docker node demote id-m9"));
    assert_harmless(&roster_hints(&snapshot, 1));

    // This stranger may be m2, which cannot be asked.
    snapshot = self::snapshot(&listing("m2", "stranger"));
    snapshot.hosts.insert("m2".into(), HostStatus::Unknown("refused".into()));
    let hints = roster_hints(&snapshot, 2);
    assert!(hints.contains("leave its role as it is") && !hints.contains("docker node"), "{hints}");
}

#[test]
fn a_record_is_called_stale_only_if_it_is_down_and_its_host_has_another_id() {
    let hint = |state, has_answered: bool| {
        let twin = Node { id: id("old"), state, ..node("w1") };
        let list: Vec<_> = HOSTS.map(node).into_iter().chain([twin]).collect();
        let mut snapshot = snapshot(&list);
        snapshot.hosts.retain(|name, _| has_answered || name != "w1");
        with_context(&snapshot, "w1", 2, |it| {
            find(&it.view().unwrap(), "w1").unwrap_err().hint.text()
        })
    };
    assert!(hint(NodeState::Down, true).ends_with("swarmctl retire id-old"));
    assert_harmless(&hint(NodeState::Ready, true));
    assert_harmless(&hint(NodeState::Down, false));
}

#[test]
fn a_lost_node_is_called_dead_only_if_its_host_is_silent() {
    let mut list = HOSTS.map(node);
    list[3].state = NodeState::Down;
    let mut snapshot = snapshot(&list);
    assert!(concerns(&list, snapshot.clone()).contains("w1 answers over SSH"));
    snapshot.hosts.insert("w1".into(), HostStatus::Unreachable("no route".into()));
    assert!(concerns(&list, snapshot).contains("swarmctl retire w1 --dead w1"));
}
