//! How the swarm stands before the jobs begin. What is broken already is named, and blocks only a
//! job that would send work into it.

use std::collections::BTreeSet;

use super::resolve;
use crate::cluster::health::{Defect, Health, Scope, Subject};
use crate::cluster::{Node, Service, Workloads, placement};
use crate::plan::guards::assessment::{Assessment, Verdict};
use crate::plan::jobs;
use crate::plan::phases::compare::{before, first_few, paths};
use crate::plan::protocol::{Context, Phase, View, WaitKind};
use crate::plan::record::{Before, Membership, Proposal, Reboot, Repair};
use crate::problem::{Cause, Override, Problem, hint, listed};

const CHECK: &str = "health";

/// No probe delays the return of a manager.
fn is_repair(job: &Proposal) -> bool {
    job.forecast.is_dead || job.stale.is_some() || job.needs().membership == Membership::OtherId
}

/// Adds its check to the assessment, and returns what the first job is to be compared with.
pub fn assess(context: Context, assessment: &mut Assessment) -> Phase<Option<Before>> {
    let Ok(view) = context.view() else { return Ok(None) };
    let rules = view.operation.rules();
    if rules.is_emergency
        || rules.repair == Repair::OfDamagedNodes
        || assessment.proposals.iter().all(is_repair)
    {
        return Ok(None);
    }
    let mut problems = Vec::new();
    for job in &mut assessment.proposals {
        problems.extend(plain_containers(&view, job)?);
    }
    let before = match before::still_valid(&view) {
        Some(before) => Some(before.clone()),
        None => match (view.workloads()?, view.health(Scope::All)?) {
            (Ok(workloads), Ok(health)) => {
                let broken = judge(&view, workloads, health, &mut assessment.proposals);
                if !paths::is_accepted(&view) {
                    await_gossip(&view, &broken)?;
                    problems.extend(broken.into_iter().map(|(_, problem)| problem));
                } else if !broken.is_empty() {
                    assessment.note(CHECK, Verdict::Overridden { flag: Override::AcceptUnready });
                }
                Some(Before::of(health, view.snapshot.now))
            }
            (Err(problem), _) | (_, Err(problem)) => {
                problems.push(problem.clone());
                None
            }
        },
    };
    assessment.judge(CHECK, problems);
    Ok(before)
}

/// What Docker is about to mend by itself is no reason to refuse.
fn await_gossip(view: &View, broken: &[(&Defect, Problem)]) -> Phase {
    // Once two nodes know of each other, their tasks' addresses may take a further exchange.
    let has_begun = view.evidence.has_waited_for(WaitKind::Gossip);
    let may_pass = broken.iter().all(|(defect, _)| has_begun || defect.is_passing)
        && !view.evidence.has_waited_out(WaitKind::Gossip);
    broken.first().filter(|_| may_pass).map_or(Ok(()), |(defect, problem)| {
        let (what, why) = ("the nodes to hear of each other by gossip", Some(&defect.message));
        Err(WaitKind::Gossip.wait_because(what, why, &problem.hint).giving_way())
    })
}

/// Names what is broken in each plan, and returns the broken paths that work would be sent to.
fn judge<'h>(
    view: &View,
    workloads: &Workloads,
    health: &'h Health,
    jobs: &mut [Proposal],
) -> Vec<(&'h Defect, Problem)> {
    let mut receivers = BTreeSet::new();
    for job in jobs.iter() {
        if let Ok(node) = resolve(view, job) {
            receivers.extend(may_get_work(view, workloads, &node, job));
        }
    }
    let defects = health.defects.iter().map(|it| format!("already broken: {}", it.message));
    let gaps = receivers.iter().flat_map(|node| health.gaps_at(node)).map(ToString::to_string);
    let warnings = first_few(defects.chain(gaps));
    jobs.iter_mut().for_each(|job| job.forecast.warnings.extend(warnings.iter().cloned()));

    let refusal = |defect: &Defect| {
        // One service that nobody can reach says nothing against any node.
        let Subject { kind, nodes: named, .. } = &defect.subject;
        let is_hit = |it: &&String| defect.touches(it) && (kind.is_path() || !named.is_empty());
        let nodes = listed(receivers.iter().filter(is_hit));
        (kind.cuts_tasks_off() && !nodes.is_empty()).then(|| {
            Cause::Health.problem(
                format!("tasks may be sent to {nodes}, but {}", defect.message),
                hint!("{}; or pass {}", &defect.hint, paths::acceptance()),
            )
        })
    };
    health.defects.iter().filter_map(|it| Some((it, refusal(it)?))).collect()
}

/// The nodes to which the job may send a task that needs the network. A node that the job itself
/// brings into service is probed when it has come.
fn may_get_work(view: &View, workloads: &Workloads, node: &Node, job: &Proposal) -> Vec<String> {
    let is_networked = |it: &Service| it.uses_mesh || !it.needs.networks.is_empty();
    let networked = || workloads.services.iter().filter(|it| is_networked(it));
    let draws = |node: &Node, as_manager: bool| {
        networked().any(|it| {
            placement::is_allowed(it, node, as_manager) && !placement::is_allowed_now(it, node)
        })
    };
    let mut names = Vec::new();
    if jobs::stops_tasks(view, node, job) {
        let moves = placement::destinations(view.raft.nodes, workloads, &node.id).into_iter();
        let nodes = moves.filter(|(service, _)| is_networked(service)).flat_map(|it| it.1);
        names.extend(nodes.map(|it| it.hostname.clone()));
    }
    let is_opened = job.activates() && networked().any(|it| placement::is_allowed_now(it, node));
    if is_opened || (job.needs().membership == Membership::OtherRole && draws(node, !job.is_worker))
    {
        names.push(node.hostname.clone());
    }
    let stand_in = job.forecast.stand_in.iter().filter_map(|name| view.raft.worker_named(name));
    names.extend(stand_in.filter(|it| draws(it, true)).map(|it| it.hostname.clone()));
    let relocation = job.forecast.relocation.iter();
    let moved = relocation.filter(|it| networked().any(|one| it.services.contains_key(&one.name)));
    names.extend(moved.map(|it| it.to.clone()));
    names
}

/// Says what a roll does to the node's plain containers, and refuses to destroy one.
fn plain_containers(view: &View, job: &mut Proposal) -> Phase<Vec<Problem>> {
    let (Some(asked), node) = (&job.request.maintenance, &job.request.node) else {
        return Ok(Vec::new());
    };
    // The job's own checks say why a host does not answer.
    if view.snapshot.engine(node).is_err() {
        return Ok(Vec::new());
    }
    let mut problems = Vec::new();
    for it in view.plain_containers(node)?.unwrap_or_default().iter().filter(|it| it.is_running()) {
        let name = &it.name;
        if !it.is_removed_on_exit {
            let text =
                format!("the plain container {name} stops with Docker, and is started again");
            job.forecast.warnings.insert(text);
            continue;
        }
        let text = format!(
            "the plain container {name} on {node} was started with --rm, so it is removed for good \
             when Docker stops"
        );
        if asked.reboot == Reboot::Never || view.accepts_outage(name) {
            job.forecast.warnings.insert(text);
        } else {
            let hint = hint!(
                "let it finish, or start it without --rm; or pass {}",
                Override::AcceptOutage.of(name)
            );
            problems.push(Cause::Outage.problem(text, hint));
        }
    }
    Ok(problems)
}
