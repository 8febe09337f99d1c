//! The goal of bringing stopped nodes back, one at a time. It never forces an election.

use jiff::{SignedDuration, Timestamp};

use super::{Survey, beside, seats, survey};
use crate::cluster::diagnosis::{Ailment, Diagnosis};
use crate::cluster::quorum::{Condition, Manager, State, Verdict};
use crate::cluster::{HostStatus, SwarmState, dead_node_command, hazards, majority, trust_hint};
use crate::plan::guards::{comeback, diagnosis};
use crate::plan::protocol::{Action, Context, Phase, PowerState, Step, WaitKind, refuse_if_any};
use crate::plan::record::{Cure, Failover, Restart};
use crate::problem::{Cause, Hint, Problem, hint, listed, shell, swarmctl};

/// How long a remedy may take while a stand-in could have the seat. If the manager comes back
/// later, the seat goes back to it.
const BEFORE_LENDING: SignedDuration = SignedDuration::from_secs(6);

#[derive(Debug, PartialEq, Eq)]
enum Remedy {
    LeaveAlone,
    Unlock,
    Restart,
    DropTaskCache,
    PowerOn,
    PowerCycle,
    None(String),
}

/// Lists the managers, oldest first if this machine has seen the cluster with a leader.
fn managers(context: &Context, verdict: &Verdict) -> Phase<Vec<String>> {
    let peer_report = context.peer_report()??;
    let mut names: Vec<_> = match context.view() {
        Ok(view) if verdict.has_quorum => {
            let members = view.raft.members.iter().map(|member| &member.node.hostname);
            let owners = view.raft.loans().map(|(_, owner)| owner);
            let away = owners.filter(|name| context.config.nodes.contains_key(*name));
            members.chain(away).cloned().collect()
        }
        _ => survey::last_known_managers(context, peer_report).into_iter().collect(),
    };
    let created = |name: &String| {
        let known = peer_report.roster.iter().find(|known| known.name == *name);
        known.map_or(Timestamp::MAX, |known| known.created_at)
    };
    names.sort_by_key(|name| (created(name), name.clone()));
    names.dedup();
    Ok(names)
}

/// A worker can come back only once the managers have.
fn nodes(context: &Context, verdict: &Verdict) -> Phase<Vec<String>> {
    let workers = seats::stalled_workers(context).into_iter().cloned();
    Ok(managers(context, verdict)?.into_iter().chain(workers).collect())
}

