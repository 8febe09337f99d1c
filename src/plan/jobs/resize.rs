//! Growing or shrinking the number of managers, one membership change at a time.

use super::replace::GROWS_FROM_ONE;
use crate::cluster::{Node, placement};
use crate::plan::context::View;
use crate::plan::membership::GROW_FROM_ONE_HINT;
use crate::plan::preflight::{self, Assessment};
use crate::plan::step::Phase;
use crate::plan::{Action, Context, Job, Proposal, Replacement, Step, publish, stand_in};
use crate::problem::Cause;

/// Only what the operator or the config allows is promoted: a manager sees every secret.
pub fn wanted(context: Context, count: usize, named: &[String]) -> Phase<Vec<Proposal>> {
    let view = context.view().map_err(|why| Step::Refuse(preflight::leaderless(&context, &why)))?;
    let config = view.config;
    let is_member =
        |name: &&String| view.raft.members.iter().any(|member| member.node.hostname == **name);
    let now = view.raft.members.len();
    let (job, mut candidates): (_, Vec<_>) = if count >= now {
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
        members.sort_by_key(|name| {
            (config.managers().any(|manager| manager == *name), view.raft.is_led_by(name))
        });
        (Job::Demote, members)
    };
    let changes = count.abs_diff(now);
    if !named.is_empty() {
        candidates = named.iter().filter(|name| is_member(name) == (job == Job::Demote)).collect();
        candidates.dedup();
    }
    if candidates.len() < changes || (!named.is_empty() && named.len() != changes) {
        let kind = if job == Job::Promote { "workers" } else { "managers" };
        return Err(Cause::Membership
            .problem(format!("going from {now} managers to {count} takes {changes} {kind}, and {} can be used", candidates.len()), format!("name {changes} {kind}: swarmctl managers {count} NODE..."))
            .into());
    }
    let proposal = |name: &&String| Proposal::new(job, name, job == Job::Demote);
    Ok(candidates.iter().take(changes).map(proposal).collect())
}

pub fn run(view: &View, work: &Replacement) -> Phase {
    set_role(view, super::listed_node(view, work)?, work.approved.job == Job::Promote)?;
    publish::run(view, work)
}

pub fn set_role(view: &View, node: &Node, is_manager: bool) -> Phase {
    view.await_steady((!is_manager).then_some(&node.id))?;
    match (is_manager, node.seat.is_some()) {
        (true, false) => view.may_promote(node).and(Err(Action::Promote(node.into()).into())),
        (false, true) => view.demote(node),
        _ => Ok(()),
    }
}

pub fn assess(
    view: &View,
    node: &Node,
    proposal: &mut Proposal,
    assessment: &mut Assessment,
) -> Phase {
    let name = &node.hostname;
    let is_promotion = proposal.job == Job::Promote;
    if is_promotion {
        let unfit = stand_in::unfit_for_raft(view, name)?;
        assessment.judge(
            "managers",
            unfit.map(|why| {
                Cause::Membership.problem(
                    format!("{name} cannot be a manager: {why}"),
                    "mend that, or name another worker",
                )
            }),
        );
        let is_alone = view.raft.members.len() == 1 && !view.overrides().grow_from_one;
        assessment.judge(
            "managers",
            is_alone.then(|| Cause::Membership.problem(GROWS_FROM_ONE, GROW_FROM_ONE_HINT)),
        );
    }
    let evicted = view
        .workloads()?
        .into_iter()
        .flat_map(|workloads| placement::predict_role_change(node, workloads, is_promotion));
    for (service, _) in evicted.filter(|(_, keeps_serving)| !keeps_serving) {
        let why =
            format!("its constraints forbid the new role of {name}, where its last replica runs");
        if !view.overrides().accept_outage.contains(&service.name) {
            let hint = format!(
                "move it first, or pass --accept-outage {}",
                crate::problem::quoted(&service.name)
            );
            assessment.judge(
                "placement",
                [Cause::Outage.problem(format!("service {}: {why}", service.name), hint)],
            );
        }
        proposal.outages.insert(service.name.clone(), why);
    }
    Ok(())
}
