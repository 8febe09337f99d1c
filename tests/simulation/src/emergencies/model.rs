//! Everything that outlives a swarmctl process, and the trouble that each seed brings.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::LazyLock;

use fastrand::Rng;
use swarmctl_core::cluster::Role;
use swarmctl_core::config::{self, Config};
use swarmctl_core::plan::record::Operation;
use swarmctl_core::problem::Fault;
use swarmctl_core::run::lock::Stored;

use super::checker::Checker;
use super::database::Database;
use super::process::Memory;
use super::truth::{Host, Log, Record, Truth};
use crate::harness::process::SHORTEST_SLEEP;
use crate::harness::violation::uphold;
use crate::harness::{CLUSTER, Harness, Simulation, fault, holder_of, labels_of, renew_lease};

/// The value of `failover.after`.
pub const THRESHOLD: i64 = 10_000;

/// From this seed on, the hosts that come back by themselves do so just before `dr` starts.
pub const FIRST_WITH_LATE_RETURNS: u64 = 10_000;

/// From this seed on, the faults are those of `ailments`, and there may be one or two managers.
pub const FIRST_WITH_AILMENTS: u64 = 10_500;

#[derive(Clone, Copy, Debug)]
pub enum Failure {
    Off,
    /// The host is off, and no power command brings it back.
    Broken,
    CutOff,
    DockerStopped,
    DamagedLog,
    /// Only the operator cannot reach the host.
    Hidden,
    Destroyed,
}

/// A recovery's record, with the number of its writing.
pub type Note = (u32, Operation);

pub struct Backup {
    pub node: String,
    pub id: Option<u32>,
    pub log: Rc<Log>,
}

pub struct Model {
    pub harness: Harness,
    pub rng: Rng,
    pub config: Rc<Config>,
    pub truth: Truth,
    pub checker: Checker,
    /// The keys that both machines trust, and those that CI does.
    pub pins: BTreeMap<String, Vec<u32>>,
    pub published: BTreeMap<String, Vec<u32>>,
    /// The recovery note that each host or machine holds.
    pub notes: BTreeMap<String, Note>,
    /// The last operation in each machine's journal.
    pub journals: BTreeMap<String, Operation>,
    pub copies: BTreeMap<(String, String), Backup>,
    pub backup: Backup,
    /// Each new key and whether it is confirmed, by host and operation.
    pub new_keys: BTreeMap<(String, String), (u32, bool)>,
    /// Each is the number of looks that pass before a second operator comes, or a host fails.
    pub rivals: Vec<usize>,
    pub failures: Vec<usize>,
    /// The hosts that come back by themselves do so just before `dr` starts.
    pub has_late_returns: bool,
}

static TEMPLATE: LazyLock<Config> = LazyLock::new(|| {
    toml::from_str(&format!(
        "version = 1
        nodes.template.role = 'worker'
        cluster = {{ id = '{CLUSTER}' }}
        provisioner = {{ describe = [], destroy = [], create = [] }}
        new_server.host_keys = []
        power = {{ on = [], off = [], status = [] }}
        publishers = [{{ command = ['publish'] }}]
        backup.recipients = ['key']
        failover.after = '{THRESHOLD}ms'
        timeouts = {{ steady = '1s', lease = '5s', raft = '16s', tasks = '16s', join = '16s', \
         command = '8s', retry = '8s' }}"
    ))
    .unwrap()
});

fn config(managers: usize, stand_ins: usize) -> Config {
    let mut config = TEMPLATE.clone();
    let template = config.nodes.remove("template").unwrap();
    let managers = (1..=managers).map(|number| (format!("m{number}"), Role::Manager));
    let workers = ["w1", "w2"].map(String::from);
    config.cluster.stand_ins = workers[..stand_ins].to_vec();
    for (name, role) in managers.chain(workers.map(|name| (name, Role::Worker))) {
        config.nodes.insert(name, config::Node { role, ..template.clone() });
    }
    config
}

