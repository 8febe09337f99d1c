//! From a recovered leader back to the configured managers, with the workers attached.

use std::collections::BTreeSet;

use super::checklist::{checked, left_open};
use crate::cluster::{Node, NodeState, Role, STANDS_IN_FOR, SwarmState};
use crate::plan::guards::server;
use crate::plan::jobs::{rejoin, replace};
use crate::plan::phases::{admit, new_key, provision, seat_loan, way_in};
use crate::plan::protocol::{Action, Context, Fact, Phase, Step, View, WaitKind, refuse_if_any};
use crate::plan::record::{
    Identity, Item, Job, JobRecord, JobRequest, NodeRecord, Proposal, Recovery, Source,
};
use crate::problem::{hint, listed, swarmctl};

pub fn remember(recovery: &Recovery, name: &str, record: NodeRecord) -> Phase {
    if recovery.records.contains_key(name) {
        Ok(())
    } else {
        Err(Fact::Remembered(name.into(), record).into())
    }
}

/// Runs again whenever the operator names one more node as lost.
pub fn clean(context: &Context, recovery: &Recovery) -> Phase {
    if recovery.has(Item::Cleaned) {
        return Ok(());
    }
    let view = context.await_leader()?;
    let is_claimed =
        |node: &Node| view.snapshot.engines().any(|(_, engine)| engine.is_node(&node.id));
    let is_dead = |node: &&Node| {
        !is_claimed(node)
            && (recovery.lost.contains_key(&node.hostname)
                || (node.role == Role::Manager && node.seat.is_none()))
    };
    let made = || context.operation.current.iter().chain(&context.operation.done);
    let is_ours = |node: &&Node| {
        (node.hostname == recovery.survivor && node.seat.is_some())
            || made().any(|work| work.admission.new_node_id.as_ref() == Some(&node.id))
    };
    let dead = view.raft.nodes.iter().filter(is_dead).filter(|node| !is_ours(node));

    // A record without a seat looks like a promotion under way, which would hold up a demotion.
    let Some(node) = dead.min_by_key(|node| node.seat.is_some()) else {
        let cut_short =
            recovery.superseded.iter().flatten().map(|title| format!("`{title}` was cut short"));
        return Err(checked(Item::Cleaned, listed(cut_short)));
    };
    let mut record = NodeRecord::from(node);
    record.labels.remove(STANDS_IN_FOR);
    remember(recovery, &node.hostname, record)?;
    if node.seat.is_some() {
        return view.demote(node);
    }
    Err(Action::Remove(node.into()).into())
}

pub fn begin(view: &View, recovery: &Recovery, name: &String) -> Phase<Step> {
    let record = recovery.records.get(name).cloned().unwrap_or_default();
    if recovery.keeps_server(name) {
        let old = Identity { node_id: record.node_id, ..Identity::default() };
        let work = JobRecord::new(JobRequest::new(Job::Rejoin, name, false).into());
        return Ok(Fact::Begun(Box::new(JobRecord {
            started_at: view.snapshot.now,
            old,
            labels: record.labels,
            availability: record.availability,
            ..work
        }))
        .into());
    }
    refuse_if_any(server::inspect(view, name)?)?;
    let is_worker = !view.config.is_manager(name) && *name != recovery.survivor;
    let mut proposal = Proposal::from(JobRequest::new(Job::Rebuild, name, is_worker));
    proposal.forecast.is_dead = true;
    proposal.forecast.key_source = new_key::source(view, &proposal)?;
    let mut work = JobRecord {
        started_at: view.snapshot.now,
        old: provision::identity(view, name, record.node_id)?,
        labels: record.labels,
        availability: record.availability,
        ..JobRecord::new(proposal)
    };
    work.departure.fence = recovery.lost.get(name).and_then(|lost| lost.fence);
    Ok(Fact::Begun(Box::new(work)).into())
}

pub fn run(context: &Context, recovery: &Recovery) -> Phase {
    if recovery.has(Item::Regrown) {
        return Ok(());
    }
    way_in::prepare(context)?;
    let view = context.view().map_err(|why| {
        WaitKind::Raft.wait_because(
            "a leader",
            Some(why),
            hint!(
                "keep every backup, and try to bring the managers back: {}",
                swarmctl!("failover")
            ),
        )
    })?;
    seat_loan::withdraw_lost(&view)?;
    if let Some(work) = context.operation.current.as_ref().filter(|it| is_wanted(recovery, it)) {
        return rebuild(&view, work);
    } else if context.operation.current.is_some() {
        return Err(Fact::Aborted.into());
    }
    seat_loan::settle(&view)?;
    let is_missing = |name: &&String| {
        recovery.lost.contains_key(*name)
            && !recovery.succeeded.contains(*name)
            && view.raft.member_named(name).is_none()
    };
    let found = recovery.managers.iter().filter(|name| !context.config.lists(name));
    let all: BTreeSet<_> = context.config.managers().chain(found).collect();
    let missing: Vec<_> = all.into_iter().filter(is_missing).collect();
    // The quickest way to a further manager goes first.
    let mut next = missing.iter().find(|name| recovery.keeps_server(name));
    if next.is_none() {
        seat_spares(&view, recovery, &missing)?;
        next = missing.iter().find(|name| recovery.remakes(context.config, name));
    }
    let is_made =
        |name: &String| context.operation.done.iter().any(|it| it.node() == name && !it.is_undone);
    let mut workers =
        recovery.lost.keys().filter(|name| !context.config.is_manager(name) && !is_made(name));
    if let Some(name) =
        next.copied().or(workers.find(|name| recovery.remakes(context.config, name)))
    {
        view.await_steady(None)?;
        return Err(begin(&view, recovery, name)?);
    }
    release_stand_ins(&view, recovery)?;
    reattach(&view, recovery)?;
    if missing.is_empty() {
        let is_alone = view.raft.members.len() == 1;
        return Err(checked(
            Item::Regrown,
            if is_alone { "not needed: the swarm had one" } else { "" },
        ));
    }
    Err(left_open(Item::Regrown, &format!("done: no server was made for {}", listed(missing))))
}

