//! Having Terraform make new host keys for a server that stays.

use std::collections::{BTreeMap, BTreeSet};

use crate::plan::guards::{dependents, plan_guard};
use crate::plan::protocol::{
    Action, Context, Fact, Phase, Step, ToReplace, View, WholePlan, refuse_if_any,
};
use crate::plan::record::{Dependents, JobRecord, NewKeys, Proposal, Verb};
use crate::problem::{Cause, Problem, hint, listed, swarmctl};

/// `replace_triggered_by` fires only in the plan that replaces the key, and ours leaves the server
/// out.
fn changed_server(
    context: &Context,
    name: &str,
    plan: &WholePlan,
    may_be_triggered: bool,
) -> Option<Problem> {
    let node = context.config.nodes.get(name)?;
    let server =
        plan.resources.iter().find(|it| Some(&it.change.address) == node.server.as_ref())?;
    if may_be_triggered && server.change.action == Verb::Replace && server.forced_by.is_empty() {
        return None;
    }
    let attributes: BTreeSet<_> = server.forced_by.iter().map(String::as_str).collect();
    let attributes = if attributes.is_empty() { "user_data".into() } else { listed(attributes) };
    Some(Cause::PlanGuard.problem(
        format!(
            "with new host keys for {name}, your next `terraform apply` would {}",
            server.change
        ),
        hint!(
            "add {attributes} to `ignore_changes` in that resource's `lifecycle` block, and run \
             this again; or give it a new server: {}",
            swarmctl!("replace", name)
        ),
    ))
}

pub fn assess(context: &Context, name: &str, proposal: &mut Proposal) -> Phase<Vec<Problem>> {
    if proposal.rekeyed[name] == NewKeys::InTerraform {
        return Ok(Vec::from_iter(changed_server(context, name, context.plain_plan()??, false)));
    }
    let whole = context.dependents(name, ToReplace::KEYS)??;
    proposal.forecast.dependents = dependents::of_keys(context, name, whole);
    let plan = context.plan(name, ToReplace::KEYS, None, Dependents::default())??;
    proposal.forecast.changes = plan.changes.clone();
    let mut problems =
        plan_guard::inspect(name, context.config.node(name)?, ToReplace::KEYS, &plan.changes);
    problems.extend(changed_server(context, name, whole, true));
    Ok(problems)
}

pub fn run(view: &View, work: &JobRecord) -> Phase {
    let name = work.node();
    if work.approved.rekeyed.get(name) != Some(&NewKeys::MadeByTerraform)
        || work.provisioning.is_applied
    {
        return Ok(());
    }
    let node = view.config.node(name)?;
    // The plan waits for an apply that has outlived its swarmctl.
    let plan = view.plan(name, ToReplace::KEYS, None, Dependents::default())??;
    if !ToReplace::since(node, &work.old, &plan.before).key {
        return Err(Fact::AlreadyApplied.into());
    }
    refuse_if_any(plan_guard::inspect(name, node, ToReplace::KEYS, &plan.changes))?;
    if plan.changes != work.approved.forecast.changes {
        return Err(Step::Confirm(work.approved.revised(|it| it.changes = plan.changes.clone())));
    }
    Err(Action::Apply {
        node: name.clone(),
        plan_hash: plan.hash.clone(),
        other_fingerprints: BTreeMap::new(),
        makes_server: false,
        newest_node_at: None,
    }
    .into())
}