impl Model {
    /// A healthy swarm with the workers `w1` and `w2`, without a database or any fault.
    pub fn calm(managers: usize, stand_ins: usize) -> Self {
        Self::healthy(config(managers, stand_ins), None)
    }

    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        if seed >= FIRST_WITH_AILMENTS {
            let mut model = Self::calm(rng.choice([1, 2, 3, 3, 5]).unwrap(), rng.usize(..=1));
            let crashes = (0..rng.u8(..4)).map(|_| rng.usize(..12)).collect();
            model.harness = Harness::new(crashes, Some(6), if rng.u8(..3) == 0 { 5 } else { 0 });
            model.checker.has_only_ailments = true;
            return Self { rng, ..model };
        }
        let config = config(rng.choice([3, 3, 3, 5]).unwrap(), rng.usize(..=2));
        let home = (seed % 2 == 1).then(|| rng.choice(["m1", "m2", "m3", "w2", "w2"]).unwrap());
        let mut some = |counts: &[usize], span: usize| {
            (0..*rng.choice(counts).unwrap()).map(|_| rng.usize(..span)).collect()
        };
        let (crashes, rivals, failures) =
            (some(&[0, 1, 1, 2, 3], 70), some(&[0, 0, 1, 2], 60), some(&[0, 0, 0, 1], 100));
        let mut healthy = Self::healthy(config, home);
        healthy.truth.hosts.values_mut().for_each(|host| host.has_proxy = seed.is_multiple_of(3));
        Self {
            harness: Harness::new(crashes, Some(6), if rng.u8(..3) == 0 { 5 } else { 0 }),
            rng,
            rivals,
            failures,
            has_late_returns: seed >= FIRST_WITH_LATE_RETURNS,
            ..healthy
        }
    }

    fn healthy(config: Config, database_host: Option<&str>) -> Self {
        let (mut truth, mut log) = (Truth::default(), Log::default());
        for name in config.nodes.keys() {
            let (id, has_seat) = (truth.new_id(), config.is_manager(name));
            log.records.push(Record {
                id,
                name: name.clone(),
                wants_seat: has_seat,
                has_seat,
                labels: labels_of(name),
                ..Record::default()
            });
            let host = Host { server: id, key: id, node: Some(id), ..Host::default() };
            truth.hosts.insert(name.clone(), host);
        }
        if let Some(home) = database_host.and_then(|name| truth.hosts.get_mut(name)) {
            (home.has_rows, home.runs_database) = (true, true);
            log.database = Some(Database { node: home.node, ..Database::default() });
        }
        let log = Rc::new(log);
        truth.hosts.get_mut("m1").unwrap().log = Some(log.clone());
        truth.advance(0);
        truth.advance(5000);
        let pins: BTreeMap<_, _> =
            truth.hosts.iter().map(|(name, host)| (name.clone(), vec![host.key])).collect();
        let copied = if truth.hosts.contains_key("m2") { "m2" } else { "m1" };
        Self {
            harness: Harness::default(),
            rng: Rng::with_seed(0),
            backup: Backup { node: copied.into(), id: truth.hosts[copied].node, log },
            published: config.managers().map(|name| (name.clone(), pins[name].clone())).collect(),
            config: config.into(),
            truth,
            pins,
            rivals: Vec::new(),
            failures: Vec::new(),
            checker: Checker::default(),
            notes: BTreeMap::new(),
            journals: BTreeMap::new(),
            copies: BTreeMap::new(),
            new_keys: BTreeMap::new(),
            has_late_returns: false,
        }
    }

    pub fn holder(&self) -> Option<u32> {
        holder_of(&self.truth.ours()?.log.ledger)
    }

    /// Brings back now the hosts that would return later. Their election is then still under way.
    pub fn hasten_returns(&mut self) {
        let now = self.truth.now;
        self.truth
            .hosts
            .values_mut()
            .flat_map(|host| &mut host.returns_at)
            .for_each(|at| *at = now);
        self.pass(50);
        self.pass(50);
    }

    pub fn deploy(&mut self) {
        let id = self.truth.new_id();
        if self.truth.commit(|log| Ok(log.deploys.insert(id))).is_ok() {
            self.checker.committed.insert(id);
        }
    }

    /// Each kind of failure befalls hosts that are well, and some pass by themselves.
    pub fn strike(&mut self, name: &str, failure: Failure) {
        let returns_at = self.one_in(3).then(|| self.truth.now + self.rng.i64(3000..60_000));
        let is_well = self.truth.reachable(name).is_some_and(|host| self.truth.runs_swarm(host));
        let Some(host) = self.truth.hosts.get_mut(name).filter(|_| is_well) else { return };
        let what = match failure {
            Failure::Off => {
                (host.is_off, host.returns_at) = (true, returns_at);
                "is off"
            }
            Failure::Broken => {
                (host.is_off, host.is_broken, host.returns_at) = (true, true, returns_at);
                "is broken"
            }
            Failure::CutOff => {
                (host.is_cut_off, host.returns_at) = (true, returns_at);
                "is cut off"
            }
            Failure::DockerStopped => {
                host.is_docker_stopped = true;
                "has no Docker running"
            }
            Failure::DamagedLog => {
                host.is_damaged = true;
                "has a damaged log"
            }
            Failure::Hidden => {
                host.is_hidden = true;
                "is hidden from us"
            }
            Failure::Destroyed => {
                self.truth.hosts.remove(name);
                self.notes.remove(name);
                "is destroyed"
            }
        };
        self.checker.befell(&self.truth, name);
        self.count(format!("a host {what}"));
        self.note(format!("{name} {what}; returns at {returns_at:?}"));
        self.truth.advance(1);
    }

    pub fn strike_managers(&mut self, count: usize) {
        let mut names: Vec<_> = self.config.managers().cloned().collect();
        self.rng.shuffle(&mut names);
        let shared = self.rng.bool().then(|| self.any_failure());
        for name in names.iter().take(count) {
            let own = self.any_failure();
            self.strike(name, shared.unwrap_or(own));
        }
    }

    fn any_failure(&mut self) -> Failure {
        use Failure::{Broken, CutOff, DamagedLog, Destroyed, DockerStopped, Hidden, Off};
        let all = [Off, Broken, CutOff, DockerStopped, DamagedLog, Hidden, Destroyed, Destroyed];
        all[usize::from(self.rng.u8(..8))]
    }

    /// A manager or a stand-in fails while a command runs.
    pub fn strike_anyone(&mut self) {
        use Failure::{CutOff, Destroyed, DockerStopped, Off};
        let names: Vec<_> =
            self.config.managers().chain(&self.config.cluster.stand_ins).cloned().collect();
        let name = self.rng.choice(names).unwrap();
        let failure = self.rng.choice([Off, Off, CutOff, DockerStopped, Destroyed]).unwrap();
        self.strike(&name, failure);
    }
}

