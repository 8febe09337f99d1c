//! The person at the keyboard, who does what the hints say until nothing is left to do.

use std::cell::RefCell;
use std::rc::Rc;

use swarmctl_core::cluster::Role;
use swarmctl_core::config::Config;
use swarmctl_core::plan::record::{Job, Operation};
use swarmctl_core::problem::{Hint, Override, Problem};

use super::errand::{self, Errand};
use super::model::Model;
use super::observed::{DATABASE, PIN};
use super::process::Process;
use super::setup::Setup;
use super::store::STORE;
use super::truth::NEWCOMER;
use super::{data_checker, users};
use crate::harness::command_line::Line;
use crate::harness::users::PROXY;
use crate::harness::violation::{self, uphold, violate};
use crate::harness::{Simulation, hints};

const MOST_COMMANDS: usize = 30;
/// After so many commands, the operator repairs the network and brings back what has died.
const PATIENCE: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Completed,
    Aborted,
    Refused,
}

/// Runs a command line, less the program's name. `None` means that the process was killed.
pub fn command(cell: &RefCell<Model>, line: &str) -> Option<Vec<Problem>> {
    let words = Line::new(line);
    let kind = match words.kind(&cell.borrow().config) {
        Ok(kind) => kind,
        Err(problem) => return Some(vec![problem]),
    };
    let mut process = Process::start(cell, line);
    let mut request = words.request(kind, &process);
    let mut model = cell.borrow_mut();
    model.checker.has_stand_in &= !words.has("--no-stand-in");
    request.fingerprint = model.console().filter(|_| words.has("--fingerprint"));
    let overrides = &mut request.overrides;
    overrides.add(model.checker.may_grow_from_one.then(|| Override::GrowFromOne.into()));
    overrides.add(words.has("roll").then(|| Override::AcceptOutage.of(DATABASE)));
    overrides.add(model.setup.gives_up.iter().map(|word| Override::DiscardData.of(word)));
    model.swarm.given_up.extend(overrides.values(Override::DiscardData).cloned());
    model.swarm.accepted.extend(words.values("--accept-outage"));
    model.swarm.accepted.extend(words.values("--accept-unready"));
    drop(model);
    let outcome = process.run(&request);
    let mut model = cell.borrow_mut();
    let Some(outcome) = outcome else {
        model.unfollowed.extend(process.memory.finished);
        return None;
    };
    if let Some(operation) = &outcome.operation {
        follow_jobs(Rc::make_mut(&mut model.config), operation);
        if outcome.problems.is_empty() && model.stored.ledger.operations.is_empty() {
            uphold(data_checker::success(&model.swarm));
            uphold(users::success(&model.swarm, &operation.id));
        }
    }
    Some(outcome.problems)
}

/// Brings swarmctl.toml into line with the finished jobs, as the real program does.
pub fn follow_jobs(config: &mut Config, operation: &Operation) {
    for work in operation.done.iter().filter(|work| !work.is_undone) {
        let (name, job) = (work.node(), work.approved.job);
        if !matches!(job, Job::Add | Job::Retire | Job::Promote | Job::Demote) {
            continue;
        }
        let is_retired = job == Job::Retire;
        if is_retired || !work.approved.is_worker {
            config.cluster.stand_ins.retain(|other| other != name);
        }
        if is_retired && work.provisioning.is_applied {
            config.nodes.remove(name);
        } else if let Some(node) = config.nodes.get_mut(name) {
            let is_worker = is_retired || work.approved.is_worker;
            node.role = if is_worker { Role::Worker } else { Role::Manager };
            node.publish = is_retired.then_some(false).or(node.publish);
        }
    }
}

pub fn intrude(cell: &RefCell<Model>) {
    let mut model = cell.borrow_mut();
    let own = match model.setup.errand {
        Errand::Replace => Some("replace m1".into()),
        _ => owed(&model),
    };
    let line = own.filter(|_| !model.one_in(2)).unwrap_or("resume".into());
    drop(model);
    command(cell, &line);
}

