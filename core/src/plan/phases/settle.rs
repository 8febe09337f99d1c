//! Leaving Terraform with nothing due because of this job, once the cluster is whole again.

use crate::plan::guards::dependents::{self, Consent};
use crate::plan::protocol::{Action, Fact, Phase, ToReplace, View};
use crate::plan::record::{Dependents, JobRecord, PlanCheck, Server};
use crate::problem::{Cause, Override, hint};

pub fn run(view: &View, work: &JobRecord) -> Phase {
    let (name, it) = (work.node(), &work.provisioning);
    // The config drops a retired node once its job is done, even if the ledger missed that.
    if it.plain_plan.is_some() || it.plans.is_empty() || !view.config.nodes.contains_key(name) {
        return Ok(());
    }
    let approved = &work.approved.forecast.dependents;
    let is_owed =
        |address: &&String| !it.followed.contains(*address) && !Consent::of(view).leaves(address);
    if let Some(address) = approved.afterwards.iter().find(is_owed) {
        return follow(view, work, address);
    }
    let plan = match view.plain_plan()? {
        Ok(plan) => plan,
        Err(problem) => {
            let why = problem.message.clone();
            return Err(Fact::PlanChecked(PlanCheck::NotChecked { why }).into());
        }
    };
    let node = view.config.node(name)?;
    let is_replaced = work.approved.needs().server == Server::Replaced;
    let due: Vec<_> = dependents::of(node, plan, is_replaced).collect();
    // Such as one that was applied with a value that has changed since.
    let again = due.iter().filter(|it| !it.has_provisioner).map(|it| &it.change.address);
    if let Some(address) = again.filter(|it| approved.followers.contains(*it)).find(is_owed) {
        return follow(view, work, address);
    }
    if plan.changes_outputs && !view.evidence.has_tried(&Action::RefreshOutputs) {
        return Err(Action::RefreshOutputs.into());
    }
    let server = node.server.as_ref().filter(|_| !work.approved.leaves_swarm());
    let own = plan.resources.iter().filter(|it| Some(&it.change.address) == server);
    let changes: Vec<_> = own.chain(due).map(|it| it.change.clone()).collect();
    let check = if changes.is_empty() { PlanCheck::Clean } else { PlanCheck::Due { changes } };
    Err(Fact::PlanChecked(check).into())
}

/// Its provisioner may restart Docker on a manager, so each waits until all of them are healthy.
fn follow(view: &View, work: &JobRecord, address: &String) -> Phase {
    let (name, targets) =
        (work.node(), Dependents { followers: [address.clone()].into(), ..Dependents::default() });
    let go_on = view.operation.command_to_go_on().with(Override::Leave.of(address));
    let leave = hint!("leave it for your next apply: {}", go_on);
    let plan = view.plan(name, ToReplace::NOTHING, None, targets.clone())?;
    let plan = plan.map_err(|problem| {
        problem.cause.problem(&problem.message, hint!("{}; or {}", &problem.hint, &leave))
    })?;
    let more = dependents::without_followers(Consent::of(view), &plan.changes, &targets.followers);
    if !more.is_empty() {
        let lines: String = more.iter().map(|change| format!("\n{change}")).collect();
        let message = format!("the Terraform plan for {address} does more than that:{lines}");
        return Err(Cause::PlanGuard.refuse(message, leave));
    }
    if plan.changes.is_empty() {
        return Err(Fact::Followed(address.clone()).into());
    }
    view.await_steady(None)?;
    let plan_hash = plan.hash.clone();
    Err(Action::Follow { node: name.clone(), address: address.clone(), plan_hash }.into())
}
