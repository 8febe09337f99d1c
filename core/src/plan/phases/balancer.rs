//! Taking a node out of the balancer before its work stops, and putting it back once it serves.
//!
//! No job calls this. Every step passes through [`before`], and the record of each node is kept
//! with the operation, so a kill or an abort changes nothing. Both commands may run twice.

use super::disruption::{self, Disruption, Extent};
use super::ports;
use crate::cluster::is_set;
use crate::cluster::{Availability, Labels, Mode, Node, placement};
use crate::config::{Balancer, is_plain_name};
use crate::plan::guards::assessment::Assessment;
use crate::plan::protocol::{Action, Fact, Inquiry, Phase, Step, View, WaitKind};
use crate::plan::record::{
    Backend, BalancerSteps, JobRequest, Listing, ListingState, Membership, Proposal,
};
use crate::problem::{Override, hint};

fn settings<'a>(view: &View<'a>) -> Option<&'a Balancer> {
    view.config.balancer.as_ref().filter(|_| !view.overrides().has(Override::SkipBalancer))
}

fn is_behind(settings: &Balancer, labels: &Labels) -> bool {
    settings.label.as_ref().is_none_or(|label| is_set(labels, label))
}

pub fn takes_out(view: &View, node: &Node) -> bool {
    settings(view).is_some_and(|it| is_behind(it, &node.labels))
}

/// The name under which the balancer knows the job's node.
fn name_of(job: &JobRequest) -> &String {
    job.stale.as_ref().map_or(&job.node, |stale| &stale.hostname)
}

/// Writes into the plan which commands the job runs. `extent` is absent if it stops nothing.
pub fn assess(
    view: &View,
    node: &Node,
    extent: Option<Extent>,
    proposal: &mut Proposal,
    assessment: &mut Assessment,
) -> Phase {
    let arrives = proposal.needs().membership == Membership::Joins;
    let labels = if arrives { &proposal.labels } else { &node.labels };
    let Some(settings) = settings(view).filter(|it| is_behind(it, labels)) else { return Ok(()) };
    let is_shadowed = disruption::named(view, name_of(proposal))
        .is_some_and(|other| other.id != node.id && !other.is_lost_to_peers());
    let leaves = match extent {
        Some(Extent::Role(_)) => !proposal.forecast.ports.is_empty(),
        Some(Extent::Tasks | Extent::Docker) => true,
        None => (proposal.ends_node_id() || proposal.leaves_swarm()) && !is_shadowed,
    };
    let returns = !proposal.leaves_swarm()
        && extent != Some(Extent::Tasks)
        && node.availability != Availability::Drain;
    let steps =
        BalancerSteps { leaves, joins: arrives || proposal.activates() || (leaves && returns) };
    if steps.is_empty() || !is_plain_name(name_of(proposal)) {
        return Ok(());
    }
    proposal.forecast.balancer = steps;
    let takes_over = |other: &Node| {
        other.id != node.id
            && other.availability != Availability::Drain
            && !other.is_lost_to_peers()
            && is_behind(settings, &other.labels)
    };
    let has_successor = assessment
        .proposals
        .iter()
        .any(|it| it.forecast.balancer.joins && it.needs().membership == Membership::Joins);
    if leaves && !has_successor && !view.raft.nodes.iter().any(takes_over) {
        proposal.forecast.warnings.insert(format!(
            "no other node behind the balancer is in service, so none answers while {} is out",
            proposal.node
        ));
    }
    assessment.judge("balancer", view.check(Inquiry::BalancerCommands)?);
    Ok(())
}