fn remedy(
    context: &Context,
    failover: &Failover,
    verdict: &Verdict,
    name: &String,
) -> Phase<Remedy> {
    let peer_report = context.peer_report()??;
    let none = |why: &str| Ok(Remedy::None(why.into()));
    let advise = |hint: Hint| none(&hint.render(&context.config.swarm_flags).to_string());
    let Some(status) = context.snapshot.hosts.get(name) else {
        return none("swarmctl does not know how to reach it");
    };
    let view = context.view().ok().filter(|_| verdict.has_quorum);
    let peers_reach_it = match &view {
        Some(view) => {
            let mut members = view.raft.members.iter().map(|member| member.node);
            members.any(|node| node.hostname == *name && !node.is_lost_to_peers())
        }
        None => peer_report.running.contains(name) && !peer_report.closed.contains(name),
    };
    let engine = status.engine().ok();
    let is_locked = context.snapshot.is_locked(name);
    if peers_reach_it && !is_locked {
        return Ok(Remedy::LeaveAlone);
    }
    if failover.is_unattended && beside::is_set_aside(context, name)? {
        return none(
            "it is drained or must not be disrupted, so it may have been stopped on purpose",
        );
    }
    if failover.is_unattended && !failover.overdue.contains(name) {
        return none("it has not been down for long enough");
    }
    if let Some(parked) = beside::stopped_by(context, name).filter(|_| failover.is_unattended) {
        return none(&format!("`{}` is unfinished, and may have stopped it", parked.title()));
    }
    let is_lent = view
        .as_ref()
        .is_some_and(|view| view.raft.is_lent(name) && view.raft.member_named(name).is_none());
    if is_lent
        && engine.is_some_and(|it| matches!(it.state, SwarmState::Active | SwarmState::Pending))
    {
        return none("it runs, but is not yet fit to take its seat back");
    }
    match context.recovery_records()? {
        Ok(recovery_records) if recovery_records.is_fenced(name) => {
            return advise(hint!(
                "a disaster recovery has fenced it; `{}` goes on with that, or closes it",
                swarmctl!("dr")
            ));
        }
        Ok(records) if view.is_none() && failover.is_unattended && records.is_under_way() => {
            return none("a disaster recovery is under way");
        }
        Ok(_) => {}
        Err(problem) => return none(&format!("it may be fenced ({})", problem.message)),
    }
    // The host need not be examined in each turn of the wait for it.
    let is_awaited = context.operation.restarts().iter().any(|restart| restart.node == *name);
    let is_examined = status.presents_pinned_key() && (is_locked || !is_awaited);
    match if is_examined { diagnosis::of(context, name)? } else { None } {
        Some(found) if !found.cause.is_for_failover() => return none(&found.message),
        Some(found) if found.cause == Ailment::TaskCache => return Ok(Remedy::DropTaskCache),
        _ => {}
    }
    let is_worker = view.is_some() && seats::stalled_workers(context).contains(&name);
    match engine {
        _ if is_locked => return Ok(Remedy::Unlock),
        Some(engine)
            if engine.state == SwarmState::Inactive
                || (engine.state == SwarmState::Active && !engine.is_manager && !is_worker) =>
        {
            return none("it is no longer a manager");
        }
        // Its tasks may still serve, and a restart mends no network.
        Some(engine) if is_worker && failover.is_unattended && engine.load_error().is_none() => {
            return none("its Docker runs");
        }
        _ if status.presents_pinned_key() => {
            let is_unproven = view.is_none()
                && !peer_report.silent.contains(name)
                && context.snapshot.load_error(name).is_none()
                && (engine.is_some() || peer_report.awake.contains(name));
            return if is_unproven {
                none("its Docker runs, and no host could probe its Raft port")
            } else {
                restart(context, name)
            };
        }
        _ => {}
    }

    match (context.power(name)??, status) {
        (PowerState::Off, _) => Ok(Remedy::PowerOn),
        (PowerState::Absent, _) => none("its server no longer exists"),
        (_, HostStatus::WrongKey { why, .. }) => none(why),
        (_, HostStatus::Unpinned(why)) => advise(hint!("{why}; {}", trust_hint(name))),
        (_, HostStatus::Unknown(why)) => none(&format!(
            "{why}; if its console shows that it hangs, power it off and run this again"
        )),
        (PowerState::Unknown, _) => none("it is unreachable, and no power command knows its state"),
        _ if view.is_none()
            && (!peer_report.silent.contains(name) || !peer_report.hidden.is_empty()) =>
        {
            none("it is on, and its peers may reach it")
        }
        // There is no lock, so another machine may just have powered it on.
        _ if view.is_none() && failover.is_unattended => none("it is on, and may be booting"),
        _ => Ok(Remedy::PowerCycle),
    }
}

/// A restart that cannot succeed would only stop what still runs there.
fn restart(context: &Context, name: &String) -> Phase<Remedy> {
    if context.operation.restarts().iter().any(|restart| restart.node == *name) {
        return Ok(Remedy::Restart);
    }
    let obstacles = comeback::obstacles(context, name, hazards::Restart::Daemon)?;
    Ok(obstacles.into_iter().next().map_or(Remedy::Restart, |it| Remedy::None(it.message)))
}

