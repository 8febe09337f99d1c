//! The person at the keyboard, who does what the hints say until nothing is left to do.

use std::cell::RefCell;
use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;

use swarmctl_core::plan::record::{Answer, Overrides};
use swarmctl_core::problem::Problem;
use swarmctl_core::run::lock::Holder;
use swarmctl_core::run::{Request, execute};

use super::command_line::{Line, follow_jobs};
use super::data_checker;
use super::errand::{self, Errand};
use super::model::{Crash, Model, Violation, uphold};
use super::observed::PIN;
use super::process::Process;
use super::setup::Setup;
use super::truth::NEWCOMER;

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
    let mut model = cell.borrow_mut();
    let words = Line::new(line);
    let kind = match words.kind(&model.config) {
        Ok(kind) => kind,
        Err(problem) => return Some(vec![problem]),
    };
    model.last_pid += 1;
    let (pid, config) = (model.last_pid, model.config.clone());
    let machine = format!("machine {}", model.swarm.rng.u8(..2));
    model.running.push(pid);
    model.note(format!("$ swarmctl {line} (process {pid} on {machine})"));
    let mut overrides =
        Overrides { grow_from_one: model.checker.may_grow_from_one, ..words.overrides() };
    overrides.discard_data.extend(model.setup.gives_up.iter().map(|word| (*word).to_owned()));
    model.swarm.given_up.extend(overrides.discard_data.iter().cloned());
    let request = Request {
        kind,
        id: pid.to_string(),
        holder: Holder {
            machine: machine.clone(),
            pid,
            lease: config.timeouts.lease,
            ..Holder::default()
        },
        reason: None,
        overrides,
        rebuild: words.has("--rebuild"),
        fingerprint: model.console().filter(|_| words.has("--fingerprint")),
        answer: words.has("--run-again").then_some(Answer::RunAgain),
        is_dry_run: false,
    };
    drop(model);
    let mut process = Process::new(cell, pid, machine);
    let ended = catch_unwind(AssertUnwindSafe(|| execute(&mut process, &config, &request)));
    let mut model = cell.borrow_mut();
    model.running.retain(|other| *other != pid);
    model.keepers.retain(|other| *other != pid);
    match ended {
        Ok(outcome) => {
            for Problem { message, hint, .. } in &outcome.problems {
                model.note(format!("error: {message}; hint: {hint}"));
            }
            if let Some(operation) = &outcome.operation {
                follow_jobs(Rc::make_mut(&mut model.config), operation);
                if outcome.problems.is_empty() && model.stored.ledger.operations.is_empty() {
                    uphold(data_checker::success(&model.swarm));
                }
            }
            Some(outcome.problems)
        }
        Err(payload) if payload.is::<Crash>() => {
            model.unfollowed.extend(process.finished);
            None
        }
        Err(payload) => resume_unwind(payload),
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
    if model.setup.refusal_due().is_none() && model.one_in(4) {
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
fn follow(model: &mut Model, problem: &Problem) -> Option<String> {
    if problem.hint.contains("gh workflow run") {
        model.count("operator", "starts the run by hand");
        model.start_run();
    }
    if problem.hint.contains("--accept-unready") {
        model.count("operator", "mends the newcomer");
        model.setup.flaw = None;
    }
    model.checker.may_grow_from_one |= problem.hint.contains("--grow-from-one");
    if let Some(name) = Line::new(&problem.hint).values("--dns-moved").next() {
        if model.swarm.dns.as_ref() == Some(&name) {
            let is_serving = model.swarm.named(NEWCOMER).is_some_and(|node| !node.is_drained);
            uphold(is_serving.then_some(()).ok_or("DNS has nowhere to point yet".into()));
            model.count("operator", "moves DNS");
            model.swarm.dns = Some(NEWCOMER.into());
        }
        return Some(format!("resume --dns-moved {name}"));
    }
    if let Some(pin) = Line::new(&problem.hint).values("--constraint-add").next() {
        model.count("operator", "brings a stray back");
        model.swarm.deploy_database(vec![pin.trim_matches('\'').to_owned()]);
        return Some("resume".into());
    }
    // The seeded operator gives up no more data than at the start.
    let (_, line) = problem
        .hint
        .rsplit_once(": swarmctl ")
        .filter(|_| !problem.hint.contains("--discard-data"))?;
    // Nobody gives up a disk with data on it while the host can be brought back.
    if Line::new(line).values("--dead").any(|name| model.swarm.holds_data(&name)) {
        bring_back_hosts(model);
        return None;
    }
    if line.starts_with("replace") && !model.stored.ledger.operations.is_empty() {
        model.count("operator", "repairs beside a parked operation");
    }
    (line.starts_with("replace") || line.starts_with("resume")).then(|| line.to_owned())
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
        model.count("data", "set loose");
        model.swarm.database.as_mut().unwrap().is_set_loose = true;
        model.swarm.deploy_database(Vec::new());
    } else {
        model.count("data", "redeployed");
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
    for turn in 0..MOST_COMMANDS {
        let mut model = cell.borrow_mut();
        let is_idle = model.holder().is_none() && model.stored.ledger.operations.is_empty();
        if is_idle {
            mend_config(&mut model);
            match owed(&model) {
                None => return Ending::Completed,
                Some(_) if model.has_aborted => return Ending::Aborted,
                Some(_) => {}
            }
        }
        if turn > 0 {
            let is_out_of_patience = turn >= PATIENCE && turn % 4 == 0;
            if is_out_of_patience || !model.swarm.has_majority() {
                model.setup.noise = 0;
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
            return Ending::Refused;
        }
        hinted = problems.iter().find_map(|problem| follow(&mut cell.borrow_mut(), problem));
    }
    resume_unwind(Box::new(Violation("the hints do not lead to an end".into())))
}

/// Runs `script` on a new model. A violation becomes a report with the seed and the trace.
pub fn supervise<T>(
    setup: &Setup,
    script: impl FnOnce(&RefCell<Model>) -> T,
) -> Result<(T, Model), String> {
    let cell = RefCell::new(Model::new(setup.clone()));
    let ended = catch_unwind(AssertUnwindSafe(|| script(&cell)));
    let model = cell.into_inner();
    ended
        .map_err(|payload| {
            let mut report = format!("{setup:?}\n");
            for (at, text) in &model.trace {
                writeln!(report, "{at:>7} {text}").unwrap();
            }
            match payload.downcast::<Violation>() {
                Ok(violation) => format!("{report}seed {}: violation: {}", setup.seed, violation.0),
                Err(_) => format!("{report}seed {}: a panic", setup.seed),
            }
        })
        .map(|value| (value, model))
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
            model.count("data", "has a container of the same name");
        }
        if model.swarm.is_volume_given_up() {
            model.count("data", "is given up");
        }
        ending
    })
}
