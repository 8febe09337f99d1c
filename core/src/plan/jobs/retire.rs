//! Taking a node out for good.

use super::definition::Definition;
use super::drain;
use super::effects::Effects;
use super::milestones::{self, Milestone, step};
use super::undo;
use super::wording::{self, Plan};
use crate::cluster::{Node, NodeId, NodeState};
use crate::plan::guards::assessment::Assessment;
use crate::plan::guards::data::Outlives;
use crate::plan::guards::services::pinned_services;
use crate::plan::guards::{data, forecast, relocate};
use crate::plan::phases::host::await_old_host;
use crate::plan::phases::leave::{self, Exit};
use crate::plan::phases::{evacuate, handover, provision, publish, settle, stranded};
use crate::plan::protocol::{Action, Fact, Phase, Step, View, refuse_if_any};
use crate::plan::record::{JobRecord, Membership, Proposal, Relocation};
use crate::problem::{Cause, Override, Problem, hint, listed, swarmctl};
use crate::text::one_line;

pub const DEFINITION: Definition = Definition {
    assess,
    effects: Some(Effects::of_drain),
    steps,
    run,
    undo: undo::bring_back,
    past_undoing: |work| work.departure.has_left.then_some("has left the swarm"),
    milestones,
    position: |work| work.departure.has_left.then(|| format!("{} has left the swarm", work.node())),
};

fn run(view: &View, work: &JobRecord) -> Phase {
    let listed = view.raft.node(&work.old.node_id);
    let node = &listed.cloned().unwrap_or_else(|| super::recorded_node(work));
    move_data(view, work, listed, node)?;
    if let Some(node) = listed.filter(|node| !node.is_changing_role()) {
        refuse_if_any(too_few_left(view, node).into_iter().collect())?;
    }
    if !work.disposal.is_erased && work.provisioning.apply_started_at.is_none() {
        match leave::run(view, work, Exit { last_check: |_, _| Ok(()), must_leave: true }) {
            // The last point from which an abort is possible.
            Err(step @ Step::Act(_)) if is_departure(&step) && !work.departure.has_left => {
                return require_nothing_left(view, work, node).and(Err(step));
            }
            other => other?,
        }
        if work.departure.has_left {
            leave::if_removed(view, work, &work.old.node_id)?;
        }
    }
    if !work.disposal.has_rotated_tokens {
        return Err(Action::RotateJoinTokens.into());
    }
    publish::run(view, work)?;
    let is_alive = work.departure.fence.is_none()
        && !work.disposal.is_erased
        && work.provisioning.apply_started_at.is_none();
    if is_alive && view.config.retire.erase.is_some() && !view.overrides().has(Override::SkipErase)
    {
        require_nothing_left(view, work, node)?;
        return Err(Action::Erase { node: work.node().clone() }.into());
    }
    destroy(view, work, node)?;
    settle::run(view, work)?;
    stranded::note(view, work, node)
}

fn is_departure(step: &Step) -> bool {
    matches!(step, Step::Act(action) if matches!(**action, Action::Leave(_) | Action::Remove(_)))
}

fn move_data(view: &View, work: &JobRecord, listed: Option<&Node>, node: &Node) -> Phase {
    let name = work.node();
    if work.departure.fence.is_some() {
        // One that is on again is about to be treated as alive.
        let is_back = listed.is_some() && view.snapshot.answers(name);
        return if is_back { Ok(()) } else { handover::salvage(view, work, node) };
    }
    if view.overrides().names(Override::Dead, name) && leave::is_dead(view, name, listed) {
        return Ok(());
    }
    if listed.is_some() && !work.evacuation.is_drained {
        await_old_host(view, work)?;
        drain::label(view, work, node)?;
    }
    let is_steady = view.snapshot.engine(name).is_ok() && !node.is_changing_role();
    if is_steady && !work.disposal.has_begun_erase && work.provisioning.apply_started_at.is_none() {
        fetch_before_the_move(view, work, node)?;
        handover::run(view, work, node)?;
    }
    Ok(())
}

