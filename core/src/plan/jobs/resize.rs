//! Growing or shrinking the number of managers, one membership change at a time.

use super::definition::Definition;
use super::effects::Effects;
use super::milestones;
use super::wording::Plan;
use crate::cluster::{Node, placement};
use crate::plan::guards::assessment::Assessment;
use crate::plan::guards::cluster::leaderless;
use crate::plan::guards::engine_bugs::Promotion;
use crate::plan::guards::forecast;
use crate::plan::phases::tie::Change;
use crate::plan::phases::{publish, stand_in};
use crate::plan::protocol::{Action, Context, Phase, Step, View};
use crate::plan::record::{Job, JobRecord, JobRequest, Proposal};
use crate::problem::{Cause, Override, hint, swarmctl};

pub const DEFINITION: Definition = Definition {
    assess,
    effects: Some(effects),
    steps,
    run,
    undo,
    past_undoing: |work| work.publication.may_have_published.then_some("has its new role"),
    milestones: milestones::only_step,
    position: |_| None,
};

/// Only what the operator or the config allows is promoted: a manager sees every secret.
pub fn wanted(context: Context, count: usize, named: &[String]) -> Phase<Vec<JobRequest>> {
    let view = context.view().map_err(|why| Step::Refuse(leaderless(&context, &why)))?;
    let config = view.config;
    let is_member = |name: &&String| view.raft.member_named(name).is_some();
    let now = view.raft.members.len();
    let shrinks = count < now;
    let (job, mut candidates): (_, Vec<_>) = if !shrinks {
        (
            Job::Promote,
            config
                .managers()
                .chain(&config.cluster.stand_ins)
                .filter(|name| !is_member(name))
                .collect(),
        )
    } else {
        let mut members: Vec<_> = config.nodes.keys().filter(is_member).rev().collect();
        members.sort_by_key(|name| (config.is_manager(name), view.raft.is_led_by(name)));
        (Job::Demote, members)
    };
    let changes = count.abs_diff(now);
    if !named.is_empty() {
        candidates = named.iter().filter(|name| is_member(name) == shrinks).collect();
        candidates.dedup();
    }
    if candidates.len() < changes || (!named.is_empty() && named.len() != changes) {
        let kind = if shrinks { "managers" } else { "workers" };
        let found = match named {
            [] if shrinks => format!("swarmctl knows only {}", candidates.len()),
            [] => "swarmctl does not choose them, since a manager sees every secret".into(),
            _ if named.len() != changes => format!("you have named {}", named.len()),
            _ => format!("only {} of those that you have named are {kind}", candidates.len()),
        };
        return Err(Cause::Membership.refuse(
            format!("going from {now} to {count} managers takes {changes} {kind}, and {found}"),
            hint!(
                "name {changes} {kind}: {}",
                swarmctl!("managers", &count.to_string(), "NODE...")
            ),
        ));
    }
    let proposal = |name: &&String| JobRequest::new(job, name, shrinks);
    Ok(candidates.iter().take(changes).map(proposal).collect())
}

fn run(view: &View, work: &JobRecord) -> Phase {
    set_role(view, super::listed_node(view, work)?, !work.approved.is_worker)?;
    // Between two changes the count is even, so GitHub gets one try and holds nothing up.
    if view.operation.queue.is_empty() {
        publish::run(view, work)
    } else {
        publish::try_once(view, work)
    }
}

fn undo(view: &View, work: &JobRecord) -> Phase {
    let node = view.raft.node(&work.old.node_id);
    node.map_or(Ok(()), |node| set_role(view, node, work.approved.is_worker))
}

fn set_role(view: &View, node: &Node, is_manager: bool) -> Phase {
    view.await_steady((!is_manager).then_some(&node.id))?;
    match (is_manager, node.seat.is_some()) {
        (true, false) => view.may_promote(node).and(Err(Action::Promote(node.into()).into())),
        (false, true) => view.demote(node),
        _ => Ok(()),
    }
}

fn assess(view: &View, node: &Node, proposal: &mut Proposal, assessment: &mut Assessment) -> Phase {
    let name = &node.hostname;
    let is_promotion = !proposal.is_worker;
    if is_promotion {
        let unfit = stand_in::unfit_for_raft(view, name)?;
        assessment.judge(
            "managers",
            unfit.map(|why| {
                Cause::Membership.problem(
                    format!("{name} cannot be a manager: {why}"),
                    "correct that, or name another worker",
                )
            }),
        );
        assessment.judge("managers", view.growth_from(view.raft.members.len()));
    }
    let evicted = view
        .workloads()?
        .into_iter()
        .flat_map(|workloads| placement::predict_role_change(node, workloads, is_promotion));
    for (service, _) in evicted.filter(|(_, keeps_serving)| !keeps_serving) {
        let why =
            format!("its constraints forbid the new role of {name}, where its last replica runs");
        if !view.accepts_outage(&service.name) {
            let hint = hint!("move it first, or pass {}", Override::AcceptOutage.of(&service.name));
            assessment.judge(
                "placement",
                [Cause::Outage.problem(format!("service {}: {why}", service.name), hint)],
            );
        }
        proposal.forecast.outages.insert(service.name.clone(), why);
    }
    if let Ok(workloads) = view.workloads()? {
        forecast::role_change(view, workloads, node, is_promotion, proposal)?;
    }
    Ok(())
}

fn steps(plan: &Plan) -> Vec<String> {
    let node = &plan.proposal.node;
    let change = match plan.proposal.is_worker {
        true => format!("demote {node}"),
        false => format!("promote {node}; as a manager it sees all of the cluster's secrets"),
    };
    [change].into_iter().chain(plan.push()).collect()
}

fn effects(_: &View, node: &Node, proposal: &Proposal) -> Effects {
    Effects {
        changes: vec![Change::of_role(node, proposal.role())],
        promotion: (!proposal.is_worker).then_some(Promotion::OfWorker),
        stops_tasks: false,
    }
}
