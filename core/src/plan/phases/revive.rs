//! For an abort: bringing back the tasks that left the node and did not start elsewhere.
//!
//! Swarm never moves a task back. So the nodes where the service is not known to run are paused,
//! and its next try goes to one where it is.

use super::replicas::{self, Shortfall};
use super::{homes, steer};
use crate::cluster::{Availability, Mode, Node, NodeState, Service};
use crate::plan::protocol::{Fact, Phase, Purpose, SpecEdit, View};
use crate::plan::record::JobRecord;

pub fn run(view: &View, work: &JobRecord, node: &Node) -> Phase {
    let has_moved_data = |service: &Service| {
        work.approved.forecast.relocation.iter().any(|it| it.services.contains_key(&service.name))
    };
    let can_take_tasks = node.availability == Availability::Active && node.state != NodeState::Down;
    let mut short = replicas::shortfalls(work, view.workloads()??);
    short.retain(|it| {
        can_take_tasks
            && matches!(it.service.mode, Mode::Replicated(_))
            && !has_moved_data(it.service)
    });
    steer_back(view, work, node, &short)?;
    steer::end(view, work)
}

fn steer_back(view: &View, work: &JobRecord, node: &Node, short: &[Shortfall]) -> Phase {
    let is_tried =
        |it: &Shortfall| work.revivals.get(&it.service.id).is_some_and(|it| it.is_applied);
    let mut untried: Vec<_> =
        short.iter().filter(|it| it.trouble().is_some() && !is_tried(it)).collect();
    untried.retain(|it| keeps_its_data(view, node, it));
    steer::pause(untried.iter().flat_map(|it| unproven(view, node, it)))?;
    // Only a changed task spec makes Swarm try again once it has given up.
    if let Some(Shortfall { service, .. }) = untried.iter().find(|it| it.is_given_up()) {
        let edit = SpecEdit::forcing(service.force_updates + 1);
        return Err(Purpose::BringBack { node: node.hostname.clone() }.update(service, edit));
    }
    if !untried.is_empty() {
        return Err(Fact::Steered(untried.iter().map(|it| it.service.id.clone()).collect()).into());
    }
    let is_on_its_way = |it: &&Shortfall| {
        let starting = || it.tasks.iter().filter(|task| task.is_wanted && !task.is_serving());
        let has_arrived = starting().count() > 0 && starting().all(|task| task.occupies(&node.id));
        is_tried(it) && !has_arrived
    };
    match short.iter().find(is_on_its_way) {
        Some(it) if !work.detours.paused.is_empty() && !steer::is_overdue(view, work) => {
            Err(replicas::await_service(it.service, &it.tasks, "to be sent back"))
        }
        _ => Ok(()),
    }
}

/// A service with a volume is sent only to where it was, and a restart of several replicas could
/// take the others away from theirs.
fn keeps_its_data(view: &View, home: &Node, shortfall: &Shortfall) -> bool {
    let Shortfall { service, tasks, .. } = shortfall;
    let was_there = match view.operation.homes.as_ref().and_then(|it| it.get(&service.name)) {
        Some(hosts) => hosts.contains(&home.hostname),
        None => tasks.iter().any(|task| task.node_id.as_ref() == Some(&home.id)),
    };
    let restarts_others = shortfall.is_given_up() && service.mode != Mode::Replicated(1);
    !homes::may_have_data(service) || (was_there && !restarts_others)
}

/// The nodes that may get its task, and on which none of its replicas serves.
fn unproven<'a>(view: &View<'a>, home: &Node, shortfall: &Shortfall) -> Vec<&'a Node> {
    let mut rivals = steer::rivals(view, shortfall.service, home);
    rivals.retain(|node| !shortfall.tasks.iter().any(|it| it.serves_on(&node.id)));
    rivals
}
