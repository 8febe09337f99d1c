//! A server from Terraform: one saved plan, which has passed the guard and the operator.

use std::collections::BTreeSet;

use super::{await_room_for_manager, joined_node, may_destroy, newest_node_at};
use crate::config::Config;
use crate::plan::guards::dependents::{self, Consent};
use crate::plan::guards::plan_guard;
use crate::plan::protocol::{
    Action, Context, Fact, Phase, Step, TerraformPlan, ToReplace, View, WaitKind, refuse_if_any,
};
use crate::plan::record::{Identity, JobRecord, Proposal, Server};
use crate::problem::{Problem, swarmctl};

/// A node that is added gets no token, so that it joins only after its readiness checks.
pub fn gets_join_token(config: &Config, proposal: &Proposal) -> bool {
    proposal.needs().server == Server::Replaced
        && config.has_terraform_server(&proposal.node)
        && config.terraform.as_ref().is_some_and(|it| it.join_token_var.is_some())
}

fn joins_through(view: &View, proposal: &Proposal) -> Option<String> {
    view.join_via(&proposal.node).filter(|_| proposal.needs().server == Server::Replaced)
}

fn guard(
    context: &Context,
    proposal: &Proposal,
    to_replace: ToReplace,
    plan: &TerraformPlan,
) -> Phase<Vec<Problem>> {
    let (name, followers) = (&proposal.node, &proposal.forecast.dependents.followers);
    let changes = dependents::without_followers(Consent::of(context), &plan.changes, followers);
    let problems = plan_guard::inspect(name, context.config.node(name)?, to_replace, &changes);
    Ok(problems.into_iter().chain(plan_guard::protected(plan)).collect())
}

/// The plan for a retired node, which is written into the proposal if it deletes its server.
pub fn judge_removal<'a>(
    context: &Context<'a>,
    proposal: &mut Proposal,
) -> Phase<Result<(&'a TerraformPlan, Vec<Problem>), &'a Problem>> {
    let name = &proposal.node.clone();
    let (sorted, undecided) = dependents::inspect(context, proposal, ToReplace::NOTHING)?;
    let plan = match context.plan(name, ToReplace::NOTHING, None, sorted.clone())? {
        Ok(plan) => plan,
        Err(problem) => return Ok(Err(problem)),
    };
    let own = dependents::without_followers(Consent::of(context), &plan.changes, &sorted.followers);
    let mut problems = plan_guard::inspect_removal(name, context.config.node(name)?, plan, &own);
    (proposal.forecast.changes, proposal.forecast.dependents) = Default::default();
    if !plan_guard::deletions(&own).is_empty() {
        (proposal.forecast.changes, proposal.forecast.dependents) = (plan.changes.clone(), sorted);
        problems.extend(undecided.into_iter().chain(plan_guard::protected(plan)));
    }
    Ok(Ok((plan, problems)))
}

pub fn assess(context: &Context, proposal: &mut Proposal) -> Phase<Vec<Problem>> {
    let name = &proposal.node.clone();
    let machine = context.machines()?.ok().and_then(|machines| machines.get(name).cloned());
    let to_replace = match proposal.needs().server {
        Server::New => ToReplace::since(
            context.config.node(name)?,
            &Identity::default(),
            &machine.unwrap_or_default(),
        ),
        Server::Replaced => ToReplace::ALL,
        Server::GivenUp | Server::Kept => {
            return Ok(judge_removal(context, proposal)?
                .map_or_else(|it| vec![it.clone()], |(_, problems)| problems));
        }
    };
    let (sorted, undecided) = dependents::inspect(context, proposal, to_replace)?;
    proposal.forecast.dependents = sorted;
    let join_via = context.view().ok().and_then(|view| joins_through(&view, proposal));
    match context.plan(name, to_replace, join_via, proposal.forecast.dependents.clone())? {
        Ok(plan) => {
            proposal.forecast.changes = plan.changes.clone();
            let warnings = dependents::set_up_warnings(context, proposal, to_replace)?;
            proposal.forecast.warnings.extend(warnings);
            Ok([guard(context, proposal, to_replace, plan)?, undecided].concat())
        }
        Err(problem) => Ok(vec![problem.clone()]),
    }
}

/// The plan for what is still owed, once it has passed the guard and the operator.
pub fn approved_plan<'a>(view: &View<'a>, work: &JobRecord) -> Phase<&'a TerraformPlan> {
    let name = work.node();
    let node = view.config.node(name)?;
    let to_replace = ToReplace::since(node, work.outgoing(), &view.machine(name)?);
    if view.join_via(name).is_none() && !view.raft.members.is_empty() {
        return Err(WaitKind::Raft.wait("a live manager to join through", swarmctl!("quorum")));
    }
    let mut fresh = work.approved.clone();
    // Once the old server may be gone, what its loss has made due looks as if it was due before.
    if work.provisioning.apply_started_at.is_none() {
        let (sorted, undecided) = dependents::inspect(view, &fresh, to_replace)?;
        refuse_if_any(undecided)?;
        fresh.forecast.dependents = sorted;
    }
    let join_via = joins_through(view, &fresh);
    let sorted = &mut fresh.forecast.dependents;
    let is_left = |it: &String| Consent::of(view).leaves_instance(it);
    let (left, followers): (BTreeSet<_>, _) = sorted.followers.iter().cloned().partition(is_left);
    sorted.rerun.retain(|it| followers.contains(it));
    sorted.followers = followers;
    sorted.left.extend(left.into_iter().map(|it| (it, dependents::NAMED.into())));
    let plan = view.plan(name, to_replace, join_via, sorted.clone())??;
    let still_due = ToReplace::since(node, work.outgoing(), &plan.before);
    refuse_if_any(guard(view, &fresh, still_due, plan)?)?;
    fresh.forecast.changes = plan.changes.clone();
    if !plan.changes.is_empty() && fresh != work.approved {
        return Err(Step::Confirm(Box::new(fresh)));
    }
    Ok(plan)
}

pub fn run(view: &View, work: &JobRecord) -> Phase {
    let name = work.node();
    let plan = approved_plan(view, work)?;
    if plan.changes.is_empty() {
        return Err(Fact::AlreadyApplied.into());
    }
    let makes_server =
        ToReplace::since(view.config.node(name)?, work.outgoing(), &plan.before).server;
    let joined = joined_node(view.raft.nodes, work, &plan.before)
        .filter(|node| node.id != work.outgoing().node_id);
    if makes_server {
        // A provisioner can fail after it has joined the server.
        if let Some(node) = joined {
            let server_id = plan.before.server_id.clone();
            return Err(Fact::NewServerFailed { server_id, node: node.into() }.into());
        }
        may_destroy(view, work, &plan.before)?;
    }
    // The join may be in a dependent's provisioner, which a second apply runs.
    if joined.is_none() {
        await_room_for_manager(view, work)?;
    }
    let others = view.machines()??.iter().filter(|(other, _)| *other != name);
    let other_fingerprints = others
        .filter_map(|(other, machine)| Some((other.clone(), machine.fingerprint()?.clone())))
        .collect();
    Err(Action::Apply {
        node: name.clone(),
        plan_hash: plan.hash.clone(),
        other_fingerprints,
        makes_server,
        newest_node_at: newest_node_at(view),
    }
    .into())
}
