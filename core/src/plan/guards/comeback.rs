//! Whether a node would come back from a restart, and why one has not.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use super::assessment::Assessment;
use super::diagnosis;
use crate::cluster::diagnosis::Ailment;
use crate::cluster::hazards::{self, AllHostFacts, Hazard, Kind, Restart};
use crate::cluster::{NodeState, SwarmState};
use crate::plan::protocol::{Action, Context, Phase, Step, Wait, WaitKind, refuse_if_any};
use crate::plan::record::{JobRequest, Membership, Reboot};
use crate::problem::{Cause, Hint, Override, Problem, hint, swarmctl};

/// A node whose Docker runs is Ready within this time, unless something is wrong.
const USUAL_RETURN: SignedDuration = SignedDuration::from_secs(10);

pub fn is_accepted(context: &Context, hazard: &Hazard) -> bool {
    context.overrides().names(Override::AcceptHazard, hazard.kind.name())
}

/// The refusal of a preflight, with the flag that lifts it.
pub fn refusal(hazard: &Hazard) -> Problem {
    let flag = Override::AcceptHazard.of(hazard.kind.name());
    hazard.problem().with_hint(hint!("{}; or pass {}", &hazard.hint, flag))
}

/// The same for an operation that has begun.
pub fn ways_on(context: &Context, hazard: &Hazard) -> Hint {
    let go_on = context.operation.command_to_go_on();
    let regardless = go_on.clone().with(Override::AcceptHazard.of(hazard.kind.name()));
    hint!("{}; then: {}; or go on as it is: {}", &hazard.hint, go_on, regardless)
}

/// The facts of these hosts. If a clock differs from this machine's, the managers are asked too.
fn facts<'a>(context: &Context<'a>, mut names: BTreeSet<String>) -> Phase<&'a AllHostFacts> {
    let own = context.host_facts(names.clone())??;
    if !own.values().flatten().any(|facts| hazards::is_clock_in_doubt(facts.clock_offset)) {
        return Ok(own);
    }
    names.extend(context.config.managers().filter(|it| context.snapshot.answers(it)).cloned());
    Ok(context.host_facts(names)??)
}

/// The same, but a recent look will do if it has found nothing in the way.
fn facts_for_restart(context: &Context, names: BTreeSet<String>) -> Phase<AllHostFacts> {
    let is_clear = |all: &AllHostFacts| {
        let mut found = names.iter().flat_map(|name| judge(context, all, name, Restart::Host));
        !all.values().flatten().any(|facts| hazards::is_clock_in_doubt(facts.clock_offset))
            && found.all(|hazard| !hazard.is_critical())
    };
    let recent = context.evidence.recent_facts(&names).filter(is_clear);
    match recent.filter(|_| !context.operation.rules().is_emergency) {
        Some(recent) => Ok(recent),
        None => facts(context, names).cloned(),
    }
}

fn judge(context: &Context, facts: &AllHostFacts, name: &str, restart: Restart) -> Vec<Hazard> {
    let mut found = hazards::of_host(name, facts, context.snapshot.now);
    found.retain(|hazard| hazard.kind.concerns(restart));
    // A repair goes ahead on a host that cannot tell, since that node is of no use as it is.
    if let (Some(Err(why)), Restart::Host) = (facts.get(name), restart) {
        let message = format!("it is not known whether {name} would come back: {why}");
        found.push(Kind::Unchecked.critical(name, message, format!("correct that on {name}")));
    }
    found
}

/// What would keep the node from coming back, less what the operator has accepted.
pub fn obstacles(context: &Context, name: &str, restart: Restart) -> Phase<Vec<Hazard>> {
    let facts = facts_for_restart(context, [name.to_owned()].into())?;
    let mut found = judge(context, &facts, name, restart);
    found.retain(|hazard| hazard.is_critical() && !is_accepted(context, hazard));
    Ok(found)
}

fn restart_in(job: &JobRequest) -> Option<Restart> {
    match &job.maintenance {
        // An upgrade of Docker's package restarts it.
        Some(asked) if asked.reboot == Reboot::Never => Some(Restart::Docker),
        Some(_) => Some(Restart::Host),
        None => (job.needs().membership == Membership::OtherId).then_some(Restart::Daemon),
    }
}

