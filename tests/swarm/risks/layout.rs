//! A seeded mix of services and data, most of it on the nodes that are to die.

use std::collections::BTreeMap;

use fastrand::Rng;
use swarmctl_lab::{Lab, wait_until};

use super::observed::{containers, tasks};
use crate::support::*;

const SERVICES_IN_A_LAYOUT: usize = 7;
const CONTESTED_PORT: &str = "--publish mode=host,published=9000,target=80";
pub const ZONE: &str = "doomed";

/// What decides a service's fate, apart from its constraints.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Trait {
    Plain,
    Pinned,
    Volume,
    WritableBind,
    ReadOnlyBind,
    LocalImage,
    /// Two services, which reserve much.
    Rivals,
    HostPort,
    NeverRestarts,
    OutOfRestarts,
    OneReplicaANode,
    StoreOnEachNode,
    Global,
}

const TRAITS: [Trait; 13] = [
    Trait::Plain,
    Trait::Pinned,
    Trait::Volume,
    Trait::WritableBind,
    Trait::ReadOnlyBind,
    Trait::LocalImage,
    Trait::Rivals,
    Trait::HostPort,
    Trait::NeverRestarts,
    Trait::OutOfRestarts,
    Trait::OneReplicaANode,
    Trait::StoreOnEachNode,
    Trait::Global,
];

pub struct Layout<'a> {
    lab: &'a Lab,
    seed: u64,
    rng: Rng,
    pub lost: Vec<&'static str>,
    pub survivors: Vec<&'static str>,
    /// The survivors that each service's constraints allow.
    pub allowed: BTreeMap<String, Vec<&'static str>>,
}

fn each(hosts: &[&str], command: impl Fn(&str) -> String) -> String {
    hosts.iter().map(|host| command(host) + "\n").collect()
}

fn await_tasks(lab: &Lab) {
    wait_until("every task runs, or fits nowhere", PATIENCE, || {
        let listed = tasks(lab, "manager-1");
        listed.is_some_and(|all| all.iter().all(|task| !task.is_wanted || task.is_settled))
    });
}

impl<'a> Layout<'a> {
    pub fn deploy(lab: &'a Lab, seed: u64, lost: Vec<&'static str>) -> Self {
        let survivors = lab.hosts().filter(|host| !lost.contains(host)).collect();
        let (rng, allowed) = (Rng::with_seed(seed), BTreeMap::new());
        let mut layout = Self { lab, seed, rng, lost, survivors, allowed };
        let mut traits = TRAITS.to_vec();
        layout.rng.shuffle(&mut traits);
        traits.truncate(SERVICES_IN_A_LAYOUT);
        let is_spread = |it: &Trait| matches!(it, Trait::StoreOnEachNode | Trait::Global);
        let (spread, on_lost): (Vec<_>, Vec<_>) = traits.iter().copied().partition(is_spread);

        let update = |hosts: &[&str], flags: &str| {
            each(hosts, |host| format!("docker node update {flags} {host}"))
        };
        let mut script = update(&layout.lost, &format!("--label-add zone={ZONE}"));
        script += &update(&layout.survivors, "--label-add zone=fsn1 --availability pause");
        script.extend(on_lost.iter().map(|it| layout.create(*it)));
        docker(lab, &format!("set -e\n{script}"));
        await_tasks(lab);
        if traits.contains(&Trait::OutOfRestarts) {
            layout.restart_once(&layout.name(Trait::OutOfRestarts));
        }

        let mut script = update(&layout.survivors, "--availability active");
        script.extend(spread.iter().map(|it| layout.create(*it)));
        if traits.contains(&Trait::Rivals) || traits.contains(&Trait::HostPort) {
            script += &layout.ballast();
        }
        docker(lab, &format!("set -e\n{script}"));
        if layout.rng.bool() {
            let mount = format!("--volume plain-{seed}:/data");
            let run = format!("docker run --detach --init --name plain-{seed} --publish 9100:80");
            lab.exec(layout.lost[0], &format!("{run} {mount} {SLEEP}"));
        }
        await_tasks(lab);
        layout.write_rows();
        layout
    }

    fn name(&self, of: Trait) -> String {
        format!("{of:?}-{}", self.seed).to_lowercase()
    }

