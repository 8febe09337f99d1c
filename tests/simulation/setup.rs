//! The cluster, the job and the faults of one run.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use fastrand::Rng;

use super::sight::CLUSTER;
use super::truth::WORKER;
use crate::cluster::Snapshot;
use crate::config::Config;

const SIZES: [usize; 3] = [1, 3, 5];

/// Falsifies the snapshot with the given number.
pub type Distortion = fn(&mut Snapshot, usize);

#[derive(Clone, Debug)]
pub struct Setup {
    pub seed: u64,
    pub managers: usize,
    pub has_stand_in: bool,
    pub joins_over_ssh: bool,
    pub targets: Vec<String>,
    pub is_target_dead: bool,
    pub aborts: bool,
    pub delay: RangeInclusive<i64>,
    /// Each is the number of crash points that pass before a crash.
    pub crashes: Vec<usize>,
    /// The calls at which a host dies.
    pub deaths: Vec<usize>,
    /// The call at which a second operator turns up.
    pub rival: Option<usize>,
    /// The percentage of calls that fail, lose their reply or read stale data.
    pub noise: u8,
    pub hangs: u32,
    pub failed_applies: u32,
    pub wrong_keys: u32,
    /// How long GitHub is down from the first apply on.
    pub github_outage: i64,
    pub distortion: Option<Distortion>,
}

fn names(managers: usize) -> Vec<String> {
    (1..=managers).map(|index| format!("m{index}")).collect()
}

impl Setup {
    /// Replaces the leader of three, with a stand-in and no faults.
    pub fn calm(seed: u64) -> Self {
        Self {
            seed,
            managers: 3,
            has_stand_in: true,
            joins_over_ssh: false,
            targets: names(1),
            is_target_dead: false,
            aborts: false,
            delay: 0..=1500,
            crashes: Vec::new(),
            deaths: Vec::new(),
            rival: None,
            noise: 0,
            hangs: 0,
            failed_applies: 0,
            wrong_keys: 0,
            github_outage: 0,
            distortion: None,
        }
    }

    pub fn random(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(!seed);
        let mut one_in = |n: u8| rng.u8(..n) == 0;
        let rng = &mut Rng::with_seed(seed.rotate_left(32));
        let managers = rng.choice([1, 3, 3, 3, 5]).unwrap();
        let is_all = one_in(25);
        let targets =
            if is_all { names(managers) } else { vec![format!("m{}", rng.usize(1..=managers))] };
        let span = 70 * targets.len();
        let crashes = rng.choice([0, 1, 1, 2, 3]).unwrap();
        let deaths = rng.choice([0, 0, 0, 0, 0, 1, 1, 2]).unwrap();
        Self {
            managers,
            has_stand_in: if managers == 1 { !one_in(8) } else { one_in(2) },
            joins_over_ssh: one_in(2),
            targets,
            is_target_dead: managers > 1 && !is_all && one_in(6),
            aborts: one_in(4),
            delay: if one_in(8) { 0..=5000 } else { 0..=800 },
            crashes: (0..crashes).map(|_| rng.usize(..span)).collect(),
            deaths: (0..deaths).map(|_| rng.usize(..2 * span)).collect(),
            rival: one_in(8).then(|| rng.usize(..2 * span)),
            noise: if one_in(3) { 6 } else { 0 },
            hangs: one_in(15).into(),
            failed_applies: one_in(6).into(),
            wrong_keys: one_in(20).into(),
            github_outage: if one_in(10) { rng.i64(5000..60_000) } else { 0 },
            ..Self::calm(seed)
        }
    }

    pub fn manager_names(&self) -> Vec<String> {
        names(self.managers)
    }

    pub fn config(&self) -> &'static Config {
        static CONFIGS: LazyLock<BTreeMap<(usize, bool, bool), Config>> = LazyLock::new(|| {
            let flags = [(false, false), (false, true), (true, false), (true, true)];
            let shapes = SIZES.into_iter().flat_map(|size| flags.map(|(a, b)| (size, a, b)));
            shapes.map(|shape| (shape, config(shape))).collect()
        });
        &CONFIGS[&(self.managers, self.has_stand_in, self.joins_over_ssh)]
    }
}

fn config((managers, has_stand_in, joins_over_ssh): (usize, bool, bool)) -> Config {
    let node = |name: &str, role| {
        format!(
            "nodes.{name} = {{ role = '{role}', server = 'server.{name}', key = 'key.{name}' }}\n"
        )
    };
    let nodes: String = names(managers).iter().map(|name| node(name, "manager")).collect();
    let mut config: Config = toml::from_str(&format!(
        "version = 1
        cluster.id = '{CLUSTER}'
        terraform = {{}}
        {nodes}{}
        power = {{ on = ['on'], off = ['off'], status = ['status'] }}
        keys.distribute = ['distribute']
        github = {{ repository = 'o/r', verify_workflow = 'verify.yml' }}
        [timeouts]
        steady = '1s'
        lease = '5s'
        raft = '20s'
        tasks = '20s'
        join = '25s'
        command = '10s'
        workflow = '20s'
        retry = '10s'",
        node(WORKER, "worker")
    ))
    .unwrap();
    config.cluster.stand_ins.extend(has_stand_in.then(|| WORKER.into()));
    config.terraform.join_token_var = (!joins_over_ssh).then(|| "token".into());
    config
}
