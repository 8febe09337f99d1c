//! Everything that outlives a swarmctl process, and the trouble that each seed brings.

use std::collections::BTreeMap;
use std::panic::resume_unwind;
use std::rc::Rc;

use fastrand::Rng;
use swarmctl_core::config::Config;
use swarmctl_core::plan::record::Operation;

use super::checker::Checker;
use super::database::Database;
use super::observed::CLUSTER;
use super::truth::{Host, Log, Record, Truth};

/// `failover.after`.
pub const THRESHOLD: i64 = 10_000;

/// The payloads that end a process from within a call.
pub struct Crash;
pub struct Violation(pub String);

pub type Tally = BTreeMap<String, usize>;

/// A recovery's record, with the number of its writing.
pub type Note = (u32, Operation);

pub struct Backup {
    pub node: String,
    pub id: Option<u32>,
    pub log: Rc<Log>,
}

pub struct Model {
    pub rng: Rng,
    pub config: Rc<Config>,
    pub truth: Truth,
    pub checker: Checker,
    /// The keys that both machines trust, and those that CI does.
    pub pins: BTreeMap<String, Vec<u32>>,
    pub published: BTreeMap<String, Vec<u32>>,
    /// By host or machine.
    pub notes: BTreeMap<String, Note>,
    /// By machine.
    pub journals: BTreeMap<String, Operation>,
    pub copies: BTreeMap<(String, String), Backup>,
    pub backup: Backup,
    /// By host and operation: the new key, and whether it is confirmed.
    pub new_keys: BTreeMap<(String, String), (u32, bool)>,
    /// Each is the number of crash points that pass before a crash.
    pub crashes: Vec<usize>,
    /// Each is the number of looks that pass before a second operator comes, or a host fails.
    pub rivals: Vec<usize>,
    pub failures: Vec<usize>,
    /// The percentage of changes whose request or reply is lost.
    pub noise: u8,
    /// The hosts that come back by themselves do so just before `dr` starts.
    pub has_late_returns: bool,
    pub last_pid: u32,
    pub running: Vec<u32>,
    /// The processes whose lease keeper is running.
    pub keepers: Vec<u32>,
    pub trace: Vec<(i64, String)>,
    pub tally: Tally,
}

pub fn uphold(verdict: Result<(), String>) {
    if let Err(why) = verdict {
        resume_unwind(Box::new(Violation(why)));
    }
}

fn config(managers: &[String], stand_ins: &[&str]) -> Config {
    let roles = managers
        .iter()
        .map(|name| (name.as_str(), "manager"))
        .chain([("w1", "worker"), ("w2", "worker")]);
    let nodes: String =
        roles.map(|(name, role)| format!("nodes.{name}.role = '{role}'\n")).collect();
    toml::from_str(&format!(
        "version = 1
        {nodes}
        cluster = {{ id = '{CLUSTER}', stand_ins = {stand_ins:?} }}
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
}

impl Model {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let managers: Vec<_> =
            (1..=rng.choice([3, 3, 3, 5]).unwrap()).map(|n| format!("m{n}")).collect();
        let config = config(&managers, &["w1", "w2"][..rng.usize(..=2)]);
        let (mut truth, mut log) = (Truth::default(), Log::default());
        for name in config.nodes.keys() {
            let (id, has_seat) = (truth.new_id(), managers.contains(name));
            let labels = [("rack".to_owned(), name.clone())].into();
            log.records.push(Record {
                id,
                name: name.clone(),
                wants_seat: has_seat,
                has_seat,
                labels,
                ..Record::default()
            });
            let host = Host { server: id, key: id, node: Some(id), ..Host::default() };
            truth.hosts.insert(name.clone(), host);
        }
        if seed % 2 == 1 {
            let home = truth.hosts.get_mut(rng.choice(["m1", "m2", "m3", "w2", "w2"]).unwrap());
            let home = home.unwrap();
            (home.has_rows, home.runs_database) = (true, true);
            log.database = Some(Database { node: home.node, ..Database::default() });
        }
        let log = Rc::new(log);
        truth.hosts.get_mut("m1").unwrap().log = Some(log.clone());
        truth.advance(0);
        truth.advance(5000);
        let pins: BTreeMap<_, _> =
            truth.hosts.iter().map(|(name, host)| (name.clone(), vec![host.key])).collect();
        let mut some = |counts: &[usize], span: usize| {
            (0..*rng.choice(counts).unwrap()).map(|_| rng.usize(..span)).collect()
        };
        let (crashes, rivals, failures) =
            (some(&[0, 1, 1, 2, 3], 70), some(&[0, 0, 1, 2], 60), some(&[0, 0, 0, 1], 100));
        Self {
            noise: if rng.u8(..3) == 0 { 5 } else { 0 },
            backup: Backup { node: "m2".into(), id: truth.hosts["m2"].node, log },
            published: pins
                .clone()
                .into_iter()
                .filter(|(name, _)| managers.contains(name))
                .collect(),
            config: config.into(),
            rng,
            truth,
            pins,
            crashes,
            rivals,
            failures,
            checker: Checker::default(),
            notes: BTreeMap::new(),
            journals: BTreeMap::new(),
            copies: BTreeMap::new(),
            new_keys: BTreeMap::new(),
            has_late_returns: seed >= 10_000,
            last_pid: 0,
            running: Vec::new(),
            keepers: Vec::new(),
            trace: Vec::new(),
            tally: Tally::new(),
        }
    }

    pub fn note(&mut self, text: String) {
        self.trace.push((self.truth.now, text));
    }

    pub fn count(&mut self, what: impl Into<String>) {
        *self.tally.entry(what.into()).or_default() += 1;
    }

    pub fn one_in(&mut self, n: u8) -> bool {
        self.rng.u8(..n) == 0
    }

    pub fn holder(&self) -> Option<u32> {
        self.truth.ours()?.log.ledger.ledger.holder.as_ref().map(|holder| holder.pid)
    }

    /// Lets time pass, in which hosts return and a live holder renews its lease.
    pub fn pass(&mut self, millis: i64) {
        self.truth.let_hosts_return();
        self.truth.advance(millis);
        if millis >= 1000 && self.holder().is_some_and(|pid| self.keepers.contains(&pid)) {
            let renew = |log: &mut Log| {
                let version = &mut Rc::make_mut(&mut log.ledger).version;
                *version = version.map(|it| it + 1);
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

    /// The election is still under way afterwards.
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
    pub fn strike(&mut self, name: &str, kind: u8) {
        let returns_at = self.one_in(3).then(|| self.truth.now + self.rng.i64(3000..60_000));
        let is_well = self.truth.reachable(name).is_some_and(|host| self.truth.runs_swarm(host));
        let Some(host) = self.truth.hosts.get_mut(name).filter(|_| is_well) else { return };
        let what = match kind {
            0 => {
                (host.is_off, host.returns_at) = (true, returns_at);
                "is off"
            }
            1 => {
                (host.is_off, host.is_broken, host.returns_at) = (true, true, returns_at);
                "is broken"
            }
            2 => {
                (host.is_cut_off, host.returns_at) = (true, returns_at);
                "is cut off"
            }
            3 => {
                host.is_docker_stopped = true;
                "has no Docker running"
            }
            4 => {
                host.is_damaged = true;
                "has a damaged log"
            }
            5 => {
                host.is_hidden = true;
                "is hidden from us"
            }
            _ => {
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
        let shared = self.rng.bool().then(|| self.rng.u8(..8));
        for name in names.iter().take(count) {
            let kind = shared.unwrap_or(self.rng.u8(..8));
            self.strike(name, kind);
        }
    }
}
