//! The person at the keyboard, who starts at `swarmctl quorum` and only does what the hints say.

use std::cell::RefCell;
use std::collections::BTreeMap;

use swarmctl_core::cluster::quorum::Verdict;
use swarmctl_core::plan::emergency::choose::Choices;
use swarmctl_core::plan::record::Source;
use swarmctl_core::problem::Problem;
use swarmctl_core::run::RequestKind;
use swarmctl_core::run::lock::Store;
use swarmctl_core::run::notices::{add_operations, go_on_with_recovery, point_to_recovery};

use super::checker::Consent;
use super::model::Model;
use super::process::Process;
use crate::harness::command_line::Line;
use crate::harness::violation::{supervise, uphold, violate};
use crate::harness::{Simulation, timestamp};

const MOST_COMMANDS: usize = 60;

fn choices(model: &Model, line: &Line) -> Choices {
    let is_from_backup = line.has("--from-backup");
    let named = line.values("--survivor").find(|name| model.config.nodes.contains_key(name));
    Choices {
        survivor: is_from_backup.then(|| model.backup.node.clone()).or(named),
        source: match is_from_backup {
            true => Source::Backup { taken_at: timestamp(model.backup.log.index.cast_signed()) },
            false => Source::Survivor,
        },
        lost: line.values("--lost").collect(),
        force_again: line.has("--force-again"),
        makes_no_servers: line.has("--no-new-servers"),
        stops_when_healthy: line.has("--stop-when-healthy"),
        ..Choices::default()
    }
}

/// Tells the checker what the operator has given up or allowed.
fn note_consent(model: &mut Model, line: &Line) {
    let checker = &mut model.checker;
    line.values("--lost").for_each(|name| checker.named_as_lost(&model.truth, &name));
    checker.given_up.extend(line.values("--dead"));
    checker.disks_given_up.extend(line.values("--dead").map(|name| (name, Consent::Dead)));
    checker.discarded.extend(line.values("--discard-data"));
    checker.is_restart_allowed |= line.has("--force-again");
    checker.is_growth_allowed |= line.has("--grow-from-one");
}

fn seated_and_off(model: &Model) -> Vec<String> {
    let seated = model.truth.ours().into_iter().flat_map(|it| it.log.seats());
    let is_off = |name: &String| model.truth.hosts.get(name).is_none_or(|host| host.is_off);
    seated.map(|node| node.name.clone()).filter(is_off).collect()
}

/// A process that is killed gives no problems.
pub fn command(cell: &RefCell<Model>, line: &str) -> Vec<Problem> {
    let (words, mut process) = (Line::new(line), Process::start(cell, line));
    let kind = match words.has("dr") {
        true => Ok(RequestKind::Recover(choices(&cell.borrow(), &words))),
        false => words.kind(&process.config),
    };
    let kind = match kind {
        Ok(kind) => kind,
        Err(problem) => return vec![problem],
    };
    note_consent(&mut cell.borrow_mut(), &words);
    let were_off = seated_and_off(&cell.borrow());
    let request = words.request(kind, &process);
    let outcome = process.run(&request);
    let model = &mut *cell.borrow_mut();
    model.checker.process_stopped(&model.truth);
    let Some(outcome) = outcome else { return Vec::new() };
    let is_silent = outcome.operation.is_none() && outcome.problems.is_empty();
    if words.has("--unattended")
        && is_silent
        && seated_and_off(model).iter().any(|name| were_off.contains(name))
    {
        violate("unattended, silent while a manager is off");
    }
    let ledger = model.truth.ours().map(|it| &it.log.ledger.ledger);
    if ledger.is_some_and(|it| it.holder.is_none() && it.has_only_backup()) {
        violate("a backup is parked");
    }
    outcome.problems
}

