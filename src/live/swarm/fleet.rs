//! The links to all hosts, and the choice of the manager to go through.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bollard::models::NodeSpec;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use jiff::Timestamp;
use pinned_ssh::known_hosts::fingerprint;
use swarmctl_core::cluster::{
    HostStatus, KnownManager, Node, NodeId, NodeState, Raft, Role, Snapshot, trust_hint,
};
use swarmctl_core::config::Config;
use swarmctl_core::plan::protocol::NodeRef;
use swarmctl_core::problem::{Cause, Fault, hint, swarmctl};
use swarmctl_core::run::lock::{Store, Stored};
use tokio::runtime::Handle;
use tokio::time::timeout;

use super::docker::Docker;
use super::link::Link;
use super::shell::Shell;
use crate::live::connect::Connector;
use crate::live::keys::pins::{Pin, Pins};
use crate::live::locked;
use crate::live::process::interrupt::Interrupt;
use crate::live::process::permit::Permit;
use crate::live::process::runner::Runner;
use crate::live::store::roster::Roster;

/// How long a node that was just demoted may hold up a snapshot, and for how long that applies.
const GRACE: Duration = Duration::from_millis(30);
const ROLE_CHANGE: Duration = Duration::from_secs(15);
/// A leader that is demoted passes calls on to its successor, which no longer answers it. Its
/// manager would then take 8 s to stop, during which the node gets no task and no certificate.
const HANDOVER: Duration = Duration::from_secs(1);

/// A link, and the pin from Terraform that it was made under.
type PinnedLink = (Option<Pin>, Arc<Link>);

pub struct Fleet {
    pub config: Arc<Config>,
    pub runtime: Handle,
    pub roster: Roster,
    pub connector: Arc<Connector>,
    pub interrupt: Interrupt,
    pub permit: Permit,
    links: Mutex<BTreeMap<String, PinnedLink>>,
    /// Live managers, the best to go through first.
    managers: Mutex<Vec<String>>,
    last_snapshot: Mutex<Snapshot>,
    last_ready: Mutex<BTreeSet<(NodeId, u64)>>,
    last_in_raft: Mutex<BTreeMap<String, (NodeId, Instant)>>,
    /// The leader that we have demoted, and when.
    handing_over: Mutex<Option<(String, Instant)>>,
    writer: Mutex<()>,
}

impl Fleet {
    pub fn new(
        config: Arc<Config>,
        connector: Arc<Connector>,
        runtime: Handle,
        runner: &Runner,
    ) -> Self {
        Self {
            roster: Roster::in_dir(&config.state_dir),
            config,
            runtime,
            connector,
            interrupt: runner.interrupt.clone(),
            permit: runner.permit.clone(),
            links: Mutex::default(),
            managers: Mutex::default(),
            last_snapshot: Mutex::new(Snapshot { now: Timestamp::now(), hosts: BTreeMap::new() }),
            last_ready: Mutex::default(),
            last_in_raft: Mutex::default(),
            handing_over: Mutex::default(),
            writer: Mutex::default(),
        }
    }

    /// A connection made under an earlier pin is closed.
    pub fn trust(&self, pins: &Pins) {
        let mut links = locked(&self.links);
        self.connector.trust(pins);
        links.retain(|name, (pin, _)| pins.get(name) == pin.as_ref());
    }

    pub async fn status(&self, name: &str) -> (String, HostStatus) {
        let handover = locked(&self.handing_over).clone().filter(|(leader, _)| leader == name);
        if let Some((_, since)) = handover {
            tokio::time::sleep_until((since + HANDOVER).into()).await;
        }
        (name.to_owned(), self.link(name).status().await)
    }

    pub fn link(&self, name: &str) -> Arc<Link> {
        let new = || {
            (self.connector.pin(name), Link::new(name, self.connector.clone(), self.config.clone()))
        };
        locked(&self.links).entry(name.to_owned()).or_insert_with(new).1.clone()
    }

    pub fn last_snapshot(&self) -> Snapshot {
        locked(&self.last_snapshot).clone()
    }

    /// The fingerprint of the key that the host has proved.
    pub fn proven_key(&self, name: &str) -> Option<String> {
        let docker = self.runtime.block_on(self.docker(name)).ok()?;
        Some(fingerprint(docker.session()?.host_key()))
    }