/// What a second operator does about a suspended holder. A host may die afterwards.
pub fn take_over(cell: &RefCell<Model>) {
    let mut model = cell.borrow_mut();
    let aborts = model.setup.aborts && !std::mem::replace(&mut model.has_aborted, true);
    drop(model);
    command(cell, if aborts { "abort" } else { "resume" });
    let mut model = cell.borrow_mut();
    if model.setup.refusal_due().is_none() && model.setup.store.is_none() && model.one_in(4) {
        model.strike(false);
    }
}

fn owed(model: &Model) -> Option<String> {
    errand::owed(&model.setup, &model.swarm, |name| model.checker.has_rotated(name))
}

/// A kill between the last ledger write and the config's update leaves that to the operator.
fn mend_config(model: &mut Model) {
    for operation in std::mem::take(&mut model.unfollowed) {
        follow_jobs(Rc::make_mut(&mut model.config), &operation);
    }
}

fn bring_back_hosts(model: &mut Model) {
    model.note("the operator brings back the dead hosts".into());
    let now = model.swarm.now;
    for host in model.swarm.hosts.values_mut().filter(|host| host.died_at.is_some()) {
        host.returns_at = Some(now);
    }
}

/// Does by hand what the hint asks, and returns the command that it names.
fn follow(model: &mut Model, hint: &Hint) -> Option<String> {
    if hints::arguments(hint, "gh workflow run").is_some() {
        model.note_and_count("the operator starts the run by hand");
        model.start_run();
    }
    if hints::named(hint, Override::AcceptUnready).any(|check| check == "overlay") {
        model.note_and_count("the operator mends a path");
        model.swarm.hosts.values_mut().for_each(|host| host.is_cut_off = false);
        return None;
    }
    if hints::named(hint, Override::AcceptOutage).any(|name| name == PROXY) && model.one_in(2) {
        model.note_and_count("the operator mends the proxy");
        model.setup.is_proxy_broken = false;
        return None;
    }
    if hints::offers(hint, Override::AcceptUnready) {
        model.note_and_count("the operator mends the newcomer");
        model.setup.flaw = None;
    }
    model.checker.may_grow_from_one |= hints::offers(hint, Override::GrowFromOne);
    if let Some(name) = hints::named(hint, Override::DnsMoved).next() {
        if model.swarm.dns.as_deref() == Some(name) {
            let is_serving = model.swarm.named(NEWCOMER).is_some_and(|node| !node.is_drained);
            uphold(is_serving.then_some(()).ok_or("DNS has nowhere to point yet".into()));
            model.note_and_count("the operator moves DNS");
            model.swarm.dns = Some(NEWCOMER.into());
        }
        return Some(format!("resume --dns-moved {name}"));
    }
    let update = hints::arguments(hint, "docker service update").unwrap_or_default();
    if let Some(pin) = update.iter().skip_while(|word| *word != "--constraint-add").nth(1) {
        model.note_and_count("the operator brings a stray back");
        model.swarm.deploy_database(vec![pin.clone()]);
        return Some("resume".into());
    }
    // The seeded operator gives up no more data than at the start.
    if hints::offers(hint, Override::DiscardData) {
        return None;
    }
    // Nor does this operator give up the balancer or a replica, which mend by themselves here.
    if hints::offers(hint, Override::SkipBalancer)
        || hints::named(hint, Override::AcceptOutage).any(|service| service == STORE)
    {
        return None;
    }
    // A hint ends with its last resort. This operator adds no flag to a command that has failed.
    let line = hints::offered(hint, "").pop()?;
    // Nobody gives up a disk with data on it while the host can be brought back.
    if Line::new(&line).values("--dead").any(|name| model.swarm.holds_data(&name)) {
        bring_back_hosts(model);
        return None;
    }
    if line.starts_with("replace") && !model.stored.ledger.operations.is_empty() {
        model.note_and_count("the operator repairs beside a parked operation");
    }
    (line.starts_with("replace") || line.starts_with("resume")).then_some(line)
}

