//! The person at the keyboard, who starts at `swarmctl quorum` and only does what the hints say.

use std::cell::RefCell;
use std::collections::BTreeMap;

use swarmctl_core::cluster::diagnosis::{Ailment, Diagnosis, Examination};
use swarmctl_core::cluster::quorum::{Kind, Verdict};
use swarmctl_core::plan::emergency::choices::Choices;
use swarmctl_core::plan::guards::diagnosis::provisioned;
use swarmctl_core::plan::record::Source;
use swarmctl_core::problem::{Hint, Override, Problem};
use swarmctl_core::run::RequestKind;
use swarmctl_core::run::lock::Store;
use swarmctl_core::run::notices::{add_operations, go_on_with_recovery, point_to_recovery};

use super::checker::{Checker, Consent};
use super::model::Model;
use super::process::Process;
use crate::harness::command_line::Line;
use crate::harness::violation::{supervise, uphold, violate};
use crate::harness::{Simulation, hints, timestamp};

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
        true => Ok(RequestKind::Recover(choices(&cell.borrow(), &words).into())),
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
    if let Some(operation) = outcome.operation.as_ref().filter(|_| outcome.problems.is_empty()) {
        uphold(Checker::success(&model.truth, process.pid, operation.recovery().is_some()));
    }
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

fn diagnoses(model: &Model) -> Vec<Diagnosis> {
    let snapshot = &model.snapshot(model.config.nodes.keys());
    let answering = snapshot.hosts.keys().filter(|name| snapshot.answers(name));
    let facts = &answering.map(|name| (name.clone(), model.facts(name))).collect();
    let (peer_report, provisioned) = (&model.peer_report(), &provisioned(&model.config));
    let mut found = Examination { snapshot, facts, peer_report, provisioned }.all();
    // The other simulation retires workers that are gone.
    found.retain(|it| it.cause != Ailment::Silent);
    found
}

