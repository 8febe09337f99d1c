//! The commands that only read, with simulated observations in place of those of `src/live`.

use std::collections::BTreeMap;
use std::process::ExitCode;

use swarmctl_core::cluster::health::Scope;
use swarmctl_core::cluster::quorum::Verdict;
use swarmctl_core::cluster::{Inventory, KeyCheck, PeerReport, Raft, Snapshot};
use swarmctl_core::config::Config;
use swarmctl_core::plan;
use swarmctl_core::plan::protocol::{self, Evidence, Finding, Inquiry};
use swarmctl_core::plan::record::{Goal, GoalState, Operation};
use swarmctl_core::problem::Problem;
use swarmctl_core::run::World;
use swarmctl_core::run::lock::Ledger;
use swarmctl_core::run::notices::add_operations;

use crate::cli::commands::Look;
use crate::cli::keys::show::{self, Row};
use crate::cli::{doctor, explain, refuse};
use crate::live::Target;
use crate::report::Format;
use crate::report::explain::Explanation;
use crate::report::health::Checkup;
use crate::report::quorum::Check;

/// Looks up what the model has for an inquiry, which must be a finding of this kind.
macro_rules! find {
    ($world:expr, $kind:ident $(($node:expr))?) => {
        $world.look(&Inquiry::$kind $(($node))?).map(|finding| match finding {
            Finding::$kind(found) => found,
            other => panic!("{other:?}"),
        })
    };
}

/// An emergency watches every host.
fn observe(world: &mut impl World) -> Snapshot {
    let machines = find!(world, Machines).unwrap();
    world.trust(&machines);
    world.observe(&Operation { state: GoalState::new(Goal::Failover), ..Operation::default() })
}

fn ledger(world: &impl World) -> Result<Ledger, Problem> {
    Ok(world.read()?.ledger)
}

fn inventory(world: &mut impl World) -> Inventory {
    let snapshot = observe(world);
    let nodes = snapshot.engines().find_map(|(_, engine)| engine.nodes.clone().ok()).unwrap();
    let keys = snapshot.hosts.clone().into_iter().map(|(name, it)| (name, KeyCheck::of(Some(it))));
    let workloads = find!(world, Workloads).unwrap();
    Inventory { now: snapshot.now, nodes, workloads, keys: keys.collect(), snapshot }
}

fn quorum(config: &Config, world: &mut impl World) -> Check {
    let snapshot = observe(world);
    let peers = match Raft::of(&snapshot, &config.cluster.id) {
        Ok(_) => PeerReport::default(),
        Err(_) => find!(world, PeerReport).unwrap(),
    };
    let mut verdict = Verdict::against(&snapshot, &peers, &config.expected());
    if verdict.tolerance.is_some() {
        add_operations(&mut verdict, ledger(world), Some(config));
    }
    let (cluster, now) = (config.cluster_name().into(), snapshot.now);
    Check {
        cluster,
        swarm_flags: config.swarm_flags.clone(),
        verdict,
        started_at: now,
        finished_at: now,
        leaderless_since: None,
    }
}

fn health(config: &Config, world: &mut impl World) -> Checkup {
    let begun = Checkup::begun(config.swarm_flags.clone(), observe(world).now);
    let health = *find!(world, Health(Scope::All)).unwrap();
    Checkup { cluster: config.cluster_name().into(), health, ..begun }
}

fn examine(config: &Config, world: &mut impl World, format: Format) -> ExitCode {
    let mut evidence = Evidence::default();
    // The preflight wants two looks that agree.
    let [_, snapshot] = [(); 2].map(|()| {
        let snapshot = observe(world);
        evidence.saw(Raft::of(&snapshot, &config.cluster.id).ok().as_ref(), snapshot.now);
        snapshot
    });
    let look = |inquiry: &Inquiry| world.look(inquiry).map_err(Problem::from);
    match protocol::answer(config, &snapshot, &mut evidence, look, plan::doctor::assess) {
        Ok(assessment) => doctor::show(config, &assessment, format),
        Err(problems) => refuse(format, &problems, &config.swarm_flags),
    }
}

pub fn run(
    look: Look,
    target: &Target,
    world: &mut impl World,
    format: Format,
) -> Result<ExitCode, Problem> {
    match look {
        Look::Quorum(command) => return Ok(command.show(&quorum(target, world), format)),
        Look::Health(command) => return Ok(command.show(&health(target, world), format)),
        Look::Doctor => return Ok(examine(target, world, format)),
        Look::Risks(command) => {
            let (snapshot, mut evidence) = (observe(world), Evidence::default());
            let look = |inquiry: &Inquiry| world.look(inquiry).map_err(Problem::from);
            let risks = protocol::answer(target, &snapshot, &mut evidence, look, |it| {
                plan::risks::assess(it, None)
            });
            command.show(target, snapshot.now, risks.map_err(|mut it| it.remove(0))?, format)?
        }
        Look::History(command) => return command.show(target, Some(ledger(world)?), format),
        Look::Nodes(command) => {
            command.show(target, &inventory(world), &BTreeMap::new(), &[], format)
        }
        Look::Explain(command) => {
            let inventory = inventory(world);
            let found = inventory.find(target.nodes.keys(), &command.node)?;
            let items = find!(world, LocalData(found.0.into())).map_err(|it| it.problem.message);
            let (ledger, prospects) = (ledger(world), Default::default());
            explain::show(
                &Explanation::of(target, &inventory, found, items, ledger, prospects),
                format,
            );
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub fn keys(target: &Target, world: &mut impl World, format: Format) -> ExitCode {
    let (machines, snapshot) = (find!(world, Machines).unwrap(), observe(world));
    let rows = snapshot.hosts.iter().map(|(node, live)| Row {
        node,
        host: machines[node].host.clone(),
        fingerprint: machines[node].fingerprint().cloned(),
        local: if target.has_terraform_key(node) { "current" } else { "not-needed" },
        live,
        created_at: live.presents_pinned_key().then_some(snapshot.now),
        is_keyless: target.has_terraform_key(node) && machines[node].key.is_none(),
    });
    show::show(target, &rows.collect::<Vec<_>>(), snapshot.now, format)
}