/// While the database is stopped, a deploy may start it: pinned to its old node, or in a roll
/// without any pin.
fn redeploy(model: &mut Model) {
    let target = model.setup.targets[0].clone();
    let is_stopped = model.swarm.database.as_ref().is_some_and(|it| it.service.spec.replicas == 0);
    if !is_stopped || !model.swarm.holds_data(&target) || model.one_in(2) {
        return;
    }
    if model.setup.errand == Errand::Roll && model.one_in(2) {
        model.note_and_count("the data is set loose");
        model.swarm.database.as_mut().unwrap().is_set_loose = true;
        model.swarm.deploy_database(Vec::new());
    } else {
        model.note_and_count("the data is redeployed");
        model.swarm.deploy_database(vec![format!("{PIN}{target}")]);
    }
}

fn operate(cell: &RefCell<Model>) -> Ending {
    let setup = cell.borrow().setup.clone();
    if setup.is_target_dead {
        let swarm = &mut cell.borrow_mut().swarm;
        swarm.kill(&setup.targets[0], None);
        swarm.advance(10_000);
    }
    let mut hinted = None;
    hints::follow_to_the_end(MOST_COMMANDS, |turn| {
        let mut model = cell.borrow_mut();
        let is_idle = model.holder().is_none() && model.stored.ledger.operations.is_empty();
        if is_idle {
            mend_config(&mut model);
            match owed(&model) {
                None => return Some(Ending::Completed),
                Some(_) if model.has_aborted => return Some(Ending::Aborted),
                Some(_) => {}
            }
        }
        if turn > 0 {
            let is_out_of_patience = turn >= PATIENCE && turn % 4 == 0;
            if is_out_of_patience || !model.swarm.has_majority() {
                (model.harness.noise, model.harness.interrupts_one_in) = (0, None);
                hinted = None;
                bring_back_hosts(&mut model);
            }
            redeploy(&mut model);
            let pause = model.swarm.rng.i64(0..8000);
            model.pass(pause);
        }
        let line = if !is_idle && setup.aborts && !model.has_aborted {
            model.has_aborted = true;
            "abort".to_owned()
        } else if let Some(line) = hinted.take() {
            line
        } else {
            owed(&model).filter(|_| is_idle).unwrap_or("resume".into())
        };
        drop(model);
        let problems = command(cell, &line).unwrap_or_default();
        let is_said = |words| problems.iter().any(|problem| problem.message.contains(words));
        if setup.refusal_due().is_some_and(is_said) {
            return Some(Ending::Refused);
        }
        hinted = problems.iter().find_map(|problem| follow(&mut cell.borrow_mut(), &problem.hint));
        None
    })
}

/// Runs `script` on a new model. A violation becomes a report with the seed and the trace.
pub fn supervise<T>(
    setup: &Setup,
    script: impl FnOnce(&RefCell<Model>) -> T,
) -> Result<(T, Model), String> {
    violation::supervise(setup.seed, Model::new(setup.clone()), script)
        .map_err(|report| format!("{setup:?}\n{report}"))
}

pub fn run(setup: &Setup) -> Result<(Ending, Model), String> {
    supervise(setup, |cell| {
        let ending = operate(cell);
        let model = &mut *cell.borrow_mut();
        model.pass(10_000);
        let managers: Vec<_> = model.config.managers().collect();
        uphold(model.checker.end(&model.swarm, setup, &managers, ending == Ending::Completed));
        let retired = setup.errand.retires().then(|| &setup.targets[0]);
        uphold(data_checker::end(&model.swarm, &model.announced, retired));
        if setup.has_container {
            model.note_and_count("the data has a container of the same name");
        }
        if model.swarm.is_volume_given_up() {
            model.note_and_count("the data is given up");
        }
        let is_refusal_due = setup.refusal_due().is_some() && !setup.is_target_dead;
        match ending {
            Ending::Completed if is_refusal_due => violate("a run that must be refused completed"),
            Ending::Aborted if !setup.aborts => violate("a run was aborted unasked"),
            _ => model.count(format!("{} ends as {ending:?}", setup.errand.name())),
        }
        ending
    })
}