pub fn survey(context: Context, failover: &Failover) -> Phase<Survey> {
    let mut survey = Survey::of(&context)?;
    let verdict = survey::verdict(&context)?;
    if verdict.state == State::Split {
        survey.assessment.judge("managers", [split(&verdict)]);
        return Ok(survey);
    }
    for name in nodes(&context, &verdict)? {
        let stopping = survey.stopping(&name);
        survey.steps.push(match remedy(&context, failover, &verdict, &name)? {
            Remedy::LeaveAlone | Remedy::None(_) => continue,
            Remedy::Unlock => format!("unlock {name}"),
            Remedy::Restart => format!("restart Docker on {name}; {stopping}"),
            Remedy::DropTaskCache => {
                format!("delete the damaged cache of tasks on {name}, and restart Docker there")
            }
            Remedy::PowerOn => format!("power on {name}"),
            Remedy::PowerCycle => format!("power {name} off and on; {stopping}"),
        });
    }
    if failover.may_move_seats {
        survey.steps.extend(seats::steps(context, failover)?);
    }
    if survey.steps.is_empty() {
        let refusal = match verdict.state {
            State::Healthy => require_workers(&context, failover).err(),
            _ => Some(conclusion(&context, failover, &verdict)?),
        };
        match refusal {
            Some(Step::Refuse(problems)) => survey.assessment.judge("managers", problems),
            Some(look @ Step::Look(_)) => return Err(look),
            _ => {}
        }
    }
    let mut listed = context.snapshot.listed_nodes().unwrap_or_default().iter();
    if !failover.is_unattended && listed.any(|it| it.is_plain_worker() && it.is_lost_to_peers()) {
        let beyond_reach =
            diagnosis::of_all(&context)?.into_iter().filter(|it| !it.cause.is_of_host());
        let of_workers = beyond_reach
            .filter(|it| it.cause == Ailment::StaleRecord || !context.config.is_manager(&it.node));
        let flags = &context.config.swarm_flags;
        survey
            .notes
            .extend(of_workers.map(|it| format!("{}; {}", it.message, it.hint.render(flags))));
    }
    Ok(survey)
}

fn split(verdict: &Verdict) -> Problem {
    Cause::QuorumLost.problem(
        format!("restarting managers does not end a split: {}", verdict.summary),
        &verdict.hint,
    )
}

pub fn run(context: Context, failover: &Failover) -> Phase {
    // With a leader there is a lock again, which the next run takes before it does any more.
    if failover.is_unattended && !failover.may_move_seats && context.view().is_ok() {
        let verdict = survey::verdict(&context)?;
        if failover.has_acted || verdict.state == State::Healthy {
            return Ok(());
        }
        let message =
            format!("nothing is done while the leader comes and goes: {}", verdict.summary);
        return Err(Cause::Membership.refuse(message, &verdict.hint));
    }
    if !failover.has_moved_seats {
        try_remedies(context, failover)?;
    }
    if failover.may_move_seats {
        seats::run(&context.await_leader()?, failover)?;
    }
    let verdict = survey::verdict(&context)?;
    let are_all_live =
        verdict.has_quorum && verdict.count(|it| it.condition != Condition::Live) == 0;
    if verdict.state == State::Healthy || (failover.is_unattended && are_all_live) {
        return require_workers(&context, failover);
    }
    if failover.has_moved_seats {
        context.await_leader()?.await_calm()?;
    }
    Err(conclusion(&context, failover, &verdict)?)
}

/// Refuses while a worker is out of the swarm although its host answers.
fn require_workers(context: &Context, failover: &Failover) -> Phase {
    let mut problems = Vec::new();
    for name in seats::stalled_workers(context) {
        let is_left_alone = failover.is_unattended && !failover.overdue.contains(name);
        let Some(found) = diagnosis::of(context, name)?.filter(|_| !is_left_alone) else {
            continue;
        };
        let was_restarted = context.operation.restarts().iter().any(|it| it.node == *name);
        let hint = match beside::stopped_by(context, name) {
            Some(parked) if failover.is_unattended => beside::hint(parked),
            _ if was_restarted && found.cause.is_for_failover() => hint!(
                "a restart has not helped; read `{}` on {name}; if it is beyond repair, power it \
                 off, then: {}",
                shell!("journalctl -b -u docker"),
                dead_node_command(name, false)
            ),
            _ => found.hint,
        };
        problems.push(Cause::Membership.problem(found.message, hint));
    }
    refuse_if_any(problems)
}

