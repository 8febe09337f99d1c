//! One swarmctl process: the [`World`] that the real loop runs in.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use swarmctl_core::cluster::{HostStatus, Machine, Machines, Node, Snapshot};
use swarmctl_core::plan::protocol::{
    Action, Fact, Finding, Inquiry, LocalItem, PowerState, Presence,
};
use swarmctl_core::plan::record::{Goal, LocalKind, Operation, Run};
use swarmctl_core::problem::{Cause, Fault, Problem};
use swarmctl_core::run::lock::Holder;
use swarmctl_core::run::{Event, World};

use super::actions::kind;
use super::model::Model;
use super::setup::Flaw;
use super::store::{ROWS, STORE};
use super::terraform::SavedPlan;
use super::truth::{NEWCOMER, VOLUME};
use super::{observed, operator};
use crate::harness::{self, Simulation, fault, problem, timestamp};

const STALEST_LIST: i64 = 1500;

pub type Process<'a> = harness::process::Process<'a, Model>;

pub struct Memory {
    /// The host keys that it last read from Terraform.
    pins: BTreeMap<String, u32>,
    pub plans: BTreeMap<String, SavedPlan>,
    pub looked_at: i64,
    pub saw_tasks_at: i64,
    /// Its record, as last reported with a finished job.
    pub finished: Option<Operation>,
    last_list: Vec<Node>,
    snapshots: usize,
}

impl Default for Memory {
    fn default() -> Self {
        Self {
            pins: BTreeMap::new(),
            plans: BTreeMap::new(),
            looked_at: i64::MIN / 2,
            saw_tasks_at: 0,
            finished: None,
            last_list: Vec::new(),
            snapshots: 0,
        }
    }
}

impl Process<'_> {
    /// A second operator runs a whole command, while this process is live or `is_suspended`.
    pub fn meet_rival(&self, is_suspended: bool) {
        let mut model = self.model.borrow_mut();
        let calls = model.calls;
        if model.setup.rival.take_if(|at| *at <= calls).is_none() {
            return;
        }
        let holder = if is_suspended { "suspended" } else { "live" };
        model.note_and_count(&format!("a rival of a {holder} holder"));
        let keepers = model.harness.keepers.clone();
        model.harness.keepers.retain(|_| !is_suspended);
        drop(model);
        operator::intrude(self.model);
        self.model.borrow_mut().harness.keepers = keepers;
    }

    /// The process may be suspended between its intent and its call, while others carry on.
    fn sleep_before_call(&self, action: &Action) {
        let mut model = self.model.borrow_mut();
        match &mut model.setup.suspension {
            None => return,
            Some(left @ 1..) => return *left -= 1,
            Some(_) => model.setup.suspension = None,
        }
        model.note(format!("process {} is suspended before: {action}", self.pid));
        let keepers = std::mem::take(&mut model.harness.keepers);
        drop(model);
        operator::take_over(self.model);
        let mut model = self.model.borrow_mut();
        model.harness.keepers = keepers;
        model.note(format!("process {} wakes", self.pid));
    }

    pub fn pins<'m>(&'m self, model: &'m Model) -> &'m BTreeMap<String, u32> {
        if model.setup.habits.is_some() {
            &model.ssh_files[&self.machine].pins
        } else {
            &self.memory.pins
        }
    }

    /// Of the node's pins, the one that it presents, if any.
    fn pin(&self, model: &Model, name: &str) -> Option<u32> {
        let second = model.ssh_files[&self.machine].more_pins.get(name).copied();
        let presented = model.swarm.hosts.get(name).map(|host| host.key);
        second.filter(|_| second == presented).or(self.pins(model).get(name).copied())
    }

    pub fn reach(&self, model: &Model, name: &str) -> Result<(), Fault> {
        match model.swarm.host_up(name).filter(|_| self.has_way_to(model, name)) {
            Some(host) if self.pin(model, name) == Some(host.key) => Ok(()),
            _ => Err(fault("cannot reach the host")),
        }
    }
}

pub fn reach_leader(model: &Model) -> Result<(), Fault> {
    model.swarm.is_writable().then_some(()).ok_or_else(|| fault("the swarm does not have a leader"))
}

pub fn reach_github(model: &Model) -> Result<(), Fault> {
    let fault = || problem(Cause::Github, "GitHub is down").transient();
    (model.github_returns_at <= model.swarm.now).then_some(()).ok_or_else(fault)
}