/// The hint of `swarmctl quorum`, as the real command comes to it.
fn quorum(cell: &RefCell<Model>) -> Option<Hint> {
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
    verdict.blame(diagnoses(&cell.borrow()));
    if process.recovery_records().is_next_step(&verdict) {
        point_to_recovery(&mut verdict, go_on_with_recovery());
    }
    cell.borrow_mut().note(verdict.summary);
    let gravest = verdict
        .notices
        .into_iter()
        .rev()
        .filter(|it| !it.hint.is_empty() && it.kind != Kind::EvenManagers)
        .max_by_key(|it| it.level);
    Some(verdict.hint).filter(|hint| !hint.is_empty()).or(gravest.map(|it| it.hint))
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

/// Powers the host on unless a recovery has fenced it, starts its Docker, and makes it reachable.
fn bring_back(model: &mut Model, name: &str) {
    let mut recoveries = model.notes.values().flat_map(|(_, it)| it.recovery());
    if !recoveries.any(|it| it.lost.contains_key(name) && it.survivor != name) {
        model.power_on(name);
    }
    if let Some(host) = model.truth.hosts.get_mut(name) {
        (host.is_docker_stopped, host.is_hidden) = (false, false);
    }
}

/// The hosts that the operator tries to bring back first, because the hint stakes much on them.
fn hosts_at_stake(model: &Model, hint: &Hint, last: &str) -> Vec<String> {
    let mut names = Vec::new();
    // `replace` is left out, or the operator would do all the work of `failover`.
    for line in hints::offered(hint, last).iter().filter(|line| !line.starts_with("replace")) {
        let words = Line::new(line);
        names.extend(["--dead", "--lost", "--survivor"].iter().flat_map(|it| words.values(it)));
        if line == "dr" && last.starts_with("dr") {
            let recoveries = model.notes.values().flat_map(|(_, it)| it.recovery());
            names.extend(recoveries.map(|it| it.survivor.clone()));
        }
    }
    names
}

/// Does by hand what goes with the hint. `last` is the command that gave it.
fn by_hand(model: &mut Model, hint: &Hint, last: &str) {
    for name in hosts_at_stake(model, hint, last) {
        bring_back(model, &name);
    }
    for name in hints::named(hint, Override::IsWorker) {
        model.truth.hosts.entry(name.into()).and_modify(|it| it.is_certificate_unreadable = false);
    }
    // No command opens a firewall.
    if hint.text().contains("open 2377/tcp") {
        model.truth.hosts.values_mut().for_each(|host| host.ailments.is_port_closed = false);
    }
    let node = |start| {
        let word = hints::arguments(hint, start)?.into_iter().next()?;
        word.parse().ok().or_else(|| model.truth.hosts.get(&word)?.node)
    };
    let retired = hints::arguments(hint, "swarmctl retire").and_then(|it| it.first()?.parse().ok());
    let removed = node("docker node rm --force").or(retired);
    let demoted = node("docker node demote").map(|id| (id, false));
    let role = demoted.or(node("docker node promote").map(|id| (id, true)));
    // Docker may refuse either, and then the next hint has to help.
    if let Some(id) = removed {
        let _ = model.remove(id);
    }
    if let Some((id, is_manager)) = role {
        let _ = model.truth.set_role(id, is_manager);
    }
    // With no other command to try, what is left is to see to the network and to Docker.
    if hints::offered(hint, last).iter().all(|line| line == "resume" && line == last) {
        for host in model.truth.hosts.values_mut() {
            (host.is_hidden, host.is_docker_stopped) = (false, false);
        }
    }
}

/// Of the hints' commands, the operator takes the one that has been tried least.
fn follow_hints(cell: &RefCell<Model>, style: &str) {
    let mut tries = BTreeMap::<String, usize>::new();
    let (mut problems, mut line) = (Vec::<Problem>::new(), String::new());
    let follow = |hint: &Hint, last: &str| {
        by_hand(&mut cell.borrow_mut(), hint, last);
        hints::offered(hint, last)
    };
    hints::follow_to_the_end(MOST_COMMANDS, |_| {
        let pause = cell.borrow_mut().rng.i64(1000..9000);
        cell.borrow_mut().pass(pause);
        let mut lines: Vec<_> = problems.drain(..).flat_map(|it| follow(&it.hint, &line)).collect();
        if lines.is_empty() {
            let Some(hint) = quorum(cell) else { return Some(()) };
            cell.borrow_mut().note(format!("hint: {}", hint.text()));
            lines = follow(&hint, "");
        }
        let next = lines.into_iter().min_by_key(|line| tries.get(line).copied())?;
        *tries.entry(next.clone()).or_default() += 1;
        line = if next == "dr" && tries["dr"] == 1 { format!("dr{style}") } else { next };
        if line.starts_with("dr") && cell.borrow().has_late_returns {
            cell.borrow_mut().hasten_returns();
        }
        let crashes = cell.borrow().harness.crashes.len();
        problems = command(cell, &line);
        // A repair that was killed has not failed, so it is tried again before anything harsher.
        let model = cell.borrow();
        if model.checker.has_only_ailments && model.harness.crashes.len() < crashes {
            tries.remove(&line);
        }
        None
    });
}

pub fn run(seed: u64) -> Result<Model, String> {
    let model = Model::new(seed);
    let config = model.config.clone();
    let script = if model.checker.has_only_ailments { mend } else { operate };
    match supervise(seed, model, script) {
        Ok(((), model)) => Ok(model),
        Err(report) => Err(format!("stand-ins: {:?}\n{report}", config.cluster.stand_ins)),
    }
}

fn mend(cell: &RefCell<Model>) {
    cell.borrow_mut().deploy();
    if cell.borrow_mut().one_in(3) {
        command(cell, "backup");
    }
    cell.borrow_mut().ail();
    if cell.borrow_mut().one_in(3) {
        command(cell, "failover --unattended");
    }
    finish(cell, "");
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
    finish(cell, style);
}

fn finish(cell: &RefCell<Model>, style: &str) {
    follow_hints(cell, style);
    let model = cell.borrow();
    uphold(model.checker.end(
        &model.truth,
        &model.config.managers().collect::<Vec<_>>(),
        &model.published,
    ));
}