/// Does what the balancer needs before `step`, whichever goal asks for it.
pub fn before(view: &View, step: &Step) -> Phase {
    let operation = view.operation;
    // A failover is never resumed, so a kill would leave its node out for good.
    let has_balancer = view.config.balancer.is_some() || !operation.balancer.is_empty();
    if !has_balancer || !operation.rules().must_be_finished {
        return Ok(());
    }
    match step {
        Step::Done => settle_all(view),
        // A recovery's next manager does not wait for the last one's ports.
        _ if step.ends_job() && !operation.is_restoring_swarm() => settle_all(view),
        Step::Act(action) => match Disruption::by(view, action) {
            Some(disruption) => take_out(view, &disruption),
            None => return_others(view, "", Urge::IfPossible),
        },
        Step::Wait(_) | Step::Refuse(_) => return_others(view, "", Urge::IfPossible),
        _ => Ok(()),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Urge {
    /// The operation waits for it, and stops if a command fails.
    Required,
    /// Each command gets one try for now, and is required at the end of the job.
    IfPossible,
}

fn take_out(view: &View, disruption: &Disruption) -> Phase {
    let (operation, name) = (view.operation, disruption.name);
    let Some(settings) = settings(view) else { return Ok(()) };
    let work = operation.current.as_ref().filter(|work| name_of(&work.approved) == name);
    let mut labels =
        disruption.node.map(|it| &it.labels).into_iter().chain(work.map(|it| &it.labels));
    let listing = operation.balancer.get(name);
    // A node that is being added has never been in.
    let arrives = work.is_some_and(|it| it.approved.needs().membership == Membership::Joins);
    let is_listed = listing.is_some()
        || (is_plain_name(name) && !arrives && labels.any(|it| is_behind(settings, it)));
    let keeps_ports = matches!(disruption.extent, Extent::Role(_))
        && ports::stopped_by(view, disruption)?.is_empty();
    if !is_listed || keeps_ports {
        return return_others(view, name, Urge::IfPossible);
    }
    // The balancer never holds up a repair.
    let is_repair = disruption.live_node().is_none()
        || operation.is_restoring_swarm()
        || operation
            .current
            .as_ref()
            .is_some_and(|it| it.approved.forecast.is_dead && !it.admission.is_admitted);
    let urge = if is_repair { Urge::IfPossible } else { Urge::Required };
    let is_out = listing.is_some_and(|it| matches!(it.state, ListingState::OutSince(_)));
    return_others(view, name, if is_out { Urge::IfPossible } else { urge })?;
    leave(view, name, urge)?;
    match listing {
        Some(Listing { state: ListingState::OutSince(at), was_lost: false, .. })
            if !is_repair && view.since(*at).abs() < settings.wait =>
        {
            Err(WaitKind::Balancer.wait(
                format!("clients to leave {name} (`balancer.wait` is {:#})", settings.wait),
                hint!("go on: {}", operation.command_to_go_on()),
            ))
        }
        _ => Ok(()),
    }
}

fn backend(view: &View, name: &str) -> Phase<Backend> {
    let over_ssh = view.address(name)?.ok().and_then(|found| found.first().cloned());
    let in_swarm = disruption::named(view, name).and_then(Node::swarm_address).map(String::from);
    Ok(Backend {
        node: name.into(),
        address: over_ssh.clone().or(in_swarm.clone()).unwrap_or_default(),
        swarm_address: in_swarm.or(over_ssh).unwrap_or_default(),
    })
}

fn run(view: &View, action: Action) -> Phase {
    let is_put_off = action.may_fail() && view.evidence.has_failed(&action);
    if is_put_off { Ok(()) } else { Err(action.into()) }
}

fn leave(view: &View, name: &str, urge: Urge) -> Phase {
    let (backend, is_lost) = match view.operation.balancer.get(name) {
        Some(Listing { state: ListingState::OutSince(_), .. }) => return Ok(()),
        // The node may have another address by now, and the balancer still has this one.
        Some(it) if it.state == ListingState::Unsure => (it.backend.clone(), it.was_lost),
        _ => {
            let is_lost = disruption::named(view, name).is_none_or(Node::is_lost_to_peers);
            (backend(view, name)?, is_lost)
        }
    };
    run(view, Action::LeaveBalancer { backend, is_lost, may_fail: urge == Urge::IfPossible })
}

/// The nodes other than the job's, such as a stand-in whose Docker was restarted, go back as soon
/// as they serve.
fn return_others(view: &View, except: &str, urge: Urge) -> Phase {
    let operation = view.operation;
    if operation.is_restoring_swarm() || settings(view).is_none() {
        return Ok(());
    }
    let in_hand = operation.current.as_ref().map(|work| name_of(&work.approved));
    for (name, listing) in &operation.balancer {
        let is_for_it = |action| Disruption::by(view, action).is_some_and(|it| it.name == name);
        if listing.is_open()
            && name != except
            && Some(name) != in_hand
            && (listing.was_lost || view.evidence.successes().any(is_for_it))
            && why_out(view, name)?.is_none()
        {
            join(view, name, urge)?;
        }
    }
    Ok(())
}

/// No job ends until each node that it has touched is in the balancer, or is known to stay out.
fn settle_all(view: &View) -> Phase {
    let operation = view.operation;
    let own = operation.current.iter().filter(|work| {
        let is_planned = !work.approved.forecast.balancer.is_empty() && !operation.is_aborted;
        is_planned || operation.balancer.contains_key(name_of(&work.approved))
    });
    let open = operation.balancer.iter().filter(|(_, it)| it.is_open()).map(|(name, _)| name);
    own.map(|work| name_of(&work.approved)).chain(open).try_for_each(|name| settle(view, name))
}

fn settle(view: &View, name: &str) -> Phase {
    let listing = view.operation.balancer.get(name);
    if listing.is_some_and(|it| it.state == ListingState::In) {
        return Ok(());
    }
    let why = if settings(view).is_none() {
        format!("{} was passed", Override::SkipBalancer)
    } else if let Some(why) = why_out(view, name)? {
        leave(view, name, Urge::Required)?;
        why
    } else {
        return join(view, name, Urge::Required);
    };
    match listing.is_some_and(|it| it.stays_out.as_ref() != Some(&why)) {
        true => Err(Fact::StaysOutOfBalancer { node: name.into(), why }.into()),
        false => Ok(()),
    }
}

/// Why no wait would make the node serve.
fn why_out(view: &View, name: &str) -> Phase<Option<String>> {
    let Some(node) = disruption::named(view, name) else {
        return Ok(Some("it is not in the swarm".into()));
    };
    let work = view.operation.current.as_ref().filter(|it| name_of(&it.approved) == name);
    let was_lost = view.operation.balancer.get(name).is_some_and(|it| it.was_lost);
    let is_new = work.is_some_and(|it| it.admission.is_admitted);
    if node.availability == Availability::Drain {
        return Ok(Some("it is drained".into()));
    } else if node.is_lost_to_peers() && was_lost && !is_new {
        return Ok(Some("it is down".into()));
    }
    let Some(had) = work.map(|it| &it.approved.forecast.ports.host_mode) else { return Ok(None) };
    let gone = view.workloads()??.by_service().find(|(service, tasks)| {
        let is_there = tasks.iter().any(|task| task.is_wanted_on(&node.id));
        let can_run = placement::is_allowed_now(service, node)
            && (is_there || node.availability == Availability::Active);
        service.mode == Mode::Global && had.contains_key(&service.name) && !can_run
    });
    Ok(gone.map(|(service, _)| format!("service {} can no longer run there", service.name)))
}

/// A stand-in gets its workers' ports back only with its demotion.
fn lacks_ports_as_stand_in(view: &View, name: &str) -> Phase<bool> {
    let stand_in = view.operation.current.as_ref().and_then(|it| it.substitution.stand_in.as_ref());
    let node = stand_in.and_then(|it| view.raft.node(&it.node_id));
    let Some(node) = node.filter(|it| it.hostname == name && it.seat.is_some()) else {
        return Ok(false);
    };
    Ok(view.workloads()??.services.iter().any(|service| {
        !service.host_ports.is_empty()
            && placement::is_allowed(service, node, false)
            && !placement::is_allowed(service, node, true)
    }))
}

fn join(view: &View, name: &str, urge: Urge) -> Phase {
    let operation = view.operation;
    if lacks_ports_as_stand_in(view, name)? {
        return Ok(());
    }
    if let Some(problem) = ports::silence(view, name)? {
        let leave_out = operation.command_to_go_on().with(Override::SkipBalancer);
        return match urge {
            Urge::IfPossible => Ok(()),
            Urge::Required => Err(WaitKind::Tasks.wait_because(
                format!("{name} to serve, before it is put into the balancer"),
                Some(&problem.message),
                hint!("{}; or leave it out of the balancer: {}", &problem.hint, leave_out),
            )),
        };
    }
    let backend = backend(view, name)?;
    let listing = operation.balancer.get(name);
    if listing.is_some_and(|it| it.state == ListingState::Unsure && it.backend != backend) {
        // Its old address must go first.
        return leave(view, name, urge);
    }
    run(view, Action::JoinBalancer { backend, may_fail: urge == Urge::IfPossible })
}