fn try_remedies(context: Context, failover: &Failover) -> Phase {
    let verdict = survey::verdict(&context)?;
    if verdict.state == State::Split {
        return Err(split(&verdict).into());
    }
    let mut remedies = Vec::new();
    for name in nodes(&context, &verdict)? {
        remedies.push((remedy(&context, failover, &verdict, &name)?, name));
    }
    // An unlock that no quorum follows leaves dockerd hanging.
    if let Some((_, node)) =
        remedies.iter().find(|(remedy, _)| *remedy == Remedy::Unlock && majority_is_up(&verdict))
    {
        return Err(Action::Unlock { node: node.clone() }.into());
    }
    await_last_restart(&context, failover, &verdict)?;
    let is_untried =
        |name: &String| !context.operation.restarts().iter().any(|restart| restart.node == *name);
    for (remedy, node) in remedies.into_iter().filter(|(_, name)| is_untried(name)) {
        let power_off = Action::PowerOff { node: node.clone() };
        return Err(match remedy {
            Remedy::Restart => Action::RestartDocker { node }.into(),
            Remedy::DropTaskCache => Action::Cure { node, cure: Cure::DropTaskCache }.into(),
            Remedy::PowerOn => Action::PowerOn { node }.into(),
            Remedy::PowerCycle if !context.evidence.has_tried(&power_off) => power_off.into(),
            Remedy::PowerCycle => {
                WaitKind::Power.wait(format!("{node} to power off"), "reset it at the provider")
            }
            _ => continue,
        });
    }
    Ok(())
}

fn is_up(manager: &Manager) -> bool {
    matches!(manager.condition, Condition::Live | Condition::Running | Condition::Locked)
}

fn majority_is_up(verdict: &Verdict) -> bool {
    verdict.count(is_up) >= majority(verdict.members())
}

/// A restarted manager is back when it is live, or when it runs and only lacks a majority.
fn await_last_restart(context: &Context, failover: &Failover, verdict: &Verdict) -> Phase {
    let Some(Restart { node, at, has_failed: false }) = context.operation.restarts().last() else {
        return Ok(());
    };
    let is_live = match context.view() {
        Ok(view) if view.raft.is_lent(node) && seats::returned(&view, node)?.is_some() => true,
        Ok(view) if context.config.is_manager(node) || view.raft.member_named(node).is_some() => {
            view.raft.is_live(node)
        }
        Ok(view) => view.own_node(node).is_some_and(|it| !it.is_lost_to_peers()),
        Err(_) => false,
    };
    let can_lend = failover.is_unattended
        && failover.may_move_seats
        && !seats::steps(*context, failover)?.is_empty();
    let patience = if can_lend { BEFORE_LENDING } else { context.config.timeouts.raft };
    let lacks_majority = !majority_is_up(verdict)
        && verdict.managers.iter().any(|manager| manager.name == *node && is_up(manager));
    if is_live || lacks_majority || context.since(*at) >= patience {
        return Ok(());
    }
    Err(WaitKind::Restart.wait(format!("{node} to come back"), swarmctl!("quorum")))
}

/// Whether curing these could give the managers a majority.
fn is_worth_trying(verdict: &Verdict, found: &[Diagnosis]) -> bool {
    let needs_peers = |it: &&Diagnosis| matches!(it.cause, Ailment::DamagedState | Ailment::Left);
    let curable = found.iter().filter(|it| verdict.members() == 1 || !needs_peers(it));
    let is_cured = |name: &String| curable.clone().any(|it| it.node == *name);
    verdict.count(|it| is_up(it) || is_cured(&it.name)) >= majority(verdict.members())
}