    pub fn observe<'n>(
        &self,
        names: impl IntoIterator<Item = &'n String>,
        leaving: Option<&str>,
    ) -> Snapshot {
        let snapshot = self.runtime.block_on(self.ask(names.into_iter().collect()));
        self.take_note(&snapshot, leaving);
        snapshot
    }

    pub fn take_note(&self, snapshot: &Snapshot, leaving: Option<&str>) {
        locked(&self.last_snapshot).clone_from(snapshot);
        if let Ok(raft) = Raft::of(&snapshot.with_own_names(), &self.config.cluster.id) {
            self.hurry_to_newly_ready(raft.nodes, snapshot);
            if self.config.discovers_nodes() {
                self.connector.directory.update(|known| {
                    known.follow(raft.nodes);
                    // The other side of a split is listed as workers.
                    let acting = snapshot.acting_managers();
                    for (name, _) in acting.filter(|(name, it)| it.hostname == **name) {
                        known.nodes.entry(name.clone()).or_default().role = Some(Role::Manager);
                    }
                });
            }
            self.roster.update(KnownManager::all_in(raft.nodes));
            let members = raft.members.iter().map(|member| {
                (member.node.hostname.clone(), (member.node.id.clone(), Instant::now()))
            });
            locked(&self.last_in_raft).extend(members);
            let mut managers: Vec<_> = raft.live().collect();
            let stands_in = |name: &String| self.config.cluster.stand_ins.contains(name);
            managers.sort_by_key(|node| {
                let is_leaving = Some(node.hostname.as_str()) == leaving;
                (node.is_changing_role(), is_leaving, stands_in(&node.hostname), !node.is_leader())
            });
            *locked(&self.managers) =
                managers.into_iter().map(|node| node.hostname.clone()).collect();
        }
    }

    /// A node that is back within its heartbeat period stays Ready, but its record gets a new
    /// version.
    fn hurry_to_newly_ready(&self, nodes: &[Node], snapshot: &Snapshot) {
        let ready = || nodes.iter().filter(|node| node.state == NodeState::Ready);
        let before = std::mem::replace(
            &mut *locked(&self.last_ready),
            ready().map(|node| (node.id.clone(), node.version)).collect(),
        );
        let is_new = |node: &&Node| !before.contains(&(node.id.clone(), node.version));
        for node in ready().filter(is_new).filter(|_| !before.is_empty()) {
            if snapshot.hosts.get(&node.hostname).is_some_and(|it| !it.presents_pinned_key()) {
                self.link(&node.hostname).skip_next_pause();
            }
        }
    }

    pub async fn ask(&self, mut pending: BTreeSet<&String>) -> Snapshot {
        let mut answers: FuturesUnordered<_> =
            pending.iter().copied().map(|name| self.status(name)).collect();
        let mut snapshot = Snapshot { now: Timestamp::now(), hosts: BTreeMap::new() };
        loop {
            let patience =
                if self.are_just_demoted(&pending, &snapshot) { GRACE } else { Duration::MAX };
            let Ok(Some((name, status))) = timeout(patience, answers.next()).await else { break };
            pending.remove(&name);
            snapshot.hosts.insert(name, status);
        }
        let late = HostStatus::Unknown("it is busy changing its role".into());
        snapshot.hosts.extend(pending.into_iter().map(|name| (name.clone(), late.clone())));
        Snapshot { now: Timestamp::now(), ..snapshot }
    }

    /// A demoted engine can hang for seconds, which the cluster would spend short of a manager.
    fn are_just_demoted(&self, names: &BTreeSet<&String>, so_far: &Snapshot) -> bool {
        let Ok(raft) = Raft::of(so_far, &self.config.cluster.id) else {
            return false;
        };
        let last_in_raft = locked(&self.last_in_raft);
        // By ID: Docker may list a manager under another name.
        names.iter().all(|name| {
            last_in_raft.get(*name).is_some_and(|(id, at)| {
                at.elapsed() < ROLE_CHANGE
                    && raft.node(id).is_none_or(|node| node.role != Role::Manager)
            })
        })
    }

    /// The next call connects anew: the server, its address or its keys are changing.
    pub fn forget(&self, name: &str) {
        locked(&self.links).remove(name);
        locked(&self.last_in_raft).remove(name);
    }

    pub fn on_host<T>(
        &self,
        name: &str,
        call: impl AsyncFnOnce(&Docker) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        self.runtime.block_on(async {
            call(&self.docker(name).await?).await.map_err(|fault| {
                // A Docker that its own state has crashed answers no later try either.
                let has_crashed = fault.problem.cause == Cause::Docker
                    && locked(&self.last_snapshot).load_error(name).is_some();
                if has_crashed { fault.problem.permanent() } else { fault }
            })
        })
    }

    pub async fn docker(&self, name: &str) -> Result<Docker, Fault> {
        self.link(name).docker().await.map_err(|status| {
            let message =
                format!("cannot reach {name}: {}", status.engine().err().unwrap_or_default());
            if matches!(status, HostStatus::Unpinned(_)) {
                return Cause::HostKey.problem(message, trust_hint(name)).permanent();
            }
            let show = swarmctl!("keys show");
            let hint = hint!("check that the host is up, then compare its key: {}", show);
            Cause::Docker.problem(message, hint).transient()
        })
    }

    fn best_manager(&self) -> Result<String, Fault> {
        locked(&self.managers).first().cloned().ok_or_else(|| {
            Cause::Membership
                .problem("no manager is confirmed alive", "check `docker node ls` on a manager")
                .transient()
        })
    }

    pub async fn manager(&self) -> Result<Docker, Fault> {
        self.docker(&self.best_manager()?).await
    }

    /// A manager that fails goes to the back, so that the next try takes another.
    pub fn on_manager<T>(
        &self,
        call: impl AsyncFnOnce(&Docker) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let name = self.best_manager()?;
        self.on_host(&name, call)
            .inspect_err(|_| locked(&self.managers).sort_by_key(|other| *other == name))
    }

    /// The host refuses whatever `call` sends after the permit has expired.
    pub fn change_host<T>(
        &self,
        name: &str,
        call: impl AsyncFnOnce(&Docker) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        self.on_host(name, async |docker| call(&docker.under(&self.permit)).await)
    }

    pub fn on_shell<T>(
        &self,
        name: &str,
        call: impl AsyncFnOnce(Shell) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        self.on_host(name, async |docker| call(docker.shell()).await)
    }

    /// The host refuses a script that arrives after the permit has expired.
    pub fn change_by_shell<T>(
        &self,
        name: &str,
        call: impl AsyncFnOnce(Shell) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        self.change_host(name, async |docker| call(docker.shell()).await)
    }

    /// Like `change_host`, but goes through a manager.
    pub fn change_swarm<T>(
        &self,
        call: impl AsyncFnOnce(&Docker) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        self.on_manager(async |docker| call(&docker.under(&self.permit)).await)
    }

    pub fn update_node(
        &self,
        node: &NodeRef,
        change: impl FnOnce(&mut NodeSpec),
    ) -> Result<(), Fault> {
        self.change_swarm(async |docker| docker.update_node(node, change).await)
    }

    pub fn demote(&self, node: &NodeRef) -> Result<(), Fault> {
        let snapshot = self.last_snapshot();
        let mut leaders = snapshot.engines().filter_map(|(_, engine)| engine.leader());
        if leaders.any(|leader| leader.id == node.id) {
            *locked(&self.handing_over) = Some((node.name.clone(), Instant::now()));
        }
        self.change_swarm(async |docker| docker.demote(node).await)
    }

    pub async fn unless_interrupted<T>(
        &self,
        work: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        tokio::select! {
            outcome = work => outcome,
            () = self.interrupt.raised() => {
                Err(Cause::Interrupted.problem("interrupted", hint!("go on: {}", swarmctl!("resume"))).uncertain())
            }
        }
    }
}

impl Store for Fleet {
    fn turn(&self) -> impl Sized {
        locked(&self.writer)
    }

    fn read(&self) -> Result<Stored, Fault> {
        self.on_manager(Docker::read_ledger)
    }

    fn write(&self, stored: &Stored) -> Result<(), Fault> {
        self.on_manager(async |docker| docker.write_ledger(stored).await)
    }
}
