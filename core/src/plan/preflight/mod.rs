//! Every reason not to start, gathered at once and before anything changes.

mod ci;
pub mod health;

use std::collections::BTreeSet;

use super::guards::assessment::{Assessment, Verdict};
use super::guards::cluster::{find, leaderless, wrong_clusters};
use super::guards::services::unfinished_updates;
use super::guards::{comeback, needs, tools};
use super::jobs;
use super::phases::{fence, leave, provision, publish};
use super::protocol::{Context, Inquiry, Phase, View};
use super::record::{JobRequest, Membership, Proposal, Server};
use crate::cluster::{Engine, HostStatus, NoLeader, Node, NodeState, unloadable_hint};
use crate::plan::guards::server;
use crate::plan::phases::new_key;
use crate::problem::{Cause, Override, Problem, hint, listed, shell, swarmctl};
use crate::text::one_line;

/// What the new server needs of this machine: its commands, and a place for its keys.
fn judge_new_server(context: Context, proposal: &mut Proposal) -> Phase<Vec<Problem>> {
    let (config, name) = (context.config, &proposal.node.clone());
    proposal.forecast.key_source = new_key::source(&context, proposal)?;
    let mut problems = Vec::new();
    if config.provisioner.is_some()
        || config.new_server.host_keys.is_some()
        || config.new_server.prepare.is_some()
    {
        problems.extend(context.check(Inquiry::ServerCommands)?);
    }
    if config.may_use_jump_host() {
        match context.access(name)? {
            Ok(access) => {
                proposal.forecast.is_way_in = !access.carries.is_empty();
                problems.extend(access.obstacle.clone());
            }
            Err(problem) => problems.push(problem.clone()),
        }
    }
    Ok(problems)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Depth {
    /// Whether swarmctl is set up for the jobs, without what they would do to services and data.
    SetUp,
    Everything,
}

pub fn assess(context: Context, targets: &[JobRequest]) -> Phase<Assessment> {
    assess_to(Depth::Everything, context, targets)
}

pub fn assess_set_up(context: Context, targets: &[JobRequest]) -> Phase<Assessment> {
    assess_to(Depth::SetUp, context, targets)
}

fn assess_to(depth: Depth, context: Context, targets: &[JobRequest]) -> Phase<Assessment> {
    let mut assessment = Assessment::default();
    let config = context.config;
    let is_dead = |it: &JobRequest| context.overrides().names(Override::Dead, &it.node);
    let missing: Vec<_> =
        targets.iter().filter_map(|it| needs::of_job(config, it, is_dead(it))).collect();
    if !missing.is_empty() {
        assessment.judge("needs", missing);
        return Ok(assessment);
    }
    // An even number of managers is no place to be stopped by GitHub or by Terraform's backend.
    let is_midway = context.operation.rules().is_indivisible && context.operation.has_begun();
    let publishes =
        !is_midway && targets.iter().any(|target| publish::is_due(context.config, target));
    // For the other jobs, the local copy of the pins will do.
    let provisions = targets.iter().any(|target| target.uses_provisioner(config));
    if config.has_provisioner() && (publishes || provisions) {
        let check = if config.terraform.is_some() { "terraform-state" } else { "servers" };
        assessment.judge(check, context.machines()?.err().cloned());
    }
    let view = context.view();
    // Every other finding would rest on the wrong names.
    if let Err(why @ NoLeader::Mislisted(_)) = &view {
        assessment.judge("managers", leaderless(&context, why));
        return Ok(assessment);
    }
    // Plans come first: they are slow, and whatever was looked at before them is looked at again.
    for target in targets {
        let is_dead = target.ends_server() && named_dead(&context).any(|name| *name == target.node);
        let mut proposal = Proposal::from(target.clone());
        proposal.forecast.is_dead = is_dead;
        if target.uses_provisioner(config) {
            let mut problems = provision::assess(&context, &mut proposal)?;
            // Outputs can fail a targeted plan while a successor is declared and not yet made.
            // The plan is judged again before its job begins.
            let is_unmade = |add: &Proposal| {
                add.needs().server == Server::New && !add.forecast.changes.is_empty()
            };
            if assessment.proposals.iter().any(is_unmade) {
                problems.retain(|problem| problem.cause != Cause::Terraform);
            }
            assessment.judge(
                if config.has_terraform_server(&target.node) { "plan-guard" } else { "servers" },
                problems,
            );
            if target.needs().new_key.applies() {
                let problems = judge_new_server(context, &mut proposal)?;
                if proposal.forecast.key_source.is_some() || !problems.is_empty() {
                    assessment.judge("new-server", problems);
                }
            }
        }
        assessment.proposals.push(proposal);
    }
    if publishes && let Ok(machines) = context.machines()? {
        assessment.judge("host-keys", publish::obstacles(&context, machines, targets));
    }
    if publishes && !config.publishers.is_empty() {
        assessment.judge("publishers", context.check(Inquiry::Publishers)?);
    }
    let other_clusters = wrong_clusters(context.config, context.snapshot);
    match &view {
        Ok(view) => {
            assessment.judge("cluster-id", other_clusters);
            assess_cluster(view, depth, &mut assessment)?;
            assessment.proposals.sort_by_key(|proposal| view.raft.is_led_by(&proposal.node));
            if view.backs_up_before_growth() && !view.operation.has_begun() {
                assessment.judge("backups", context.check(Inquiry::BackupFolder)?);
                let dir = config.backup.dir.display();
                let note = format!("first, the swarm's state is backed up to {dir}");
                if let Some(first) = assessment.proposals.first_mut() {
                    first.forecast.warnings.insert(note);
                }
            }
        }
        Err(_) if !other_clusters.is_empty() => assessment.judge("cluster-id", other_clusters),
        Err(why) => assessment.judge("managers", leaderless(&context, why)),
    }
    let lacking = tools::lacking_for(&context, &assessment.proposals)?;
    if !lacking.is_empty() {
        assessment.judge("hosts", lacking);
    }
    comeback::assess(&context, &mut assessment)?;
    if !is_midway {
        ci::assess(&context, targets, &mut assessment)?;
    }
    for JobRequest { node: name, .. } in targets {
        let has_checks = !context.config.checks.before.is_empty();
        assessment.judge_if("commands", has_checks, || {
            context.check(Inquiry::ChecksBefore(name.clone()))
        })?;
    }
    Ok(assessment)
}

fn assess_cluster(view: &View, depth: Depth, assessment: &mut Assessment) -> Phase {
    let health = view
        .unhealthy_managers(None)
        .into_iter()
        .chain(view.roster_problems())
        .chain(view.unfinished_role_change());
    let problems: Vec<_> = health.chain(not_dead(view)).collect();
    let unsettled = problems.is_empty().then(|| view.unsettled()).flatten();
    assessment.judge("managers", problems.into_iter().chain(unsettled));
    assessment.judge_if("location", view.config.cluster.location_label.is_some(), || {
        Ok(several_locations(view))
    })?;
    if depth == Depth::Everything {
        let workloads = view.workloads()?;
        assessment.judge(
            "service-updates",
            workloads.map_or_else(|problem| vec![problem.clone()], unfinished_updates),
        );
    }

    for mut proposal in std::mem::take(&mut assessment.proposals) {
        let name = proposal.node.clone();
        match &resolve(view, &proposal) {
            Err(problem) => assessment.judge("managers", [problem.clone()]),
            Ok(node) => {
                assessment.judge("managers", cannot_inspect_worker(view, node, &proposal));
                if proposal.ends_server()
                    && !proposal.forecast.changes.is_empty()
                    && view.config.makes_own_keys(&name)
                {
                    assessment.judge("servers", server::inspect(view, &name)?);
                }
                if depth == Depth::Everything {
                    jobs::assess(view, node, &mut proposal, assessment)?;
                }
            }
        }
        if proposal.forecast.is_dead {
            assessment.note("local-data", Verdict::Overridden { flag: Override::Dead });
            fence::assess(view, &name, assessment);
        } else if let Some(dead) = named_dead(view).next() {
            let hint =
                hint!("deal with the dead node first: {}", view.config.dead_node_command(dead));
            assessment.judge(
                "managers",
                [Cause::Membership
                    .problem(format!("{dead} is named as dead, and {name} is not"), hint)],
            );
        }
        assessment.proposals.push(proposal);
    }
    Ok(())
}

/// A manager's health has its own check; this is the same for a worker whose server is to go.
fn cannot_inspect_worker(view: &View, node: &Node, proposal: &Proposal) -> Option<Problem> {
    let name = &proposal.node;
    if !proposal.ends_server() || proposal.forecast.is_dead {
        return None;
    }
    if view.raft.is_lent(name) && view.snapshot.answers(name) {
        let hint = view
            .snapshot
            .load_error(name)
            .map_or(hint!("give it back first: {}", swarmctl!("failover")), |_| {
                unloadable_hint(name)
            });
        return Some(
            Cause::Membership.problem(format!("a stand-in holds the seat of {name}"), hint),
        );
    }
    if proposal.is_worker != node.is_plain_worker()
        && !view.raft.is_lent(name)
        && view.raft.node(&node.id).is_some()
    {
        return Some(Cause::Membership.problem(
            format!("the role of {name} differs from `nodes.{name}.role`"),
            hint!("correct one of them; see: {}", swarmctl!("nodes")),
        ));
    }
    let status = view.snapshot.hosts.get(name).filter(|_| node.seat.is_none())?;
    let why = match status.engine() {
        Ok(engine)
            if engine
                .node_id
                .as_ref()
                .is_some_and(|id| *id != node.id && view.raft.node(id).is_some()) =>
        {
            "its host is another node of the swarm"
        }
        // With a pin from Terraform, the host is the node's whatever it has joined since.
        Ok(engine)
            if !view.config.has_terraform_key(name) && is_another_machine(view, node, engine) =>
        {
            let message = format!(
                "the host that is reached as {name} is not node {}, and may belong to another \
                 swarm",
                node.id
            );
            return Some(Cause::Membership.problem(
                message,
                hint!(
                    "see where that name leads, and correct your ssh config: {}",
                    swarmctl!("keys show")
                ),
            ));
        }
        Ok(_) => return None,
        // An earlier run has taken it out of the swarm, and stopped its Docker.
        Err(_) if status.presents_pinned_key() && view.raft.node(&node.id).is_none() => {
            return None;
        }
        Err(why) => why,
    };
    let hint = match status {
        HostStatus::Unreachable(_) => {
            hint!(
                "bring it back; or, if it is lost, accept its uninspected disk with {}",
                Override::Dead.of(name)
            )
        }
        HostStatus::EngineDown(_) => hint!(
            "{}; if it is beyond repair, power it off, and accept its uninspected disk with {}",
            view.repair_hint(name),
            Override::Dead.of(name)
        ),
        _ => view.repair_hint(name),
    };
    Some(Cause::Membership.problem(format!("{name} cannot be inspected: {why}"), hint))
}

/// A node that has left the swarm by itself has no ID, and is listed as Down.
fn is_another_machine(view: &View, node: &Node, engine: &Engine) -> bool {
    view.raft.node(&node.id).is_some()
        && engine.node_id.as_ref().map_or(node.state == NodeState::Ready, |id| *id != node.id)
}

/// A node that is yet to come, or that someone has already removed, gets a record without an ID.
pub fn resolve(view: &View, proposal: &JobRequest) -> Result<Node, Problem> {
    let name = &proposal.node;
    if let Some(stale) = &proposal.stale {
        let gone = || {
            Cause::Membership
                .problem(format!("{name} is no longer in the swarm"), swarmctl!("nodes"))
        };
        return view.raft.node(&stale.id).cloned().ok_or_else(gone);
    }
    match find(view, name)? {
        Some(node) => Ok(node.clone()),
        None if view.overrides().names(Override::Dead, name)
            || matches!(
                proposal.needs().membership,
                Membership::Joins | Membership::Leaves | Membership::OtherId
            ) =>
        {
            Ok(Node { hostname: name.into(), state: NodeState::Down, ..Node::default() })
        }
        None => Err(Cause::Membership.problem(
            format!("the swarm has no node named {name}"),
            hint!(
                "compare swarmctl.toml with `{}`; if it is yet to join: {}",
                swarmctl!("nodes"),
                swarmctl!("add", name)
            ),
        )),
    }
}

/// The flag stays with the operation, but says nothing of a node that has since been replaced or
/// has come back.
fn named_dead<'c>(context: &'c Context) -> impl Iterator<Item = &'c String> {
    let operation = context.operation;
    // The removal of a stale record judges the flag itself.
    let is_stale = |name: &String| {
        operation.proposals().any(|it| {
            it.stale.as_ref().is_some_and(|stale| it.node == *name || stale.id.0 == *name)
        })
    };
    let is_outdated = |name: &String| {
        operation.done.iter().any(|work| work.node() == name)
            || (operation.has_begun() && context.snapshot.answers(name))
    };
    context
        .overrides()
        .values(Override::Dead)
        .filter(move |name| !is_outdated(name) && !is_stale(name))
}