/// The hint of `swarmctl quorum`, as `src/live/watch` comes to it.
fn quorum(cell: &RefCell<Model>) -> Option<String> {
    let mut process = Process::start(cell, "quorum");
    let model = cell.borrow();
    let mut verdict = Verdict::against(
        &model.snapshot(model.config.nodes.keys()),
        &model.peer_report(),
        &model.config.expected(),
    );
    drop(model);
    if verdict.tolerance.is_some() {
        add_operations(
            &mut verdict,
            process.read().map(|stored| stored.ledger).map_err(Problem::from),
            Some(&process.config),
        );
    }
    if process.recovery_records().is_next_step(&verdict) {
        point_to_recovery(&mut verdict, go_on_with_recovery());
    }
    cell.borrow_mut().note(verdict.summary);
    let gravest = verdict
        .notices
        .into_iter()
        .rev()
        .filter(|it| !it.hint.is_empty())
        .max_by_key(|it| it.level);
    Some(verdict.hint)
        .filter(|hint| !hint.is_empty())
        .or(gravest.map(|it| it.hint))
        .map(String::from)
}

/// A second operator does the same as the first, or a timer fires.
pub fn intrude(cell: &RefCell<Model>, line: &str) {
    let mut model = cell.borrow_mut();
    model.count("a second operator comes");
    let Model { checker, truth, .. } = &mut *model;
    checker.process_stopped(truth);
    drop(model);
    let is_timer = cell.borrow_mut().one_in(2);
    command(cell, if is_timer { "failover --unattended" } else { line });
    cell.borrow_mut().note("the first process goes on".into());
}

/// Does by hand what the hint asks.
fn by_hand(model: &mut Model, problem: &str, hint: &str) {
    let after =
        |words: &str| hint.split_once(words).and_then(|(_, rest)| rest.split([' ', ';']).next());
    if ["this machine's network", "this machine's access", "check the network", "is on, and go on"]
        .iter()
        .any(|it| hint.contains(it))
    {
        model.truth.hosts.values_mut().for_each(|host| host.is_hidden = false);
    }
    for name in model
        .config
        .nodes
        .keys()
        .filter(|name| problem.contains(*name) || hint.contains(*name))
        .cloned()
        .collect::<Vec<_>>()
    {
        if hint.contains("--is-worker") {
            model
                .truth
                .hosts
                .entry(name.clone())
                .and_modify(|it| it.is_certificate_unreadable = false);
        }
        let is_fenced = model
            .notes
            .values()
            .flat_map(|(_, it)| it.recovery())
            .any(|it| it.lost.contains_key(&name) && it.survivor != name);
        if !is_fenced && ["power it on", "bring it back"].iter().any(|it| hint.contains(it)) {
            model.power_on(&name);
        }
        if ["systemctl status docker", "start Docker", "bring it back", "journalctl -u docker"]
            .iter()
            .any(|it| hint.contains(it))
        {
            model.truth.hosts.entry(name).and_modify(|host| host.is_docker_stopped = false);
        }
    }
    if let Some(id) = after("docker node rm --force ")
        .or(after("swarmctl retire "))
        .and_then(|id| id.parse().ok())
    {
        let _ = model.remove(id);
    }
    let by_name = |name: &str| model.truth.hosts.get(name)?.node;
    for (words, is_manager) in [("docker node demote ", false), ("docker node promote ", true)] {
        if let Some(id) = after(words).and_then(|word| word.parse().ok().or_else(|| by_name(word)))
        {
            let _ = model.truth.set_role(id, is_manager);
            break;
        }
    }
}

/// The commands in a hint. A flag that it names goes with the command that has just failed.
fn offered(hint: &str, last: &str) -> Vec<String> {
    let commands = hint.split("swarmctl ").skip(1).map(|rest| {
        rest.split([';', '`', ',']).next().unwrap().trim().trim_end_matches(" --dry-run").to_owned()
    });
    let is_known = |line: &String| {
        ["failover", "dr", "resume", "abort", "replace", "rejoin", "add"]
            .contains(&line.split(' ').next().unwrap())
    };
    let flags = ["--grow-from-one", "--lost", "--discard-data"].into_iter().filter_map(|flag| {
        let rest = hint
            .split_once(flag)
            .filter(|(before, _)| {
                !before.ends_with("swarmctl dr ") && !before.ends_with("leave out ")
            })?
            .1;
        Some(format!("{last} {flag}{}", rest.split(';').next().unwrap()))
    });
    let dead = hint.split_once("pass --dead ").map(|(_, name)| format!("{last} --dead {name}"));
    commands.filter(is_known).chain(flags).chain(dead).collect()
}

