//! The one guard for every disk: what it holds, and what the operator has given up.
//!
//! `replace`, `retire`, the erase and `dr` all ask here. A disk that was not inspected holds data.

use std::collections::BTreeSet;

use super::blockers;
use super::consent::{self, Names, not_ignored};
use crate::cluster::SwarmState;
use crate::plan::protocol::{Context, Counterpart, LocalItem, Phase};
use crate::plan::record::{LocalKind, Proposal};
use crate::problem::{Cause, Override, Problem, hint};

#[derive(Default)]
pub struct Inspection {
    /// What the operator has given up, in words.
    discards: Vec<String>,
    /// The keys of what the operator has given up.
    given_up: BTreeSet<String>,
    /// An item was seen that would be lost, and is not given up.
    pub has_needed_items: bool,
    pub problems: Vec<Problem>,
}

impl Inspection {
    /// Has the plan say what will be destroyed, and returns what stands against that.
    pub fn write_into(self, proposal: &mut Proposal) -> Vec<Problem> {
        (proposal.forecast.discards, proposal.forecast.given_up) = (self.discards, self.given_up);
        self.problems
    }
}

/// What lives on when a disk goes.
#[derive(Default)]
pub struct Outlives<'a> {
    /// The items that are copied to another node first.
    pub moved: Vec<(LocalKind, &'a str)>,
    /// A copy on one of these nodes is none, since they may go too.
    pub doomed_nodes: BTreeSet<&'a str>,
}

/// What the loss of the node's disk would cost now.
pub fn inspect(context: &Context, node: &str) -> Phase<Inspection> {
    let work = context.operation.current.as_ref().filter(|work| work.node() == node);
    let moved = work.into_iter().flat_map(|work| {
        let items =
            work.approved.forecast.relocation.iter().flat_map(|relocation| &relocation.items);
        items.filter(|(name, _)| work.handover.moved_data.contains(*name))
    });
    let mut moved: Vec<_> = moved.map(|(name, kind)| (*kind, name.as_str())).collect();
    let items = look(context, node)?.0;
    for name in work.iter().flat_map(|work| &work.handover.moved_containers) {
        // One that runs here again is no longer what was copied.
        if !items.iter().any(|it| it.is(LocalKind::Container, name) && it.is_running) {
            moved.push((LocalKind::Container, name));
        }
    }
    foresee(context, node, &Outlives { moved, ..Outlives::default() })
}

/// What it would cost once `outlives` holds.
pub fn foresee(context: &Context, node: &str, outlives: &Outlives) -> Phase<Inspection> {
    let mut inspection = Inspection::default();
    let (items, gap) = look(context, node)?;
    let names = Names::in_operation(context, items);
    let is_moved =
        |item: &&LocalItem| outlives.moved.iter().any(|(kind, name)| item.is(*kind, name));
    let moved: Vec<_> = items.iter().filter(is_moved).collect();
    let lives_on = |item: &LocalItem| {
        moved.iter().any(|other| item.is_part_of(other))
            || (item.nodes_with(Counterpart::Same))
                .any(|other| !outlives.doomed_nodes.contains(other.as_str()))
    };
    for item in not_ignored(context.config, items).filter(|item| !lives_on(item)) {
        if names.is_given_up(context, item.kind, &item.name) {
            inspection.discards.push(item.to_string());
            inspection.given_up.insert(item.key());
        } else {
            inspection.has_needed_items = true;
            let workloads = context.view().ok().map(|view| view.workloads()).transpose()?;
            let services = workloads.and_then(Result::ok).map_or(&[][..], |it| &it.services);
            let mut blocker = blockers::destroyed(&names, item, services, node);
            if is_dead_to_recovery(context, node) {
                // Nothing can be moved without a quorum.
                blocker.remedy = hint!("leave out --dead {node}, so that its server is kept");
            }
            inspection.problems.push(blocker.problem());
        }
    }
    if let Some(why) = gap {
        if names.is_disk_given_up(context, node) || is_dead_to_recovery(context, node) {
            inspection.discards.push("whatever on its disk could not be inspected".into());
        } else {
            inspection.problems.push(uninspected(context, &names, node, &why));
        }
    }
    Ok(inspection)
}

/// The items, and why they may not be all.
fn look<'a>(context: &Context<'a>, node: &str) -> Phase<(&'a [LocalItem], Option<String>)> {
    let engine = match context.snapshot.engine(node) {
        Ok(engine) => engine,
        Err(why) => return Ok((&[], Some(why.into()))),
    };
    let lacks_specs = engine.state != SwarmState::Inactive
        && context.snapshot.engines().all(|(_, engine)| engine.nodes.is_err());
    Ok(match context.local_data(node)? {
        Err(problem) => (&[], Some(problem.message.clone())),
        Ok(items) if lacks_specs => {
            (items, Some("without a leader, nothing lists the folders that services mount".into()))
        }
        Ok(items) => (items, None),
    })
}

/// Other commands take `--dead` only for a server that does not answer.
fn is_dead_to_recovery(context: &Context, node: &str) -> bool {
    context.operation.rules().may_give_up_any_server
        && context.overrides().names(Override::Dead, node)
}

fn uninspected(context: &Context, names: &Names, node: &str, why: &str) -> Problem {
    let remedy = match context.snapshot.engine(node) {
        Ok(_) => "correct that",
        Err(_) if context.snapshot.answers(node) => "start Docker there",
        Err(_) => "restore this machine's access to it",
    };
    let flag = match context.operation.rules().may_give_up_any_server {
        true => Override::Dead.of(node),
        false => Override::DiscardData.of(&names.label_of_disk(node)),
    };
    Cause::LocalData.problem(
        format!("the data on {node} cannot be inspected: {why}"),
        hint!("{remedy}; or, if nothing on it matters, pass {}", flag),
    )
}

/// A server that has left the swarm may be given up whole, since no service can move its data.
pub fn is_given_up_whole(context: &Context, node: &str, is_in_swarm: bool) -> Phase<bool> {
    let is_inspectable = is_in_swarm && context.snapshot.engine(node).is_ok();
    Ok(!is_inspectable && consent::is_disk_given_up(context, node)?)
}
