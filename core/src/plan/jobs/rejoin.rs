//! Joining a node again whose swarm state Docker cannot load. Its server, keys and volumes stay.

use super::definition::Definition;
use super::effects::Effects;
use super::milestones;
use super::wording::Plan;
use crate::cluster::{Node, Role, SwarmState};
use crate::plan::guards::assessment::Assessment;
use crate::plan::guards::services::pinned_services;
use crate::plan::phases::admit::{self, JoinMethod};
use crate::plan::phases::host::await_boot;
use crate::plan::phases::{leave, leftovers, seat_loan, verify};
use crate::plan::protocol::{Action, Phase, View};
use crate::plan::record::{JobRecord, Proposal};
use crate::problem::{Cause, Hint, Problem, hint, quoted, swarmctl};

pub const DEFINITION: Definition = Definition {
    assess,
    effects: Some(effects),
    steps,
    run,
    // A dead manager that was demoted is not promoted again.
    undo: |_, _| Ok(()),
    past_undoing: |_| None,
    milestones: |work| milestones::admit_after(vec![milestones::join(work)], work),
    position: |_| None,
};

fn run(view: &View, work: &JobRecord) -> Phase {
    let name = work.node();
    // This job makes no server, so a host that is lost meanwhile needs another one.
    let way_out = |hint| match view.snapshot.engine(name) {
        Ok(_) => hint,
        Err(_) => hint!(
            "bring {name} back and start Docker there, then: {}; or, before you replace it: {}",
            swarmctl!("resume"),
            swarmctl!("abort")
        ),
    };
    phases(view, work).map_err(|step| step.with_wait_hint(way_out))
}

fn phases(view: &View, work: &JobRecord) -> Phase {
    readmit(view, work)?;
    seat_loan::settle(view)?;
    leftovers::after_rejoin(view, work.node())?;
    verify::cluster(view, work)
}

/// The record is removed only once Docker has started without its state.
pub fn readmit(view: &View, work: &JobRecord) -> Phase {
    let (name, old_id) = (work.node(), &work.old.node_id);
    let record = view.raft.node(old_id);
    if let Some(node) = record {
        view.await_steady(Some(old_id))?;
        if node.role == Role::Manager && node.seat.is_some() {
            return view.demote(node);
        }
    }
    if work.admission.new_node_id.is_none() {
        let Ok(engine) = view.snapshot.engine(name) else {
            return Err(await_boot(view, name, "to start Docker"));
        };
        if engine.load_error().is_some() {
            return Err(Action::SetStateAside { node: name.clone(), even_if_loaded: false }.into());
        }
        if let Some(node) = record {
            return Err(Action::Remove(node.into()).into());
        }
        leave::if_removed(view, work, old_id)?;
    }
    admit::run(view, work, JoinMethod::OverSsh)
}

fn assess(view: &View, node: &Node, proposal: &mut Proposal, assessment: &mut Assessment) -> Phase {
    // With `--host`, the roles are those that the swarm lists now.
    proposal.request.is_worker &= !view.raft.is_lent(&proposal.node);
    let name = &proposal.request.node;
    assessment.judge("hosts", obstacles(view, node, name)?);
    if let Ok(workloads) = view.workloads()? {
        assessment.judge("placement", pinned_services(workloads, node));
    }
    proposal
        .forecast
        .warnings
        .extend(view.snapshot.load_error(name).map(|why| format!("{name}: {why}")));
    if !proposal.is_worker {
        let others = view.raft.members.iter().filter(|member| member.node.id != node.id).count();
        assessment.judge("managers", view.growth_from(others));
    }
    Ok(())
}

fn obstacles(view: &View, node: &Node, name: &str) -> Phase<Vec<Problem>> {
    let refusal = |why: &str, hint: Hint| {
        Ok(vec![Cause::Membership.problem(format!("{name} cannot be joined again: {why}"), hint)])
    };
    let engine = match view.snapshot.engine(name) {
        Ok(engine) => engine,
        Err(why) => return refusal(why, view.repair_hint(name)),
    };
    if engine.load_error().is_none() && engine.state != SwarmState::Inactive {
        return refusal(
            "Docker has loaded its swarm state",
            hint!("see how it stands: {}", swarmctl!("nodes")),
        );
    }
    if engine.hostname != name {
        return refusal(
            &format!("its host calls itself {}", quoted(&engine.hostname)),
            hint!("see where that name leads: {}", swarmctl!("keys show")),
        );
    }
    if !node.is_lost_to_peers() {
        return refusal(
            "the managers still list it as alive",
            hint!("try again in 20 s: {}", swarmctl!("rejoin", name)),
        );
    }
    // A full disk or a wrong clock would break the new state too.
    admit::unready_in(view, name, false, |check| ["disk", "clock"].contains(&check))
}

fn steps(plan: &Plan) -> Vec<String> {
    let node = &plan.proposal.node;
    vec![
        format!(
            "on {node}, rename Docker's folder swarm to swarm.set-aside and restart Docker, which \
             stops its containers; its volumes stay"
        ),
        format!("remove the record of {node} from the swarm"),
        format!("join {node} again under a new node ID, restore its labels{}", plan.promotion()),
        "delete swarm.set-aside, and verify the services and the overlay networks".into(),
    ]
}

fn effects(_: &View, node: &Node, proposal: &Proposal) -> Effects {
    Effects { stops_tasks: true, ..Effects::of_arrival(node, proposal, Some(node)) }
}