impl Simulation for Model {
    type Memory = Memory;

    fn harness(&mut self) -> &mut Harness {
        &mut self.harness
    }

    fn rng(&mut self) -> &mut Rng {
        &mut self.rng
    }

    fn config(&self) -> Rc<Config> {
        self.config.clone()
    }

    fn now(&self) -> i64 {
        self.truth.now
    }

    fn pass(&mut self, millis: i64) {
        self.truth.let_hosts_return();
        self.truth.advance(millis);
        if millis >= SHORTEST_SLEEP && self.harness.is_lease_kept(self.holder()) {
            let renew = |log: &mut Log| {
                renew_lease(Rc::make_mut(&mut log.ledger));
                Ok(())
            };
            self.truth.commit(renew).unwrap();
        }
        for host in std::mem::take(&mut self.truth.empty_starts) {
            self.note(format!("the database starts on an empty volume on {host}"));
            uphold(self.checker.started_empty(&self.truth, &host));
        }
        uphold(self.checker.watch(&self.truth));
    }

    fn ledger(&self) -> Result<&Stored, Fault> {
        Ok(&self.reach_cluster()?.log.ledger)
    }

    fn store_ledger(&mut self, _writer: u32, stored: Stored) -> Result<(), Fault> {
        let store = |log: &mut Log| {
            log.ledger = stored.into();
            Ok(())
        };
        self.truth.commit(store).map_err(fault)
    }
}
