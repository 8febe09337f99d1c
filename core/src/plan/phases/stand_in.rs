//! A worker that holds the target's seat, so that the cluster keeps its tolerance.

use std::collections::{BTreeMap, BTreeSet};

use super::replicas;
use super::tie::{self, Change};
use crate::cluster::{Node, NodeState, Role, Service, Task, placement};
use crate::plan::guards::promotion;
use crate::plan::protocol::{Action, Fact, Phase, Step, View, WaitKind};
use crate::plan::record::{JobRecord, KeptSeat, Proposal};
use crate::problem::{Hint, Override, hint, listed, shell, swarmctl};

/// The first fit worker, and why those before it are not.
pub fn choose(view: &View) -> Phase<(Option<String>, BTreeMap<String, String>)> {
    let mut unfit = BTreeMap::new();
    if let Some(node) = with_kept_seat(view) {
        return Ok((Some(node.hostname.clone()), unfit));
    }
    let is_waived = view.overrides().has(Override::NoStandIn);
    for name in view.config.cluster.stand_ins.iter().filter(|_| !is_waived) {
        match examine(view, name)? {
            Ok(_) => return Ok((Some(name.clone()), unfit)),
            Err(why) => unfit.insert(name.clone(), why),
        };
    }
    Ok((None, unfit))
}

/// A worker to propose to an operator who has named none. Its host has not been asked yet.
pub fn candidate<'a>(view: &View<'a>) -> Option<&'a String> {
    let is_open =
        view.config.cluster.stand_ins.is_empty() && !view.overrides().has(Override::NoStandIn);
    let may_do = |node: &&Node| {
        node.is_plain_worker()
            && node.state == NodeState::Ready
            && view.config.nodes.contains_key(&node.hostname)
    };
    view.raft.nodes.iter().filter(may_do).map(|node| &node.hostname).min().filter(|_| is_open)
}

pub fn unfit_for_raft(view: &View, name: &str) -> Phase<Option<String>> {
    match healthy_worker(view, name) {
        Ok(_) => Ok(view.plugin_problems(name)?.into_iter().next().map(|problem| problem.message)),
        Err(why) => Ok(Some(why)),
    }
}

pub fn examine<'a>(view: &View<'a>, name: &str) -> Phase<Result<&'a Node, String>> {
    let node = match (healthy_worker(view, name), unfit_for_raft(view, name)?) {
        (Ok(node), None) => node,
        (Err(why), _) | (_, Some(why)) => return Ok(Err(why)),
    };
    let evicted = match view.workloads()? {
        Ok(workloads) => placement::predict_role_change(node, workloads, true),
        Err(problem) => return Ok(Err(problem.message.clone())),
    };
    let stopped: Vec<_> = evicted.iter().filter(|(_, keeps_serving)| !keeps_serving).collect();
    if !stopped.is_empty() {
        let names = listed(stopped.iter().map(|(service, _)| &service.name));
        return Ok(Err(format!("as a manager it would stop the last replica of {names}")));
    }
    let is_lost = |(service, tasks): &(&Service, Vec<&Task>)| {
        !placement::is_allowed(service, node, true)
            && replicas::loses_task_on(service, tasks, &node.id)
    };
    if let Some((service, _)) = view.workloads()??.by_service().find(is_lost) {
        return Ok(Err(format!(
            "as a manager it would stop a task of {}, which Swarm would not restart",
            service.name
        )));
    }
    let outlook = tie::outlook(view, &Change::of_role(node, Role::Manager), &BTreeSet::new())?;
    let obstacle = outlook.evictions.into_iter().next().or(promotion::obstacle(view, node)?);
    Ok(obstacle.map_or(Ok(node), |problem| Err(problem.message)))
}