/// Asked right before each step that cannot be undone, since it reads all the moved data again.
fn require_nothing_left(view: &View, work: &JobRecord, node: &Node) -> Phase {
    let name = work.node();
    let answers = view.snapshot.engine(name).is_ok();
    if data::is_given_up_whole(view, name, view.raft.node(&node.id).is_some())?
        || (work.departure.fence.is_some() && !view.snapshot.answers(name))
    {
        return Ok(());
    }
    // An erase stops Docker, and an apply may have destroyed the server.
    if !answers && (work.disposal.has_begun_erase || work.provisioning.apply_started_at.is_some()) {
        return handover::verify_destination(view, work, node);
    }
    await_old_host(view, work)?;
    if work.departure.fence.is_none() {
        handover::verify(view, work, node)?;
    }
    refuse_if_any(data::inspect(view, name)?.problems)
}

/// The move stops its services before the drain, so their images must be there by then.
fn fetch_before_the_move(view: &View, work: &JobRecord, node: &Node) -> Phase {
    let Some(relocation) = &work.approved.forecast.relocation else {
        return Ok(());
    };
    let workloads = view.workloads()??;
    let is_yet_to_stop = workloads.by_service().any(|(service, tasks)| {
        relocation.services.contains_key(&service.name)
            && tasks.iter().any(|task| task.is_wanted_on(&node.id))
    });
    if is_yet_to_stop {
        evacuate::check_again(view, work, &relocation.applied_to(workloads, node), node)?;
    }
    Ok(())
}

/// Only what the operator has deleted from Terraform is destroyed, or the next apply would make it
/// again.
fn destroy(view: &View, work: &JobRecord, node: &Node) -> Phase {
    let name = work.node();
    if work.provisioning.is_applied || !work.approved.uses_provisioner(view.config) {
        return Ok(());
    }
    provision::refuse_if_in_raft(view, name)?;
    let mut fresh = work.approved.clone();
    let (plan, problems) = provision::judge_removal(view, &mut fresh)??;
    refuse_if_any(problems)?;
    match fresh.forecast.changes[..] {
        [] if plan.before.server_id.is_none() && plan.before.key_id.is_none() => {
            Err(Fact::AlreadyApplied.into())
        }
        [] => Ok(()),
        _ if fresh != work.approved => Err(Step::Confirm(Box::new(fresh))),
        _ => {
            require_nothing_left(view, work, node)?;
            Err(Action::Apply {
                node: name.clone(),
                plan_hash: plan.hash.clone(),
                other_fingerprints: Default::default(),
                makes_server: false,
                newest_node_at: None,
            }
            .into())
        }
    }
}

/// Safe is a cluster that survives a failure without it, or that loses nothing by its going.
fn too_few_left(view: &View, node: &Node) -> Option<Problem> {
    node.seat.as_ref()?;
    let left = view.raft.tolerance_without(&node.id);
    let others = view.raft.members.len() - 1;
    let name = &node.hostname;
    let hint = hint!("admit its successor first: {}", swarmctl!("replace", name, "--with", "NEW"));
    match others {
        0 => Some(Cause::Membership.problem(format!("{name} is the only manager"), hint)),
        2 if left < view.raft.tolerance() => Some(Cause::Membership.problem(
            format!("without {name}, 2 managers would be left, and they survive no failure"),
            hint!("{}; or shrink on purpose: {}", &hint, swarmctl!("managers 1")),
        )),
        _ => None,
    }
}