/// Explains what is still wrong once there is nothing more to restart.
fn conclusion(context: &Context, failover: &Failover, verdict: &Verdict) -> Phase<Step> {
    let (mut missing, mut reasons, mut cures) = (Vec::new(), String::new(), Vec::new());
    for name in managers(context, verdict)? {
        let why = match remedy(context, failover, verdict, &name)? {
            Remedy::LeaveAlone | Remedy::Unlock => continue,
            Remedy::None(why) => why,
            _ => "it did not come back".into(),
        };
        let found = match context.snapshot.answers(&name) {
            true => diagnosis::of(context, &name)?,
            false => None,
        };
        if found.as_ref().is_none_or(|it| it.message != why) {
            reasons += &format!("\n{name}: {why}");
        }
        if let Some(found) = found {
            reasons += &format!("\n{}", found.message);
            // A further run cures these, so they are no reason for a recovery.
            let needs_another_run =
                !verdict.has_quorum && matches!(found.cause, Ailment::Stopped | Ailment::TaskCache);
            cures.extend((needs_another_run || !found.cause.is_for_failover()).then_some(found));
        }
        missing.push(name);
    }
    let message = format!("{}{reasons}", verdict.summary);
    let mut not_live = verdict.managers.iter().filter(|it| it.condition != Condition::Live);
    if let Some(parked) = not_live.find_map(|it| beside::stopped_by(context, &it.name)) {
        // A parked operation waits for the other managers, so those come first.
        missing.retain(|name| beside::stopped_by(context, name).is_none());
        if missing.is_empty() {
            return Ok(Cause::Membership.refuse(message, beside::hint(parked)));
        }
    }
    Ok(match (missing.first(), verdict.state) {
        // Where a cause is known, nothing need be given up.
        _ if let Some(first) = cures.iter().min_by_key(|it| it.cause)
            && (verdict.has_quorum || is_worth_trying(verdict, &cures)) =>
        {
            let cause = if verdict.has_quorum { Cause::Membership } else { Cause::QuorumLost };
            cause.refuse(message, &first.hint)
        }
        (_, State::CannotSee | State::WrongKey) if !verdict.is_lost => {
            Cause::Membership.refuse(message, &verdict.hint)
        }
        (Some(name), _)
            if verdict.has_quorum
                && context.snapshot.engine(name).is_ok()
                && verdict.managers.iter().any(|it| it.name == *name && !it.is_member) =>
        {
            if let Ok(view) = context.view()
                && let Some(closed) = seats::closed_port(&view, name)?
            {
                return Ok(
                    Cause::Membership.refuse(format!("{message}\n{}", closed.message), closed.hint)
                );
            }
            if !failover.may_move_seats {
                return Ok(Cause::Lock.refuse(
                    format!("{message}\nno seat is moved while another operation has the lock"),
                    hint!("let that finish; if it has stopped: {}", swarmctl!("resume")),
                ));
            }
            WaitKind::Raft.wait(
                format!("{name} to be fit to take its seat back"),
                hint!(
                    "read `journalctl -u docker` on {name}, and restart Docker there; then: {}",
                    swarmctl!("failover")
                ),
            )
        }
        (Some(name), _) if verdict.has_quorum => Cause::Membership.refuse(
            message,
            hint!(
                "the cluster has quorum; if {name} is gone for good: {}",
                context.config.dead_node_command(name)
            ),
        ),
        // No restart brings a node into Raft.
        _ if verdict.has_quorum && verdict.managers.iter().any(|manager| !manager.is_member) => {
            Cause::Membership.refuse(message, &verdict.hint)
        }
        // `dr` would refuse here.
        _ if verdict.has_quorum => {
            let doubts = verdict.managers.iter().filter_map(|manager| {
                Some(format!("{}: {}", manager.name, manager.detail.as_ref()?))
            });
            WaitKind::Raft.wait_because(
                "the managers to settle",
                Some(format!("{}; {}", verdict.summary, listed(doubts))),
                hint!(
                    "the cluster has quorum; on the manager that is not live, read `journalctl -u \
                     docker` and restart Docker; then: {}",
                    swarmctl!("failover")
                ),
            )
        }
        _ if missing.is_empty() || majority_is_up(verdict) => WaitKind::Raft.wait_because(
            "the managers to settle",
            Some(&verdict.summary),
            hint!(
                "the managers run, so check port 2377 between them, and `journalctl -u docker`; as \
                 a last resort: {}",
                swarmctl!("dr")
            ),
        ),
        _ => Cause::QuorumLost.refuse(
            format!("failover could not restore the quorum: {message}"),
            hint!(
                "running tasks carry on; if you cannot bring those managers back: {}",
                swarmctl!("dr")
            ),
        ),
    })
}