impl World for Process<'_> {
    fn now(&self) -> Timestamp {
        timestamp(self.model.borrow().swarm.now)
    }

    fn sleep(&mut self, duration: SignedDuration) {
        self.oversleep(duration);
    }

    fn is_interrupted(&self) -> bool {
        self.has_interrupt.get()
    }

    fn is_gone(&self, holder: &Holder) -> bool {
        self.knows_as_ended(holder)
    }

    fn keep_lease(&mut self, holder: Option<&Holder>) {
        self.set_lease_keeper(holder);
    }

    fn save_recovery(&mut self, _operation: &Operation) -> Result<(), Fault> {
        unreachable!("every simulated goal holds the lock")
    }

    fn last_operation(&self, _is_wanted: fn(Goal) -> bool) -> Option<Operation> {
        None
    }

    /// Half of the operators are at a terminal.
    fn ask(&mut self, _question: &str) -> Option<String> {
        self.model.borrow().console().filter(|_| self.pid.is_multiple_of(2))
    }

    fn observe(&mut self, operation: &Operation) -> Snapshot {
        self.meet_rival(false);
        let model = &mut *self.model.borrow_mut();
        model.on_call();
        model.pass(50);
        let list = observed::nodes(&model.swarm);
        let config = &self.config;
        let matters = |name: &&String| operation.watches(config, name);
        let mut hosts = BTreeMap::new();
        for name in config.nodes.keys().filter(matters) {
            let is_stale = model.swarm.now - self.memory.looked_at < STALEST_LIST
                && model.is_noisy()
                && self.memory.last_list != list;
            if is_stale {
                model.note_and_count("a stale node list");
            }
            let list = if is_stale { &self.memory.last_list } else { &list };
            let status = match self.has_way_to(model, name) {
                true => observed::host(&model.swarm, name, self.pin(model, name).as_ref(), list),
                false => HostStatus::Unreachable("nothing is at that address".into()),
            };
            hosts.insert(name.clone(), status);
        }
        (self.memory.looked_at, self.memory.last_list) = (model.swarm.now, list);
        self.memory.snapshots += 1;
        let mut snapshot = Snapshot { now: timestamp(model.swarm.now), hosts };
        if let Some(distort) = model.setup.distortion {
            distort(&mut snapshot, self.memory.snapshots);
        }
        snapshot
    }

    fn look(&mut self, inquiry: &Inquiry) -> Result<Finding, Fault> {
        let model = &mut *self.model.borrow_mut();
        model.on_call();
        if model.is_noisy() {
            return Err(fault("the connection was lost"));
        }
        Ok(match inquiry {
            Inquiry::Machines => {
                let machines =
                    model.swarm.state.keys().map(|name| (name.clone(), model.machine(name)));
                Finding::Machines(machines.collect())
            }
            Inquiry::Plan { node, to_replace, join_via, .. } => {
                Finding::Plan(self.plan(model, node, *to_replace, join_via.is_some()).into())
            }
            Inquiry::Workloads => {
                reach_leader(model)?;
                self.memory.saw_tasks_at = model.swarm.now;
                Finding::Workloads(model.with_needs(observed::workloads(&model.swarm)))
            }
            Inquiry::Health(_) => model.health()?,
            Inquiry::PlainContainers(name) => self.plain_containers(model, name)?,
            Inquiry::BalancerCommands => Finding::Problems(Vec::new()),
            Inquiry::Address(name) => {
                Finding::Names(vec![model.swarm.state[name].address.to_string()])
            }
            Inquiry::Swarm => {
                reach_leader(model)?;
                Finding::Swarm(Default::default())
            }
            Inquiry::FormerVersion(_) => Finding::FormerVersion(None),
            Inquiry::LocalData(name) => {
                self.reach(model, name)?;
                let volume = |_| LocalItem {
                    users: vec![observed::DATABASE.into()],
                    ..LocalItem::new(LocalKind::Volume, VOLUME)
                };
                let host = &model.swarm.hosts[name];
                let container =
                    host.has_container.then(|| LocalItem::new(LocalKind::Container, VOLUME));
                let rows =
                    model.swarm.store.iter().filter(|it| it.homes.contains(name)).map(|_| {
                        LocalItem {
                            users: vec![STORE.into()],
                            ..LocalItem::new(LocalKind::Volume, ROWS)
                        }
                    });
                let volumes = host.data.iter().map(volume).chain(rows);
                Finding::LocalData(container.into_iter().chain(volumes).collect())
            }
            Inquiry::Supplies(query) => {
                let ask = |name: &String| match self.reach(model, name) {
                    Ok(_) => Ok(model.supplies(name)),
                    Err(fault) => Err(fault.problem.message),
                };
                Finding::Supplies(
                    query.hosts.iter().cloned().zip(query.hosts.iter().map(ask)).collect(),
                )
            }
            Inquiry::Networks(name) => {
                self.reach(model, name)?;
                Finding::Networks(Default::default())
            }
            Inquiry::Presence { node, operation, .. } => {
                self.reach(model, node)?;
                let host = &model.swarm.hosts[node];
                Finding::Presence(match (host.data, &host.restored) {
                    (None, _) => Presence::Absent,
                    (_, Some((by, _))) if by == operation => Presence::Restored,
                    _ => Presence::Other,
                })
            }
            Inquiry::Digest { node, .. } => {
                self.reach(model, node)?;
                Finding::Digest(format!("{:?}", model.swarm.hosts[node].data))
            }
            Inquiry::Landing { node, .. } => {
                self.reach(model, node)?;
                let copies = model.swarm.hosts[node].data.iter();
                Finding::Names(copies.map(|_| VOLUME.into()).collect())
            }
            Inquiry::Readiness { node, via, has_joined } => {
                self.reach(model, node).and(self.reach(model, via))?;
                let flaw = model.setup.flaw.filter(|flaw| *has_joined || *flaw == Flaw::Always);
                model.swarm.has_newcomer_passed |=
                    node == NEWCOMER && *has_joined && flaw.is_none();
                let failure = |_| ("ports", problem(Cause::Docker, "a port is closed"));
                Finding::Readiness(flaw.into_iter().map(failure).collect())
            }
            Inquiry::Power(name) => Finding::Power(match model.swarm.hosts.get(name) {
                None => PowerState::Absent,
                Some(host) if host.is_off => PowerState::Off,
                Some(_) => PowerState::On,
            }),
            Inquiry::Secret | Inquiry::VerifyWorkflow | Inquiry::Publishers => {
                reach_github(model)?;
                Finding::Problems(Vec::new())
            }
            Inquiry::UnfinishedDeploys | Inquiry::DeploysSince(_) => {
                reach_github(model)?;
                Finding::Runs(Vec::new())
            }
            Inquiry::VerificationRuns => {
                reach_github(model)?;
                let runs = model.runs.iter().zip(1..).map(|(ends_at, id)| Run {
                    id,
                    status: if *ends_at <= model.swarm.now { "completed" } else { "queued" }.into(),
                    conclusion: Some("success".into()),
                    ..Run::default()
                });
                Finding::Runs(runs.collect())
            }
            other => self.look_at_server(model, other)?,
        })
    }

    fn trust(&mut self, machines: &Machines) {
        let pin = |(name, machine): (&String, &Machine)| {
            Some((name.clone(), machine.fingerprint()?.parse().ok()?))
        };
        self.memory.pins = machines.iter().filter_map(pin).collect();
    }

    fn act(&mut self, action: &Action, expires_at: Timestamp) -> Result<(), Fault> {
        self.sleep_before_call(action);
        if self.now() >= expires_at {
            self.model.borrow_mut().note_and_count(&format!("too late for {}", kind(action)));
            return Err(problem(Cause::Timeout, "the call came too late").transient());
        }
        self.perform(action)
    }

    fn confirm(&mut self) -> Result<(), Problem> {
        Ok(())
    }

    fn report(&mut self, operation: &Operation, event: Event) {
        if matches!(event, Event::Finished | Event::Recorded(Fact::Finished | Fact::Aborted, _)) {
            self.memory.finished = Some(operation.clone());
        }
        let ties = operation.ties.values().flat_map(|tie| tie.constraints.clone());
        let moves =
            operation.proposals().filter_map(|job| Some((job, job.forecast.relocation.as_ref()?)));
        let pins = moves
            .flat_map(|(job, it)| [&job.node, &it.to].map(|it| format!("{}{it}", observed::PIN)));
        self.model.borrow_mut().announced.extend(ties.chain(pins));
        let habit = match event {
            Event::Recorded(Fact::Joined { as_manager: true, .. }, _) => Some("joins as a manager"),
            Event::Recorded(Fact::Joined { .. }, _) => Some("joins as a worker"),
            Event::Recorded(Fact::NewServerFailed { .. }, _) => {
                Some("is made again after it has joined")
            }
            _ => None,
        };
        if let Some(habit) = habit {
            self.model.borrow_mut().note_and_count(&format!("a new server {habit}"));
        }
        self.trace(event);
    }
}