fn assess(view: &View, node: &Node, proposal: &mut Proposal, assessment: &mut Assessment) -> Phase {
    // Before the successor exists, it is taken to be a twin of the old node.
    let successor = assessment
        .proposals
        .iter()
        .find(|earlier| earlier.needs().membership == Membership::Joins)
        .map(|add| Node {
            id: NodeId::planned(&add.node),
            hostname: add.node.clone(),
            labels: add.labels.clone(),
            availability: Default::default(),
            ..node.clone()
        });
    let has_successor = successor.is_some();
    if !has_successor {
        assessment.judge("managers", too_few_left(view, node));
    }
    let (Ok(workloads), false) = (view.workloads()?, proposal.forecast.is_dead) else {
        return Ok(());
    };
    // Outside the swarm it has no services to move its data with.
    if view.raft.node(&node.id).is_none() {
        let is_given_up = data::is_given_up_whole(view, &proposal.node, false)?;
        let problems = data::inspect(view, &proposal.node)?.write_into(proposal);
        assessment.judge("local-data", problems.into_iter().filter(|_| !is_given_up));
        return Ok(());
    }
    // The job waits for a member that does not answer.
    if view.snapshot.engine(&proposal.node).is_err() {
        return Ok(());
    }
    let nodes: Vec<_> = view.raft.nodes.iter().cloned().chain(successor).collect();
    let (relocation, problems) = relocate::plan(view, &nodes, node, proposal.move_to.as_ref())?;
    assessment.judge("local-data", problems);
    let moved = relocation.iter().flat_map(Relocation::all);
    let outlives = Outlives { moved: moved.collect(), ..Outlives::default() };
    // The relocation has said why each of the rest cannot be moved.
    data::foresee(view, &proposal.node, &outlives)?.write_into(proposal);
    let planned = relocation.as_ref().map(|relocation| relocation.applied_to(workloads, node));
    let planned = planned.as_ref().unwrap_or(workloads);
    proposal.forecast.relocation = relocation;
    if node.state != NodeState::Down {
        let mut problems = forecast::drain(view, &nodes, planned, node, proposal)?.problems;
        problems.extend(pinned_services(planned, node));
        // The operation pauses for DNS once the successor serves.
        proposal.forecast.pauses_for_dns =
            has_successor && problems.iter().any(|problem| problem.cause == Cause::Edge);
        problems.retain(|problem| !(has_successor && problem.cause == Cause::Edge));
        assessment.judge("placement", problems);
    }
    Ok(())
}

fn steps(plan: &Plan) -> Vec<String> {
    let (config, proposal) = (plan.config, plan.proposal);
    let node = &proposal.node;
    let mut steps = Vec::new();
    steps.extend(
        proposal
            .forecast
            .pauses_for_dns
            .then(|| format!("PAUSE until you say that DNS no longer points at {node}")),
    );
    if let Some(relocation) = &proposal.forecast.relocation {
        let (to, services) = (&relocation.to, listed(relocation.services.keys()));
        steps.extend(proposal.forecast.images.iter().cloned());
        steps.extend((!services.is_empty()).then(|| format!("stop {services}")));
        let containers = relocation.containers.iter();
        steps
            .extend(containers.clone().map(|(name, _)| format!("stop the plain container {name}")));
        let items = one_line(&listed(relocation.items.keys()));
        steps.extend((!items.is_empty()).then(|| format!("copy {items} to {to}, and compare")));
        steps.extend(containers.map(|(name, it)| {
            let step = format!("copy {name} to {to} with its files and settings, and start it");
            match listed(&it.ports) {
                ports if ports.is_empty() => step,
                ports => format!("{step}; clients of {ports} must then go to {to}, so change DNS"),
            }
        }));
        steps.extend((!services.is_empty()).then(|| {
            format!(
                "start {services} with the constraint node.hostname=={to}; put that in your stack \
                 file"
            )
        }));
    }
    steps.extend(wording::take_out(proposal));
    steps.push("rotate the join tokens".into());
    steps.extend(plan.push());
    steps.push(match &config.retire.erase {
        Some(_)
            if !proposal.forecast.is_dead && !plan.operation.overrides.has(Override::SkipErase) =>
        {
            format!(
                "ERASE the disk of {node} with `retire.erase`, and check that Docker's data and \
                 each volume and bind mount are gone"
            )
        }
        _ => format!("leave the disk of {node} unerased"),
    });
    steps.push(plan.apply().unwrap_or_else(|| match config.has_terraform_server(node) {
        true => "destroy nothing: Terraform does not plan to delete its server".into(),
        false => "leave its server running, for you to delete".into(),
    }));
    steps.extend(plan.afterwards());
    steps
}

fn milestones(work: &JobRecord) -> Vec<Option<Milestone>> {
    let move_data = work.approved.forecast.relocation.as_ref().and_then(|it| {
        step(format!("move the local data to {}", it.to), work.handover.is_relocated)
    });
    vec![
        move_data,
        milestones::drain(work),
        milestones::take_out(work),
        step("rotate the join tokens".into(), work.disposal.has_rotated_tokens),
        step(format!("dispose of the disk and server of {}, as planned", work.node()), false),
    ]
}
