//! What `risks` predicts, against what happens when the power is cut.

pub mod advice;
mod layout;
mod observed;

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::time::{Duration, Instant};
use std::{env, thread};

use fastrand::Rng;
use serde_json::Value;
use swarmctl_lab::{Lab, wait_until};

use self::layout::{Layout, ZONE};
use self::observed::{Container, containers, rows, tasks};
use crate::support::*;

/// An election takes up to 20 s, and a node is missed 6 s after its last heartbeat.
const TIME_FOR_A_DEPLOY: Duration = Duration::from_secs(45);
const HEARTBEAT: &str = "2s";

#[derive(Clone, Copy)]
enum Victim {
    Leader,
    Follower,
    Worker,
}
use Victim::{Follower, Leader, Worker};

fn choose(lab: &Lab, seed: u64, victims: &[Victim]) -> Vec<&'static str> {
    let (leader, mut hosts) = (lab.leader(), Vec::from_iter(lab.hosts()));
    Rng::with_seed(seed).shuffle(&mut hosts);
    let take = |victim: &Victim| {
        let position = hosts.iter().position(|host| match victim {
            Leader => *host == leader,
            Follower => *host != leader && lab.managers().contains(host),
            Worker => lab.workers().contains(host),
        });
        hosts.remove(position.unwrap())
    };
    victims.iter().map(take).collect()
}

fn names(list: &Value) -> BTreeSet<String> {
    let name = |it: &Value| it.as_str().or(it["name"].as_str()).unwrap().to_owned();
    list.as_array().unwrap().iter().map(name).collect()
}

/// Whether the swarm takes a new service. `await_rescheduling` then sees it run.
fn deploys(lab: &Lab, survivor: &str) -> bool {
    let create = format!(
        "timeout 5 docker service inspect deployed || timeout 5 {CREATE} --restart-delay 1s --name \
         deployed {SLEEP}"
    );
    let start = Instant::now();
    while start.elapsed() < TIME_FOR_A_DEPLOY {
        if lab.try_exec(survivor, &create).is_ok() {
            return true;
        }
        thread::sleep(Duration::from_secs(3));
    }
    false
}

/// Waits until each task runs or fits nowhere, unless every node that is left has rejected it.
fn await_rescheduling(lab: &Lab, layout: &Layout, nodes: &[swarmctl_lab::Node]) {
    let host_of = |id: &str| nodes.iter().find(|it| it.id == id).map(|it| it.hostname.as_str());
    let mut rejections = BTreeSet::new();
    let mut is_settled = || {
        let Some(tasks) = tasks(lab, layout.survivors[0]) else { return false };
        for task in tasks.iter().filter(|task| task.is_rejected) {
            rejections.insert((task.service.clone(), host_of(&task.node_id).unwrap()));
        }
        tasks.iter().filter(|task| task.is_wanted).all(|task| {
            let is_on_lost = host_of(&task.node_id).is_some_and(|it| layout.lost.contains(&it));
            let is_hopeless = layout.allowed.get(&task.service).is_some_and(|hosts| {
                !hosts.is_empty()
                    && hosts.iter().all(|host| rejections.contains(&(task.service.clone(), *host)))
            });
            !is_on_lost && (task.is_settled || is_hopeless)
        })
    };
    // A new leader schedules nothing on a node until that has registered, so a task may be pending
    // only for a moment.
    let are_registered = || {
        let states = "docker node ls --format '{{.Status}}'";
        let ready = |all: String| all.lines().filter(|it| *it == "Ready").count();
        lab.try_exec(layout.survivors[0], states)
            .is_ok_and(|it| ready(it) == layout.survivors.len())
    };
    let mut unsettled_at = Instant::now();
    wait_until("the swarm has done what it can", PATIENCE, || {
        if !(are_registered() && is_settled()) {
            unsettled_at = Instant::now();
        }
        unsettled_at.elapsed().as_secs() >= 2
    });
}

/// All seeds run before any disagreement fails the test, since each takes a minute.
#[derive(Default)]
struct Tally {
    disagreements: Vec<String>,
    /// What was predicted, and then seen, at least once.
    seen: BTreeSet<String>,
}

impl Tally {
    fn compare<T: PartialEq + Debug>(&mut self, what: &str, predicted: T, real: T) {
        if predicted != real {
            self.disagreements.push(format!("{what}: predicted {predicted:?}, saw {real:?}"));
        }
    }

    fn service(&mut self, lab: &Lab, predicted: &Value, before: &[Container], after: &[Container]) {
        let name = predicted["name"].as_str().unwrap();
        let is_old = |it: &&Container| before.iter().any(|old| old.id == it.id);
        let (left, new): (Vec<_>, Vec<_>) =
            after.iter().filter(|it| it.name == name).partition(is_old);
        let count = |field: &str| predicted[field].as_u64().unwrap() as usize;
        let bounded = new.len().clamp(count("replaced_at_least"), count("replaced_at_most"));
        self.compare(&format!("{name}: replicas left"), count("replicas_left"), left.len());
        self.compare(&format!("{name}: replicas replaced"), bounded, new.len());
        let real = match (left.len(), new.len()) {
            (0, 0) => "stays-down",
            (0, _) => "comes-back",
            _ => "keeps-serving",
        };
        let outcome = predicted["outcome"].as_str().unwrap();
        if outcome != "may-stay-down" {
            self.compare(name, outcome, real);
        }
        self.seen.insert(outcome.into());
        for container in new {
            let is_among = |field: &str| names(&predicted[field]).contains(container.host);
            self.compare(&format!("{name} on {}", container.host), is_among("destinations"), true);
            let expected = match (is_among("empty_on"), is_among("other_data_on")) {
                (true, _) => "empty",
                (_, true) => "other data",
                _ => "all it needs",
            };
            let read = format!("docker exec {} /bin/busybox cat /data/rows", container.id);
            let found = match container.data.as_ref().map(|_| lab.try_exec(container.host, &read)) {
                Some(Err(_)) => "empty",
                Some(Ok(rows)) if rows != "same" => "other data",
                Some(Ok(_)) | None => "all it needs",
            };
            self.compare(&format!("{name} finds"), expected, found);
            self.seen.insert(found.into());
        }
        println!("  {name}: {outcome}, and really {real}; {}", predicted["why"]);
    }

