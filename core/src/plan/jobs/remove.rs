//! Removing the record of a node that is Down, and that no config names. No host is touched.

use super::definition::Definition;
use super::effects::Effects;
use super::milestones;
use super::wording::Plan;
use crate::cluster::{HostStatus, Node, NodeState, Role};
use crate::config::is_plain_name;
use crate::plan::guards::assessment::Assessment;
use crate::plan::guards::cluster::{find, leaderless};
use crate::plan::phases::{fence, publish, stranded};
use crate::plan::protocol::{Action, Context, Fact, Phase, Step, View};
use crate::plan::record::{Job, JobRecord, JobRequest, Proof, Proposal, StaleNode};
use crate::problem::{Cause, Override, Problem, hint, listed, swarmctl};

pub const DEFINITION: Definition = Definition {
    assess,
    effects: Some(|_, _, _| Effects::default()),
    steps,
    run,
    // A dead manager that was demoted is not promoted again.
    undo: |_, _| Ok(()),
    past_undoing: |_| None,
    milestones: milestones::only_step,
    position: |_| None,
};

/// What `retire` does with the name or ID that was typed: this job, or the retirement as asked.
pub fn in_place_of(context: Context, asked: &JobRequest) -> Phase<JobRequest> {
    let (config, typed) = (context.config, &asked.node);
    if config.lists(typed) {
        return Ok(asked.clone());
    }
    let view = context.view().map_err(|why| Step::Refuse(leaderless(&context, &why)))?;
    let by_id = view.raft.nodes.iter().find(|node| node.id.0 == *typed);
    let Some(node) = by_id.map_or_else(|| find(&view, typed), |node| Ok(Some(node)))? else {
        return Ok(config.node(typed).map(|_| asked.clone())?);
    };
    let (name, is_shared) = (&node.hostname, has_namesake(&view, node));
    let is_stale = node.state == NodeState::Down
        && (is_shared || !(config.lists(name) || view.snapshot.answers(name)));
    if is_stale {
        let label = if is_shared || !is_plain_name(name) { &node.id.0 } else { name };
        let stale = Some(StaleNode { id: node.id.clone(), hostname: name.clone() });
        return Ok(JobRequest {
            stale,
            ..JobRequest::new(Job::Remove, label, node.is_plain_worker())
        });
    }
    if config.nodes.contains_key(typed) {
        return Ok(asked.clone());
    }
    let hint = match config.nodes.contains_key(name) {
        true => hint!("retire it by its name: {}", swarmctl!("retire", name)),
        false => "list it under `nodes` in swarmctl.toml, or set `ssh.host`, so that its data can \
                  be inspected"
            .into(),
    };
    Err(Cause::Usage
        .refuse(format!("{typed} is not just a stale record: its host may still be there"), hint))
}

fn has_namesake(view: &View, node: &Node) -> bool {
    view.raft.nodes.iter().any(|other| other.hostname == node.hostname && other.id != node.id)
}

/// Why the record may be in use after all.
fn sign_of_life(view: &View, node: &Node) -> Option<String> {
    let name = &node.hostname;
    if node.state == NodeState::Ready || node.is_reachable_member() {
        return Some("the managers reach it".into());
    }
    if let Some((host, _)) =
        view.snapshot.engines().find(|(_, it)| it.node_id.as_ref() == Some(&node.id))
    {
        return Some(format!("{host} says that this node ID is its own"));
    }
    let status = view.snapshot.hosts.get(name)?;
    if has_namesake(view, node) {
        return None;
    }
    let may_be_a_manager = matches!(status, HostStatus::WrongKey { .. }) && node.seat.is_some();
    (status.presents_pinned_key() || may_be_a_manager)
        .then(|| "something answers at its address".into())
}