fn healthy_worker<'a>(view: &View<'a>, name: &str) -> Result<&'a Node, String> {
    view.snapshot.engine(name)?;
    let node = view.own_node(name).ok_or("it is not in this swarm")?;
    if node.hostname != name {
        return Err(format!("its host name is {}", node.hostname));
    }
    if !node.is_plain_worker() {
        return Err("it is already a manager".into());
    }
    if node.state != NodeState::Ready {
        return Err("it is not Ready".into());
    }
    if let Some(label) = &view.config.cluster.location_label
        && view.raft.members.iter().any(|member| member.node.label(label) != node.label(label))
    {
        return Err(format!("its `{label}` label differs from the managers'"));
    }
    Ok(node)
}

/// The job's stand-in, while it is a manager.
pub fn promoted<'a>(view: &View<'a>, work: &JobRecord) -> Option<&'a Node> {
    let node = view.raft.node(&work.substitution.stand_in.as_ref()?.node_id)?;
    (!node.is_plain_worker()).then_some(node)
}

fn is_seated(view: &View, node: &Node) -> bool {
    !node.is_changing_role() && view.raft.member(&node.id).is_some_and(|member| member.is_live())
}

fn wanted<'w>(view: &View, work: &'w JobRecord) -> Option<&'w String> {
    let is_waived = view.overrides().has(Override::NoStandIn) && can_do_without(view);
    let approved = work.approved.forecast.stand_in.as_ref();
    approved.filter(|_| !work.substitution.is_stand_in_given_up && !is_waived)
}

/// The flag stays with the operation, so for a sole manager it would be a dead end.
fn can_do_without(view: &View) -> bool {
    view.config.managers().count() > 1
}

fn way_out(view: &View) -> Hint {
    if can_do_without(view) {
        hint!("go on without it: {}", swarmctl!("resume", Override::NoStandIn))
    } else {
        hint!("undo the operation: {}", swarmctl!("abort"))
    }
}

pub fn promote(view: &View, node: &Node) -> Phase {
    view.may_promote(node)?;
    Err(Action::PromoteStandIn(node.into()).into())
}

fn await_seat(view: &View, node: &Node) -> Step {
    let name = &node.hostname;
    WaitKind::Raft.wait(
        format!("the stand-in {name} to be Reachable"),
        hint!("{}; or {}", view.repair_hint(name), way_out(view)),
    )
}

/// Runs before a live target's demotion. Only the operator, who approved a stand-in, can waive it.
pub fn seat_beforehand(view: &View, work: &JobRecord) -> Phase {
    let Some(name) = wanted(view, work) else {
        return withdraw_if_lost(view, work);
    };
    view.await_one_change_at_a_time()?;
    match promoted(view, work) {
        Some(node) if is_seated(view, node) => Ok(()),
        Some(node) => Err(await_seat(view, node)),
        None => {
            view.await_healthy(None)?;
            let node = examine(view, name)?.map_err(|why| {
                WaitKind::Raft.wait_because(
                    format!("{name} to be fit to stand in"),
                    Some(why),
                    hint!("correct that on {name} and resume, or {}", way_out(view)),
                )
            })?;
            promote(view, node)
        }
    }
}

/// Runs once a dead target is out of Raft. The cluster is exposed either way, so a failure is no
/// reason to stop.
pub fn seat_afterwards(view: &View, work: &JobRecord) -> Phase {
    let Some(name) = wanted(view, work).filter(|_| work.provisioning.apply_started_at.is_none())
    else {
        return Ok(());
    };
    let give_up = |why: &str| Step::from(Fact::StandInGivenUp(format!("{name}: {why}")));
    match (promoted(view, work), &work.substitution.stand_in) {
        (Some(node), _) if is_seated(view, node) => Ok(()),
        (Some(node), Some(stand_in)) => {
            promotion::rescue(view, node)?;
            // Half the deadline, so that the wait gives way before it fails.
            let is_overdue = view.since(stand_in.promoted_at) >= view.config.timeouts.raft / 2;
            Err(if is_overdue {
                give_up("it did not become Reachable")
            } else {
                await_seat(view, node)
            })
        }
        _ => promote(view, examine(view, name)?.map_err(|why| give_up(&why))?),
    }
}

