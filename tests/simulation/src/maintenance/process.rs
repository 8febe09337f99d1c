//! One swarmctl process: the [`World`] that the real loop runs in.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::panic::resume_unwind;
use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};
use swarmctl_core::cluster::needs::Supplies;
use swarmctl_core::cluster::{HostStatus, Machine, Machines, Node, Snapshot};
use swarmctl_core::config::Config;
use swarmctl_core::plan::protocol::{
    Action, Crossing, Fact, Finding, Inquiry, LocalItem, PowerState, Presence,
};
use swarmctl_core::plan::record::{Goal, LocalKind, Operation, Run};
use swarmctl_core::problem::{Cause, Fault, Problem};
use swarmctl_core::run::lock::{Holder, Store, Stored};
use swarmctl_core::run::{Event, World};

use super::actions::kind;
use super::model::{Crash, Model, uphold};
use super::setup::Flaw;
use super::terraform::SavedPlan;
use super::truth::{NEWCOMER, VOLUME};
use super::{observed, operator};

/// Oversleeping is always possible, and keeps the number of polls down.
const SHORTEST_SLEEP: i64 = 1000;
const STALEST_LIST: i64 = 1500;

pub struct Process<'a> {
    pub model: &'a RefCell<Model>,
    pub config: Rc<Config>,
    pub pid: u32,
    pub machine: String,
    /// Terraform's, as last read.
    pins: BTreeMap<String, u32>,
    pub plans: BTreeMap<String, SavedPlan>,
    pub looked_at: i64,
    /// Its record, as last reported with a finished job.
    pub finished: Option<Operation>,
    last_list: Vec<Node>,
    snapshots: usize,
    is_interrupted: Cell<bool>,
}

pub fn problem(cause: Cause, message: &str) -> Problem {
    cause.problem(message, "try again")
}

impl<'a> Process<'a> {
    pub fn new(model: &'a RefCell<Model>, pid: u32, machine: String) -> Self {
        Self {
            model,
            config: model.borrow().config.clone(),
            pid,
            machine,
            pins: BTreeMap::new(),
            plans: BTreeMap::new(),
            looked_at: i64::MIN / 2,
            finished: None,
            last_list: Vec::new(),
            snapshots: 0,
            is_interrupted: Cell::new(false),
        }
    }

    /// Here the process may be killed, or get a Ctrl-C.
    pub fn crash_point(&self, model: &mut Model, when: &'static str, what: &'static str) {
        match model.setup.crashes.first_mut() {
            None => return,
            Some(left @ 1..) => return *left -= 1,
            Some(_) => model.setup.crashes.remove(0),
        };
        if model.setup.noise > 0 && model.one_in(3) {
            model.count("fault", "interrupt");
            return self.is_interrupted.set(true);
        }
        model.count(when, what);
        if std::mem::take(&mut model.setup.has_death_in_crash) {
            let prefers_target = model.one_in(2);
            model.strike(prefers_target);
        }
        resume_unwind(Box::new(Crash));
    }

    /// A second operator runs a whole command, while this process is live or `is_suspended`.
    fn meet_rival(&self, is_suspended: bool) {
        let mut model = self.model.borrow_mut();
        let calls = model.calls;
        if model.setup.rival.take_if(|at| *at <= calls).is_none() {
            return;
        }
        model.count(
            "rival",
            if is_suspended { "of a suspended holder" } else { "of a live holder" },
        );
        let keepers = model.keepers.clone();
        model.keepers.retain(|_| !is_suspended);
        drop(model);
        operator::intrude(self.model);
        self.model.borrow_mut().keepers = keepers;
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
        let keepers = std::mem::take(&mut model.keepers);
        drop(model);
        operator::take_over(self.model);
        let mut model = self.model.borrow_mut();
        model.keepers = keepers;
        model.note(format!("process {} wakes", self.pid));
    }

    pub fn pins<'m>(&'m self, model: &'m Model) -> &'m BTreeMap<String, u32> {
        if model.setup.habits.is_some() { &model.ssh_files[&self.machine].pins } else { &self.pins }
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
            _ => Err(problem(Cause::Docker, "cannot reach the host").transient()),
        }
    }
}

pub fn reach_leader(model: &Model) -> Result<(), Fault> {
    let fault = || problem(Cause::Docker, "the swarm does not have a leader").transient();
    model.swarm.is_writable().then_some(()).ok_or_else(fault)
}

pub fn reach_github(model: &Model) -> Result<(), Fault> {
    let fault = || problem(Cause::Github, "GitHub is down").transient();
    (model.github_returns_at <= model.swarm.now).then_some(()).ok_or_else(fault)
}

/// The request or its reply may be lost, and the caller cannot tell which.
pub fn unreliably(
    model: &mut Model,
    call: impl FnOnce(&mut Model) -> Result<(), Fault>,
) -> Result<(), Fault> {
    if !model.is_noisy() {
        return call(model);
    }
    if model.one_in(2) {
        model.count("fault", "lost request");
    } else {
        call(model)?;
        model.count("fault", "lost reply");
    }
    Err(problem(Cause::Docker, "the connection was lost").uncertain())
}

