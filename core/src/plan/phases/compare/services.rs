//! Whether each service has the replicas that it had.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;

use super::flaw::{Flaw, Tally};
use super::stakes::Stakes;
use crate::cluster::{Mode, Node, NodeState, Task, Workloads, placement};
use crate::plan::phases::replicas::{self, Shortfall};
use crate::plan::phases::{homes, supply};
use crate::plan::protocol::{Action, Phase, View, WaitKind};
use crate::plan::record::{JobRecord, Membership};
use crate::problem::{Cause, Override, Problem, hint, listed, quoted, shell};

/// A task that failed this shortly before a failover shows an old fault.
const LATELY: SignedDuration = SignedDuration::from_mins(10);

/// The services that are short of replicas, whether or not that is held against the operation.
pub struct Short {
    pub names: BTreeSet<String>,
    pub down: BTreeSet<String>,
}

pub fn compare(view: &View, stakes: &Stakes, tally: &mut Tally) -> Phase<Short> {
    let workloads = view.workloads()??;
    let short = shortfalls(view, stakes, workloads);
    let (excused, held): (Vec<_>, Vec<_>) = short.iter().partition(|it| {
        tally.accepts(&Override::AcceptOutage.of(&it.service.name))
            // The restore's own comparison names it.
            || (it.service.awaits_data() && view.operation.restore.is_some())
            || stakes.work.is_some_and(|work| is_meant(view, stakes, work, it))
    });
    // The outage of a node's services is meant to end when the node is back.
    let is_back =
        stakes.left_out.is_none() && stakes.work.is_some_and(|it| it.admission.is_admitted);
    let awaited = || held.iter().chain(excused.iter().filter(|_| is_back)).copied();
    let ailing = awaited().filter(|it| it.has_failed() || stakes.is_recovery);
    let lacks = supply::wherever_allowed(view, &ailing.map(|it| it.service).collect::<Vec<_>>())?;
    held.iter().try_for_each(|it| try_once_more(view, it, &lacks))?;

    let flaw = |it: &Shortfall, is_held: bool| {
        let name = &it.service.name;
        Flaw {
            problem: problem(view, it, &lacks),
            awaited: format!("service {name} to run all its replicas ({} so far)", it.progress()),
            patience: patience(view, stakes, it, is_held, &lacks),
            lifted_by: is_held.then(|| Override::AcceptOutage.of(name)),
        }
    };
    let mut flaws: Vec<_> = held.iter().map(|it| flaw(it, true)).collect();
    flaws.extend(excused.iter().filter(|_| is_back).map(|it| flaw(it, false)));
    let arriving = arriving(view, stakes, workloads);
    flaws.extend(arriving.iter().map(|it| flaw(it, false).given(Some(WaitKind::Grace))));
    tally.settle(flaws)?;

    let name = |it: &Shortfall| it.service.name.clone();
    let down = short.iter().filter(|it| it.is_down()).map(name).collect();
    Ok(Short { names: short.iter().map(name).collect(), down })
}

fn shortfalls<'a>(view: &View, stakes: &Stakes, workloads: &'a Workloads) -> Vec<Shortfall<'a>> {
    let (operation, nodes) = (view.operation, view.raft.nodes);
    // An operation that cannot stop between its jobs answers for all of them at its end.
    let first = operation.done.first().filter(|_| operation.rules().is_indivisible);
    let mut short = match (first.or(stakes.work), stakes.before) {
        (Some(work), _) if !stakes.is_recovery => replicas::shortfalls(work, workloads),
        (_, Some(before)) => replicas::short_of_counts(&before.service_counts, workloads),
        _ => {
            let mut short = replicas::short_of_wanted(nodes, workloads);
            short.retain(|it| stakes.is_recovery || ran_on_restarted_node(view, stakes, it));
            short
        }
    };
    short.retain(|it| !it.runs_wherever_it_can(nodes));
    short
}

/// Without a "before", its tasks tell whether it was well on a node that has been restarted.
fn ran_on_restarted_node(view: &View, stakes: &Stakes, it: &Shortfall) -> bool {
    let start = view.operation.started_at;
    let is_there = |task: &&Task| {
        let node = task.node_id.as_ref().and_then(|id| view.raft.node(id));
        node.is_some_and(|it| it.state != NodeState::Down && stakes.has_touched(&it.hostname))
    };
    let was_failing = |task: &&Task| {
        task.has_failed && task.status_at < start && start.duration_since(task.status_at) < LATELY
    };
    it.tasks.iter().any(is_there) && !it.tasks.iter().any(was_failing)
}