/// Asks all the hosts that the jobs restart at once. What does not block goes into the plans.
pub fn assess(context: &Context, assessment: &mut Assessment) -> Phase {
    let restart =
        |job: &JobRequest| restart_in(job).filter(|_| context.snapshot.answers(&job.node));
    let restarted = assessment.proposals.iter().filter(|job| restart(job).is_some());
    let names: BTreeSet<_> = restarted.map(|job| job.node.clone()).collect();
    if names.is_empty() {
        return Ok(());
    }
    let (facts, mut problems) = (facts_for_restart(context, names)?, Vec::new());
    for job in &mut assessment.proposals {
        let Some(restart) = restart(job) else { continue };
        for hazard in judge(context, &facts, &job.node, restart) {
            match hazard.is_critical() && !is_accepted(context, &hazard) {
                true => problems.push(refusal(&hazard)),
                false => drop(job.forecast.warnings.insert(hazard.message)),
            }
        }
    }
    assessment.judge("restart", problems);
    Ok(())
}

/// A recovery's own actions are stopped only by settings with which they cannot succeed.
fn restarted_by(action: &Action) -> Option<(&String, Restart)> {
    if let Action::Reboot { node, .. } = action {
        return Some((node, Restart::Host));
    }
    if let Action::RestartDocker { node }
    | Action::RestartSurvivor { node }
    | Action::Cure { node, .. }
    | Action::UnlockOnDisk { node }
    | Action::RestoreState { node, .. }
    | Action::SetStateAside { node, .. } = action
    {
        return Some((node, Restart::Daemon));
    }
    None
}

/// Looks again just before each restart, since the operator's command may have changed the host.
/// A wait for a node that is not back gets its cause.
pub fn guard(context: &Context, step: &Step) -> Phase {
    if let Step::Wait(wait) = step {
        return explain_absence(context, wait);
    }
    let Step::Act(action) = step else { return Ok(()) };
    let Some((name, restart)) = restarted_by(action) else { return Ok(()) };
    let problem = |hazard: &Hazard| {
        let mut hint = ways_on(context, hazard);
        if restart == Restart::Host && !context.operation.is_aborted {
            hint.push(hint!("; or put it back to work without the reboot: {}", swarmctl!("abort")));
        }
        hazard.problem().with_hint(hint)
    };
    refuse_if_any(obstacles(context, name, restart)?.iter().map(problem).collect())
}

fn explain_absence(context: &Context, wait: &Wait) -> Phase {
    let Some(work) = context.operation.current.as_ref().filter(|it| !it.admission.is_admitted)
    else {
        return Ok(());
    };
    let (name, sent) = (work.node(), &work.servicing);
    // Before this, the host may still be going down.
    let is_due_back = sent.has_rebooted || (sent.run.is_some() && !sent.is_reboot_sent);
    let state = context.snapshot.engine(name).ok().map(|engine| engine.state);
    let is_ready = context.view().is_ok_and(|view| {
        view.raft.node(&work.old.node_id).is_some_and(|node| node.state == NodeState::Ready)
    });
    let is_overdue = sent.ended_at.is_some_and(|at| context.since(at) >= USUAL_RETURN);
    let has_failed = matches!(state, None | Some(SwarmState::Error | SwarmState::Inactive));
    if wait.kind != WaitKind::Boot || !is_due_back || !(has_failed || (is_overdue && !is_ready)) {
        return Ok(());
    }
    let cause = diagnosis::of(context, name)?.filter(|it| it.cause.is_of_host());
    let Some(cause) = cause.filter(|it| it.cause != Ailment::Stopped) else { return Ok(()) };
    let go_on = context.operation.command_to_go_on();
    let hint = match &cause.by_hand {
        Some(by_hand) => hint!("{}; then restart Docker there, and go on: {}", by_hand, go_on),
        None => hint!("{}; then go on: {}", &cause.hint, go_on),
    };
    let mut own = facts(context, [name.clone()].into())?.get(name).into_iter().flatten();
    let has_given_up = state == Some(SwarmState::Inactive)
        || own.any(|it| it.daemon.start_failure(name).is_some());
    // A clock may yet be set, but no setting mends itself.
    Err(match has_given_up && cause.cause == Ailment::Settings {
        true => Cause::Hazard.refuse(cause.message, hint),
        false => Step::Wait(Wait { reason: Some(cause.message), hint, ..wait.clone() }),
    })
}
