//! Having the provisioner make the node's new server.

mod by_commands;
mod by_terraform;

use super::host::await_old_host;
use super::stand_in;
use crate::cluster::{Machine, Node, NodeId};
use crate::plan::guards::{consent, data, server};
use crate::plan::protocol::{Context, Phase, View, refuse_if_any};
use crate::plan::record::{Identity, JobRecord, Proposal};
use crate::problem::{Cause, Problem, hint, shell};

pub use by_terraform::{gets_join_token, judge_removal};

pub fn identity(context: &Context, name: &str, node_id: NodeId) -> Phase<Identity> {
    let machine = context.machine(name)?;
    let own_keys = match context.config.makes_own_keys(name) {
        true => context.access(name)??.fingerprints.clone(),
        false => Vec::new(),
    };
    // A server that is gone is no longer described, but its keys are still pinned where it was.
    let address = match machine.host.clone() {
        None if !own_keys.is_empty() => {
            context.address(name)?.ok().and_then(|it| it.first().cloned())
        }
        described => described,
    };
    Ok(Identity {
        node_id,
        fingerprint: machine.fingerprint().or(own_keys.first()).cloned(),
        fingerprints: own_keys.into_iter().collect(),
        server_id: machine.server_id,
        key_id: machine.key_id,
        more_key_ids: machine.more_key_ids.into_iter().flatten().collect(),
        address,
    })
}

/// Writes what the provisioner is to do into the proposal, and returns what stands against that.
pub fn assess(context: &Context, proposal: &mut Proposal) -> Phase<Vec<Problem>> {
    match context.config.has_terraform_server(&proposal.node) {
        true => by_terraform::assess(context, proposal),
        false => by_commands::assess(context, proposal),
    }
}

/// What the provisioner would do now is what was approved.
pub fn check(view: &View, work: &JobRecord) -> Phase {
    match view.config.has_terraform_server(work.node()) {
        true => by_terraform::approved_plan(view, work).map(drop),
        false => by_commands::approved_server(view, work).map(drop),
    }
}

pub fn run(view: &View, work: &JobRecord) -> Phase {
    match view.config.has_terraform_server(work.node()) {
        _ if work.provisioning.is_applied => Ok(()),
        true => by_terraform::run(view, work),
        false => by_commands::run(view, work),
    }
}

/// The node that the new server has joined as by itself, before its host could be asked.
pub fn joined_node<'a>(nodes: &'a [Node], work: &JobRecord, machine: &Machine) -> Option<&'a Node> {
    let it = &work.provisioning;
    let is_it = |node: &&Node| match it.newest_node_at {
        Some(_) => {
            it.predates(node)
                && (node.hostname == *work.node() || machine.addresses.contains(&node.address))
        }
        None => node.hostname == *work.node() && node.is_plain_worker(),
    };
    nodes.iter().filter(is_it).max_by_key(|node| node.created_at)
}

/// A member that is destroyed goes on counting against the majority.
pub fn refuse_if_in_raft(view: &View, name: &str) -> Phase {
    if let Some(member) = view.raft.member_named(name) {
        let id = &member.node.id;
        return Err(Cause::Membership.refuse(
            format!("{name} is in Raft as {id}, so its server may not be destroyed"),
            hint!("if it should not be: {}", shell!("docker node demote {id}")),
        ));
    }
    Ok(())
}

/// A new server may join as a manager by itself, which is a promotion that we cannot time.
pub fn await_room_for_manager(view: &View, work: &JobRecord) -> Phase {
    let gets_worker_token = gets_join_token(view.config, &work.approved);
    if work.approved.is_worker || gets_worker_token || view.raft.members.is_empty() {
        return Ok(());
    }
    stand_in::withdraw_if_lost(view, work)?;
    view.await_room_in_raft(work.node())
}

/// The last look at `machine` before it is destroyed.
fn may_destroy(view: &View, work: &JobRecord, machine: &Machine) -> Phase {
    let (name, departure) = (work.node(), &work.departure);
    refuse_if_in_raft(view, name)?;
    if machine.server_id.is_some() && machine.server_id == work.old.server_id {
        refuse_if_any(server::belongs_to_another(view, name, machine).into_iter().collect())?;
    }
    // After a failed apply the old server may be gone. Whatever answers is still inspected.
    let is_alive = work.approved.ends_server() && departure.fence.is_none();
    let has_survived_apply = view.snapshot.answers(name)
        && departure.failed.is_none()
        && machine.server_id == work.old.server_id;
    if view.snapshot.engine(name).is_ok()
        || (work.approved.ends_server() && has_survived_apply)
        || (is_alive && work.provisioning.apply_started_at.is_none())
    {
        if !consent::is_disk_given_up(view, name)? {
            await_old_host(view, work)?;
        }
        refuse_if_any(data::inspect(view, name)?.problems)?;
    }
    Ok(())
}

fn newest_node_at(view: &View) -> Option<jiff::Timestamp> {
    view.raft.nodes.iter().map(|node| node.created_at).max()
}