    fn power_cut(&mut self, lab: &Lab, layout: &Layout, loss: &Value) {
        let (hosts, nodes) = (Vec::from_iter(lab.hosts()), lab.nodes());
        let (before, rows_before) = (containers(lab, &hosts), rows(lab, &hosts));
        layout.lost.iter().for_each(|host| lab.kill(host));
        let is_accepted = deploys(lab, layout.survivors[0]);
        if is_accepted {
            await_rescheduling(lab, layout, &nodes);
        }
        let after = containers(lab, &layout.survivors);
        let title = format!("loss of {:?}", layout.lost);
        let is_deployed = after.iter().any(|it| it.name == "deployed");
        self.compare(&format!("{title}: deploys"), loss["deploys_go_on"] == true, is_deployed);
        self.seen.insert(if is_deployed { "deployed" } else { "not deployed" }.into());

        let is_gone = |old: &&Container| after.iter().all(|it| it.id != old.id);
        let gone: Vec<_> = before.iter().filter(is_gone).collect();
        for (field, is_plain) in [("services", false), ("containers", true)] {
            let real = gone.iter().filter(|it| it.is_plain == is_plain).map(|it| it.name.clone());
            self.compare(&format!("{title}: {field}"), names(&loss[field]), real.collect());
        }
        let ports = gone.iter().flat_map(|it| it.ports.clone()).collect();
        self.compare(&format!("{title}: ports"), names(&loss["ports"]), ports);
        let in_reach = rows(lab, &layout.survivors);
        let out_of_reach = rows_before.difference(&in_reach).map(|it| it.0.clone()).collect();
        self.compare(&format!("{title}: data"), names(&loss["only_copies"]), out_of_reach);
        for predicted in loss["services"].as_array().unwrap() {
            self.service(lab, predicted, &before, &after);
        }
    }
}

/// `SEED=N` runs one layout alone.
fn try_layouts(lab: &Lab, first_seed: u64, losses: &[&[Victim]], risks: impl Fn(&str) -> Ran) {
    docker(lab, &format!("docker swarm update --dispatcher-heartbeat {HEARTBEAT}"));
    let only = env::var("SEED").ok().map(|seed| seed.parse::<u64>().unwrap());
    let mut tally = Tally::default();
    for (seed, victims) in (first_seed..).zip(losses).filter(|it| only.is_none_or(|n| n == it.0)) {
        let start = Instant::now();
        let layout = Layout::deploy(lab, seed, choose(lab, seed, victims));
        let screen = risks("risks").exits(0).stdout;
        assert!(screen.lines().count() <= 40, "{screen}");
        let report = risks("risks --format json").exits(0).json();
        let name = if let [host] = layout.lost[..] { host } else { ZONE };
        let (loss, known) = (entry(&report["losses"], "name", name), tally.disagreements.len());
        println!("seed {seed}, without {:?}", layout.lost);
        tally.power_cut(lab, &layout, loss);
        if tally.disagreements.len() > known || only.is_some() {
            println!("{:#?}\n{loss}\n{screen}", &tally.disagreements[known..]);
        }
        layout.remove();
        println!("  {:.0?}", start.elapsed());
    }
    assert_eq!(tally.disagreements, [""; 0]);
    let kinds = ["stays-down", "comes-back", "keeps-serving", "empty", "deployed", "not deployed"];
    let unseen: Vec<_> = kinds.into_iter().filter(|it| !tally.seen.contains(*it)).collect();
    assert!(unseen.is_empty() || only.is_some(), "no layout led to {unseen:?}");
}

#[test]
#[ignore = "slow"]
fn a_power_cut_costs_what_was_predicted_with_three_managers() {
    let lab = Lab::bare(3, 2);
    let losses: [&[_]; 10] = [
        &[Worker],
        &[Follower],
        &[Leader],
        &[Worker, Follower],
        &[Follower, Follower],
        &[Worker, Worker],
        &[Leader, Worker],
        &[Follower],
        &[Leader],
        &[Worker],
    ];
    try_layouts(&lab, 0, &losses, |arguments| swarmctl(&lab, arguments));
}

#[test]
#[ignore = "slow"]
fn a_power_cut_costs_what_was_predicted_with_one_manager_and_no_config() {
    let lab = Lab::bare(1, 2);
    let swarm = ByHand::on(&lab);
    let losses: [&[_]; 10] = [
        &[Worker],
        &[Worker],
        &[Leader],
        &[Worker, Worker],
        &[Worker],
        &[Worker],
        &[Worker, Worker],
        &[Worker],
        &[Worker],
        &[Worker],
    ];
    try_layouts(&lab, 10, &losses, |arguments| swarm.on_prod(arguments));
}