/// Whether the job's plan has said that the service would be left short.
fn is_meant(view: &View, stakes: &Stakes, work: &JobRecord, it: &Shortfall) -> bool {
    let name = &it.service.name;
    let has_lost_place = work.approved.needs().membership == Membership::OtherRole
        && !it.is_down()
        && it.fits_nowhere();
    let waits_for_node = stakes.left_out.is_some() && work.approved.forecast.waiting.contains(name);
    !view.operation.is_aborted
        && (has_lost_place
            || (waits_for_node && !it.is_down())
            || work.disposal.stranded.contains_key(name))
}

/// The services that gain a replica on the job's node. They cannot be worse than they were, but a
/// probe would find them half started.
fn arriving<'a>(view: &View, stakes: &Stakes, workloads: &'a Workloads) -> Vec<Shortfall<'a>> {
    let (nodes, work) = (view.raft.nodes, stakes.work.filter(|_| stakes.left_out.is_none()));
    let is_its = |it: &&Node| work.is_some_and(|work| it.hostname == *work.node());
    let (Some(work), Some(node)) = (work, nodes.iter().find(is_its)) else { return Vec::new() };
    let mut short = replicas::short_of_wanted(nodes, workloads);
    short.retain(|it| {
        let here = || it.tasks.iter().filter(|task| task.node_id.as_ref() == Some(&node.id));
        let is_on_its_way = match it.service.mode {
            Mode::Global => {
                placement::is_allowed_now(it.service, node) && !here().any(|it| it.is_serving())
            }
            _ if it.tasks.iter().any(|task| task.awaits_node()) => {
                placement::would_fit(nodes, workloads, it.service, &node.id)
            }
            _ => here().any(|task| task.is_wanted && !task.is_serving()),
        };
        is_on_its_way && !here().any(|task| task.has_failed && task.status_at >= work.started_at)
    });
    short
}

/// A disaster may have used up a service's restarts, as on a new server without its image.
fn try_once_more(view: &View, it: &Shortfall, lacks: &supply::Lacks) -> Phase {
    let service = it.service;
    let stays_with_data =
        !homes::may_have_data(service) || view.operation.ties.contains_key(&service.name);
    let was_tried = view.evidence.tries().any(|action| {
        action.updated_service().is_some_and(|updated| updated.name == service.name)
            && matches!(action, Action::ForceUpdate { .. })
    });
    // One that is never restarted may be meant to run only once.
    let is_due = view.operation.recovery().is_some()
        && service.restart_limit.is_some()
        && !service.never_restarts
        && it.is_given_up()
        && it.is_down();
    if !is_due || was_tried || !stays_with_data || lacks.is_hopeless(service) {
        return Ok(());
    }
    Err(Action::ForceUpdate { service: service.into(), count: service.force_updates + 1 }.into())
}

/// A job is given the longest, since it would stop. A server's own set-up may still be running.
fn patience(
    view: &View,
    stakes: &Stakes,
    it: &Shortfall,
    is_held: bool,
    lacks: &supply::Lacks,
) -> Option<WaitKind> {
    let is_hopeless = lacks.is_hopeless(it.service);
    let is_tied = view.operation.ties.contains_key(&it.service.name);
    match is_held {
        _ if it.has_no_try_left() || it.service.awaits_data() => None,
        false if is_hopeless || it.is_given_up() => None,
        true if stakes.can_stop => Some(WaitKind::Tasks),
        true if is_hopeless || (it.fits_nowhere() && !is_tied) => Some(WaitKind::Grace),
        _ => Some(WaitKind::Stragglers),
    }
}

fn problem(view: &View, it: &Shortfall, lacks: &supply::Lacks) -> Problem {
    let (name, word) = (&it.service.name, quoted(&it.service.name));
    let mut message = match it.is_down() {
        true => format!("service {name} is down"),
        false => format!("service {name} runs {} replicas", it.progress()),
    };
    let has_failed_on = |host: &String| {
        let on_host = || {
            let node = view.raft.nodes.iter().find(|node| node.hostname == *host);
            it.tasks.iter().filter(move |task| task.node_id.as_ref() == node.map(|it| &it.id))
        };
        // Its own task may be what listens on the port.
        on_host().any(|task| task.has_failed) && !on_host().any(|task| task.is_serving())
    };
    let causes: BTreeMap<_, _> = lacks.of(it.service).filter(|it| has_failed_on(it.0)).collect();
    let hint = if it.has_no_try_left() {
        message += ", and its restart policy allows no further try";
        let again = shell!("docker service update --force --detach {word}");
        hint!("fix the cause, then start it again: {}", again)
    } else if let Some((host, lacks)) = causes.first_key_value() {
        message += &format!(": it cannot start on {host}, which {}", listed(*lacks));
        hint!("correct that on {host}, and in whatever sets its server up")
    } else {
        hint!("see why with: {}", shell!("docker service ps --no-trunc {word}"))
    };
    Cause::Outage.problem(message + &replicas::last_error(&it.tasks), hint)
}