/// The operator may have given up on the server in hand, unless it has joined.
fn is_wanted(recovery: &Recovery, work: &JobRecord) -> bool {
    if !work.approved.ends_server() {
        recovery.keeps_server(work.node())
    } else {
        !(recovery.makes_no_servers || recovery.keeps_server(work.node()))
            || work.admission.new_node_id.is_some()
    }
}

fn seat_spares(view: &View, recovery: &Recovery, missing: &[&String]) -> Phase {
    view.await_one_change_at_a_time()?;
    let Some(owner) = missing.iter().find(|name| !seat_loan::is_taken(view, name)) else {
        return Ok(());
    };
    if let Some(spare) = seat_loan::choose(view, &recovery.spares, owner)? {
        return seat_loan::lend(view, spare, owner, None);
    }
    // A worker tries the managers that it knows at random, so it can take a minute to find the
    // survivor. From any other source, it may never find the leader.
    let quarters = if recovery.source == Source::Survivor { 3 } else { 1 };
    let led_at = recovery.checklist.get(&Item::Leader).map(|tick| tick.at);
    let is_early =
        led_at.is_some_and(|at| view.since(at) < view.config.timeouts.raft * quarters / 4);
    let is_coming = |name: &&String| {
        view.snapshot.engine(name).is_ok()
            && view.raft.worker_named(name).is_some_and(|it| it.state != NodeState::Ready)
    };
    match recovery.spares.iter().find(is_coming).filter(|_| is_early) {
        Some(name) => Err(WaitKind::Raft
            .wait(format!("{name} to find the leader"), hint!("go on: {}", swarmctl!("dr")))),
        None => Ok(()),
    }
}

/// The keys are published afterwards, so GitHub holds nothing up here.
fn rebuild(view: &View, work: &JobRecord) -> Phase {
    if !work.approved.ends_server() {
        rejoin::readmit(view, work)?;
    } else {
        replace::make_from_nothing(view, work, admit::JoinMethod::of_replacement(view, work))?;
    }
    Err(Fact::Finished.into())
}

/// The survivor may be a worker that was standing in.
fn release_stand_ins(view: &View, recovery: &Recovery) -> Phase {
    let is_worker = |name: &String| {
        (recovery.kept.contains(name) || *name == recovery.survivor)
            && !view.config.is_manager(name)
    };
    view.await_steady(None)?;
    let can_go = |node: &Node| {
        view.raft.members.len() > view.config.managers().count() && node.stands_in_for().is_none()
    };
    match view.raft.live().find(|node| is_worker(&node.hostname) && can_go(node)) {
        Some(node) => view.demote(node),
        None => Ok(()),
    }
}

/// A worker that followed the other side, or is newer than the backup, never finds its way back.
fn reattach(view: &View, recovery: &Recovery) -> Phase {
    for (name, engine) in view.snapshot.engines() {
        let record = recovery.records.get(name);
        let node = engine.node_id.as_ref().and_then(|id| view.raft.node(id));
        let leave = |node: &Node| -> Phase {
            let joined_with = view.networks(name)?.map(|it| it.joined_with).unwrap_or_default();
            remember(recovery, name, NodeRecord { joined_with, ..node.into() })?;
            Err(match view.raft.node(&node.id) {
                Some(_) => Action::Leave(node.into()).into(),
                None => Action::ForceLeave(node.into()).into(),
            })
        };
        match (node, record) {
            (None, _)
                if engine.is_manager
                    || engine.state == SwarmState::Locked
                    || engine.load_error().is_some() => {}
            (None, _) if engine.state != SwarmState::Inactive => leave(&Node {
                id: engine.node_id.clone().unwrap_or_default(),
                hostname: name.clone(),
                ..Node::default()
            })?,
            (None, Some(record)) => {
                let via = view.join_via(name).unwrap_or(recovery.survivor.clone());
                let addresses = record.joined_with;
                return Err(Action::Join { node: name.clone(), via, addresses }.into());
            }
            (None, None) => {}
            (Some(node), _)
                if node.is_plain_worker()
                    && node.state == NodeState::Down
                    && record.is_none_or(|record| record.node_id == node.id) =>
            {
                leave(node)?
            }
            (Some(node), _) if node.state != NodeState::Ready => {
                return Err(WaitKind::Raft.wait(
                    format!("{name} to be Ready"),
                    format!("read `journalctl -u docker` on {name}"),
                ));
            }
            (Some(node), Some(record)) => {
                if let Some(old) = view.raft.node(&record.node_id).filter(|old| old.id != node.id) {
                    return Err(Action::Remove(old.into()).into());
                }
                admit::restore(&record.labels, record.availability, node)?;
            }
            (Some(_), None) => {}
        }
    }
    Ok(())
}
