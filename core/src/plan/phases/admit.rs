//! Bringing a host into the swarm, and then into Raft.

use super::compare::{checks, paths};
use super::host::await_boot;
use super::{networks, provision, stand_in, supply};
use crate::cluster::{Availability, Labels, Node, NodeState, SwarmState, is_drain_label};
use crate::plan::protocol::{
    Action, Fact, Inquiry, Phase, View, WaitKind, refuse_if_any, wait_out,
};
use crate::plan::record::JobRecord;
use crate::problem::{Cause, Override, Problem, hint};

pub const READINESS_CHECKS: [&str; 5] = ["architecture", "engine", "clock", "disk", "ports"];
/// What `--accept-unready` may name.
pub const ADMISSION_CHECKS: [&str; 8] = {
    let [architecture, engine, clock, disk, ports] = READINESS_CHECKS;
    [architecture, engine, clock, disk, ports, networks::CHECK, paths::CHECK, checks::CHECK]
};

/// How a job brings its host in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum JoinMethod {
    /// It takes a missing node's place, and was given the join token.
    ByItself,
    /// It takes a missing node's place, and is joined over SSH.
    OverSsh,
    /// It is a further node, which is joined over SSH once it has passed the readiness checks.
    Newcomer,
}

impl JoinMethod {
    pub fn of_replacement(view: &View, work: &JobRecord) -> Self {
        let has_token = provision::gets_join_token(view.config, &work.approved);
        if has_token { Self::ByItself } else { Self::OverSsh }
    }
}

pub fn run(view: &View, work: &JobRecord, method: JoinMethod) -> Phase {
    if work.admission.is_admitted {
        return Ok(());
    }
    let node = join(view, work, method)?;
    if work.admission.new_node_id.as_ref() != Some(&node.id) {
        let as_manager = !node.is_plain_worker();
        return Err(Fact::Joined { id: node.id.clone(), as_manager }.into());
    }
    reinstate(view, work, node, method)?;
    Err(Fact::Admitted.into())
}

/// The node under the ID that the host itself reports. Host names can repeat.
fn join<'a>(view: &View<'a>, work: &JobRecord, method: JoinMethod) -> Phase<&'a Node> {
    let name = work.node();
    let engine =
        view.snapshot.engine(name).map_err(|_| await_boot(view, name, "to start Docker"))?;
    networks::undo_misplaced_join(view, work, engine)?;
    if engine.state == SwarmState::Inactive
        && (method != JoinMethod::ByItself
            || work.admission.misjoined_as.is_some()
            || has_failed_to_join(view, work)?)
        && let Some(via) = view.join_via(name)
    {
        if method == JoinMethod::Newcomer {
            refuse_if_any(unready(view, name, false)?)?;
        }
        let addresses = networks::addresses(view, work, &via)?;
        return Err(Action::Join { node: name.clone(), via, addresses }.into());
    }
    let Some(id) = engine.node_id.as_ref().filter(|_| engine.state == SwarmState::Active) else {
        return Err(await_boot(view, name, "to join the swarm"));
    };
    let Some(node) = view.raft.node(id) else {
        return Err(WaitKind::Raft.wait(
            format!("the managers to list {name}, which holds a membership as {id}"),
            format!(
                "that membership is stale or another swarm's; on {name}, run `docker swarm leave \
                 --force` and join it again"
            ),
        ));
    };
    // A node is listed before it has described itself.
    if node.hostname.is_empty() {
        return Err(await_boot(view, name, "to register"));
    }
    if node.hostname != *name {
        return Err(Cause::Membership.refuse(
            format!("the new host calls itself {}, not {name}", node.hostname),
            "set its host name and restart Docker on it",
        ));
    }
    if !view.operation.is_aborted {
        networks::leave_if_misplaced(view, work, engine, node)?;
    }
    Ok(node)
}

/// Its boot is over, and it is in no swarm. Its token may have been rotated since the plan, as it
/// is when a rotation of the CA ends.
fn has_failed_to_join(view: &View, work: &JobRecord) -> Phase<bool> {
    if !work.provisioning.new_server.has_booted
        && view.check(Inquiry::Boot(work.node().clone()))?.is_empty()
    {
        return Err(Fact::Booted(work.node().clone()).into());
    }
    Ok(work.provisioning.new_server.has_booted)
}

/// Only a node that is added is checked: a replacement is made as the server that it replaces was.
pub fn unready(view: &View, name: &str, has_joined: bool) -> Phase<Vec<Problem>> {
    unready_in(view, name, has_joined, |_| true)
}

/// Reports only the failed checks that `matters` picks.
pub fn unready_in(
    view: &View,
    name: &str,
    has_joined: bool,
    matters: fn(&str) -> bool,
) -> Phase<Vec<Problem>> {
    let Some(via) = view.join_via(name) else {
        return Ok(Vec::new());
    };
    let failed = view.readiness(name, via, has_joined)??.iter();
    let failed = failed.filter(|(check, _)| {
        matters(check) && !view.overrides().names(Override::AcceptUnready, check)
    });
    Ok(failed
        .map(|(check, problem)| Problem {
            hint: hint!("{}; or pass {}", &problem.hint, Override::AcceptUnready.of(check)),
            ..problem.clone()
        })
        .collect())
}

/// Plugins, the overlay, images, labels, availability and the seat, in that order.
fn reinstate(view: &View, work: &JobRecord, node: &Node, method: JoinMethod) -> Phase {
    if work.approved.is_worker && !node.is_plain_worker() {
        // It has joined as a manager by itself.
        return view.demote(node);
    }
    if node.is_plain_worker() || work.admission.has_joined_as_manager {
        if node.state != NodeState::Ready {
            return Err(await_boot(view, &node.hostname, "to be Ready"));
        }
        let unready = if method == JoinMethod::Newcomer {
            unready(view, work.node(), true)?
        } else {
            Vec::new()
        };
        let problems = view.plugin_problems(&node.hostname)?;
        if !(problems.is_empty() && unready.is_empty()) && node.availability == Availability::Active
        {
            return Err(Action::Drain(node.into()).into());
        }
        refuse_if_any(unready)?;
        wait_out(WaitKind::Plugins, format!("{} to pass its checks", work.node()), &problems)?;
        // A missing manager is promoted first, and what it skips here follows in the verification.
        let is_missing_manager = !work.approved.is_worker && method != JoinMethod::Newcomer;
        if !is_missing_manager {
            paths::await_at(view, work.node())?;
        }
        if !(view.operation.is_aborted || is_missing_manager && view.raft.is_exposed()) {
            supply::copy_images(view, work, node)?;
        }
    }
    restore(&work.labels, work.availability, node)?;
    if work.approved.is_worker {
        return Ok(());
    }
    stand_in::withdraw_if_lost(view, work)?;
    if node.is_plain_worker() {
        view.may_promote(node)?;
        return Err(Action::Promote(node.into()).into());
    }
    view.await_steady(None)
}

/// An active node loses the labels that say who drained it.
pub fn restore(labels: &Labels, availability: Availability, node: &Node) -> Phase {
    let is_stale = |key: &String| availability == Availability::Active && is_drain_label(key);
    let mut labels = labels.clone();
    labels.retain(|key, _| !is_stale(key));
    let has_labels = labels.iter().all(|(key, value)| node.labels.get(key) == Some(value));
    if has_labels && node.availability == availability && !node.labels.keys().any(is_stale) {
        return Ok(());
    }
    Err(Action::Restore { node: node.into(), labels, availability }.into())
}