/// A stand-in that the others have lost only counts against the majority.
pub fn withdraw_if_lost(view: &View, work: &JobRecord) -> Phase {
    match promoted(view, work) {
        Some(node) if node.seat.is_some() && node.is_lost_to_peers() => view.demote_lost(node),
        _ => Ok(()),
    }
}

pub fn release(view: &View, work: &JobRecord) -> Phase {
    promoted(view, work).map_or(Ok(()), |node| give_back(view, node))
}

/// The stand-in that an earlier job has left seated, while it is a manager.
pub fn with_kept_seat<'a>(view: &View<'a>) -> Option<&'a Node> {
    let kept = view.operation.kept_seat.as_ref()?;
    view.raft.node(&kept.stand_in.node_id).filter(|node| !node.is_plain_worker())
}

/// Each change of Raft's members is a risk, so the stand-in stays if the next job needs it too.
pub fn keep_or_release(view: &View, work: &JobRecord) -> Phase {
    let (Some(node), Some(stand_in)) = (promoted(view, work), &work.substitution.stand_in) else {
        return Ok(());
    };
    if !is_needed_next(view, node)? {
        return give_back(view, node);
    }
    // A service that was stopped when the stand-in was promoted has no tie yet.
    tie::make(view, &Change::since_promotion(node))?;
    let kept = KeptSeat { name: node.hostname.clone(), stand_in: stand_in.clone() };
    if view.operation.kept_seat.is_some() { Ok(()) } else { Err(Fact::SeatKept(kept).into()) }
}

/// Gives a kept seat back once the next job does not need it, as after an abort or a deferral.
pub fn between_jobs(view: &View) -> Phase {
    let Some(kept) = &view.operation.kept_seat else { return Ok(()) };
    match with_kept_seat(view) {
        Some(node) if is_needed_next(view, node)? => Ok(()),
        Some(node) => give_back(view, node),
        None => Err(Fact::SeatGivenBack(kept.name.clone()).into()),
    }
}

fn is_needed_next(view: &View, node: &Node) -> Phase<bool> {
    let names_it = |job: &&Proposal| job.forecast.stand_in.as_ref() == Some(&node.hostname);
    match view.next_job().filter(names_it) {
        Some(job) if is_seated(view, node) && !view.overrides().has(Override::NoStandIn) => {
            Ok(!would_draw_last_replica(view, job, node)?)
        }
        _ => Ok(false),
    }
}

/// Whether the job's drain could put all of a service for managers on the stand-in, whose demotion
/// would then stop it. A stand-in that is promoted only after the drain gets no such task.
fn would_draw_last_replica(view: &View, job: &Proposal, stand_in: &Node) -> Phase<bool> {
    let Some(leaving) = view.raft.member_named(&job.node) else { return Ok(false) };
    let passing = [&leaving.node.id, &stand_in.id];
    let stays = |task: &&Task| task.is_serving() && !passing.iter().any(|id| task.occupies(id));
    Ok(view.workloads()??.wanted_on(&leaving.node.id).any(|(service, tasks)| {
        service.is_rescheduled()
            && !job.forecast.tied.held.contains(&service.name)
            && placement::is_allowed(service, stand_in, true)
            && !placement::is_allowed(service, stand_in, false)
            && !tasks.iter().any(stays)
    }))
}

fn give_back(view: &View, node: &Node) -> Phase {
    view.await_steady(Some(&node.id))?;
    if view.raft.tolerance_without(&node.id) < view.raft.tolerance() {
        let problems = view.roster_problems();
        let by_hand = hint!(
            "restore the missing manager first; or accept fewer managers: {}",
            shell!("docker node demote {}", node.id)
        );
        return Err(WaitKind::Raft.wait(
            format!("the cluster to be as safe without the stand-in {}", node.hostname),
            problems.first().map_or(by_hand, |it| it.hint.clone()),
        ));
    }
    view.demote(node)
}