/// Of a hint's commands, the operator takes the one that has been tried least.
fn follow_hints(cell: &RefCell<Model>, style: &str) {
    let (mut tries, mut problems, mut line) =
        (BTreeMap::<String, usize>::new(), Vec::<Problem>::new(), String::new());
    for _ in 0..MOST_COMMANDS {
        let pause = cell.borrow_mut().rng.i64(1000..9000);
        cell.borrow_mut().pass(pause);
        let mut lines = Vec::new();
        for Problem { message, hint, .. } in problems.drain(..) {
            by_hand(&mut cell.borrow_mut(), &message, &hint.text());
            lines.extend(offered(&hint.text(), &line));
        }
        if lines.is_empty() {
            let Some(hint) = quorum(cell) else { return };
            cell.borrow_mut().note(format!("hint: {hint}"));
            by_hand(&mut cell.borrow_mut(), "", &hint);
            lines = offered(&hint, "");
        }
        let Some(next) = lines.into_iter().min_by_key(|line| tries.get(line).copied()) else {
            continue;
        };
        *tries.entry(next.clone()).or_default() += 1;
        line = if next == "dr" && tries["dr"] == 1 { format!("dr{style}") } else { next };
        if line.starts_with("dr") && cell.borrow().has_late_returns {
            cell.borrow_mut().hasten_returns();
        }
        problems = command(cell, &line);
    }
    violate("a dead end: the hints do not lead to a healthy swarm")
}

pub fn run(seed: u64) -> Result<Model, String> {
    let model = Model::new(seed);
    let config = model.config.clone();
    match supervise(seed, model, operate) {
        Ok(((), model)) => Ok(model),
        Err(report) => Err(format!("stand-ins: {:?}\n{report}", config.cluster.stand_ins)),
    }
}

fn operate(cell: &RefCell<Model>) {
    let mut model = cell.borrow_mut();
    let managers = model.config.managers().count();
    let lost = model.rng.choice([0, 1, 1, managers / 2 + 1, managers / 2 + 1, managers]).unwrap();
    let (backs_up, timer_runs) =
        (lost == 0 || model.one_in(4), model.rng.usize(..=if lost == 1 { 3 } else { 1 }));
    let style = model.rng.choice(["", "", " --stop-when-healthy", " --no-new-servers"]).unwrap();
    model.deploy();
    if lost == 0 {
        model.failures.iter_mut().for_each(|it| *it %= 8);
        model.harness.crashes.iter_mut().for_each(|it| *it %= 16);
    }
    drop(model);
    if backs_up {
        command(cell, "backup");
    }
    let mut model = cell.borrow_mut();
    model.deploy();
    let has_volumes = model.one_in(3);
    model.truth.hosts.values_mut().for_each(|host| host.has_volume = has_volumes);
    if model.config.cluster.stand_ins.len() < 2 && model.one_in(8) {
        let (is_managers, is_unreadable) = (model.rng.bool(), model.rng.bool());
        let host = model.truth.hosts.get_mut("w2").unwrap();
        (host.has_managers_certificate, host.is_certificate_unreadable) =
            (is_managers, is_unreadable);
    }
    model.strike_managers(lost);
    drop(model);
    for _ in 0..timer_runs {
        cell.borrow_mut().pass(6000);
        command(cell, "failover --unattended");
        cell.borrow_mut().deploy();
    }
    follow_hints(cell, style);
    let model = cell.borrow();
    uphold(model.checker.end(
        &model.truth,
        &model.config.managers().collect::<Vec<_>>(),
        &model.published,
    ));
}