fn run(view: &View, work: &JobRecord) -> Phase {
    if let Some(node) = view.raft.node(&work.old.node_id) {
        if let Some(why) = sign_of_life(view, node) {
            let message = format!("{} is back: {why}", work.node());
            return Err(Cause::Membership.refuse(message, hint!("keep it: {}", swarmctl!("abort"))));
        }
        if !work.approved.is_worker && work.departure.fence.is_none() {
            return Err(Fact::Fenced(proof_of_off(view, node, work.node())?).into());
        }
        view.await_steady(Some(&node.id))?;
        if node.role == Role::Manager {
            return view.demote(node);
        }
        return Err(Action::Remove(node.into()).into());
    }
    // A manager's disk holds both tokens.
    if !work.approved.is_worker && !work.disposal.has_rotated_tokens {
        return Err(Action::RotateJoinTokens.into());
    }
    publish::run(view, work)?;
    let hostname =
        work.approved.stale.as_ref().map_or(work.node(), |stale| &stale.hostname).clone();
    let gone = Node { hostname, ..super::recorded_node(work) };
    stranded::note(view, work, &gone)
}

/// The power commands go by name, so they must not be run for a name that a live node has too.
fn can_power_off(view: &View, node: &Node) -> bool {
    view.config.power.is_some() && !has_namesake(view, node) && is_plain_name(&node.hostname)
}

fn names(view: &View, flag: Override, node: &Node, name: &str) -> bool {
    view.overrides().values(flag).any(|given| given == name || *given == node.id.0)
}

/// Whoever resumes may lack the power commands that the preflight counted on.
fn proof_of_off(view: &View, node: &Node, name: &str) -> Phase<Proof> {
    if can_power_off(view, node) {
        return fence::power_off(view, &node.hostname);
    }
    match names(view, Override::Fenced, node, name) {
        true => Ok(Proof::Attested),
        false => Err(fence::unconfirmed(name, "no `[power]` command can be used for it").into()),
    }
}

fn assess(view: &View, node: &Node, proposal: &mut Proposal, assessment: &mut Assessment) -> Phase {
    let name = proposal.node.clone();
    let alive = sign_of_life(view, node).map(|why| {
        Cause::Membership.problem(
            format!("{name} is not a stale record: {why}"),
            hint!("see how it stands: {}", swarmctl!("nodes")),
        )
    });
    assessment.judge("managers", alive);
    if !proposal.is_worker {
        assessment.judge("fence", unfenced_manager(view, node, &name));
    }
    if let Some(
        HostStatus::WrongKey { why, .. } | HostStatus::Unpinned(why) | HostStatus::Unknown(why),
    ) = view.snapshot.hosts.get(&name)
    {
        proposal.forecast.warnings.insert(format!(
            "the server of {name} may still run and hold data; it could not be asked: {why}"
        ));
    }
    if view.since(node.updated_at) < view.config.cluster.lost_after {
        proposal.forecast.warnings.insert(format!(
            "{name} has been Down only since {:.0}; if it comes back, it must leave the swarm and \
             be added again",
            node.updated_at
        ));
    }
    Ok(())
}

/// A manager that is only cut off still holds the swarm's secrets, and runs its tasks.
fn unfenced_manager(view: &View, node: &Node, name: &str) -> Option<Problem> {
    let names_it = |flag| names(view, flag, node, name);
    let is_off = can_power_off(view, node) || names_it(Override::Fenced);
    (!(names_it(Override::Dead) && is_off)).then(|| {
        let hint = match can_power_off(view, node) {
            true => hint!(
                "if it is lost for good: {}",
                swarmctl!("retire", name, Override::Dead.of(name))
            ),
            false => hint!(
                "power it off at the provider, then: {}",
                swarmctl!("retire", name, Override::Dead.of(name), Override::Fenced.of(name))
            ),
        };
        Cause::Fence.problem(
            format!("{name} is a manager, and may still be running where nobody reaches it"),
            hint,
        )
    })
}

fn steps(plan: &Plan) -> Vec<String> {
    let JobRequest { node, is_worker, stale, .. } = &plan.proposal.request;
    let id = stale.iter().map(|stale| &stale.id);
    let remove = format!(
        "remove node {}, which is Down; its disk is neither inspected nor changed",
        listed(id)
    );
    let steps = match is_worker {
        true => vec![remove],
        false => vec![
            format!("see that {node} is off, and demote it"),
            remove,
            "rotate the join tokens".into(),
        ],
    };
    steps.into_iter().chain(plan.push()).collect()
}
