//! The person at the keyboard, who does what the hints say until nothing is left to do.

use std::cell::RefCell;
use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::model::{Crash, Model, Violation, uphold};
use super::process::Process;
use super::setup::Setup;
use crate::plan::{Goal, Job, Overrides, Proposal};
use crate::problem::{Cause, Problem};
use crate::run::lock::Holder;
use crate::run::{Aim, Request, execute};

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
    model.last_pid += 1;
    let (pid, config) = (model.last_pid, model.setup.config());
    let machine = format!("machine {}", model.swarm.rng.u8(..2));
    model.running.push(pid);
    model.note(format!("$ swarmctl {line} (process {pid} on {machine})"));
    let words: Vec<_> = line.split(' ').map(str::to_owned).collect();
    let has = |flag: &str| words.iter().any(|word| word == flag);
    let dead = words.windows(2).filter(|pair| pair[0] == "--dead").map(|pair| pair[1].clone());
    let operands = words[1..].iter().take_while(|word| !word.starts_with("--"));
    let request = Request {
        aim: match words[0].as_str() {
            "replace" => Aim::Nodes(
                Goal::Replace,
                operands.map(|name| Proposal::new(Job::Replace, name, false)).collect(),
            ),
            "abort" => Aim::Abort,
            _ => Aim::Resume,
        },
        id: pid.to_string(),
        holder: Holder {
            machine: machine.clone(),
            pid,
            lease: config.timeouts.lease,
            ..Holder::default()
        },
        reason: None,
        overrides: Overrides {
            dead: dead.collect(),
            no_stand_in: has("--no-stand-in"),
            grow_from_one: model.checker.may_grow_from_one,
            ..Overrides::default()
        },
        rebuild: has("--rebuild"),
        is_dry_run: false,
    };
    drop(model);
    let mut process = Process::new(cell, pid, machine);
    let ended = catch_unwind(AssertUnwindSafe(|| execute(&mut process, config, &request)));
    let mut model = cell.borrow_mut();
    model.running.retain(|other| *other != pid);
    model.keepers.retain(|other| *other != pid);
    match ended {
        Ok(outcome) => {
            for Problem { message, hint, .. } in &outcome.problems {
                model.note(format!("error: {message}; hint: {hint}"));
            }
            Some(outcome.problems)
        }
        Err(payload) if payload.is::<Crash>() => None,
        Err(payload) => resume_unwind(payload),
    }
}

pub fn intrude(cell: &RefCell<Model>) {
    let line = if cell.borrow_mut().one_in(2) { "resume" } else { "replace m1" };
    command(cell, line);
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
    let (_, line) = problem.hint.rsplit_once(": swarmctl ")?;
    if line.starts_with("replace") && !model.stored.ledger.operations.is_empty() {
        model.count("operator", "repairs beside a parked operation");
    }
    (line.starts_with("replace") || line.starts_with("resume")).then(|| line.to_owned())
}

fn operate(cell: &RefCell<Model>) -> Ending {
    let setup = cell.borrow().setup.clone();
    if setup.is_target_dead {
        let swarm = &mut cell.borrow_mut().swarm;
        swarm.kill(&setup.targets[0], None);
        swarm.advance(10_000);
    }
    let (mut hinted, mut has_aborted) = (None, false);
    for turn in 0..MOST_COMMANDS {
        let mut model = cell.borrow_mut();
        let owed: Vec<_> =
            setup.targets.iter().filter(|name| !model.checker.has_rotated(name)).cloned().collect();
        let is_idle = model.holder().is_none() && model.stored.ledger.operations.is_empty();
        if is_idle && (owed.is_empty() || has_aborted) {
            return if owed.is_empty() { Ending::Completed } else { Ending::Aborted };
        }
        if turn > 0 {
            let is_out_of_patience = turn >= PATIENCE && turn % 4 == 0;
            if is_out_of_patience || !model.swarm.has_majority() {
                model.setup.noise = 0;
                hinted = None;
                bring_back_hosts(&mut model);
            }
            let pause = model.swarm.rng.i64(0..8000);
            model.pass(pause);
        }
        let line = if !is_idle && setup.aborts && !has_aborted {
            has_aborted = true;
            "abort".to_owned()
        } else if let Some(line) = hinted.take() {
            line
        } else if !is_idle {
            "resume".to_owned()
        } else if owed.len() == 1 && model.swarm.host_up(&owed[0]).is_none() {
            format!("replace {0} --dead {0}", owed[0])
        } else {
            format!("replace {}", owed.join(" "))
        };
        drop(model);
        let problems = command(cell, &line).unwrap_or_default();
        let is_sole = |problem: &Problem| {
            problem.cause == Cause::Membership && problem.message.contains("the only manager")
        };
        if setup.managers == 1 && !setup.has_stand_in && problems.iter().any(is_sole) {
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
        uphold(model.checker.end(&model.swarm));
        ending
    })
}