impl Store for Process<'_> {
    fn read(&self) -> Result<Stored, Fault> {
        let model = &mut *self.model.borrow_mut();
        model.call();
        reach_leader(model)?;
        if model.is_noisy() && model.one_in(3) {
            model.count("fault", "stale ledger");
            return Ok(model.stored_before.clone());
        }
        Ok(model.stored.clone())
    }

    fn write(&self, stored: &Stored) -> Result<(), Fault> {
        self.meet_rival(true);
        let model = &mut *self.model.borrow_mut();
        model.call();
        self.crash_point(model, "crash before", "ledger write");
        let outcome = unreliably(model, |model| {
            reach_leader(model)?;
            if stored.version != model.stored.version {
                return Err(problem(Cause::Docker, "update out of sequence").transient());
            }
            if let Some(holder) = model.holder().filter(|holder| *holder != self.pid) {
                uphold(model.checker.takeover(model.keepers.contains(&holder)));
                model.count("lock", "taken over");
            }
            let version = Some(stored.version.unwrap_or(0) + 1);
            let next = Stored { version, ledger: stored.ledger.clone() };
            model.stored_before = std::mem::replace(&mut model.stored, next);
            Ok(())
        });
        self.crash_point(model, "crash after", "ledger write");
        outcome
    }
}

impl World for Process<'_> {
    fn now(&self) -> Timestamp {
        observed::timestamp(self.model.borrow().swarm.now)
    }

    fn sleep(&mut self, duration: SignedDuration) {
        let model = &mut *self.model.borrow_mut();
        model.call();
        model.pass(i64::try_from(duration.as_millis()).unwrap().max(SHORTEST_SLEEP));
    }

    fn is_interrupted(&self) -> bool {
        self.is_interrupted.get()
    }

    fn is_gone(&self, holder: &Holder) -> bool {
        holder.machine == self.machine && !self.model.borrow().running.contains(&holder.pid)
    }

    fn keep_lease(&mut self, holder: Option<&Holder>) {
        let keepers = &mut self.model.borrow_mut().keepers;
        keepers.retain(|pid| *pid != self.pid);
        keepers.extend(holder.map(|holder| holder.pid));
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
        model.call();
        model.pass(50);
        let list = observed::nodes(&model.swarm);
        let config = &self.config;
        let matters = |name: &&String| operation.watches(config, name);
        let mut hosts = BTreeMap::new();
        for name in config.nodes.keys().filter(matters) {
            let is_stale = model.swarm.now - self.looked_at < STALEST_LIST
                && model.is_noisy()
                && self.last_list != list;
            if is_stale {
                model.count("fault", "stale node list");
            }
            let list = if is_stale { &self.last_list } else { &list };
            let status = match self.has_way_to(model, name) {
                true => observed::host(&model.swarm, name, self.pin(model, name).as_ref(), list),
                false => HostStatus::Unreachable("nothing is at that address".into()),
            };
            hosts.insert(name.clone(), status);
        }
        (self.looked_at, self.last_list) = (model.swarm.now, list);
        self.snapshots += 1;
        let mut snapshot = Snapshot { now: observed::timestamp(model.swarm.now), hosts };
        if let Some(distort) = model.setup.distortion {
            distort(&mut snapshot, self.snapshots);
        }
        snapshot
    }

    fn look(&mut self, inquiry: &Inquiry) -> Result<Finding, Fault> {
        let model = &mut *self.model.borrow_mut();
        model.call();
        if model.is_noisy() {
            return Err(problem(Cause::Docker, "the connection was lost").transient());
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
                Finding::Workloads(observed::workloads(&model.swarm))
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
                Finding::LocalData(
                    container.into_iter().chain(host.data.iter().map(volume)).collect(),
                )
            }
            Inquiry::Supplies(query) => {
                let ask = |name: &String| match self.reach(model, name) {
                    Ok(_) => Ok(Supplies::default()),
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
            Inquiry::Crossings { .. } => {
                let (network, peer) = ("ingress".into(), "a peer".into());
                Finding::Crossings(vec![Crossing { network, peer, is_answered: true }])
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
            Inquiry::Secret | Inquiry::VerifyWorkflow => {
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
        self.pins = machines.iter().filter_map(pin).collect();
    }

    fn act(&mut self, action: &Action, expires_at: Timestamp) -> Result<(), Fault> {
        self.sleep_before_call(action);
        if self.now() >= expires_at {
            self.model.borrow_mut().count("late call", kind(action));
            return Err(problem(Cause::Timeout, "the call came too late").transient());
        }
        self.perform(action)
    }

    fn confirm(&mut self) -> Result<(), Problem> {
        Ok(())
    }

    fn report(&mut self, operation: &Operation, event: Event) {
        if matches!(event, Event::Finished | Event::Recorded(Fact::Finished | Fact::Aborted, _)) {
            self.finished = Some(operation.clone());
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
        habit.into_iter().for_each(|habit| self.model.borrow_mut().count("new server", habit));
        let text = match event {
            Event::Failed(_, problem) => format!("failed: {}", problem.message),
            Event::Recorded(fact, node) => fact.describe(node),
            _ => return,
        };
        self.model.borrow_mut().note(text);
    }
}