fn not_dead(view: &View) -> Vec<Problem> {
    named_dead(view)
        .filter(|name| find(view, name).is_ok_and(|node| !leave::is_dead(view, name, node)))
        .map(|name| {
            if let Some(why) = view.snapshot.load_error(name) {
                return Cause::Membership.problem(
                    format!("{name} is not dead: it answers, but {why}"),
                    unloadable_hint(name),
                );
            }
            let (why, hint) = match view.snapshot.hosts.get(name) {
                Some(HostStatus::Unreachable(_)) => (
                    "the other managers still reach it",
                    "if it has only just died, try again in 20 s",
                ),
                Some(HostStatus::WrongKey { .. }) => (
                    "it answers, with a wrong host key",
                    "find out why; to treat it as dead, power it off first",
                ),
                Some(HostStatus::Unknown(why) | HostStatus::Unpinned(why)) => (
                    why.as_str(),
                    "swarmctl treats a node as dead only when nothing answers there; correct the \
                     login, or, if its console shows that it hangs, power it off first",
                ),
                _ => ("it answers over SSH", "leave out --dead, or power it off first"),
            };
            Cause::Membership.problem(format!("{name} is not dead: {why}"), hint)
        })
        .collect()
}

fn several_locations(view: &View) -> Vec<Problem> {
    let Some(label) = &view.config.cluster.location_label else {
        return Vec::new();
    };
    let places =
        || view.raft.members.iter().map(|member| (&member.node.hostname, member.node.label(label)));
    if places().all(|(_, place)| place.is_some())
        && places().map(|(_, place)| place).collect::<BTreeSet<_>>().len() == 1
    {
        return Vec::new();
    }
    let places =
        listed(places().map(|(name, place)| {
            format!("{name} in {}", place.map_or("no location", String::as_str))
        }));
    vec![Cause::Location.problem(
        format!("the managers do not share one location: {}", one_line(&places)),
        hint!(
            "Raft needs them close together; if a label is wrong: {}",
            shell!("docker node update --label-add {label}=LOCATION NODE")
        ),
    )]
}