    fn some_survivors(&mut self) -> Vec<&'static str> {
        self.survivors.iter().copied().filter(|_| self.rng.bool()).collect()
    }

    /// A share of one node's CPUs, as a flag. All hosts have the same.
    fn reserve(&self, percent: u32) -> String {
        let cpus: u32 = docker(self.lab, "docker info --format '{{.NCPU}}'").parse().unwrap();
        format!("--reserve-cpu {}", f64::from(cpus * percent) / 100.0)
    }

    /// Prepares the hosts, and returns the lines that create the service.
    fn create(&mut self, of: Trait) -> String {
        let (lab, name) = (self.lab, self.name(of));
        // Few nodes to go to keep the rejections short, and the room scarce.
        let count = match of {
            Trait::Pinned => 0,
            Trait::StoreOnEachNode | Trait::Global => self.rng.usize(0..=2),
            Trait::Rivals => 1,
            _ => self.rng.usize(1..=2),
        };
        let allowed = self.rng.choose_multiple(self.survivors.iter().copied(), count);
        let holders = [self.lost.clone(), self.some_survivors()].concat();
        let on = |hosts: &[&str], script: String| {
            hosts.iter().for_each(|host| drop(lab.exec(host, &script)));
        };
        let mut program = SLEEP.to_owned();
        let options = match of {
            Trait::Plain | Trait::Pinned => String::new(),
            Trait::Volume => {
                let rows = format!("/var/lib/docker/volumes/{name}/_data/rows");
                let old = self.some_survivors();
                on(&old, format!("docker volume create {name}; echo old >{rows}"));
                format!("--mount src={name},dst=/data")
            }
            Trait::WritableBind => {
                on(&holders, format!("mkdir /srv/{name}"));
                format!("--mount type=bind,src=/srv/{name},dst=/data")
            }
            Trait::ReadOnlyBind => {
                on(&self.some_survivors(), format!("mkdir /srv/{name}"));
                on(&holders, format!("mkdir -p /srv/{name}; echo same >/srv/{name}/rows"));
                format!("--mount type=bind,src=/srv/{name},dst=/data,readonly")
            }
            Trait::LocalImage => {
                on(&holders, format!("docker tag app:1 {name}:1"));
                program = program.replace("app:1", &format!("{name}:1"));
                ["", "", "--restart-max-attempts 2"][self.rng.usize(..3)].into()
            }
            Trait::Rivals => self.reserve(40),
            Trait::HostPort => CONTESTED_PORT.into(),
            Trait::NeverRestarts => "--restart-condition none".into(),
            Trait::OutOfRestarts => "--restart-max-attempts 1".into(),
            Trait::OneReplicaANode => {
                format!("--replicas {} --replicas-max-per-node 1", self.lost.len())
            }
            Trait::StoreOnEachNode => format!(
                "--replicas {} --replicas-max-per-node 1 --mount src={name},dst=/data",
                self.lost.len() + allowed.len()
            ),
            Trait::Global => "--mode global".into(),
        };
        let barred = self.survivors.iter().filter(|host| !allowed.contains(host));
        let constraints: String =
            barred.map(|host| format!(" --constraint node.hostname!={host}")).collect();
        let rival = (of == Trait::Rivals).then(|| format!("other-{name}"));
        let create = |name: String| {
            self.allowed.insert(name.clone(), allowed.clone());
            format!("{CREATE} --restart-delay 1s --name {name} {options}{constraints} {program}\n")
        };
        [name].into_iter().chain(rival).map(create).collect()
    }

    /// Leaves the survivors room for both rivals, for one or for none, and may take their port.
    fn ballast(&mut self) -> String {
        let percent = [10, 40, 40, 70][self.rng.usize(..4)];
        let port = if self.rng.bool() { CONTESTED_PORT } else { "" };
        format!(
            "{CREATE} --name ballast-{} --mode global --constraint node.labels.zone!={ZONE} {} \
             {port} {SLEEP}\n",
            self.seed,
            self.reserve(percent)
        )
    }

    fn restart_once(&self, service: &str) {
        let running = || containers(self.lab, &self.lost).into_iter().find(|it| it.name == service);
        let old = running().unwrap();
        self.lab.exec(old.host, &format!("docker kill {}", old.id));
        wait_until("it has been restarted", PATIENCE, || {
            running().is_some_and(|new| new.id != old.id)
        });
    }

    /// Each container that can write to /data leaves its host's name there.
    fn write_rows(&self) {
        let hosts: Vec<_> = self.lab.hosts().collect();
        for container in containers(self.lab, &hosts) {
            if let Some(folder) = container.data.filter(|_| container.may_write) {
                self.lab.exec(container.host, &format!("hostname >{folder}/rows"));
            }
        }
    }

    /// Powers the lost hosts on, and leaves a whole swarm with nothing on it.
    pub fn remove(self) {
        let lab = self.lab;
        let remove_services = "docker service ls -q | xargs -r docker service rm";
        // This spares the returning hosts from starting them, if there is a quorum.
        let _ = lab.try_exec(self.survivors[0], &format!("timeout 5 sh -c '{remove_services}'"));
        self.lost.iter().for_each(|host| lab.start_host(host));
        wait_until("the services are removed", PATIENCE, || {
            lab.try_exec("manager-1", &format!("docker node ls -q && {remove_services}")).is_ok()
        });
        let clear = "set -e; docker ps -aq | xargs -r docker rm --force
                     docker volume ls -q | xargs -r docker volume rm; rm -rf /srv/*";
        wait_until("every node is back", PATIENCE, || {
            let is_back = |node: &swarmctl_lab::Node| {
                node.state == "ready" && node.reachability.iter().all(|it| it == "reachable")
            };
            lab.nodes().iter().all(is_back)
        });
        for host in lab.hosts() {
            wait_until("the host is clear", PATIENCE, || lab.try_exec(host, clear).is_ok());
        }
    }
}
